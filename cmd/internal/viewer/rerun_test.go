package viewer_test

import (
	"testing"

	"github.com/pi-graph/pigraph/cmd/internal/viewer"
)

func TestPagePreviewsAndStartsARerun(t *testing.T) {
	s := newSite(t)
	twoAgents := func(prompt string) string {
		return graph("g", `"entry": "a", "edges": [{"from": "a", "to": "b"}], "nodes": {
			"a": {"type": "agent", "prompt": "Hi"}, "b": {"type": "agent", "prompt": "`+prompt+` {{input.tone}}"}}`)
	}
	s.write("replies.json", `{"a": {"text": "one", "costUsd": 2}, "b": "two"}`)
	s.write("g.json", twoAgents("Old"))
	s.start("run", "g.json", `{"tone": "formal", "depth": 17}`, "--replies", "replies.json", "--run-id", "r").exits(0)
	s.write("g.json", twoAgents("New"))

	b := s.serve(viewer.Options{}).browser().open("")
	b.click("#rerun", "")
	b.sees(".forecast", "1 would be reused, 1 would run, $2.00 saved")
	b.sees("[data-fate=run]", "its prompt changed", "New formal")
	b.enter("tone", " and warm")
	b.sees("[data-fate=run]", "New formal and warm")
	b.click("[data-fate=run] summary", "")
	b.shots("preview")
	b.click("[data-fate=reuse] input", "")
	b.sees(".forecast", "0 would be reused")
	b.click("[data-key=a] input:checked", "")
	b.sees(".forecast", "1 would be reused")
	b.click("dialog .primary", "Rerun")
	b.sees("#header", "Saved", "$2.00")
	b.sees("main", "reused")
	b.sees("[data-key=Input]", "formal and warm", "17")
	b.shot("rerun")
}
