package temporal

// This file is the worker's side: what it takes on.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// DefaultConcurrency is how many attempts a [Worker] runs at once, unless it is told.
const DefaultConcurrency = 4

// A Worker carries out attempts for any number of runs. All workers on a task
// queue should be set up alike, since any of them may get any attempt.
type Worker struct {
	Config
	// Executor runs agents and commands.
	Executor engine.Executor
	// Dir stands in for each run's directory. The default is the working directory.
	Dir         string
	Concurrency int
	// AllowMutations is leave to run nodes that may change things. See [ir.Node.Mutates].
	AllowMutations bool
	// Log, unless it is nil, is told what the worker does, from many goroutines.
	Log func(line string)
}

// Run works until ctx ends, then finishes the attempts that it has, and returns
// nil. It rides out a server that goes away, but needs one to begin.
func (w Worker) Run(ctx context.Context) error {
	w.Config = w.WithDefaults()
	w.Concurrency = cmp.Or(w.Concurrency, DefaultConcurrency)
	if w.Client.Identity == "" {
		host, _ := os.Hostname() // it only names the worker in messages
		w.Client.Identity = fmt.Sprintf("%d@%s", os.Getpid(), host)
	}
	l, err := dial(ctx, w.Config)
	if err != nil {
		return err
	}
	defer l.client.Close()
	s := &connectedWorker{&w, l}
	fatal := make(chan error, 2)
	// Checks stop last, so that a run whose work is being finished does not give up.
	for _, post := range []struct {
		queue, name string
		serve       any
		slots       int
		drain       time.Duration
	}{
		{queue: w.checkQueue(), name: checkName, serve: s.check},
		{queue: w.TaskQueue, name: attemptName, serve: s.attempt, slots: w.Concurrency, drain: keep},
	} {
		polling := worker.New(l.client, post.queue, worker.Options{
			DisableWorkflowWorker: true, MaxConcurrentActivityExecutionSize: post.slots, WorkerStopTimeout: post.drain,
			OnFatalError: func(err error) { fatal <- err },
		})
		polling.RegisterActivityWithOptions(post.serve, activity.RegisterOptions{Name: post.name})
		if err := polling.Start(); err != nil {
			return l.unavailable(ctx, err)
		}
		defer polling.Stop()
	}
	w.logf("worker %s is ready on task queue %q at %s, for %d at once",
		w.Client.Identity, w.TaskQueue, w.Client.HostPort, w.Concurrency)
	select {
	case <-ctx.Done():
		return nil
	case err := <-fatal:
		return l.unavailable(ctx, err)
	}
}

func (w *Worker) logf(format string, args ...any) {
	if w.Log != nil {
		w.Log(fmt.Sprintf(format, args...))
	}
}

// A connectedWorker is a worker that is connected.
type connectedWorker struct {
	*Worker
	link *link
}

// open unpacks a ticket's parcel, if this worker can understand it.
func (s *connectedWorker) open(ctx context.Context, t ticket, value any) error {
	if t.Protocol != protocol {
		return engine.Failf(CodeWorkerMismatch,
			"worker %s speaks protocol %d and the run %d; use one version of pi-graph for both",
			s.Client.Identity, protocol, t.Protocol)
	}
	return s.link.unpack(ctx, call, t.Parcel, value)
}

// admit refuses a node that may change things, unless the worker allows that.
func (s *connectedWorker) admit(n *ir.Node) error {
	if n.Mutates() && !s.AllowMutations {
		return engine.Failf(CodeMutationRefused,
			"node %q may change things, and worker %s was started without --allow-mutations", n.ID, s.Client.Identity)
	}
	return nil
}

// check is the activity that answers a survey.
func (s *connectedWorker) check(ctx context.Context, t ticket) (finding, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for pause(ctx, t.Heartbeat/4) {
			activity.RecordHeartbeat(ctx)
		}
	}()
	if err := s.survey(ctx, t); err != nil {
		return finding{true, engine.AsFailure(err, engine.CodeUnavailable)}, ctx.Err()
	}
	return finding{Answered: true}, nil
}

func (s *connectedWorker) survey(ctx context.Context, t ticket) error {
	var asked survey
	if err := s.open(ctx, t, &asked); err != nil {
		return err
	}
	g := &ir.Graph{}
	for _, sent := range asked.Nodes {
		n := sent.decode()
		if err := s.admit(n); err != nil {
			return err
		}
		g.Nodes = append(g.Nodes, n)
	}
	asked.Info.Dir = s.Dir
	if err := s.Executor.Check(ctx, g, asked.Info); err != nil {
		return fmt.Errorf("on worker %s: %w", s.Client.Identity, err)
	}
	return nil
}
