package app

// This file reads stored runs. It takes no lease, so a run may be live.

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/rehearsal"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi"
)

// A View is something to show, both as an object for json/v2 and as text. See
// [report.Bound] for limiting the text.
type View struct {
	Object any
	Text   string
}

// An Inspection is a stored run as it stands, or as it stood after a step.
type Inspection struct {
	app      *App
	id       string
	step     int
	liveness journal.Liveness
	// One of these is set.
	run    *engine.Run
	mirror *journal.Envelope
}

// Inspect reads a run up to a step, or [engine.AllSteps].
func (a *App) Inspect(ref string, step int) (*Inspection, error) {
	id, err := a.Journal.Resolve(ref)
	if err != nil {
		return nil, err
	}
	in := &Inspection{app: a, id: id, step: step, liveness: journal.Idle}
	holder, _ := a.Journal.Holder(id) // what is wrong with the journal, the replay will say
	in.run, err = engine.Replay(a.Journal.Events(id), step)
	switch {
	case engine.HasCode(err, journal.CodeMirrorOnly) && step == engine.AllSteps:
		if in.mirror, err = a.Journal.Mirror(id); err == nil {
			in.liveness = holder.Liveness(in.mirror.Snapshot.Status)
		}
	case err == nil && step == engine.AllSteps:
		in.liveness = holder.Liveness(in.run.Status)
	}
	if err != nil {
		return nil, a.explain(id, err)
	}
	if files, err := a.Journal.Files(id); err == nil && in.run != nil {
		// The data folder may have moved, and a fork's first steps were recorded by its source.
		in.run.ID = id
		in.run.Relocate(files.Dir(engine.Artifacts))
	}
	return in, nil
}

func (in *Inspection) state() state.Value {
	if in.run == nil {
		return in.mirror.Snapshot.State
	}
	return in.run.State()
}

func (in *Inspection) title() (graph string, rehearsal bool) {
	if in.run == nil {
		return in.mirror.Snapshot.GraphName, in.mirror.Snapshot.Rehearsal
	}
	return in.run.Graph.Name, in.run.Info.Rehearsal()
}

// view marks an object with the run that it is about.
func (in *Inspection) view(object map[string]any, text string) View {
	object["runId"] = in.id
	if _, rehearsal := in.title(); rehearsal {
		object["rehearsal"] = true
	}
	return View{object, text}
}

func (in *Inspection) heading() string {
	return fmt.Sprintf("%s: run %s\n", report.Title(in.title()), safe.Line(in.id))
}

// events returns the events that the inspection has read, and no later ones.
func (in *Inspection) events() iter.Seq2[*engine.Event, error] {
	return func(yield func(*engine.Event, error) bool) {
		n := 0
		for e, err := range in.app.Journal.Events(in.id) {
			if n++; !yield(e, err) || in.run != nil && n == in.run.Events {
				return
			}
		}
	}
}

// Run returns the run, or nil if it has only a mirror.
func (in *Inspection) Run() *engine.Run { return in.run }

// Overview describes the run.
func (in *Inspection) Overview() *report.Overview {
	if in.run == nil {
		return report.MirrorOverview(in.mirror.Snapshot)
	}
	return report.RunOverview(in.run)
}

// Gate returns the open gate that an answer for name would go to.
func (in *Inspection) Gate(name string) (engine.Gate, error) {
	if in.run != nil {
		return in.run.Gate(name)
	}
	if gates := in.Overview().Interrupts; len(gates) == 1 && (name == "" || name == gates[0].ID) {
		return gates[0], nil
	}
	return engine.Gate{}, engine.Failf(engine.CodeUnknownGate, "run %q has no such gate open", in.id)
}

// Summary shows where the run stands. At a step, it also shows the state.
func (in *Inspection) Summary() View {
	o := in.Overview()
	if o.Liveness = in.liveness; in.step == engine.AllSteps {
		text := o.String()
		if o.Liveness == journal.Crashed || o.Liveness == journal.Stalled {
			text += "Carry on: " + safe.Line(in.app.Command("resume", in.id)) + "\n"
		}
		return View{o, text}
	}
	o.State = in.state()
	return View{o, in.heading() + fmt.Sprintf("state after step %d: %s", in.step, report.Value(o.State))}
}

// Value shows what the state holds at a path, which may begin with "state.".
func (in *Inspection) Value(text string) (View, error) {
	path, err := state.ParsePath(text)
	if err != nil {
		return View{}, engine.AsFailure(err, CodePathNotFound)
	}
	root := in.state()
	if path[0] == "state" && !root.Lookup(path).Exists() {
		path = path[1:]
	}
	v := root.Lookup(path)
	if !v.Exists() {
		var paths []string
		for _, size := range report.Inventory(root, len(path)) {
			paths = append(paths, size.Path)
		}
		return View{}, engine.Failf(CodePathNotFound, "the state has no %q%s", path.String(), Suggest(path.String(), paths))
	}
	return in.view(map[string]any{"path": path.String(), "value": v}, report.Value(v)), nil
}

// Inventory shows the paths of the state by size.
func (in *Inspection) Inventory() View {
	sizes := report.Inventory(in.state(), 3)
	return in.view(map[string]any{"stateBytes": in.state().Size(), "inventory": sizes}, in.heading()+report.Sizes(sizes))
}

// Full shows the checkpoint envelope.
func (in *Inspection) Full() (View, error) {
	envelope := in.mirror
	if in.run != nil {
		envelope = journal.NewEnvelope(in.run)
	}
	data, err := json.Marshal(envelope, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return View{envelope, safe.Text(string(data)) + "\n"}, err
}

// History shows each step: who ran, what was written, the routes and the cost.
func (in *Inspection) History() (View, error) {
	var h report.History
	if in.run == nil {
		h.Recall(in.mirror.Snapshot)
	} else {
		run := &engine.Run{}
		for e, err := range in.events() {
			if err == nil {
				err = run.Apply(e)
			}
			if err != nil {
				return View{}, err
			}
			h.Observe(e, run)
		}
	}
	var text strings.Builder
	steps := h.Steps()
	text.WriteString(in.heading())
	for _, step := range steps {
		text.WriteString(step.String())
	}
	return in.view(map[string]any{"history": steps}, text.String()), nil
}

// Replies shows the replies file that rehearses the run as it went.
func (in *Inspection) Replies() (View, error) {
	files, err := in.app.Journal.Files(in.id)
	if err != nil {
		return View{}, err
	}
	replies, err := rehearsal.Record(in.events(), files)
	return View{replies, report.Value(replies)}, err
}

// Transcript shows each attempt of a node, given by its id or as an instance.
func (in *Inspection) Transcript(node string) (View, error) {
	files, err := in.app.Journal.Files(in.id)
	if err != nil {
		return View{}, err
	}
	t := report.Transcript{Node: node}
	for e, err := range in.events() {
		if err != nil {
			return View{}, err
		}
		t.Observe(e)
	}
	if len(t.Attempts) == 0 {
		return View{}, engine.Failf(CodeNoTranscript, "no agent, command, call or gate named %q has started in run %q%s", node, in.id, Suggest(node, t.Others()))
	}
	var text strings.Builder
	text.WriteString(in.heading())
	for _, x := range t.Attempts {
		if x.Conversation != "" {
			if x.Parts, err = ReadParts(filepath.Join(files.Dir(engine.Threads), x.Conversation), x.Start, x.End); err != nil {
				x.Lost = err.Error()
			}
		}
		text.WriteString(x.String())
	}
	return in.view(map[string]any{"node": node, "attempts": t.Attempts}, text.String()), nil
}

// ReadParts is [pi.ReadTranscript] for the file at a path.
func ReadParts(path string, start, end int64) ([]pi.Part, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return pi.ReadTranscript(f, start, end)
}
