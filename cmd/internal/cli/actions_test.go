package cli

import (
	"testing"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/pi/app"
)

// noCommand says why there is no command or flag for an action.
var noCommand = map[app.Action]string{
	app.ActionOpenFile:      "any argument that is a graph can be a path",
	app.ActionHandOver:      "in a shell a run is detached from its start, or cancelled and then resumed with --detach",
	app.ActionEditPolicy:    "it is done in an editor",
	app.ActionResumeLocally: "pi-graph-temporal adds the flag, since only it has workers",
}

func TestTheCommandHasEveryAction(t *testing.T) {
	root := newCLI().Root
	for _, action := range app.Actions() {
		verb, flag := report.Syntax(action)
		cmd, _, err := root.Find([]string{verb})
		has := err == nil && cmd != root && (flag == "" || cmd.Flag(flag) != nil)
		if excused := noCommand[action] != ""; has == excused {
			t.Errorf("%s: the command has it: %t; noCommand gives a reason: %t", action, has, excused)
		}
	}
}
