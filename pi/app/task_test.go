package app_test

import (
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// takesDepth reads depth in a prompt and mode in a route, and lists tone.
var takesDepth = ir.Decode(state.MustParse(`{"entry": "a", "inputSchema": {"properties": {"tone": {}}},
	"nodes": {"a": {"type": "agent", "prompt": "{{input.task}} {{input.depth}}"}},
	"routes": [{"from": "a", "cases": [{"when": {"path": "input.mode", "op": "exists"}, "to": "a"}]}]}`))

func TestLineWithWordsAndAnObject(t *testing.T) {
	for line, fix := range map[string]string{
		`topic {"depth": 1}`:                 `{"task":"topic","depth":1}`,
		`a {b} {"x": {"y": "{"}, "mode": 1}`: `{"task":"a {b}","x":{"y":"{"},"mode":1}`,
		"topic\n{\"tone\": 1}\n":             `{"task":"topic","tone":1}`,
		`topic '{"other": 1}'`:               `{"task":"topic","other":1}`,
		`{"other": 1} the topic`:             `{"task":"the topic","other":1}`,
		`'{"other": 1}' topic`:               `{"task":"topic","other":1}`,
		`'{"task": "topic"}'`:                "without them",
	} {
		_, err := app.InputOfLine(takesDepth, line)
		if !engine.HasCode(err, engine.CodeInvalidInput) || !strings.Contains(err.Error(), fix) {
			t.Errorf("%s: got %v, want a refusal with %s", line, err, fix)
		}
	}
	for _, line := range []string{
		`Why is {"depth": 1} refused?`, `Explain {"a": 1}`, `Explain {"task": 1}`, `Explain x={"depth": 1}`,
		`Fill in {depth}`, `'Tis the dogs'`,
	} {
		input, err := app.InputOfLine(takesDepth, line)
		if err != nil || input.Get("task").Text() != line {
			t.Errorf("%s: got %s and %v, want it as the task", line, input, err)
		}
	}
}

// Text is refused, is the whole input, or is the task as it was typed.
func FuzzInputOfLine(f *testing.F) {
	for _, seed := range []string{`a {"depth": 1}`, `'{}' a`, `{"a": 1}`, `a '{}'`, `{"a": {`, `'`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		input, err := app.InputOfLine(takesDepth, line)
		whole, _ := state.Parse([]byte(line))
		isTask := state.Equal(input.Get("task"), state.String(line))
		if err == nil && line != "" && !state.Equal(input, whole) && !isTask {
			t.Errorf("%q gave %s", line, input)
		}
	})
}
