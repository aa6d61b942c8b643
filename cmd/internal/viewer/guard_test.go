package viewer_test

// These tests press twice, as people do. A stray press is sent only once its
// target is on the page, and carries the time at which a hand would have made
// it, so that the speed of the machine decides nothing.

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pi-graph/pigraph/cmd/internal/viewer"
)

func stamp(t time.Time) input.TimeSinceEpoch {
	return input.TimeSinceEpoch(float64(t.UnixMicro()) / 1e6)
}

// clickAt clicks as of a time. count is 2 for what the system takes as the second half of a double click.
func (b *tab) clickAt(selector, text string, at time.Time, count int) {
	b.t.Helper()
	x, y := b.spot(selector, text)
	when := func(p *input.DispatchMouseEventParams) { p.Timestamp = stamp(at) }
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(count), when))
}

// firstClick clicks, and returns when the second half of a double click would come.
func (b *tab) firstClick(selector, text string) time.Time {
	b.t.Helper()
	b.undimmed(selector, text)
	now := time.Now()
	b.clickAt(selector, text, now, 1)
	return now.Add(120 * time.Millisecond)
}

// strayClicks makes the second half of a double click: a quick one, which a
// touch screen does not count as double, and one as slow as a system allows.
func (b *tab) strayClicks(selector, text string, at time.Time) {
	b.t.Helper()
	b.clickAt(selector, text, at, 1)
	b.undimmed(selector, text)
	b.clickAt(selector, text, time.Now(), 2)
}

// enterAt sends the Enter key's going down as of a time or, if held, its repeating.
func (b *tab) enterAt(at time.Time, held bool) {
	key := input.DispatchKeyEventParams{
		Type: input.DispatchKeyEventTypeKeyDown, Key: "Enter", Text: kb.Enter, WindowsVirtualKeyCode: 13,
		Timestamp: stamp(at), AutoRepeat: &held,
	}
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, input.DispatchKeyEvent, key)
		return err
	}))
}

func TestDoubleClickAnswersOneGate(t *testing.T) {
	s := newSite(t)
	s.write("deploy.json", graph("deploy", `"entry": "staging", "initialState": {"region": "nothing"}, "nodes": {
		"staging": {"type": "human", "kind": "confirm", "prompt": "Deploy to staging?"},
		"production": {"type": "human", "kind": "confirm", "prompt": "Deploy to PRODUCTION?"},
		"region": {"type": "human", "kind": "select", "prompt": "After {{region}}?", "output": "region",
			"options": ["east", "west", "stop"]}},
		"edges": [{"from": "staging", "to": "production"}, {"from": "production", "to": "region"}],
		"routes": [{"from": "region", "default": "region",
			"cases": [{"when": {"path": "region", "op": "eq", "value": "stop"}, "to": "__end__"}]}],
		"result": {"paths": ["outputs"]}`))
	s.start("run", "deploy.json", "--run-id", "d").exits(3)
	b := s.serve(viewer.Options{}).browser().open("#run=d")

	second := b.firstClick(".gate button", "Yes")
	b.sees(".gate", "PRODUCTION")
	b.strayClicks(".gate button", "Yes", second)
	b.click(".gate button", "No")

	// The same node, asked again in a loop.
	second = b.firstClick(".gate button", "east")
	b.sees(".gate", "After east?")
	b.strayClicks(".gate button", "west", second)
	b.click(".gate button", "stop")
	run := s.await("/api/run/d", "status", `"completed"`)
	s.has(run, "result.outputs", `{"staging":true,"production":false}`, "step", "4")
}

func TestGateThatMovesUnderThePointerIsNotAnswered(t *testing.T) {
	s := newSite(t)
	s.write("both.json", graph("both", `"entry": ["staging", "production"], "result": {"paths": ["outputs"]}, "nodes": {
		"staging": {"type": "human", "kind": "confirm", "prompt": "Deploy to staging?"},
		"production": {"type": "human", "kind": "confirm", "prompt": "Deploy to PRODUCTION?"}}`))
	s.start("run", "both.json", "--run-id", "d").exits(3)
	b := s.serve(viewer.Options{}).browser().open("#run=d")
	b.undimmed(".gate:last-child button", "Yes")

	// Somebody else answers the first gate just as the reader clicks on it.
	aimed := time.Now()
	s.start("resume", "d", "--gate", "staging", "yes").exits(3)
	b.sees(".gate:first-child", "PRODUCTION")
	b.clickAt(".gate button", "Yes", aimed, 1)
	b.click(".gate button", "No")
	s.has(s.await("/api/run/d", "status", `"completed"`), "result.outputs.production", "false")
}

func TestDoubleClickGivesOneConfirmation(t *testing.T) {
	s := newSite(t)
	s.write(filepath.Join(".pi", "graphs", "wipe.json"), `{"schemaVersion": 2, "name": "wipe",
		"entry": "sure", "nodes": {
		"sure": {"type": "human", "kind": "confirm", "prompt": "Wipe it?", "output": "result"},
		"wipe": {"type": "command", "argv": ["true"]}}, "edges": [{"from": "sure", "to": "wipe"}]}`)
	s.start("trust").exits(0)
	b := s.serve(viewer.Options{}).browser().open("")
	const yes = "dialog[open] .primary"

	b.click("#new", "")
	second := b.firstClick(yes, "Start")
	b.sees("dialog[open]", "project")
	b.strayClicks(yes, "Yes", second)
	b.strayClicks("dialog[open] button", "Not now", second)
	second = b.firstClick(yes, "Yes")
	b.sees("dialog[open]", "wipe runs true")
	b.strayClicks(yes, "Yes", second)
	b.undimmed(yes, "Yes")
	s.has(s.get("/api/runs"), "total", "0")

	second = b.firstClick(yes, "Yes")
	b.sees(".gate", "Wipe it?")
	b.strayClicks(".gate button", "Yes", second)
	b.click(".gate button", "No")
	b.sees("[data-key='Result · result']", "false")
}

func TestRepeatedPressActsOnARunOnce(t *testing.T) {
	s := newSite(t)
	run := s.start("run", s.write("waiting.json", waiting), "--run-id", "w")
	b := s.serve(viewer.Options{}).browser().open("")
	b.sees(card("second", "running"))
	const verb = "dialog[open] .primary"

	// Resume takes the place of Cancel, and its dialog that of the other's.
	b.click("#cancel", "")
	second := b.firstClick(verb, "Cancel the run")
	run.exits(130)
	b.clickAt("#resume", "", second, 1)
	b.strayClicks(verb, "Resume", second)
	b.click("dialog[open] button", "Not now")
	s.has(s.get("/api/run/w"), "status", `"cancelled"`)

	// The form of a fork opens with the cursor in a field, where Enter submits it.
	b.click("#fork", "")
	b.undimmed(verb, "Fork")
	b.enterAt(second, false)
	b.undimmed(verb, "Fork")
	b.enterAt(time.Now(), true)
	b.undimmed(verb, "Fork")
	b.enterAt(time.Now(), false)
	b.sees("#inspector dt", "Fork of")
	b.enterAt(time.Now(), true)
	if b.eval(`document.querySelector("dialog").open`) == "true" {
		t.Error("a held key opened the form again")
	}
	s.has(s.get("/api/runs"), "total", "2")
}
