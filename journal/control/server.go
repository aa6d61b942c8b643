package control

// This file is the end of the socket in the process that holds the run.

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/pi-graph/pigraph/engine"
)

const (
	// listenAfter is how long a run goes without its socket. One that is over by
	// then pays nothing for it, and a client that comes sooner tries again.
	listenAfter = 20 * time.Millisecond
	// maxClients are served at once. The others wait their turn, so that clients
	// cannot use up the run's memory or its file descriptors.
	maxClients = 32
)

// A Server takes requests on the socket of one run. The run never waits for a
// client, and goes on without the socket if that cannot be made.
type Server struct {
	path    string
	stop    func()
	inbox   engine.Control
	streams streams

	timer  *time.Timer // starts to listen
	closed context.Context
	close  context.CancelFunc
	// busy counts the goroutine that listens, and those that serve clients.
	busy sync.WaitGroup
}

// Listen returns a server whose socket will appear at path, which must be
// absolute and in a folder that only the user can enter. The server must be closed.
//
// Stop is called for a cancel that no execution is there to take, as while the
// process still checks that the run can begin. It should keep the run from going on.
func Listen(path string, stop func()) *Server {
	s := &Server{path: path, stop: stop, streams: streams{buffers: map[engine.Instance]*buffer{}}}
	s.closed, s.close = context.WithCancel(context.Background())
	s.busy.Add(1)
	s.timer = time.AfterFunc(listenAfter, func() {
		defer s.busy.Done()
		s.listen()
	})
	return s
}

// Attach changes the options of an execution, so that the server's clients reach
// it. It sets Control, and adds to Observe and Progress.
func (s *Server) Attach(o *engine.Options) {
	o.Control = &s.inbox
	observe := o.Observe
	o.Observe = func(e *engine.Event, r *engine.Run) {
		s.streams.observe(e)
		if observe != nil {
			observe(e, r)
		}
	}
	progress := o.Progress
	o.Progress = func(in engine.Instance, p engine.Progress) {
		s.streams.add(in, p)
		if progress != nil {
			progress(in, p)
		}
	}
}

// Close removes the socket. It tells each client what became of its order, and waits for none.
func (s *Server) Close() {
	s.close()
	if s.timer.Stop() {
		s.busy.Done()
	}
	s.busy.Wait()
}

// listen makes the socket, and accepts clients until the server is closed.
func (s *Server) listen() {
	listener, err := reach(s.path, net.ListenUnix)
	if err != nil {
		return // a client says that it finds no socket
	}
	listener.SetUnlinkOnClose(false) // the address may have led through a link that is gone
	defer os.Remove(s.path)
	defer listener.Close()
	if os.Chmod(s.path, 0o600) != nil {
		return
	}
	context.AfterFunc(s.closed, func() { listener.Close() })

	slots := make(chan struct{}, maxClients)
	for {
		slots <- struct{}{}
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // the process is out of file descriptors, say
			<-slots
			time.Sleep(listenAfter)
			continue
		}
		s.busy.Go(func() {
			s.serve(conn)
			<-slots
		})
	}
}

// serve talks to one client. A client that is slow or gone misses its reply, and no more.
//
// A client that has been greeted always gets a reply to an order, even while the server
// closes. Without one it could not tell whether the order was taken. Such a reply is
// small, so writing it does not wait for the client to read.
func (s *Server) serve(conn *net.UnixConn) {
	defer conn.Close()
	stopWatching := context.AfterFunc(s.closed, func() { _ = conn.CloseRead() })
	defer stopWatching()

	w := newWire(conn, io.LimitReader(conn, maxRequest))
	if w.send(greeting{protocol}) != nil {
		return
	}
	var r request
	if err := w.receive(&r, patience); err != nil {
		_ = w.send(reply{Error: engine.Failf(engine.CodeNotLive, "it could not read the request: %v", err)})
		return
	}
	if r.Kind == streamsRequest { // this reply may be large, and can be cut off
		stopWatching := context.AfterFunc(s.closed, func() { conn.Close() })
		defer stopWatching()
		_ = w.send(reply{Streams: s.streams.read(r.Instance)})
		return
	}
	var result reply
	if err := s.carryOut(r); err != nil {
		result.Error = engine.AsFailure(err, engine.CodeOutcomeUnknown)
	}
	_ = w.send(result)
}

// carryOut passes an order on to the run.
func (s *Server) carryOut(r request) error {
	ctx, cancel := context.WithTimeout(s.closed, patience)
	defer cancel()
	var err error
	switch r.Kind {
	case answerRequest:
		err = s.inbox.Answer(ctx, r.Answers...)
	case steerRequest:
		err = s.inbox.Steer(ctx, string(r.Instance), r.Steer)
	case cancelNodeRequest:
		err = s.inbox.CancelNode(ctx, string(r.Instance), r.By)
	case handOverRequest:
		err = s.inbox.HandOver(ctx)
	case cancelRequest:
		err = s.inbox.Cancel(ctx, r.By)
		if engine.HasCode(err, engine.CodeNotLive) {
			s.stop()
			return nil
		}
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			s.stop()
			return engine.Failf(engine.CodeNotLive,
				"its work is stopped, but the run is held up, perhaps by whatever reads its output")
		}
	default:
		return engine.Failf(CodeVersion, "the run's process is of an older release, which takes no %q", r.Kind)
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return engine.Failf(engine.CodeNotLive, "the run is held up, perhaps by whatever reads its output")
	}
	return err
}
