package pi

// This file finds Pi, and starts it as a host.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
)

const (
	minPi        = "1.9.1"  // the oldest on which the tests pass
	testedPi     = "1.11.0" // the one in .ci/package.json
	minNode      = "22.19.0"
	installPi    = "npm install -g @earendil-works/pi-coding-agent"
	startTimeout = 2 * time.Minute
)

// A launch is a host that may still be starting.
type launch struct {
	*host
	path     string
	stopped  atomic.Bool   // by us, while it was starting
	ready    chan struct{} // closed once versions or err is set
	versions facts
	err      error
}

// environ returns the environment of a host.
func (o *Options) environ() []string {
	env := slices.Clone(o.Env)
	if env == nil {
		env = os.Environ()
	}
	return append(env, o.additions()...)
}

// additions returns the variables that agents have beside the user's.
func (o *Options) additions() (env []string) {
	if o.AgentDir != "" {
		env = append(env, "PI_CODING_AGENT_DIR="+o.AgentDir)
	}
	return append(env, "PI_GRAPH_AGENT=1")
}

// program returns the path of Pi.
func (o *Options) program() (string, error) {
	name := cmp.Or(o.Program, "pi")
	path, err := command.LookPath(name, "", o.environ())
	if err != nil {
		return "", engine.Failf(CodePiNotFound,
			"agent nodes need Pi, and %q was not found; with Node %s or later, run: %s", name, minNode, installPi)
	}
	return path, nil
}

// launchShared returns a new host for the agents that load no extensions.
func (o *Options) launchShared() (*launch, error) {
	if o.Session != nil {
		return o.borrow()
	}
	return o.launch("")
}

// launch starts a host in dir, and does not wait for it.
func (o *Options) launch(dir string) (*launch, error) {
	env := o.environ()
	path, err := o.program()
	if err != nil {
		return nil, err
	}
	scripts, remove, err := writeScripts()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, "--mode", "rpc", "--no-session", "--no-approve", "--no-extensions", "--no-skills",
		"--no-prompt-templates", "--no-context-files", "--no-themes", "--no-tools",
		"-e", "builtin:llama.cpp", "-e", filepath.Join(scripts, "main.js"))
	cmd.Env = env
	cmd.Dir = dir
	h, err := startHost(cmd)
	if err != nil {
		remove()
		return nil, engine.Failf(CodePiUnusable, "cannot start Pi: %v", err)
	}
	return greeted(h, path, env, remove), nil
}

// greeted returns the launch of h, which calls remove once the host has answered or failed.
func greeted(h *host, path string, env []string, remove func()) *launch {
	l := &launch{host: h, path: path, ready: make(chan struct{})}
	go func() {
		defer close(l.ready)
		defer remove()
		l.err = l.greet(env)
		if l.err != nil {
			h.kill(l.err)
		}
	}()
	return l
}

// greet waits until the host answers, and checks that it has all that it needs.
func (l *launch) greet(env []string) (err error) {
	silence := fmt.Errorf("no answer from Pi in %v", startTimeout)
	ctx, cancel := context.WithTimeoutCause(context.Background(), startTimeout, silence)
	defer cancel()
	j := l.newJob()
	defer j.forget()
	l.versions, err = j.do(ctx, order{Op: "hello"})
	if err != nil && l.borrowed {
		return engine.Failf(CodePiUnusable, "%s", engine.AsFailure(err, "").Message)
	}
	if err != nil && !l.stopped.Load() {
		// A Pi or a Node that is too old cannot answer, so the programs are asked directly.
		l.versions = facts{Node: versionOf("node", env), Pi: versionOf(l.path, env)}
	}
	switch {
	case older(l.versions.Node, minNode):
		return engine.Failf(CodeNodeTooOld,
			"Pi needs Node %s or later, and the node on PATH is %s; install a newer one", minNode, l.versions.Node)
	case older(l.versions.Pi, minPi):
		return engine.Failf(CodePiUnusable,
			"%s is Pi %s, and %s or later is needed; run: %s", l.path, l.versions.Pi, minPi, installPi)
	case err != nil && l.versions.Pi == "":
		return engine.Failf(CodePiUnusable, "%s does not start: %v", l.path, err)
	case err != nil && older(testedPi, l.versions.Pi):
		return l.unsupported(fmt.Sprintf("cannot run the host (%v)", err))
	case err != nil:
		return err
	case len(l.versions.Missing) > 0:
		return l.unsupported("lacks " + strings.Join(l.versions.Missing, ", "))
	case l.versions.LoginsUnprotected:
		return l.unsupported("lacks ModelRuntime.credentials.modify")
	case !slices.Equal(l.versions.Pipes, l.pipes):
		return engine.Failf(CodePiUnusable, "%s starts Pi without passing on descriptors 3 and 4, "+
			"so shell commands could outlive the run; make it exec Pi, or put Pi itself first on PATH", l.path)
	}
	return nil
}

// unsupported returns the failure of a Pi that has changed what the host relies on.
func (l *launch) unsupported(how string) error {
	return engine.Failf(CodePiUnusable, "%s is Pi %s, which %s; upgrade pi-graph, or run: %s@%s",
		l.path, l.versions.Pi, how, installPi, testedPi)
}

// await returns a job, once the host has started.
func (l *launch) await(ctx context.Context) (*job, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-l.ready:
	}
	if l.err != nil {
		return nil, l.err
	}
	return l.newJob(), nil
}

// end stops the host, at once if it is still starting.
func (l *launch) end() {
	select {
	case <-l.ready:
	default:
		l.stopped.Store(true)
		l.kill(errors.New("was stopped"))
	}
	l.stop()
	<-l.ready
}

// versionOf returns what a program prints for --version, or "".
func versionOf(program string, env []string) string {
	path, err := command.LookPath(program, "", env)
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Env = env
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(strings.TrimSpace(string(out)), "v")
}

// older reports whether version is known to come before minimum.
func older(version, minimum string) bool {
	parse := func(text string) []int {
		v := make([]int, 3)
		if _, err := fmt.Sscanf(text, "%d.%d.%d", &v[0], &v[1], &v[2]); err != nil {
			return nil
		}
		return v
	}
	v := parse(version)
	return v != nil && slices.Compare(v, parse(minimum)) < 0
}
