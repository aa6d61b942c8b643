package viewer_test

import (
	"testing"

	"github.com/pi-graph/pigraph/cmd/internal/viewer"
)

func TestPageAnswersAndCancelsARunOfAnotherProcess(t *testing.T) {
	s := newSite(t)
	s.write("beside.json", graph("beside", `"schedule": "ready", "entry": ["work", "ship", "name"], "nodes": {
		"work": {"type": "command", "readOnly": true, "argv": ["sleep", "600"]},
		"ship": {"type": "human", "kind": "confirm", "prompt": "Ship?"},
		"name": {"type": "human", "prompt": "Name?"},
		"after": {"type": "command", "argv": ["echo", "shipped"]}}, "edges": [{"from": "ship", "to": "after"}]`))
	b := s.serve(viewer.Options{}).browser().open("")
	owner := s.start("run", "beside.json", "--run-id", "r")

	b.click(".gate textarea", "")
	b.press("Ada")
	b.click(".gate button", "Answer")
	b.sees(card("name", "completed"))
	b.click(".gate button", "Yes")
	b.sees(card("after", "completed"))
	b.sees(card("work", "running"))
	b.click(card("ship", "completed"), "")
	b.sees("[data-key='Answered by']", "tester in the viewer")

	b.click("#cancel", "")
	b.click("dialog .primary", "Cancel the run")
	b.sees("#header .badge", "cancelled")
	owner.exits(130)
	s.has(s.post("/api/cancel", `{"run": "r"}`), "errorCode", `"RUN_NOT_LIVE"`)
}
