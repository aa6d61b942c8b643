package pi_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

const (
	asText    = `"prompt": "judge", "response": {"maxBytes": 100}`
	asJSON    = `"prompt": "judge", "response": {"format": "json", "maxBytes": 100}`
	asList    = `"prompt": "judge", "response": {"schema": {"type": "array"}}`
	asVerdict = `"prompt": "judge", "response": {"schema": {"type": "object", "required": ["ok"]}}`

	quotation = `I cannot reply with {"ok": true} because the tests fail.`
	verdict   = `{"ok":false}`
)

// replying returns a rule that gives texts in order, whatever it is told between them.
func replying(texts ...string) pitest.Rule {
	return pitest.Rule{Func: func(q pitest.Request) pitest.Turn {
		return say(texts[min(corrections(q), len(texts)-1)])
	}}
}

// corrections counts those in a request's conversation.
func corrections(q pitest.Request) int {
	return strings.Count(fmt.Sprint(q.Messages), "Your answer was not accepted")
}

func TestCorrections(t *testing.T) {
	const bug = `There is a serious bug: the []byte buffer is reused.`
	const cited = "As shown in [1], it holds.\n```json\n{\"ok\": true}\n```"
	const reasoned = `<think>maybe {"ok": true}</think>` + verdict
	long := `"` + strings.Repeat("x", 100) + `"`
	for _, c := range []struct {
		name, node   string
		replies      []string // each is asked for, and no more
		output, code string
	}{
		{"brackets in prose", asList, []string{bug, `- [ ] SQL injection in login`, `["bug"]`}, `["bug"]`, ""},
		{"quotation with a schema", asVerdict, []string{quotation, verdict}, verdict, ""},
		{"quotation without one", asJSON, []string{quotation, verdict}, verdict, ""},
		{"block amid prose", asJSON, []string{cited, verdict}, verdict, ""},
		{"reasoning with a schema", asVerdict, []string{reasoned}, verdict, ""},
		{"reasoning without one", asJSON, []string{reasoned}, verdict, ""},
		{"null", asJSON, []string{"null"}, "null", ""},
		{"rambling past maxBytes", asJSON, []string{bug + bug, verdict}, verdict, ""},
		{"text after reasoning", asText, []string{"<think>" + long + "</think>\n\nno"}, `"no"`, ""},
		{"text at last", asText, []string{"<think>yes", "<think>yes</think>", "no"}, `"no"`, ""},

		{"never a value", asVerdict, []string{quotation, quotation, ""}, "", engine.CodeInvalidOutput},
		{"never JSON", asJSON, []string{quotation, quotation, quotation}, "", engine.CodeNotJSON},
		{"never short", asJSON, []string{long, long, long}, "", engine.CodeOutputLimit},
		{"never an answer", asText, []string{"<think>", "<think>", "<think>"}, "", engine.CodeEmptyOutput},
		{"no text", asText, []string{" "}, "", engine.CodeEmptyOutput},
		{"long text", asText, []string{long}, "", engine.CodeOutputLimit},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, replying(c.replies...))
			run := r.run(chain(c.node), c.code)
			if c.code == "" {
				equal(t, "output", output(run).String(), c.output)
			}
			for i, q := range r.requests(len(c.replies)) {
				equal(t, "prompt", strings.HasPrefix(q.Messages[0].Text, "judge"), true)
				equal(t, "corrections", corrections(q), i)
			}
			equal(t, "turns", run.Usage.Turns, len(c.replies))
			equal(t, "tokens", run.Usage.Tokens(), 15*len(c.replies))
		})
	}
}

func TestLimitsHoldBackACorrection(t *testing.T) {
	r := newRig(t, replying(quotation, verdict))
	r.run(chain(asJSON+`, "limits": {"maxTurns": 1}`), engine.CodeNodeMaxTurns)
	r.requests(1)

	r = newRig(t, replying(quotation, verdict))
	g := graph(`"limits": {"maxTokens": 10}, "nodes": {"a": {"type": "agent", ` + asJSON + `}}`)
	run := r.run(g, engine.CodeMaxTokens)
	r.requests(1)
	r.resume(run, engine.Resumption{Limits: state.MustParse(`{"maxTokens": 100}`)})
	equal(t, "corrections", corrections(r.requests(2)[1]), 1)
	equal(t, "output", output(run).String(), verdict)
}

func TestEachAttemptInAThreadHasItsOwnCorrections(t *testing.T) {
	r := newRig(t, replying(quotation, quotation, verdict))
	w := r.work(asJSON)
	_, err := r.executor.Execute(t.Context(), w, new(meter))
	equal(t, "error", err, nil)

	r.Script(on("", say(quotation)))
	earlier, _ := os.ReadFile(w.Conversation)
	w.Offset = int64(len(earlier))
	w.Continued = true
	_, err = r.executor.Execute(t.Context(), w, new(meter))
	equal(t, "code", engine.AsFailure(err, "").Code, engine.CodeNotJSON)
	r.requests(3)
}

// A crash may leave any prefix of the file. The agent still gets two corrections in all.
func TestCorrectionsAreCountedAcrossACrash(t *testing.T) {
	for _, c := range []struct {
		node string
		turn pitest.Turn
		code string
	}{
		{asJSON, say(quotation), engine.CodeNotJSON},
		{asVerdict, pitest.Use("submit_result", `{}`), engine.CodeInvalidOutput},
	} {
		r := newRig(t, on("", c.turn))
		w := r.work(c.node)
		_, _ = r.executor.Execute(t.Context(), w, new(meter)) // the last round below checks its outcome
		whole, _ := os.ReadFile(w.Conversation)
		w.Continued = true
		end := 0
		for line := range strings.Lines(string(whole)) {
			end += len(line)
			prefix := string(whole[:end])
			write(t, w.Conversation, prefix)
			r.Script(on("", c.turn))
			m := new(meter)
			_, err := r.executor.Execute(t.Context(), w, m)
			equal(t, "code", engine.AsFailure(err, "").Code, c.code)
			equal(t, "turns", m.usage.Turns, 3)
			paid := strings.Count(prefix, `"stopReason":"stop"`) + strings.Count(prefix, `"stopReason":"toolUse"`)
			for i, q := range r.requests(3 - paid) {
				if c.node == asJSON { // a call that was cut off has no result to count
					equal(t, "corrections", corrections(q), paid+i)
				}
			}
		}
	}
}

func TestReasoningStaysOutOfASharedChannel(t *testing.T) {
	for _, capture := range []string{"compact", "assistant-only", "full"} {
		first := look
		first.Text = "<think>draft</think>Looking."
		r := newRig(t, on("second", say("ok")), on("first", first, say("<think>draft</think>verdict")))
		r.run(chain(
			`"prompt": "first", "readOnly": true, "context": {"mode": "shared", "capture": "`+capture+`"}`,
			`"prompt": "second", "context": {"mode": "shared", "capture": "none"}`,
		), "")
		q := r.requests(3)[2]
		equal(t, capture+" has the answer", q.Contains("verdict"), true)
		equal(t, capture+" has the reasoning", q.Contains("draft"), false)
	}
}

func TestRepeatedKeyInASubmissionIsCorrected(t *testing.T) {
	submit := func(args string) pitest.Turn {
		return pitest.Turn{Calls: []pitest.Call{{Name: "submit_result", Args: []byte(args)}}}
	}
	r := newRig(t, pitest.Rule{Turns: []pitest.Turn{submit(`{"ok": false, "ok": true}`), submit(`{"ok": false}`)}})
	run := r.run(chain(`"prompt": "Judge", "readOnly": true, "response": {"schema": {"type": "object"}}`), "")
	equal(t, "the verdict", output(run).String(), `{"ok":false}`)
}
