package pitest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRefusesWhatProvidersRefuse(t *testing.T) {
	const user = `{"role": "user", "content": "hi"}`
	const mark = `{"type": "text", "text": "a", "cache_control": {}}`
	anthropic := func(block string) string {
		return `{"messages": [` + user + `, {"role": "assistant", "content": [` + block + `]}, ` + user + `]}`
	}
	tool := func(schema string) string {
		return `{"messages": [` + user + `], "tools": [{"name": "t", "strict": true, "parameters": ` + schema +
			`, "input_schema": ` + schema + `}]}`
	}
	for _, c := range []struct {
		wire       api
		body, want string
	}{
		{completions{}, `{"messages": [{"role": "assistant", "tool_calls": [{"id": "a"}]}]}`, "no tool result"},
		{completions{}, `{"messages": [{"role": "tool", "tool_call_id": "a"}]}`, "no tool call"},
		{completions{}, `{"tools": [{"function": {"name": "a b"}}]}`, "pattern"},
		{messages{}, anthropic(`{"type": "tool_use", "id": "a"}`), "no tool result"},
		{messages{}, anthropic(`{"type": "text", "text": " "}`), "non-whitespace"},
		{messages{}, anthropic(`{"type": "thinking", "thinking": "a", "signature": "b"}`), "signature"},
		{messages{}, anthropic(strings.Repeat(mark+",", 4) + mark), "Found 5"},
		{messages{}, `{"messages": [{"role": "assistant", "content": "hi"}]}`, "must end with a user"},
		{messages{}, tool(`{"type": "object", "properties": {"a": {"properties": {"b c": {}}}}}`), "Property keys"},
		{responses{}, `{"input": [{"type": "function_call", "call_id": "a"}, ` + user + `]}`, "no tool result"},
		{responses{}, `{"input": [{"type": "reasoning"}, ` + user + `]}`, "following item"},
		{responses{}, tool(`{"type": "array"}`), `type "object"`},
		{responses{}, tool(`{"type": "object", "anyOf": []}`), "top level"},
		{responses{}, tool(`{"type": "object"}`), "additionalProperties"},
	} {
		if err := c.wire.parse(&Request{Body: []byte(c.body)}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.body, err, c.want)
		}
	}
}

func asking(prompt string) *Request {
	var r Request
	r.add(Message{Role: "user", Text: prompt})
	return &r
}

func TestTroubleDependsOnTheSeedAndNotOnOrder(t *testing.T) {
	play := func(seed int, backwards bool) string {
		trouble := Unruly{Seed: seed, Faults: 0.2, Kinds: []Kind{Quota}, Drops: 0.2, Stalls: 0.2, Sloppy: 0.2}
		s := NewServer(Rule{Turns: []Turn{Say("ok")}, Unruly: trouble})
		defer s.Close()
		turns := make([]Turn, 100)
		order := slices.All(turns)
		if backwards {
			order = slices.Backward(turns)
		}
		for i := range order {
			turns[i] = s.answer(messages{}, asking(fmt.Sprint(i)))
		}
		return encode(turns)
	}
	got := play(1, false)
	if got != play(1, true) || got == play(2, false) {
		t.Error("the trouble does not follow the seed")
	}
	for _, want := range []string{`"claude-plan"`, `"cut"`, `"drop"`, `"stall"`, `"sloppy"`, `{"text":"ok"}`} {
		if !strings.Contains(got, want) {
			t.Errorf("no turn has %s", want)
		}
	}
}

func TestHabits(t *testing.T) {
	r := Request{Schemas: map[string]object{"t": {"properties": object{"a": object{}, "b": object{}}}}}
	for habit, want := range map[Habit]string{
		Stringified: `{} {"a":"[1]"}`,
		Nulls:       `{} {"a":[1],"b":null}`,
		ThinksAloud: "</think>\n" + `{} {"a":[1]}`,
		Fenced:      "```json\n{}\n``` " + `{"a":[1]}`,
	} {
		turn := Use("t", `{"a":[1]}`)
		turn.Text, turn.Sloppy = "{}", habit
		turn = garble(turn, r)
		if got := turn.Text + " " + turn.Calls[0].arguments(); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want %q", habit, got, want)
		}
	}
}

func TestRateIsLimited(t *testing.T) {
	var w window
	for _, c := range [][2]time.Duration{{0, 0}, {300, 0}, {400, 600}, {1000, 0}, {1100, 200}} {
		if got := w.admit(time.Time{}.Add(c[0]*time.Millisecond), 2); got != c[1]*time.Millisecond {
			t.Errorf("at %d ms: the wait is %v, want %d ms", c[0], got, c[1])
		}
	}
}

func TestFirstTurnsAndRepeats(t *testing.T) {
	s := NewServer(On("A", Turn{Text: "ok", First: []Turn{Fail("bad-key")}}))
	defer s.Close()
	for i, want := range []string{"bad-key", "", ""} {
		r := asking("A")
		turn := s.answer(completions{}, r)
		r.Answered = turn.Fault == ""
		if turn.Fault != want || len(s.Repeated()) != i/2 {
			t.Errorf("request %d: got %+v, and %v were repeated", i, turn, s.Repeated())
		}
	}
}
