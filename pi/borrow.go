package pi

// This file borrows a Pi that is already running, such as the user's own, as a host.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command/watchdog"
)

// An Invitation tells a running Pi how to host an executor's agents. An extension of that Pi
// connects to Socket, imports Script, and calls its function serve with the connection.
// If it cannot, it writes a line there that says why.
type Invitation struct {
	Script string `json:"script"`
	Socket string `json:"socket"`
	// Watchdog is the named pipe of the watchdog that ends the agents' shell commands.
	Watchdog string `json:"watchdog"`
	// Mark is the NAME=value by which those commands are told from all others in that Pi.
	Mark string `json:"mark"`
}

// borrow invites the Pi of [Options.Session], and does not wait for it.
func (o *Options) borrow() (*launch, error) {
	scripts, removeScripts, err := writeScripts()
	if err != nil {
		return nil, err
	}
	dir, err := socketDir()
	remove := func() {
		os.RemoveAll(dir)
		removeScripts()
	}
	in := Invitation{
		Script:   filepath.Join(scripts, "guest.js"),
		Socket:   filepath.Join(dir, "socket"),
		Watchdog: filepath.Join(dir, "watchdog"),
		Mark:     "PI_GRAPH_HOST=" + filepath.Base(dir),
	}
	var h *host
	if err == nil {
		h, err = listen(in)
	}
	if err != nil {
		remove()
		return nil, engine.Failf(CodePiUnusable, "cannot reach this session's Pi: %v", err)
	}
	h.shellEnv = append(o.additions(), in.Mark)
	o.Session(in)
	return greeted(h, "this session's program", nil, remove), nil
}

// socketDir makes a folder that only the user can enter, with a path that is short enough for a socket.
func socketDir() (string, error) {
	const longestParent = 70 // macOS allows 103 bytes for the whole path
	parent := absolute(os.TempDir())
	if len(parent) > longestParent {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "pi-graph-")
}

// listen returns a host that is served by whoever takes the invitation. To end it is to close the
// connection, on which Pi stops our jobs. The watchdog ends their shell commands, even if both sides die.
func listen(in Invitation) (*host, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: in.Socket})
	if err != nil {
		return nil, err
	}
	shells, err := watchdog.NewNamed(in.Watchdog)
	if err != nil {
		listener.Close()
		return nil, err
	}
	h, life := newHost()
	h.borrowed = true
	h.askToEnd = func() { h.kill(errors.New("was told to stop this run's agents")) }
	context.AfterFunc(life, func() { listener.Close() })
	go func() {
		conn, err := listener.Accept()
		listener.Close()
		if err == nil {
			context.AfterFunc(life, func() { conn.Close() })
			go h.write(conn, func(order []byte) []byte { return append(order, '\n') })
			h.read(conn, h.receiveLine)
		}
		h.kill(errors.Join(errors.New("has stopped serving this run"), err))
		shells.End()
		h.err = engine.Failf(engine.CodeProcessError, "Pi %v", context.Cause(life))
		close(h.dead)
	}()
	return h, nil
}

// receiveLine takes a note from a borrowed Pi, or else its reason to give up.
func (h *host) receiveLine(line []byte) {
	if bytes.HasPrefix(line, []byte(notePrefix)) {
		h.receiveNote(line)
	} else {
		h.kill(fmt.Errorf("cannot run the host: %.2000s", line))
	}
}

// blame returns the error of a job that has failed with err. When a borrowed Pi dies, its runs are
// about to be cancelled. The job waits for that, or it would use up a retry or leave a gap.
func (h *host) blame(ctx context.Context, err error) error {
	if !h.borrowed || !engine.HasCode(err, engine.CodeProcessError) {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(stopGrace):
		return err
	}
}
