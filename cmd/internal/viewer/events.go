package viewer

// This file tells the page, as server-sent events, when to look again.

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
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
	Text     string           `json:"text,omitzero"`
}

func brief(seq int, e *engine.Event) line {
	var text string
	switch {
	case e.Error != nil:
		text = report.Failure(e.Error, 200)
	case e.Type == engine.StepStarted:
		text = fmt.Sprintf("step %d: %s", e.Step, report.Names(e.Nodes))
	case e.Type == engine.StepCommitted:
		text = fmt.Sprint("step ", e.Step)
		if len(e.Next) > 0 {
			text += " → " + report.Names(e.Next)
		}
	case e.Type == engine.StepRescheduled:
		text = "the graph has changed"
		if len(e.Nodes) > 0 {
			text += "; dropped " + report.Names(e.Nodes)
		}
		if len(e.Next) > 0 {
			text += " → " + report.Names(e.Next)
		}
	case e.Type == engine.CancelRequested && e.By != "":
		text = "by " + e.By
	case e.Type == engine.NodeReset:
		text = "the node has changed, so it starts afresh"
	case e.Type == engine.NodeExpanded:
		text = report.Count(e.Items, "item")
	case e.Gate != nil:
		text = e.Gate.Prompt
	case e.Type == engine.NodeStarted:
		text = fmt.Sprintf("visit %d, attempt %d", e.Visit, e.Attempt)
	case e.Usage != nil:
		text = report.Spend(*e.Usage)
	case len(e.Writes) > 0:
		var paths []string
		for _, w := range e.Writes {
			paths = append(paths, w.Path.String())
		}
		text = "wrote " + report.Names(paths)
	}
	return line{seq, e.Time, e.Type, e.Instance, safe.Brief(cmp.Or(text, string(e.Status)), 240)}
}

// A feed is what one listener has been told.
type feed struct {
	out     strings.Builder
	run     string
	created engine.Millis
	sent    int
	stamp   string
	looked  time.Time // for the newest run
	newest  string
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
	control, f, ticker := http.NewResponseController(w), &feed{}, time.NewTicker(pollEvery)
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
	if holder, _ := s.app.Journal.Holder(f.newest); holder.Liveness(engine.Running) != journal.Live {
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
			f.run, f.created = ref, 0
			f.send("run", map[string]string{"runId": ref})
		}
		return err.Error()
	}
	defer w.mu.Unlock()
	if run := w.head.run; f.run != w.id || f.created != run.Created || f.sent > len(w.events) {
		f.run, f.created, f.sent = w.id, run.Created, 0
		f.send("run", map[string]string{"runId": w.id})
	}
	for f.sent = max(f.sent, len(w.events)-logLength); f.sent < len(w.events); f.sent++ {
		f.send("message", brief(f.sent+1, w.events[f.sent]))
	}
	var second int64 // so that clocks move
	if w.liveness() == journal.Live {
		second = time.Now().Unix()
	}
	return fmt.Sprint(w.liveness(), w.problem, second, w.streams(""))
}
