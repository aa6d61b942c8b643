package bridge

import (
	"testing"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/extension"
)

// noVerb says why /pi-graph has no verb or flag for an action.
var noVerb = map[app.Action]string{
	app.ActionOpenFile:      "any argument that is a graph can be a path",
	app.ActionEditPolicy:    "it is done in an editor",
	app.ActionDetach:        "a run leaves the chat free anyway",
	app.ActionNotify:        "gates and results come to the chat",
	app.ActionHandOver:      "it is offered when the user leaves the session",
	app.ActionResumeLocally: "it takes pi-graph-temporal, in a shell",
}

func TestTheCommandInPiHasEveryAction(t *testing.T) {
	for _, action := range app.Actions() {
		name, flag := report.Syntax(action)
		v, has := verbNamed(name)
		if has && flag != "" {
			flags, _ := v.prepare(&call{})
			has = flags.Lookup(flag) != nil
		}
		if excused := noVerb[action] != ""; has == excused {
			t.Errorf("%s: /pi-graph has it: %t; noVerb gives a reason: %t", action, has, excused)
		}
	}
}

const (
	byShell    = "the skill teaches it as a shell command, for a model that writes graphs"
	namesOnly  = "a model runs only discovered graphs, in the session's folder"
	tooRare    = "each tool costs tokens in every turn of every session, and this is rare; the user has /pi-graph"
	noTemporal = "it takes pi-graph-temporal, in a shell"
)

// noTool says why no tool offers an action that a model may take.
var noTool = map[app.Action]string{
	app.ActionListGraphs:      "pi_graph_run lists them when it is given an unknown name",
	app.ActionOpenFile:        namesOnly,
	app.ActionLocateGraph:     namesOnly,
	app.ActionChangeDir:       namesOnly,
	app.ActionValidate:        byShell,
	app.ActionPreview:         byShell,
	app.ActionUntil:           byShell,
	app.ActionRehearse:        byShell,
	app.ActionChangeModel:     "a run follows the session's model, which the user picks",
	app.ActionModelFor:        "the user picks the models",
	app.ActionFallback:        "the user picks the models",
	app.ActionMaxWait:         "a longer wait would hold up the session, so the run pauses",
	app.ActionNameRun:         "the result names the run",
	app.ActionDetach:          "a run in the background stays with the session, so that its end wakes the model",
	app.ActionWatch:           "the end of its own run wakes the model, and it can inspect any other",
	app.ActionVisualize:       tooRare,
	app.ActionDistrust:        tooRare,
	app.ActionFork:            tooRare,
	app.ActionDelete:          tooRare,
	app.ActionForceDelete:     tooRare,
	app.ActionResumeOnWorkers: noTemporal,
	app.ActionResumeLocally:   noTemporal,
}

func TestTheToolsHaveEveryActionOfAModel(t *testing.T) {
	data, err := extension.Files.ReadFile("tools.json")
	if err != nil {
		t.Fatal(err)
	}
	parameters := map[string]state.Value{}
	for _, tool := range state.MustParse(string(data)).Items() {
		parameters[tool.Get("name").Text()] = tool.Get("parameters").Get("properties")
	}
	for _, action := range app.Actions() {
		use := toolUses[action]
		tool := parameters[use.tool]
		has := tool.Exists() && (use.parameter == "" || tool.Get(use.parameter).Exists())
		if excused := noTool[action] != "" || action.Who() == app.PersonOnly; has == excused {
			t.Errorf("%s: a tool has it: %t; it is a person's, or noTool gives a reason: %t", action, has, excused)
		}
	}
}
