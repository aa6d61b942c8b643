package starlarkgraph_test

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/ir/diagram"
	"github.com/pi-graph/pigraph/starlarkgraph"
	"github.com/pi-graph/pigraph/starlarkgraph/graphtest"
)

func TestFlows(t *testing.T) {
	report := graphtest.Run(t.Context(), "testdata/flow_test.star", graphtest.Options{})
	if report.Failures() > 0 || len(report.Tests) == 0 {
		t.Error(report.Text(false))
	}
}

var generatedID = regexp.MustCompile(ir.GeneratedPrefix + `\w`)

func TestMistakesInFlowsAreReportedAtTheirLine(t *testing.T) {
	text, err := os.ReadFile("testdata/flow_mistakes.star")
	if err != nil {
		t.Fatal(err)
	}
	chunks := strings.Split(string(text), "---\n")
	for _, chunk := range chunks[1:] {
		source := chunks[0] + chunk
		before, after, _ := strings.Cut(chunk, " ### ")
		want, _, _ := strings.Cut(after, "\n")
		line := strings.Count(chunks[0]+before, "\n") + 1
		g, findings := starlarkgraph.Load(t.Context(), "slip.star", starlarkgraph.Options{Text: source})
		errors := slices.DeleteFunc(findings, func(d ir.Diagnostic) bool { return d.Level != ir.Error })
		if g != nil || len(errors) != 1 || errors[0].Line != line || !strings.Contains(errors[0].Message, want) ||
			generatedID.MatchString(errors[0].Message) {
			t.Errorf("%swant one error, on line %d; got\n%s\n", chunk, line, errors)
		}
	}
}

const lanes = `
slow, first, second, check = [agent(id, "Go", returns = bool) for id in ["slow", "first", "second", "check"]]
main = graph("g", flow = [
    loop(parallel(slow, [first, second]), check, until = check.out, at_most = 2),
    branch(when(not_(slow.out), stop("no"))),
])
`

// A relay is an executor whose node slow ends only once second has run.
type relay struct {
	world
	baton chan struct{}
}

func (r *relay) Execute(ctx context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
	switch w.Node.ID {
	case "second":
		close(r.baton)
	case "slow":
		select {
		case <-r.baton:
		case <-ctx.Done():
		}
	}
	return engine.Reply{Text: "true"}, ctx.Err()
}

func TestAPartDoesNotWaitForAnother(t *testing.T) {
	// A jump to a node outside the parts changes nothing for them.
	for _, source := range []string{lanes, strings.Replace(lanes, `stop("no")`, `stop("no", resume_at = check)`, 1)} {
		x := &relay{baton: make(chan struct{})}
		run, err := engine.Start(t.Context(), mustLoad(t, source), engine.Launch{RunID: "r"},
			engine.Options{Executor: x, Files: x})
		if err != nil || run.Status != engine.Completed {
			t.Fatal(run, err)
		}
	}
}

func TestAFlowIsOrdinaryJSONAndIsDrawnByItsAuthorsNodes(t *testing.T) {
	g := mustLoad(t, lanes)
	roundTrip(t, t.TempDir(), g.Doc)
	picture := diagram.Of(g).Mermaid()
	// One dot decides for the loop, and one for the branch.
	if strings.Contains(picture, ir.GeneratedPrefix) || strings.Count(picture, ":::is_dot") != 2 {
		t.Error(picture)
	}
}

func TestAFileMayStillUseTheNamesOfForms(t *testing.T) {
	mustLoad(t, `load("lib.star", "parallel", "INPUT")
def each(ids):
    return [agent(id, INPUT) for id in ids]
loop, branch, field, optional, one_of, OUT = each(["a", "b", "c", "d", "e", "f"])
main = graph("g", entry = parallel(loop, branch, field, optional, one_of, OUT))
`, "lib.star", "INPUT = 'Go'\ndef parallel(*nodes):\n    return list(nodes)")
}
