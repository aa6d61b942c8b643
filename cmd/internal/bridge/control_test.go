package bridge_test

// These tests reach a run that another process executes.

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
)

// beside has two gates that are open while a command waits for the file "go".
const beside = `{"schemaVersion": 2, "name": "beside", "schedule": "ready",
	"entry": ["work", "ship", "name"], "nodes": {
	"work": {"type": "command", "readOnly": true, "argv": ["sh", "-c", "until [ -e go ]; do sleep 0.05; done"]},
	"ship": {"type": "human", "kind": "confirm", "prompt": "Ship?"},
	"name": {"type": "human", "prompt": "Name?"}},
	"result": {"paths": ["outputs.ship", "outputs.name"]}, "policy": {"allowNonInteractive": true}}`

// delivers runs the program, and checks by its exit code that a live run has taken an answer.
func (w *world) delivers(args ...string) {
	const code = 6
	w.Helper()
	out, err := w.program(append([]string{"pi-graph"}, args...)...).CombinedOutput()
	if exit, failed := errors.AsType[*exec.ExitError](err); !failed || exit.ExitCode() != code {
		w.Fatalf("%s: %v; want exit code %d\n%s", args, err, code, out)
	}
}

// background starts a run of beside in a process of its own, and returns once its gates are open.
func (w *world) background(id string) *exec.Cmd {
	cmd := w.program("pi-graph", "run", w.write("beside.json", beside), "--run-id", id, "--model", "test/large")
	w.check(cmd.Start())
	w.Cleanup(func() {
		_ = cmd.Process.Kill() // both fail if it has been waited for
		_ = cmd.Wait()
	})
	w.await("the gates", func() bool {
		out, _ := w.program("pi-graph", "inspect", id).Output() // there is no run at first
		return strings.Contains(string(out), "Name?")
	})
	return cmd
}

func TestLiveRunIsAnsweredFromPi(t *testing.T) {
	w := newWorld(t)
	owner := w.background("live")
	s := w.open()
	w.fails(s.say("/pi-graph resume live"), "[RUN_LEASE_HELD]")
	w.fails(s.say("/pi-graph resume live --gate name --limit maxSteps=9 Ada"), "no change of its limits")
	o := s.say("/pi-graph resume live --gate name Ada")
	w.works(o, "has taken the answer to name@1", "has not ended")
	w.is("status", o.details.Get("status").Text(), "running")

	// A model's answer counts only once the user has confirmed it.
	const answer = `{"runId": "live", "value": "yes"}`
	w.fails(s.use("pi_graph_resume", answer, false), "[DECLINED]")
	w.works(s.use("pi_graph_resume", answer, true), "has taken the answer to ship@1")
	w.write("go", "")
	w.check(owner.Wait())
	w.has(w.shell("pi-graph", "inspect", "live", "--history"), "the user in Pi", "confirmed by the user")
}

func TestLiveRunIsCancelledFromPi(t *testing.T) {
	w := newWorld(t)
	owner := w.background("live")
	s := w.open()
	w.works(s.say("/pi-graph cancel live"), "run live is cancelled", "/pi-graph resume live")
	_ = owner.Wait() // its exit code is checked next
	w.is("exit code", owner.ProcessState.ExitCode(), 130)
	w.fails(s.say("/pi-graph cancel live"), "[RUN_NOT_LIVE]")
}

func TestQuestionsAreWithdrawn(t *testing.T) {
	w := newWorld(t)
	w.write("beside.json", beside)
	tty := w.terminal()

	// From Pi's dialog.
	tty.enter("/pi-graph run beside.json")
	tty.shows("ship asks: Ship?")
	run := w.newestRun()
	w.delivers("resume", run, "--gate", "ship", "no")
	tty.shows("gate ship@1 has been answered by", "name asks: Name?", "!ship asks")
	w.delivers("resume", run, "Ada")
	tty.shows("!name asks")
	w.write("go", "")
	tty.shows("beside completed")

	// From a shell's prompt, where the run has nothing else to wait for. Half an answer goes with it.
	tty.tmux("new-window", "env PS1='shell> ' sh")
	tty.shows("shell>")
	tty.press("pi-graph run beside.json --run-id shell", "Enter")
	tty.shows("ship asks: Ship?", "yes or no")
	w.delivers("resume", "shell", "--gate", "ship", "no")
	tty.shows("gate ship@1 has been answered by", "name asks: Name?", "Answer (")
	tty.press("Gra")
	tty.shows("Gra")
	w.delivers("resume", "shell", "Ada")
	tty.shows("gate name@1 has been answered by", "beside completed", `"name": "Ada"`)
	tty.press("echo $((6*7))", "Enter")
	tty.shows("42\n")
}
