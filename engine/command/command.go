// Package command carries out command nodes.
//
// A command runs without a shell, in a process group of its own. Whatever is
// left in that group is killed when the command ends, when its context ends,
// and when this process dies.
package command

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command/watchdog"
)

// grace is how long a command has to clean up after SIGTERM, and how long its
// descendants have to finish their output after it has exited.
const grace = time.Second

// An Executor is an [engine.Executor] for command nodes. The zero value is ready for use.
type Executor struct {
	// Env is the environment to which a node's env is added. Nil means this process's.
	Env []string
}

func (e Executor) environ(extra []string) []string {
	if e.Env == nil {
		return append(os.Environ(), extra...)
	}
	return append(append([]string{}, e.Env...), extra...)
}

// Execute implements [engine.Executor]. An exit code is part of the reply,
// whatever it is. Death by a signal is an error.
func (e Executor) Execute(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
	if ctx.Err() != nil {
		return engine.Reply{}, context.Cause(ctx)
	}
	if len(w.Argv) == 0 {
		return engine.Reply{}, engine.Failf(CodeProgramNotFound, "argv is empty")
	}
	if err := CheckDir(w.WorkDir()); err != nil {
		return engine.Reply{}, err
	}
	cmd := &exec.Cmd{Args: w.Argv, Dir: w.WorkDir()}
	cmd.Env = e.environ([]string{"PWD=" + absolute(cmd.Dir)})
	if w.Relocate != nil {
		cmd.Env = append(cmd.Env, w.Relocate(cmd.Env)...)
	}
	cmd.Env = append(cmd.Env, w.Env...)
	path, err := LookPath(w.Argv[0], cmd.Dir, cmd.Env)
	if err != nil {
		return engine.Reply{}, err
	}
	cmd.Path = path
	stdout, stderr := collectors(w)
	live := &progress{to: r}
	err = run(ctx, cmd, w.Stdin, io.MultiWriter(stdout, live), io.MultiWriter(stderr, live))

	var reply engine.Reply
	var cut bool
	reply.Text, reply.Truncated = stdout.Text()
	reply.Stderr, cut = stderr.Text()
	reply.Truncated = reply.Truncated || cut && !w.Node.Response.JSON
	if err == nil {
		reply.ExitCode = cmd.ProcessState.ExitCode()
	}
	return reply, err
}

// run runs cmd to its end. It returns nil if cmd exited by itself, with any code.
func run(ctx context.Context, cmd *exec.Cmd, stdin string, stdout, stderr io.Writer) error {
	group, err := watchdog.New()
	if err != nil {
		return err
	}
	var s streams
	s.connect(cmd, stdin, stdout, stderr)
	err = s.err
	if err == nil {
		err = group.Start(cmd)
	}
	closeAll(s.theirs)
	if err == nil {
		err = wait(ctx, cmd, group)
		s.drain()
	}
	usedTerminal := group.Close()
	s.close()

	switch {
	case errors.Is(err, syscall.E2BIG):
		return engine.Failf(CodeBadArguments,
			"%s: the arguments and environment are too long for the system; pass long text as stdin", cmd.Args[0])
	case errors.Is(err, syscall.EINVAL), err != nil && strings.Contains(strings.Join(cmd.Env, ""), "\x00"):
		return engine.Failf(CodeBadArguments,
			"%s: an argument or a variable holds a NUL character; pass such text as stdin", cmd.Args[0])
	case errors.Is(err, syscall.ENOEXEC), errors.Is(err, syscall.ENOENT):
		return engine.Failf(CodeProgramNotFound, "%v; if it is a script, check its #! line and its line endings", err)
	case err != nil:
		return err
	case cmd.ProcessState.Exited():
		return nil
	case usedTerminal:
		return engine.Failf(engine.CodeProcessError,
			"%s tried to use the terminal; a command node cannot ask questions", cmd.Args[0])
	}
	return engine.Failf(engine.CodeProcessError, "%s was ended by %v", cmd.Args[0], cmd.ProcessState)
}

// wait waits for cmd, and ends its group if ctx ends first.
func wait(ctx context.Context, cmd *exec.Cmd, group *watchdog.Group) error {
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState tells the same
	}()
	select {
	case <-exited:
		return nil
	case <-ctx.Done():
	}
	group.Signal(syscall.SIGTERM)
	select {
	case <-exited:
	case <-time.After(grace):
		group.Signal(syscall.SIGKILL)
		<-exited
	}
	return context.Cause(ctx)
}

// progress passes the output of both streams on, one piece at a time.
type progress struct {
	mu sync.Mutex
	to engine.Reporter
}

func (p *progress) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.to.Progress(engine.Progress{Text: strings.ToValidUTF8(string(data), "\uFFFD")})
	return len(data), nil
}
