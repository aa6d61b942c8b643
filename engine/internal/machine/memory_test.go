package machine_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/cockroachdb/datadriven"
)

func TestLoopForgetsTasksThatHadServerErrors(t *testing.T) {
	d := &driver{now: epoch}
	do := func(line, input string) {
		command, args, err := datadriven.ParseLine(line)
		check(t, err)
		d.handle(t, &datadriven.TestData{Cmd: command, CmdArgs: args, Input: input})
	}
	round := func() {
		do("fault bad AGENT_FAILED", "")
		do("reply good", "done")
		do("wait 1m", "") // past the timer of the doubt
	}
	do("graph", `"entry": "bad", "edges": [{"from": "bad", "to": "good"}, {"from": "good", "to": "bad"}], "nodes": {
		"bad": {"type": "agent", "prompt": "Fail", "onError": {"strategy": "continue"}},
		"good": {"type": "agent", "prompt": "Answer"}}`)
	do("start", "")
	first := weak.Make(d.run.Task("bad"))
	if first.Value() == nil {
		t.Fatal("the first task is missing")
	}
	for range 5 {
		round()
	}
	runtime.GC()
	if first.Value() != nil {
		t.Error("the task of the first round is still in memory")
	}
	runtime.KeepAlive(d)
}
