package machine

// This file reads the state for nodes, routes and the result, each of which must get the whole of
// what a command printed. Package stream explains the stand-ins that the state holds for that.

import (
	"cmp"
	"fmt"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// streamLimits returns [work.Work.StateBytes] for a command, and how much of one of its streams
// the state has room for. All commands and their items share half of maxStateBytes, so
// that what nobody reads leaves room for the rest.
func (m *Machine) streamLimits(t *Task) (stateBytes, room int) {
	room = cmp.Or(t.Node.Response.MaxBytes, stream.MostRoom)
	shares := float64(2 * len(stream.Names))
	for ; t != nil; t = t.scope.owner {
		shares *= float64(t.scope.graph.Commands)
		if t.each != nil {
			shares *= float64(len(t.each.items))
		}
		limit := m.limits(t.scope).MaxStateBytes
		stateBytes = max(stateBytes, limit)
		room = min(room, int(float64(limit)/max(shares, 1)))
	}
	return stateBytes, max(room, stream.LeastRoom)
}

// noteStandIns learns the stand-ins in the output of a task that has succeeded.
func (r *Run) noteStandIns(t *Task, streams []event.Stream) {
	if t.Node.Type == ir.CommandNode && !t.fansOut() {
		from := stream.Origin{Command: t.Instance, Step: r.root.lastCommit(), Artifacts: r.artifacts}
		r.standIns.Add(t.Node, t.Output, streams, from)
	}
}

// reader returns what puts streams back for the nodes and routes of a graph.
func (r *Run) reader(s *scope, files stream.FileReader) *stream.Reader {
	return &stream.Reader{
		Index:     &r.standIns,
		Files:     files,
		Graph:     r.Graph,
		Artifacts: r.artifacts,
		MaxBytes:  r.limitsOf(s).MaxStateBytes,
	}
}

// read returns view with all that paths lead to made whole. Pass a failure to [withSubject].
func (m *Machine) read(s *scope, view state.Value, paths []state.Path) (stream.Reading, *event.Failure) {
	if len(paths) == 0 {
		return stream.Reading{View: view}, nil
	}
	return m.run.reader(s, m.ReadFile).Read(view, paths)
}

// withSubject completes the failure of a reading, by saying who was reading.
func withSubject(f *event.Failure, format string, args ...any) *event.Failure {
	return event.Failf(f.Code, "%s %s", fmt.Sprintf(format, args...), f.Message)
}

// A router follows the routes of a run, whose conditions may read streams from files.
type router struct {
	run   *Run
	files stream.FileReader
}

func (m *Machine) router() router { return router{m.run, m.ReadFile} }

// follow returns the way that a route of the graph s takes in the state v.
func (x router) follow(s *scope, route *ir.Route, v state.Value) (event.RouteTaken, error) {
	reader := x.run.reader(s, x.files)
	for i, c := range route.Cases {
		read, failure := reader.Read(v, c.Contents)
		if failure != nil {
			return event.RouteTaken{}, withSubject(failure, "its condition")
		}
		matches, err := c.When.Eval(read.View)
		if matches || err != nil {
			return event.RouteTaken{From: route.From, Case: i, To: c.To}, err
		}
	}
	return event.RouteTaken{From: route.From, Case: event.DefaultCase, To: route.Default}, nil
}

// complete ends a run whose graph has finished. The event holds the result if the state has only part of it.
func (m *Machine) complete() {
	root := m.run.root
	flagged, failure := m.judge()
	if failure != nil {
		m.end(event.Failed, failure)
		return
	}
	e := event.Event{Type: event.RunEnded, Status: event.Completed, Flagged: flagged}
	if !m.run.standIns.Empty() {
		stored := m.run.State()
		read, failure := m.read(root, stored, resultPaths(root.graph, stored))
		if failure != nil {
			m.end(event.Failed, withSubject(failure, "the graph's result"))
			return
		}
		if read.View != stored {
			e.Output = project(root.graph, read.View)
		}
	}
	m.emit(&e)
	m.out.Sync = true
}

// A wholeResult is the Output of the latest RunEnded event, and where the artifacts were then.
type wholeResult struct {
	value     state.Value
	artifacts string
}

// wholeResult returns the result of a completed run if the state has only part of it, and else nothing.
func (r *Run) wholeResult() state.Value {
	if r.Status != event.Completed {
		return state.Value{}
	}
	return r.result.value.MapText(func(text string) string {
		return stream.Relocate(text, r.result.artifacts, r.artifacts)
	})
}

// Whole returns what the run's state holds at a path, with every stream in it made whole.
func Whole(r *Run, files stream.FileReader, p state.Path) (state.Value, error) {
	read, failure := r.reader(r.root, files).Read(r.State(), []state.Path{p})
	if failure != nil {
		return state.Value{}, withSubject(failure, "the path %q", p)
	}
	return read.View.Lookup(p), nil
}
