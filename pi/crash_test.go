package pi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// hang leaves a job behind, then writes the ids of Pi, that job, its own shell and its child, and waits.
var hang = []pitest.Turn{
	pitest.Bash("sleep 600 >/dev/null 2>&1 & echo $! >job"),
	pitest.Bash("sleep 600 & echo $PPID $(cat job) $$ $! >pids; wait"),
	say("done"),
}

func TestAgentCutAfterItsFifthTurnContinues(t *testing.T) {
	turns := []pitest.Turn{look, look, look, look, look, {Text: "done", Hold: "end"}}
	r := newRig(t, on("", turns...))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_ = r.Wait(ctx, 6)
	}()
	run := r.start(ctx, chain(`"prompt": "x", "readOnly": true`), state.Value{})
	equal(t, "status", run.Status, engine.Cancelled)
	r.Release("end")
	r.resume(run, engine.Resumption{})
	got := r.requests(7)
	equal(t, "the request after the cut",
		fmt.Sprint(got[6].System, got[6].Messages), fmt.Sprint(got[5].System, got[5].Messages))
	equal(t, "turns", run.Usage.Turns, 6)
	equal(t, "answer", output(run).Text(), "done")
}

// A crash may leave any prefix of the file, and any part of the usage uncounted.
func TestContinuingFromEveryLine(t *testing.T) {
	r := newRig(t, on("count", look, say("many"), pitest.Use("submit_result", `{"value": 7}`)))
	w := r.work(`"prompt": "count", "readOnly": true, "response": {"schema": {"type": "integer"}}`)
	if _, err := r.executor.Execute(t.Context(), w, new(meter)); err != nil {
		t.Fatal(err)
	}
	whole, _ := os.ReadFile(w.Conversation)
	end := 0
	for line := range strings.Lines(string(whole)) {
		end += len(line)
		prefix := string(whole[:end])
		before, paid := len(r.Requests()), strings.Count(prefix, `"role":"assistant"`)
		write(t, w.Conversation, prefix+`{"type":"mess`)
		m := new(meter)
		if paid > 0 {
			m.usage = engine.Usage{InputTokens: 10, OutputTokens: 5, Turns: 1}
		}
		w.Continued, w.Spent = true, m.usage
		reply, err := r.executor.Execute(t.Context(), w, m)
		equal(t, "error", err, nil)
		equal(t, "value and tools", fmt.Sprint(reply.Value, reply.Tools), "7 [ls]")
		equal(t, "tokens", m.usage.Tokens(), 45)
		for _, q := range r.requests(before + 3 - paid)[before:] {
			equal(t, "prompts", strings.Count(fmt.Sprint(q.Messages), "{user count}"), 1)
			equal(t, "results of the call", strings.Count(fmt.Sprint(q.Messages), "{tool "), min(1, len(q.Messages)-1))
		}
	}
}

func TestTranscript(t *testing.T) {
	r := newRig(t,
		on("old", say("earlier")),
		on("new", pitest.Bash("echo hi; exit 3"), pitest.Turn{Status: 500, Error: "oops"}))
	w := r.work(`"prompt": "old"`)
	if _, err := r.executor.Execute(t.Context(), w, new(meter)); err != nil {
		t.Fatal(err)
	}
	first, _ := os.ReadFile(w.Conversation)
	w.Prompt = "new"
	w.Offset = int64(len(first))
	w.Continued = true
	if _, err := r.executor.Execute(t.Context(), w, new(meter)); err == nil {
		t.Fatal("an earlier attempt's answer was taken for this one's")
	}
	whole, _ := os.ReadFile(w.Conversation)
	show := func(start, end int64) (text string) {
		parts, err := pi.ReadTranscript(strings.NewReader(string(whole)), start, end)
		equal(t, "error", err, nil)
		for _, p := range parts {
			text += fmt.Sprintf("%s %.3q %v %v;", p.Kind+p.Tool, p.Text, p.Args.Get("command").Text(), p.Failed)
		}
		return text
	}
	equal(t, "first", show(0, w.Offset), `prompt "old"  false;reply "ear"  false;`)
	equal(t, "second", show(w.Offset, -1),
		`prompt "new"  false;toolbash "hi\n" echo hi; exit 3 true;error "500"  false;`)
}

func FuzzReadTranscript(f *testing.F) {
	f.Add(`{"message":{"role":"assistant","content":[{"type":"toolCall","id":"1","arguments":{}}]}}
{"message":{"role":"toolResult","toolCallId":"1","content":"x\ud800"}}`, int64(0))
	f.Fuzz(func(t *testing.T, file string, start int64) {
		if _, err := pi.ReadTranscript(strings.NewReader(file), max(0, start), -1); err != nil {
			t.Fatal(err)
		}
	})
}

func TestCancelReturnsTheTextSoFar(t *testing.T) {
	r := newRig(t, on("", pitest.Turn{Text: "so far", Hold: "never"}))
	ctx, cancel := context.WithCancel(t.Context())
	reply, err := r.executor.Execute(ctx, r.work(`"prompt": "x"`), &meter{onText: cancel})
	equal(t, "cancelled", errors.Is(err, context.Canceled), true)
	equal(t, "text", reply.Text, "so far")
}

func TestStalledListenerHoldsUpNoOtherAgent(t *testing.T) {
	r := newRig(t, on("", say("ok")))
	second := r.work(`"prompt": "second"`)
	_, err := r.executor.Execute(t.Context(), r.work(`"prompt": "first"`), &meter{onText: func() {
		reply, err := r.executor.Execute(t.Context(), second, new(meter))
		equal(t, "second", fmt.Sprint(reply.Text, err), "ok<nil>")
	}})
	equal(t, "error", err, nil)
	r.requests(2)
}

func TestTimeout(t *testing.T) {
	r := newRig(t, on("", pitest.Turn{Hold: "never"}))
	r.run(chain(`"prompt": "x", "limits": {"timeoutMs": 200}`), engine.CodeNodeTimeout)
}

// hanging starts an attempt, and returns once its shell command runs.
func (r *rig) hanging(ctx context.Context) (ids []int, result <-chan error) {
	w, done := r.work(`"prompt": "x"`), make(chan error, 1)
	go func() {
		_, err := r.executor.Execute(ctx, w, new(meter))
		done <- err
	}()
	return r.pids(), done
}

func TestCancelEndsShellCommandsButNotPi(t *testing.T) {
	r := newRig(t, on("", hang...))
	ctx, cancel := context.WithCancel(t.Context())
	ids, result := r.hanging(ctx)
	cancel()
	equal(t, "error", <-result, context.Canceled)
	r.gone(ids[1:]...)
	equal(t, "signalling Pi", syscall.Kill(ids[0], 0), nil)
}

func TestKilledHostIsReplaced(t *testing.T) {
	r := newRig(t, on("x", hang...), on("again", say("ok")))
	ids, result := r.hanging(t.Context())
	equal(t, "kill", syscall.Kill(ids[0], syscall.SIGKILL), nil)
	f := engine.AsFailure(<-result, "")
	equal(t, "failure", fmt.Sprint(f.Code, " ", f.Retryable), "PROCESS_ERROR true")
	r.gone(ids...)
	r.run(chain(`"prompt": "again"`), "")
}

func TestStuckHostIsEnded(t *testing.T) {
	r := newRig(t, on("", hang...))
	ctx, cancel := context.WithCancel(t.Context())
	ids, result := r.hanging(ctx)
	equal(t, "stop", syscall.Kill(ids[0], syscall.SIGSTOP), nil)
	cancel()
	equal(t, "error", <-result, context.Canceled)
	r.gone(ids...)
}

func TestAnswerIsKeptWhenPiDiesAfterIt(t *testing.T) {
	r := newRig(t, on("", say("kept")))
	r.configure("extensions/e.js",
		`export default (pi) => pi.on("agent_end", () => new Promise(() => setTimeout(process.exit, 200, 1)))`)
	reply, err := r.executor.Execute(t.Context(), r.work(`"prompt": "x", "loadExtensions": true`), new(meter))
	equal(t, "error", err, nil)
	equal(t, "text", reply.Text, "kept")
}

// victim is the program that TestKillLeavesNoProcess kills.
func victim(dir string) {
	w := &engine.Work{Node: chain(`"prompt": "x"`).Node("a"), Dir: dir, Prompt: "x"}
	fmt.Println(pi.New(pi.Options{}).Execute(context.Background(), w, new(meter)))
}

func TestKillLeavesNoProcess(t *testing.T) {
	r := newRig(t, on("", hang...))
	self, _ := filepath.Abs(os.Args[0])
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env, cmd.Stdout = append([]string{"VICTIM_DIR=" + r.dir}, shared.env...), os.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ids := r.pids()
	equal(t, "stop", syscall.Kill(ids[0], syscall.SIGSTOP), nil) // so Pi cannot clean up by itself
	equal(t, "kill", cmd.Process.Kill(), nil)
	_ = cmd.Wait()
	r.gone(ids...)
}
