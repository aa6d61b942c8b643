package pi

// This file runs a Pi process and passes messages to and from it.

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command/watchdog"
)

const (
	maxLineBytes = 256 << 20       // of one message from the host
	exitGrace    = 2 * time.Second // for a host whose input has closed
	notePrefix   = `{"job":`       // how every note begins
	// loginGrace is for a host that is saving a login. Pi gives a refresh 15 seconds.
	loginGrace = 30 * time.Second
)

// A host is a Pi process that runs the modules in the folder host.
type host struct {
	askToEnd func()
	stderr   tail
	outbox   *queue[order]
	pipes    []string // the inodes of the pipes to its watchdogs
	// borrowed is true of the Pi of [Options.Session], where only our jobs are ours to end.
	borrowed bool
	shellEnv []string // what the shell commands of agents have beside Pi's environment

	kill  context.CancelCauseFunc // ends the process, or our use of it; the first cause is the one reported
	dying <-chan struct{}
	dead  chan struct{} // closed once the process and its shell commands are gone
	err   error         // why, once dead

	mu      sync.Mutex
	jobs    map[int]*job
	lastJob int
}

func newHost() (h *host, life context.Context) {
	life, kill := context.WithCancelCause(context.Background())
	h = &host{kill: kill, dying: life.Done(), dead: make(chan struct{}), jobs: map[int]*job{}}
	h.outbox = newQueue[order]()
	return h, life
}

// startHost starts cmd. One watchdog ends it if this process dies, and a second
// ends its shell commands, which have process groups of their own, if it dies.
// The host delays the first while it saves a login.
func startHost(cmd *exec.Cmd) (_ *host, err error) {
	var undo []func()
	defer func() {
		if err != nil {
			for _, f := range undo {
				f()
			}
		}
	}()
	own, err := watchdog.NewDelayable(loginGrace)
	if err != nil {
		return nil, err
	}
	defer own.Delays.Close()
	undo = append(undo, func() { own.Close() })
	shells, err := watchdog.New()
	if err != nil {
		return nil, err
	}
	undo = append(undo, func() { shells.Close() })
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	undo = append(undo, func() { stdout.Close() })

	h, life := newHost()
	cmd.Stdout = theirs
	cmd.Stderr = &h.stderr
	cmd.ExtraFiles = []*os.File{shells.Pipe, own.Delays} // WATCHDOG in main.mjs, and DELAYS in logins.mjs
	for _, pipe := range cmd.ExtraFiles {
		info, err := pipe.Stat()
		if err != nil {
			return nil, err
		}
		h.pipes = append(h.pipes, fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino))
	}
	cmd.WaitDelay = exitGrace / 10
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	h.askToEnd = func() { stdin.Close() }
	if err := own.Start(cmd); err != nil {
		return nil, err
	}
	shells.Pipe.Close()

	var running sync.WaitGroup
	running.Go(func() { h.write(stdin, asCommand) })
	running.Go(func() { h.read(stdout, h.receiveRecord) })
	running.Go(func() {
		_ = cmd.Wait() // ProcessState tells the same
		h.kill(fmt.Errorf("ended unexpectedly (%v)", cmd.ProcessState))
	})
	go func() {
		<-life.Done()
		stdin.Close() // a host that delays its end stops its agents on this
		own.Close()
		_ = cmd.Process.Kill()
		shells.Close()
		_ = stdout.SetReadDeadline(time.Now().Add(exitGrace))
		running.Wait()
		stdout.Close()
		h.err = engine.Failf(engine.CodeProcessError, "Pi %v%s", context.Cause(life), h.stderr.quote())
		close(h.dead)
	}()
	return h, nil
}

// stop asks the host to exit, and ends it if it lingers.
func (h *host) stop() {
	h.askToEnd()
	select {
	case <-h.dying:
	case <-time.After(exitGrace):
		h.kill(nil)
	}
	<-h.dead
}

func (h *host) alive() bool {
	select {
	case <-h.dying:
		return false
	default:
		return true
	}
}

// write sends the orders in the outbox, each in a frame. If the host stops reading, only this goroutine waits.
func (h *host) write(to io.Writer, frame func(order []byte) []byte) {
	for {
		o := h.outbox.pop()
		if o == nil {
			select {
			case <-h.outbox.wake:
				continue
			case <-h.dying:
				return
			}
		}
		text, err := json.Marshal(o, lenient)
		if err != nil {
			h.kill(fmt.Errorf("could not be given an order: %w", err))
			return
		}
		if _, err := to.Write(frame(text)); err != nil {
			return // the process is ending, and its exit says why
		}
	}
}

// asCommand frames an order as a line of Pi's RPC mode.
func asCommand(order []byte) []byte {
	line, _ := jsontext.AppendQuote([]byte(`{"type":"prompt","message":`), "/pi-graph-host "+string(order))
	return append(line, "}\n"...)
}

// read hands on each line that the host writes.
func (h *host) read(from io.Reader, receive func(line []byte)) {
	lines := bufio.NewScanner(from)
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	for lines.Scan() {
		receive(lines.Bytes())
	}
	if err := lines.Err(); err != nil {
		h.kill(fmt.Errorf("could not be followed: %w", err))
	}
}

// receiveRecord takes the note from a line of Pi's RPC mode, and ignores whatever else Pi prints.
func (h *host) receiveRecord(line []byte) {
	// An extension, or a program that it starts, may have printed something with no end of line.
	line = line[max(0, bytes.LastIndex(line, []byte(`{"type":"extension_ui_request"`))):]
	var record struct {
		Type    string `json:"type"`
		Method  string `json:"method"`
		Message string `json:"message"`
		Error   string `json:"error"`
	}
	if json.Unmarshal(line, &record, lenient) != nil {
		return
	}
	if record.Type == "response" && record.Error != "" {
		h.kill(fmt.Errorf("refused an order: %s", record.Error))
	}
	if record.Method == "notify" && strings.HasPrefix(record.Message, notePrefix) {
		h.receiveNote([]byte(record.Message))
	}
}

// receiveNote hands a note to its job.
func (h *host) receiveNote(text []byte) {
	n := new(note)
	if err := json.Unmarshal(text, n, lenient); err != nil {
		h.kill(fmt.Errorf("sent a message that cannot be read: %w", err))
		return
	}
	h.mu.Lock()
	j := h.jobs[n.Job]
	h.mu.Unlock()
	if j != nil {
		if n.Op == "close" {
			j.closed.Store(true)
		}
		j.notes.push(n)
	}
}

// A tail is a writer that keeps the end of what it is given.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-2000):]
	return len(p), nil
}

// quote returns the text as the end of an error message.
func (t *tail) quote() string {
	if text := strings.TrimSpace(strings.ToValidUTF8(string(t.data), "")); text != "" {
		return ": " + text
	}
	return ""
}
