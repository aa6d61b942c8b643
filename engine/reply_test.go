package engine_test

import (
	"math"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// jsonReplies pairs replies with their values. A reply that has none is paired with "".
var jsonReplies = [][2]string{
	// The value, bare.
	{` 7 `, `7`},
	{`null`, `null`},
	{"\uFEFF\r\n{\"ok\": true}\r\n", `{"ok":true}`},
	{`"<think>"`, `"<think>"`},
	{`{"tag": "a</think>"}`, `{"tag":"a</think>"}`},
	{`["<think>a</think>", 7]`, `["<think>a</think>",7]`},

	// The value, fenced.
	{"```json\n\"text\"\n```", `"text"`},
	{"```\r\ntrue\r\n```", `true`},
	{"``` JSON \r\n[1]\r\n```\r\n", `[1]`},
	{"~~~Json5\n[1]\n~~~", `[1]`},
	{"````json\n[1]\n`````", `[1]`},
	{"```json\n{\"a\": \"```\"}\n```", "{\"a\":\"```\"}"},
	{"```json\n[1]```", `[1]`},
	{"```json [1]```", `[1]`},
	{"```true\n```", `true`},
	{"```{\n\"a\": 1}\n```", `{"a":1}`},

	// Fences that are not the whole reply, or not whole.
	{"```json\n[1]", ``},
	{"````json\n[1]\n```", ``},
	{"```json\n[1]\n~~~", ``},
	{"```json\n[1]\n```\n```json\n[1]\n```", ``},
	{"```json\n[1]\n```\nThat is what a pass would be.", ``},
	{"As shown in [1], it holds.\n```json\n{\"ok\": true}\n```", ``},
	{"```not true```", ``},
	{"``` a pass would be\ntrue\n```", ``},
	{"```json\n```", ``},
	{"```", ``},

	// Prose, and JSON that is malformed.
	{`There is a serious bug: the []byte buffer is reused.`, ``},
	{`- [ ] SQL injection in login`, ``},
	{`I cannot reply with {"ok": true} because the tests fail.`, ``},
	{`{"ok": true} is what I would say if the tests passed.`, ``},
	{`7 tests fail`, ``},
	{`{"a": 1} {"a": 2}`, ``},
	{`{"list": [{"ok": true}`, ``},
	{`{"ok": true, "ok": false}`, ``},
	{``, ``},

	// Reasoning.
	{`<think>maybe {"ok": false}</think>{"ok": true}`, `{"ok":true}`},
	{"\uFEFF\n<Thinking>\r\n[]\r\n</THINKING>\r\n\r\n```json\r\n[1]\r\n```", `[1]`},
	{"<think></think>\n<reasoning>1</reasoning> <thought>2</thought>3", `3`},
	{`[THINK]1[/THINK]2`, `2`},
	{`◁think▷1◁/think▷2`, `2`},
	{`<think>1</think>{"tag": "</think>"}`, `{"tag":"</think>"}`},
	{`<think>{"ok": true}</think>`, ``},
	{`<think>so {"ok": true}`, ``},
	{`<think>1</thinking>2`, ``},
	{`<think>1</think>2<think>or 3</think>`, ``},
	{`<think>1</think>It is 2`, ``},
	{`Well. <think>1</think>2`, ``},

	// Reasoning that the chat template opened.
	{"maybe {\"ok\": false}\n</think>\n\n{\"ok\": true}", `{"ok":true}`},
	{"{\"ok\": false}\r\n</think>\r\n{\"tag\": \"</think>\"}", `{"tag":"</think>"}`},
	{"```json\n1\n```\nNo.\n</think>\n```json\n2\n```", `2`},
	{`I refuse. The fixture is x</think>{"ok": true}`, ``},
	{"{\"ok\": true}\n</think>", ``},
	{`The diff has the comment // </think>{"ok": true}`, ``},
	{"The file ends:\n```\n</think>\n{\"ok\": true}", ``},
}

// parseReply reads the reply of an agent that must answer in JSON.
func parseReply(text string) (state.Value, error) {
	agent := &ir.Node{Type: ir.AgentNode, Response: ir.Response{JSON: true, MaxBytes: math.MaxInt}}
	return (&engine.Work{Node: agent}).Read(engine.Reply{Text: text})
}

func TestParseReply(t *testing.T) {
	for _, c := range jsonReplies {
		text, want := c[0], c[1]
		got := ""
		if v, err := parseReply(text); err == nil {
			got = v.String()
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestTextLosesItsReasoning(t *testing.T) {
	for text, want := range map[string]string{
		"<think>APPROVED?</think> Rejected. \n": "Rejected. \n",
		"<think>a</think>\n\n    indented\n":    "    indented\n",
		"<think>a</think>Use <think>b</think>.": "Use <think>b</think>.",
		"<think>a</think>\n \n":                 "",
		"<think>cut":                            "",
	} {
		equal(t, work.DropReasoning(text), want)
	}
}

func TestTextThatSpeaksOfReasoningIsKeptWhole(t *testing.T) {
	for _, text := range []string{
		"\n  no reasoning \n",
		"The parser misses </think> at the end.",
		"It splits at /</think>/ and\nloses the rest.",
		"Do not merge. The diff adds this line:\n</think>\nThe rest is fine.",
		"Two bugs.\n</think> is not matched.",
		"The template ends:\n```\n</think>\n```\nThat is wrong.",
		"The template ends:\n````\n```\n</think>\n````\nThat is wrong.",
		"The template ends:\n\n    </think>\n\nThat is wrong.",
		"A reply looks so:\n<think>\nhm\n</think>\nyes",
		"<thinker>Rodin</thinker>",
	} {
		equal(t, work.DropReasoning(text), text)
	}
}

func TestReasoningIsNoPartOfTheOutput(t *testing.T) {
	run := func(response, reply string) string {
		agent := saying(func(*engine.Work) string { return reply })
		graph := `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "a", "response": ` + response + `}}`
		r := start(t, graph, `{}`, engine.Options{Executor: agent})
		if r.Failure != nil {
			return r.Failure.Code
		}
		return r.State().Get("outputs").Get("a").String()
	}
	equal(t, run(`{"maxBytes": 3}`, "<think>much longer than the limit</think>yes"), `"yes"`)
	equal(t, run(`{}`, "<think>yes</think>"), "EMPTY_OUTPUT")
	equal(t, run(`{"format": "json"}`, "<think>true"), "EMPTY_OUTPUT")
}

func FuzzParseReply(f *testing.F) {
	for _, c := range jsonReplies {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		answer := work.DropReasoning(text)
		if !strings.HasSuffix(text, answer) || work.DropReasoning(answer) != answer {
			t.Fatalf("the answer %q is not the end of the reply, or would be cut again in a rehearsal", answer)
		}
		v, err := parseReply(text)
		if bare, bareErr := state.Parse([]byte(text)); bareErr == nil && (err != nil || !state.Equal(v, bare)) {
			t.Fatalf("JSON gave %v, %v", v, err)
		}
		if err != nil {
			return
		}
		fenced := "```json\n" + v.Indented() + "\n```"
		for _, same := range []string{v.String(), fenced, "<think>[0]</think>" + fenced, "[0]\n</think>\n" + fenced} {
			if again, err := parseReply(same); err != nil || !state.Equal(v, again) {
				t.Fatalf("%q gave %v, %v", same, again, err)
			}
		}
		for _, prose := range []string{"Not " + v.String(), "A pass would be:\n" + fenced, text + "\nis wrong."} {
			if found, err := parseReply(prose); err == nil {
				t.Fatalf("%q gave %v", prose, found)
			}
		}
	})
}
