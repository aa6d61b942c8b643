package coding_test

import (
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

// runGraph starts a graph of a user's, whose members may call code.
func (w *world) runGraph(members string) *engine.Run {
	w.Helper()
	g, findings := starlarkgraph.Load(w.Context(), "/own.star", starlarkgraph.Options{
		Text:    `load("@builtin//code.star", "code")` + "\n" + `main = graph("own", limits = {}, ` + members + `)`,
		Modules: map[string]string{coding.Module: coding.Source},
	})
	if len(findings) > 0 {
		w.Fatal(findings)
	}
	run, err := w.startGraph(w.Context(), g, thread, state.MustParse(`{"job": "Fix it"}`), nil)
	w.must(err)
	return run
}

func statusAt(run *engine.Run, id string) string {
	return run.State().Lookup(state.Path{"outputs", id, "result", "status"}).Text()
}

func TestAsASubgraph(t *testing.T) {
	for name, keywords := range map[string]string{
		"in the working tree": ``,
		"in a workspace":      `, workspace = workspace("publish")`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.workers["implement"] = w.edits("a.txt", "worse")
			run := w.runGraph(`entry = code("fix", task = "input.job", max_iterations = 1` + keywords + `)`)
			if !run.Succeeded() {
				t.Fatal(run.Status, run.Failure)
			}
			equal(t, statusAt(run, "fix"), coding.Completed)
			equal(t, w.read(w.dir, "a.txt"), "good")
			w.ran("discover analyze implement diagnose repair synthesize")
		})
	}
}

func TestASubgraphThatDeliversNothingFailsItsNode(t *testing.T) {
	w := newWorld(t)
	w.workers["implement"] = w.edits("a.txt", "worse")
	run := w.runGraph(`entry = code("fix", task = "input.job", max_iterations = 0)`)
	equal(t, run.Failure.Code, coding.CodeNeedsAttention)
}

// The graph around the workflow may edit the tree too, so a pause is no reason to refuse edits.
func TestASubgraphResumesAfterOtherEdits(t *testing.T) {
	w := newWorld(t)
	run := w.runGraph(`entry = code("fix", task = "input.job", approval = "before_changes")`)
	equal(t, run.Status, engine.Interrupted)
	w.write(w.dir, "other.txt", "new")
	run, err := w.Resume(t.Context(), thread, []engine.Answer{{Gate: run.Gates()[0].ID, Value: state.Bool(true)}}, nil)
	w.must(err)
	equal(t, statusAt(run, "fix"), coding.Completed)
	w.changed("other.txt a.txt")
}

func TestARuleNamesTheArgumentThatItLacks(t *testing.T) {
	run := newWorld(t).runGraph(`entry = [call("a", "coding.verify"), call("b", "coding.stale")]`)
	contains(t, run.Failure.Message, `coding.verify needs the argument "setup"`)
}
