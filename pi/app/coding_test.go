package app_test

import (
	"context"
	"os/exec"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/coding"
)

// answers is an executor with a reply for each role that it knows.
type answers map[string]string

func (answers) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

func (a answers) Execute(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
	return engine.Reply{Text: a[w.Node.ID]}, nil
}

func TestTheCodingServiceRunsResumesAndLinks(t *testing.T) {
	workers := answers{
		"discover": `{"workItems": [{"id": "a", "title": "A", "instruction": "Look"}], "acceptanceCriteria": ["done"]}`,
		"analyze":  `{"summary": "seen", "evidence": [], "risks": []}`,
	}
	a, err := app.New(app.Options{Site: discover.Site{Dir: t.TempDir(), AgentDir: t.TempDir()}, DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	a.Adapters = append(a.Adapters, func(_ context.Context, x *app.Execution) error {
		x.Options.Executor = workers
		return nil
	})
	if err := exec.Command("git", "init", "-q", a.Site.Dir).Run(); err != nil {
		t.Fatal(err)
	}
	var links []coding.Link
	service := func(model string) *coding.Service {
		s := a.Coding(app.Audience{SessionModel: model})
		s.Branch = links
		s.OnCheckpoint = func(_ coding.Checkpoint, more []coding.Link) { links = append(links, more...) }
		return s
	}
	r, err := service("one").Run(t.Context(), "t", coding.Request{Objective: "Audit it"})
	if err != nil || r.Status != "failed" || len(links) != 2 {
		t.Fatalf("with no summary: %+v, %v, links %v", r, err, links)
	}
	workers["synthesize"] = `{"summary": "Fine."}`
	if _, err := service("two").Resume(t.Context(), "t", nil); !engine.HasCode(err, string(coding.ModelConfig)) {
		t.Fatalf("under another model: %v", err)
	}
	if r, err := service("one").Resume(t.Context(), "t", nil); err != nil || r.Summary != "Fine." || len(links) != 2 {
		t.Fatalf("resumed: %+v, %v, links %v", r, err, links)
	}
}
