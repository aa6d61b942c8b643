package pi_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/pitest"
)

var codeOfKind = map[pitest.Kind]string{
	pitest.Busy:       engine.CodeProviderBusy,
	pitest.Quota:      engine.CodeProviderQuota,
	pitest.Refused:    engine.CodeProviderRefused,
	pitest.BadRequest: engine.CodeRequestRefused,
	pitest.Unplaced:   engine.CodeAgentFailed,
}

// fails executes w, which must fail with code.
func (r *rig) fails(w *engine.Work, m *meter, code string) engine.Failure {
	r.Helper()
	_, err := r.executor.Execute(r.Context(), w, m)
	if !engine.HasCode(err, code) {
		r.Fatalf("got %+v, want %s", *engine.AsFailure(err, ""), code)
	}
	return *engine.AsFailure(err, "")
}

// carryOn continues w, which must succeed.
func (r *rig) carryOn(w *engine.Work, m *meter) engine.Reply {
	r.Helper()
	w.Continued = true
	w.Spent = m.usage
	reply, err := r.executor.Execute(r.Context(), w, m)
	if err != nil {
		r.Fatal(err)
	}
	return reply
}

// after returns a turn that comes once the others have been sent in its stead.
func after(turn pitest.Turn, first ...pitest.Turn) pitest.Turn {
	turn.First = first
	return turn
}

func TestEveryWording(t *testing.T) {
	newRig(t).settings(`"retry": {"baseDelayMs": 1, "provider": {"maxRetries": 2}}`)
	for _, f := range pitest.Faults() {
		t.Run(f.Name, func(t *testing.T) {
			r := newRig(t, on("", pitest.Fail(f.Name)))
			w := r.work(`"prompt": "x"`)
			w.Model = f.Model
			m := new(meter)
			start := time.Now()
			got := r.fails(w, m, codeOfKind[f.Kind])
			contains(t, got.Message, f.Words)
			equal(t, "model", got.Model, f.Model)
			equal(t, "turns", m.usage.Turns, 0)
			slack := int64(f.SlackMs)
			if slack > 0 {
				slack += time.Since(start).Milliseconds()
			}
			if off := got.WaitMs - int64(f.WaitMs); max(off, -off) > slack {
				t.Errorf("the wait is %d ms, want %d", got.WaitMs, f.WaitMs)
			}
			// Pi repeats only what the engine will not wait for.
			if f.Kind == pitest.Unplaced {
				r.requests(4)
			} else {
				r.requests(1)
			}
		})
	}
}

func TestConversationMovesBetweenAPIs(t *testing.T) {
	models := []string{pitest.LargeModel, pitest.MessagesModel, pitest.ResponsesModel}
	step := func(name string) pitest.Turn {
		turn := pitest.Bash("echo " + name + " | tee -a log")
		turn.Thinking = "musing on " + name
		return turn
	}
	limited := pitest.Turn{Status: 429}
	dropped := pitest.Turn{Thinking: "musing", Text: "half", Drop: true}
	for _, first := range models {
		for _, second := range models {
			t.Run(first+" to "+second, func(t *testing.T) {
				r := newRig(t, on("", step("one"), after(step("two"), limited), after(say("done"), dropped)))
				w := r.work(`"prompt": "x", "thinking": "high"`)
				m := new(meter)
				w.Model = first
				r.fails(w, m, engine.CodeProviderBusy)
				w.Model = second
				w.Continued = true
				w.Spent = m.usage
				equal(t, "the model asked", r.fails(w, m, engine.CodeAgentFailed).Model, second)
				w.Model = first
				reply := r.carryOn(w, m)

				equal(t, "reply", reply.Text+" from "+reply.Model, "done from "+first)
				equal(t, "turns", m.usage.Turns, 3)
				equal(t, "messages in the last request", len(r.requests(5)[4].Messages), 5)
				log, _ := os.ReadFile(filepath.Join(r.dir, "log"))
				equal(t, "effects", string(log), "one\ntwo\n")
			})
		}
	}
}

func TestFinishedCallOutlivesACrashOfItsNeighbour(t *testing.T) {
	both := pitest.Bash("echo $((6*7))")
	both.Calls = append(both.Calls, pitest.Bash("sleep 600").Calls...)
	r := newRig(t, on("", both, say("done")))
	w := r.work(`"prompt": "x"`)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = r.executor.Execute(ctx, w, new(meter))
	}()
	var atCrash []byte
	eventually(t, "the first result", func() bool {
		atCrash, _ = os.ReadFile(w.Conversation)
		return strings.Contains(string(atCrash), `"42\n"`) && strings.HasSuffix(string(atCrash), "\n")
	})
	cancel()
	<-ended
	write(t, w.Conversation, string(atCrash))
	r.carryOn(w, new(meter))
	equal(t, "results", fmt.Sprint(r.requests(2)[1].Messages[2:]), "[{tool 42\n} {tool No result provided}]")
}

func TestServersOutliveAProvidersFault(t *testing.T) {
	serve := pitest.Bash("sleep 600 >/dev/null 2>&1 & echo $! > pids")
	probe := pitest.Bash("ps -o stat= -p $(cat pids) | grep -qv Z && echo still up")
	r := newRig(t, on("", serve, after(probe, pitest.Fail("anthropic-overloaded")), pitest.Turn{Status: 500}))
	w := r.work(`"prompt": "x"`)
	w.Model = pitest.MessagesModel
	r.fails(w, new(meter), engine.CodeProviderBusy)
	w.Continued = true
	r.fails(w, new(meter), engine.CodeAgentFailed)
	equal(t, "the server ran on", r.requests(4)[3].Contains("still up\n"), true)
	r.gone(r.pids()...)
}

func TestFaultOfACompactionIsNotTheRequests(t *testing.T) {
	long := look
	long.Text = strings.Repeat("word ", 200)
	tooLong := pitest.Turn{Status: 400, Error: "prompt is too long"}
	replies := []pitest.Turn{long, long, tooLong, {Status: 429}, tooLong}
	asked := 0
	r := newRig(t, pitest.Rule{Func: func(pitest.Request) pitest.Turn {
		if asked++; asked <= len(replies) {
			return replies[asked-1]
		}
		return say("the gist")
	}})
	r.settings(`"compaction": {"keepRecentTokens": 10}`)
	w := r.work(`"prompt": "x", "readOnly": true`)
	m := new(meter)
	r.fails(w, m, engine.CodeProviderBusy)
	r.requests(4)
	r.carryOn(w, m)
	all := r.Requests()
	equal(t, "the summary is used", all[len(all)-1].Contains("the gist"), true)
}

func TestSilentRequestIsMadeOnceMore(t *testing.T) {
	r := newRig(t, on("", pitest.Turn{Text: "half", Hold: "never"}))
	r.settings(`"retry": {"baseDelayMs": 1}`)
	w := r.work(`"prompt": "x"`)
	impatient := *r
	impatient.apart(pi.Options{Silence: 300 * time.Millisecond})
	contains(t, impatient.fails(w, new(meter), engine.CodeAgentFailed).Message, "stayed silent")
	file, _ := os.ReadFile(w.Conversation)
	equal(t, "silent requests", strings.Count(string(file), "stayed silent"), 2)

	r.Script(on("", say("done")))
	equal(t, "reply", r.carryOn(w, new(meter)).Text, "done")
}

func TestReplyIsTakenOnceItsLimitIsRaised(t *testing.T) {
	long := `["` + strings.Repeat("x", 100) + `"]`
	for response, turn := range map[string]pitest.Turn{
		`"format": "text"`:            say(long),
		`"format": "json"`:            say(long),
		`"schema": {"type": "array"}`: pitest.Use("submit_result", `{"value": `+long+`}`),
	} {
		r := newRig(t, on("", turn))
		node := `"prompt": "x", "response": {` + response + `, "maxBytes": %d}`
		w := r.work(fmt.Sprintf(node, 50))
		m := new(meter)
		r.fails(w, m, engine.CodeOutputLimit)
		asked := len(r.Requests())
		w.Node = chain(fmt.Sprintf(node, 500)).Node("a")
		if _, err := w.Read(r.carryOn(w, m)); err != nil {
			t.Errorf("%s: %v", response, err)
		}
		r.requests(asked)
	}
}

func TestFollowUpsAreSentOnce(t *testing.T) {
	submit := func(n int) pitest.Turn { return pitest.Use("submit_result", fmt.Sprintf(`{"value": %d}`, n)) }
	r := newRig(t, on("again", after(submit(2), pitest.Turn{Status: 429})), on("last", submit(3)), on("", submit(1)))
	w := r.work(`"prompt": "x", "response": {"schema": {"type": "integer"}}`)
	m := new(meter)
	equal(t, "first answer", r.carryOn(w, m).Value.Int(), 1)

	w.FollowUps = []string{"again"}
	w.Spent = m.usage
	r.fails(w, m, engine.CodeProviderBusy)
	equal(t, "second answer", r.carryOn(w, m).Value.Int(), 2)
	equal(t, "the same, read from the file", r.carryOn(w, m).Value.Int(), 2)

	w.FollowUps = append(w.FollowUps, "x", "last")
	equal(t, "third answer", r.carryOn(w, m).Value.Int(), 3)
	equal(t, "the same, read from the file", r.carryOn(w, m).Value.Int(), 3)
	said := slices.DeleteFunc(r.requests(4)[3].Messages, func(m pitest.Message) bool { return m.Role != "user" })
	equal(t, "what the agent was told", fmt.Sprint(said), "[{user x} {user again} {user x\n\nlast}]")
	equal(t, "turns", m.usage.Turns, 3)
}

// A canceller cancels once it hears of a turn.
type canceller struct {
	*meter
	cancel context.CancelFunc
}

func (c canceller) Spend(u engine.Usage) error {
	if u.Turns > 0 {
		c.cancel()
	}
	return c.meter.Spend(u)
}

func TestSubmissionOutlivesACancel(t *testing.T) {
	r := newRig(t, on("", pitest.Use("submit_result", `{"value": 7}`)))
	w := r.work(`"prompt": "x", "response": {"schema": {"type": "integer"}}`)
	m := new(meter)
	ctx, cancel := context.WithCancel(t.Context())
	_, _ = r.executor.Execute(ctx, w, canceller{m, cancel}) // as if a crash had lost its outcome
	equal(t, "answer", r.carryOn(w, m).Value.Int(), 7)
	r.requests(1)
}
