package viewer

// This file tells the page what can be done to a run as it stands, and what has come of the last action.

import (
	"maps"
	"net/http"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app"
)

// nodeControls say what can be done to one instance now, whichever moment is shown.
type nodeControls struct {
	// Gate is its open gate, for which the frame may have no room.
	Gate *engine.Gate `json:"gate,omitzero"`
	// Agent is the one that a message would go to: the instance, or the only agent at work in its subgraph.
	Agent   engine.Instance `json:"agent,omitzero"`
	CanStop bool            `json:"canStop,omitzero"`
}

func (w *watch) controlsOf(in engine.Instance) (c nodeControls) {
	run := w.head.run
	task := run.Task(in)
	if task == nil || task.Status.Ended() {
		return c
	}
	if gate, err := run.Gate(string(in)); err == nil && gate.Instance == in {
		c.Gate = &gate
	}
	if w.liveness() != journal.Live {
		return c
	}
	_, err := run.TaskToCancel(string(in))
	c.CanStop = err == nil
	// Which item of a forEach is the only one at work changes too fast to write to it.
	hasItems := task.Node.ForEach != nil && !task.Item().Exists()
	if agent, err := run.AgentToSteer(string(in)); err == nil && !hasItems {
		c.Agent = agent.Instance
	}
	return c
}

// A latestExecution is what the events say of the time since a run was last started or resumed.
type latestExecution struct {
	// began is when the process that had the run last took it.
	began engine.Millis
	// fruitless is when a resume was asked for after which no node has finished, or 0.
	fruitless  engine.Millis
	handedOver bool
}

func (x *latestExecution) observe(e *engine.Event) {
	switch e.Type {
	case engine.RunStarted, engine.RunResumed:
		x.began = e.Time
		if e.Type == engine.RunResumed && !x.handedOver {
			x.fruitless = e.Time
		}
		x.handedOver = false
	case engine.RunEnded:
		x.handedOver = e.HandedOver
	case engine.NodeFinished, engine.RunForked:
		x.fruitless = 0
	}
}

// news is what a frame says of a run's latest execution.
type news struct {
	// OnlyWaits is true if the run is live, and only waits: for a person, or long for a provider.
	OnlyWaits bool `json:"onlyWaits,omitzero"`
	// Starting is true for the moment in which the run passes to a process of its own.
	Starting bool `json:"starting,omitzero"`
	// ResumedInVain is the time of a resume after which the run has done nothing but fail, or pause for a provider.
	ResumedInVain engine.Millis `json:"resumedInVain,omitzero"`
	// Said has the notices of its detached process, such as where unfinished work lies.
	Said string `json:"said,omitzero"`
}

func (w *watch) news() news {
	run := w.head.run
	n := news{Starting: app.AwaitsProcess(run)}
	if run.Status == engine.Running && w.liveness() == journal.Live {
		n.OnlyWaits = app.WaitsLong(run)
	}
	if run.Status == engine.Failed || run.ResumeAt != 0 {
		n.ResumedInVain = w.latest.fruitless
	}
	if said := app.DetachedLog(w.files, w.latest.began); said != "" {
		n.Said = report.Voice(nil).Notice(app.DetachedSaid{Text: report.Bound(said, maxShown, "watch has it all")})
	}
	return n
}

// A setup is what a run goes on with unless a form changes it.
type setup struct {
	Limits    map[string]float64 `json:"limits"` // by their JSON names
	Model     string             `json:"model"`
	Dir       string             `json:"dir"`
	ModelFor  map[string]string  `json:"modelFor"`
	Fallbacks []string           `json:"fallbacks"`
	Input     *inputForm         `json:"input"`
}

func (w *watch) setup(*http.Request) (any, error) {
	run := w.head.run
	limits := run.Limits
	s := setup{
		Limits: map[string]float64{
			"maxCostUsd":     limits.MaxCostUSD,
			"maxTokens":      float64(limits.MaxTokens),
			"timeoutMs":      float64(limits.Timeout / time.Millisecond),
			"maxSteps":       float64(limits.MaxSteps),
			"maxNodeRuns":    float64(limits.MaxNodeRuns),
			"maxConcurrency": float64(limits.MaxConcurrency),
			"maxStateBytes":  float64(limits.MaxStateBytes),
			"maxPromptBytes": float64(limits.MaxPromptBytes),
		},
		Model:     run.Info.Model,
		Dir:       run.Info.Dir,
		ModelFor:  map[string]string{},
		Fallbacks: run.Info.Fallbacks,
		Input:     inputFormOf(run.Graph, run.Input),
	}
	maps.Copy(s.ModelFor, run.Info.Roles)
	maps.Copy(s.ModelFor, run.Info.NodeModels)
	return s, nil
}
