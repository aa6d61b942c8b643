// Package sandbox runs Starlark in a child of this program, whose memory and
// time are bounded as the interpreter alone cannot bound them.
//
// Importing the package is enough to make a program able to be that child.
package sandbox

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

// A Sandbox has one child, which it starts when first needed and again after
// one has died. Requests take turns, so a runaway script fails no other. The
// zero value is ready to use, from any goroutine.
type Sandbox struct {
	once  sync.Once
	turn  chan struct{}
	child *child // or nil
}

// A LimitError says that a script outgrew the sandbox.
type LimitError struct {
	// Task is what the child had last announced, if anything.
	Task  string
	Cause string
}

func (e *LimitError) Error() string { return e.Cause }

func (s *Sandbox) acquire(ctx context.Context) error {
	s.once.Do(func() { s.turn = make(chan struct{}, 1) })
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close ends the child, once any request is over.
func (s *Sandbox) Close() {
	if s.acquire(context.Background()) == nil {
		if s.child != nil {
			s.child.kill()
			go s.child.cmd.Wait() //nolint:errcheck // it was killed
		}
		s.child = nil
		<-s.turn
	}
}

// ask has the child answer one request.
func (s *Sandbox) ask(ctx context.Context, req *request) (resp response, err error) {
	if err := s.acquire(ctx); err != nil {
		return resp, err
	}
	defer func() { <-s.turn }()
	if s.child == nil {
		if s.child, err = startChild(); err != nil {
			return resp, fmt.Errorf("cannot start the Starlark sandbox: %w", err)
		}
	}
	c, task := s.child, ""
	stop := context.AfterFunc(ctx, c.kill)
	for err = c.requests.Encode(req); err == nil; task = resp.Task {
		resp = response{}
		if err = c.responses.Decode(&resp); err != nil || resp.Task == "" {
			break
		}
	}
	if stop() && err == nil {
		return resp, nil
	}
	c.kill()
	s.child, err = nil, c.cmd.Wait()
	if ctx.Err() != nil {
		return resp, ctx.Err()
	}
	return resp, &LimitError{task, causeOfDeath(c.cmd.ProcessState.ExitCode(), c.stderr.String(), err)}
}

// causeOfDeath words what the Go runtime says in many ways.
func causeOfDeath(code int, stderr string, err error) string {
	said := func(text string) bool { return strings.Contains(stderr, text) }
	switch {
	case code == exitTime:
		return fmt.Sprintf("the script ran for more than its limit of %v; look for a very long loop or range", timeBudget)
	case code == exitMemory || said("out of memory") || said("allocate") || said("address space") || said("stack overflow") || said("pthread_create"):
		return fmt.Sprintf("the script needs more than its limit of %d MiB of memory; look for a very large list or string", memoryBudget>>20)
	}
	first, _, _ := strings.Cut(stderr, "\n")
	return strings.TrimSpace(fmt.Sprintf("the script ended the sandbox (%v) %s", err, first))
}

type child struct {
	cmd       *exec.Cmd
	requests  *gob.Encoder
	responses *gob.Decoder
	stderr    head
}

func startChild() (*child, error) {
	program, err := os.Executable()
	if runtime.GOOS == "linux" {
		program, err = "/proc/self/exe", nil // still this version, if the file has been replaced
	}
	if err != nil {
		return nil, err
	}
	c := &child{cmd: &exec.Cmd{
		Path: program, Args: []string{childName},
		// Each further arena of the C allocator would take 64 MiB of the budget.
		Env:         []string{"MALLOC_ARENA_MAX=1", "GOMAXPROCS=2", "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, // Ctrl-C is the parent's to handle
	}}
	c.cmd.Stderr = &c.stderr
	in, err1 := c.cmd.StdinPipe()
	out, err2 := c.cmd.StdoutPipe()
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	c.requests, c.responses = gob.NewEncoder(in), gob.NewDecoder(bufio.NewReader(out))
	return c, c.cmd.Start()
}

func (c *child) kill() { _ = c.cmd.Process.Kill() } // it fails only if the child has ended

// A head keeps the start of what is written to it.
type head struct{ strings.Builder }

func (h *head) Write(p []byte) (int, error) {
	h.Builder.Write(p[:min(len(p), max(0, 4<<10-h.Len()))])
	return len(p), nil
}
