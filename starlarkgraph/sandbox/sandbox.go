// Package sandbox runs Starlark in a child of this program, whose memory and
// time are bounded as the interpreter alone cannot bound them.
//
// Importing the package is enough to make any program able to be that child. The
// child takes over in this package's init function, and never reaches main. The init
// functions of other packages may run in it first, with the parent's environment, an
// empty stdin and a stdout that goes nowhere. So they must be safe to run twice.
package sandbox

import (
	"bufio"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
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

func (s *Sandbox) turns() chan<- struct{} {
	s.once.Do(func() { s.turn = make(chan struct{}, 1) })
	return s.turn
}

func (s *Sandbox) acquire(ctx context.Context) error {
	select {
	case s.turns() <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close ends the child, once any request is over.
func (s *Sandbox) Close() {
	_ = s.acquire(context.Background()) // it fails only if its context ends
	defer s.release()
	s.endChild()
}

// Rest ends the child to free its memory, unless it is at work. The next request starts another.
func (s *Sandbox) Rest() {
	select {
	case s.turns() <- struct{}{}:
		defer s.release()
		s.endChild()
	default:
	}
}

func (s *Sandbox) endChild() {
	if s.child != nil {
		s.child.kill()
		go s.child.wait() //nolint:errcheck // it was killed
	}
	s.child = nil
}

func (s *Sandbox) release() { <-s.turn }

// ask has the child answer one request.
func (s *Sandbox) ask(ctx context.Context, req *request) (resp response, err error) {
	if err := s.acquire(ctx); err != nil {
		return resp, err
	}
	defer s.release()
	if s.child == nil {
		s.child, err = startChild()
		if err != nil {
			return resp, fmt.Errorf("cannot start the Starlark sandbox: %w", err)
		}
	}
	c := s.child
	stop := context.AfterFunc(ctx, c.kill)
	resp, task, err := c.exchange(req)
	if stop() && err == nil {
		return resp, nil
	}
	s.child = nil
	c.kill()
	err = c.wait()
	if ctx.Err() != nil {
		return resp, ctx.Err()
	}
	return resp, &LimitError{task, causeOfDeath(c.cmd.ProcessState.ExitCode(), c.stderr.String(), err)}
}

// causeOfDeath words what the Go runtime says in many ways.
func causeOfDeath(code int, stderr string, err error) string {
	// These are the words of an allocation that failed, in Go or in C.
	outOfMemory := slices.ContainsFunc(
		[]string{"out of memory", "allocate", "address space", "stack overflow", "pthread_create"},
		func(text string) bool { return strings.Contains(stderr, text) })
	switch {
	case code == exitTime:
		const format = "the script ran for more than its limit of %v; look for a very long loop or range"
		return fmt.Sprintf(format, timeBudget)
	case code == exitMemory || outOfMemory:
		const format = "the script needs more than its limit of %d MiB of memory; look for a very large list or string"
		return fmt.Sprintf(format, memoryBudget>>20)
	}
	first, _, _ := strings.Cut(stderr, "\n")
	return strings.TrimSpace(fmt.Sprintf("the script ended the sandbox (%v) %s", err, first))
}

// A child is the parent's side of the process. They talk over a socket of their own,
// since other parts of the program may use the standard streams as the child starts.
type child struct {
	cmd       *exec.Cmd
	socket    *os.File
	requests  *gob.Encoder
	responses *gob.Decoder
	stderr    head
}

func ownProgram() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // still this version, if the file has been replaced
	}
	return os.Executable()
}

// socketPair returns the two ends of a socket, which no other child inherits.
func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return os.NewFile(uintptr(ends[0]), "sandbox"), os.NewFile(uintptr(ends[1]), "sandbox"), nil
}

func startChild() (*child, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	c := &child{socket: ours, requests: gob.NewEncoder(ours), responses: gob.NewDecoder(bufio.NewReader(ours))}
	c.cmd = &exec.Cmd{
		Path: program,
		Args: []string{childName},
		// Each further arena of the C allocator would take 64 MiB of the budget.
		Env:         append(os.Environ(), "MALLOC_ARENA_MAX=1", "GOMAXPROCS=2", "GOGC=100"),
		Stderr:      &c.stderr,
		ExtraFiles:  []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, // Ctrl-C is the parent's to handle
	}
	if err := c.cmd.Start(); err != nil {
		ours.Close()
		return nil, err
	}
	return c, nil
}

// exchange sends a request and reads its response. The task is the last that the child announced.
func (c *child) exchange(req *request) (resp response, task string, err error) {
	if err := c.requests.Encode(req); err != nil {
		return resp, "", err
	}
	for {
		resp = response{}
		if err := c.responses.Decode(&resp); err != nil || resp.Task == "" {
			return resp, task, err
		}
		task = resp.Task
	}
}

// wait returns once the child has ended, and frees what it held.
func (c *child) wait() error {
	defer c.socket.Close()
	return c.cmd.Wait()
}

func (c *child) kill() { _ = c.cmd.Process.Kill() } // it fails only if the child has ended

// A head keeps the start of what is written to it.
type head struct{ strings.Builder }

func (h *head) Write(p []byte) (int, error) {
	h.Builder.Write(p[:min(len(p), max(0, 4<<10-h.Len()))])
	return len(p), nil
}
