//go:build linux

package main

// This file takes one Pi through one prompt, and measures it with all that it starts.

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pi-graph/pigraph/pi/pitest"
	"github.com/pi-graph/pigraph/testdata/bench/internal/procs"
)

const (
	request  = "Please begin."   // of the user
	task     = "Do your part."   // of each agent
	answer   = "My part is done" // of each agent
	lastWord = "All is done"     // of the user's model, once it has been given an answer
)

// A result is the processor time and the peak memory of a tree of processes,
// and the size of the first request to the model.
type result struct{ seconds, megabytes, bytes float64 }

// measure runs a workload in a new home. The caches in it are kept for the next time.
func measure(home string, e extension, w workload) (r result, err error) {
	var agents atomic.Int64
	server := pitest.NewServer(model(e, w, &agents))
	defer server.Close()
	if err := os.RemoveAll(pitest.AgentDir(home)); err != nil {
		return r, err
	}
	env, err := server.Env(home)
	if err != nil {
		return r, err
	}
	command := func(argv ...string) *exec.Cmd {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir = home
		cmd.Env = slices.Concat(env, e.env)
		return cmd
	}
	if e.install != nil {
		if err := run(command(e.install...)); err != nil {
			return r, err
		}
	}
	cost, err := procs.Measure(func() error {
		defer procs.WaitForAll()
		return converse(command("pi", "--mode", "rpc"))
	})
	requests := server.Requests()
	switch {
	case len(requests) == 0:
		return r, errors.Join(errors.New("the model was not asked"), err)
	case err != nil:
		return r, fmt.Errorf("%w; the model last got %+v", err, requests[len(requests)-1].Messages)
	case agents.Load() != int64(w.agents):
		return r, fmt.Errorf("%d agents asked the model", agents.Load())
	}
	return result{cost.CPU.Seconds(), float64(cost.Memory) / 1e6, float64(len(requests[0].Body))}, nil
}

// model answers at once, for the user's conversation and for the agents, whose requests it counts.
func model(e extension, w workload, agents *atomic.Int64) pitest.Rule {
	return pitest.Rule{Func: func(r pitest.Request) pitest.Turn {
		if !slices.ContainsFunc(r.Messages, func(m pitest.Message) bool { return m.Text == request }) {
			agents.Add(1)
			return pitest.Say(answer)
		}
		if w.agents == 0 || strings.Contains(r.Messages[len(r.Messages)-1].Text, answer) {
			return pitest.Say(lastWord)
		}
		replies := 0
		for _, m := range r.Messages {
			if m.Role == "assistant" {
				replies++
			}
		}
		if turns := e.ask(w); replies < len(turns) {
			return turns[replies]
		}
		return pitest.Say("It works in the background.")
	}}
}

// converse gives Pi the user's request, and quits once the model has had its last word.
func converse(pi *exec.Cmd) error {
	var stderr strings.Builder
	pi.Stderr = &stderr
	in, inErr := pi.StdinPipe()
	out, outErr := pi.StdoutPipe()
	if err := cmp.Or(inErr, outErr, pi.Start()); err != nil {
		return err
	}
	defer time.AfterFunc(5*time.Minute, func() { in.Close() }).Stop()
	fmt.Fprintf(in, `{"type": "prompt", "message": %q}`+"\n", request)
	lines := bufio.NewScanner(out)
	lines.Buffer(nil, 64<<20)
	finished := false
	for lines.Scan() {
		finished = finished || strings.Contains(lines.Text(), lastWord)
		if finished && strings.Contains(lines.Text(), `"type":"agent_settled"`) {
			in.Close()
		}
	}
	err := cmp.Or(lines.Err(), pi.Wait())
	if err == nil && !finished {
		err = errors.New("no agent's answer reached the user's model")
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, &stderr)
	}
	return nil
}
