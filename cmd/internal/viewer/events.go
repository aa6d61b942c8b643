package viewer

// This file tells the page, as server-sent events, when to look again.

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/journal"
)

const (
	pollEvery = 120 * time.Millisecond
	logLength = 300
)

// A line is one of the engine's events, in brief.
type line struct {
	Seq      int              `json:"seq"`
	Time     engine.Millis    `json:"time"`
	Type     engine.EventType `json:"type"`
	Instance engine.Instance  `json:"instance,omitzero"`
	// Name is the instance as its author knows it.
	Name string `json:"name,omitzero"`
	// Until is when a wait is to end.
	Until engine.Millis `json:"until,omitzero"`
	Text  string        `json:"text,omitzero"`
}

func brief(seq int, e *engine.Event) line {
	l := line{Seq: seq, Time: e.Time, Type: e.Type, Instance: e.Instance, Text: safe.Brief(gist(e), 240)}
	l.Name = string(e.Instance.Authored())
	if e.Type == engine.NodeWaiting {
		l.Until = e.RetryAt
	}
	return l
}

// isBookkeeping reports whether an event tells only that a node which a flow has generated did its job.
func isBookkeeping(e *engine.Event) bool {
	isOfNode := strings.HasPrefix(string(e.Type), "node_")
	return isOfNode && e.Error == nil && ir.IsGenerated(e.Instance.Node())
}

// names lists the ids or paths that a flow has not generated, after a prefix. It is empty if there are none.
func names(prefix string, all []string) string {
	written := slices.DeleteFunc(slices.Clone(all), ir.IsGenerated)
	if len(written) == 0 {
		return ""
	}
	return prefix + report.Names(written)
}

// gist says what an event holds, beyond its type and its instance.
func gist(e *engine.Event) string {
	next := names(" → ", e.Next)
	switch {
	case e.Type == engine.NodeSentBack:
		return report.SentBack(e)
	case report.ModelChange(e) != "":
		return report.ModelChange(e)
	case e.Recall != nil:
		return report.Recalled(e.Recall)
	case e.Error != nil:
		return report.Failure(e.Error, 200)
	case e.Type == engine.StepStarted:
		return fmt.Sprintf("step %d%s", e.Step, names(": ", e.Nodes))
	case e.Type == engine.StepCommitted:
		return fmt.Sprintf("step %d%s", e.Step, next)
	case e.Type == engine.StepRescheduled:
		return "the graph has changed" + names("; dropped ", e.Nodes) + next
	case e.Type == engine.CancelRequested && e.By != "":
		return "by " + e.By
	case e.Type == engine.NodeReset:
		return "the node has changed, so it starts afresh"
	case e.Type == engine.NodeExpanded:
		return report.Count(e.Items, "item")
	case e.Gate != nil:
		return e.Gate.Prompt
	case e.Type == engine.NodeStarted:
		return fmt.Sprintf("visit %d, attempt %d", e.Visit, e.Attempt)
	case e.Usage != nil:
		return report.Spend(*e.Usage)
	case len(e.Writes) > 0:
		var paths []string
		for _, w := range e.Writes {
			paths = append(paths, w.Path.String())
		}
		return names("wrote ", paths)
	}
	return string(e.Status)
}

// A feed is what one listener has been told.
type feed struct {
	out strings.Builder // what is yet to be written to the listener
	// run and created name the run whose first sent events it has had. An id can be used again.
	run     string
	created engine.Millis
	sent    int
	// stamp changes when anything else does.
	stamp string
	// newest is the run to follow, as of the time looked.
	newest string
	looked time.Time
}

// begin tells the listener that the log starts anew.
func (f *feed) begin(run string, created engine.Millis) {
	f.run, f.created, f.sent = run, created, 0
	f.send("run", map[string]string{"runId": run})
}

func (f *feed) send(name string, v any) {
	if data, err := encode(v); err == nil {
		fmt.Fprintf(&f.out, "event: %s\ndata: %s\n\n", name, data)
	}
}

// events streams news of the run or the graph that is named, or else of whichever run is newest:
//
//	run      {runId}: the log begins anew
//	message  a line of the log; a listener that is late gets the last 300
//	change   something else has changed, such as live text or the graph's file
func (s *Server) events(w http.ResponseWriter, r *http.Request) {
	run, graph := r.URL.Query().Get("run"), r.URL.Query().Get("graph")
	w.Header().Set("Content-Type", "text/event-stream")
	control := http.NewResponseController(w)
	f := &feed{}
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	f.out.WriteString("retry: 500\n\n")
	for {
		var stamp string
		switch {
		case graph != "":
			stamp = s.previews.stamp(graph)
		case run != "":
			stamp = s.tell(f, run)
		case s.newest(f) != "":
			stamp = s.tell(f, f.newest)
		}
		if stamp != f.stamp {
			f.stamp = stamp
			f.send("change", struct{}{})
		}
		if f.out.Len() > 0 {
			_ = control.SetWriteDeadline(time.Now().Add(time.Minute)) // our server supports it
			if _, err := io.WriteString(w, f.out.String()); err != nil || control.Flush() != nil {
				return
			}
			f.out.Reset()
		}
		select {
		case <-ticker.C:
		case <-r.Context().Done():
			return
		}
	}
}

// newest returns the run to follow. It keeps to one that is live, or two would take turns.
func (s *Server) newest(f *feed) string {
	if time.Since(f.looked) < time.Second {
		return f.newest
	}
	f.looked = time.Now()
	holder, _ := s.app.Journal.Holder(f.newest)
	if holder.Liveness(engine.Running) != journal.Live {
		if runs, _ := s.list.get(s.app); len(runs) > 0 { // the page reports an error when it lists them
			f.newest = runs[0].RunID
		}
	}
	return f.newest
}

// tell sends a run's new events, and returns a text that changes when anything else about it does.
func (s *Server) tell(f *feed, ref string) string {
	w, err := s.runs.open(s.app.Journal, ref)
	if err != nil {
		if f.run != ref {
			f.begin(ref, 0)
		}
		return err.Error()
	}
	defer w.mu.Unlock()
	run := w.head.run
	if f.run != w.id || f.created != run.Created || f.sent > run.Events {
		f.begin(w.id, run.Created)
	}
	f.sent = max(f.sent, run.Events-logLength)
	for ; f.sent < run.Events; f.sent++ {
		if e := &w.recent[f.sent%logLength]; !isBookkeeping(e) {
			f.send("message", brief(f.sent+1, e))
		}
	}
	var second int64 // so that clocks move
	if w.liveness() == journal.Live {
		second = time.Now().Unix()
	}
	return fmt.Sprint(w.liveness(), w.problem, second, w.streams(""), w.news())
}
