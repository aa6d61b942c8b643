package viewer_test

import (
	"testing"

	"github.com/pi-graph/pigraph/cmd/internal/viewer"
)

func TestPagePreviewsAndStartsARerun(t *testing.T) {
	s := newSite(t)
	twoAgents := func(prompt string) string {
		return graph("g", `"entry": "a", "edges": [{"from": "a", "to": "b"}], "nodes": {
			"a": {"type": "agent", "prompt": "Hi"}, "b": {"type": "agent", "prompt": "`+prompt+`"}}`)
	}
	s.write("replies.json", `{"a": {"text": "one", "costUsd": 2}, "b": "two"}`)
	s.start("run", s.write("g.json", twoAgents("Old")), "--replies", "replies.json", "--run-id", "r").exits(0)
	s.write("g.json", twoAgents("New"))

	s.serve(viewer.Options{})
	s.has(s.post("/api/preview", `{"run": "r"}`), "tasks.0.fate", `"reuse"`, "tasks.1.prompt", `"New"`, "savedUsd", "2")
	b := s.browser().open("")
	b.sees(".subject", "r")
	b.click("#rerun", "")
	b.sees("dialog[open]", "b: its prompt changed")
	b.click("dialog .primary", "Rerun")
	b.sees("#header", "Saved", "$2.00")
	b.sees("main", "reused")
	b.shot("rerun")
}
