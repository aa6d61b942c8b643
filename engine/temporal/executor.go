package temporal

// This file is the coordinator's side: what goes to workers, and whether there are any.

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

const (
	// firstWait is how long a run waits for a worker before it begins.
	firstWait = 10 * time.Second
	// reportsPerSecond is how many reports that ask nothing a run's attempts share.
	reportsPerSecond = 20
)

// An Executor is an [engine.Executor] that sends agents and commands to
// workers, for one execution of one run. Calls, and work in a workspace, stay here.
type Executor struct {
	config    Config
	key       string
	local     engine.Executor
	artifacts string

	// Check sets these, if the graph has anything to send.
	link      *link
	workflows worker.Worker

	legs      sync.Map    // each attempt that is being followed, by the run id of its workflow
	witnessed atomic.Bool // this execution has left its witness
	inFlight  atomic.Int64

	checking sync.Mutex // held while workers are being looked for
	counted  time.Time  // when they last were
	absent   error      // what that found, if it found none
}

// Attach makes an execution with options o use Temporal. o.Executor is kept for
// what stays on this machine; o.Files must be set already. The
// caller must close the result.
//
// The key must be the same for each execution of a run, and for no other run
// of that id anywhere: a UUID stored with the run, say.
func Attach(o *engine.Options, c Config, key string) *Executor {
	e := &Executor{config: c.WithDefaults(), key: key, local: o.Executor}
	if e.local == nil {
		e.local = engine.Mux{}
	}
	if o.Files != nil {
		e.artifacts = o.Files.Dir(engine.Artifacts)
	}
	o.Executor = e
	o.Collects = true
	o.Queues = true
	return e
}

// Close lets go of the server. It stops no work.
func (e *Executor) Close() {
	if e.link != nil {
		e.workflows.Stop()
		e.link.client.Close()
	}
}

func sendable(n *ir.Node) bool { return n.Type == ir.AgentNode || n.Type == ir.CommandNode }

// A division says where the nodes of a graph run.
type division struct {
	local, remote []*ir.Node
	// isolated has a workspace, and publisher one that it publishes. Either may be nil.
	isolated, publisher *ir.Node
}

func (d *division) add(g *ir.Graph, inWorkspace bool) {
	for _, n := range g.Nodes {
		if n.Workspace != nil && !inWorkspace {
			d.isolated = n
			if n.Workspace.Mode == ir.Publish {
				d.publisher = n
			}
		}
		inside := inWorkspace || n.Workspace != nil
		switch {
		case n.Graph != nil:
			d.add(n.Graph, inside)
		case sendable(n) && !inside:
			d.remote = append(d.remote, n)
		default:
			d.local = append(d.local, n)
		}
	}
}

// check refuses a graph in which one node would not see the edits of another.
func (d *division) check() error {
	const fix = "give both a workspace, or run the graph without Temporal"
	for _, n := range d.remote {
		switch {
		case d.publisher != nil:
			return engine.Failf(CodeNotRemote,
				"node %q publishes its edits on this machine, where node %q, on a worker, would not see them; %s",
				d.publisher.ID, n.ID, fix)
		case d.isolated != nil && n.Mutates():
			return engine.Failf(CodeNotRemote,
				"node %q has a workspace on this machine, which would lack the edits "+
					"that node %q makes on a worker; %s", d.isolated.ID, n.ID, fix)
		}
	}
	return nil
}

// Check implements [engine.Executor]. One worker checks the nodes that are to
// be sent, against its own directory, programs and keys.
func (e *Executor) Check(ctx context.Context, g *ir.Graph, info engine.Info) error {
	var d division
	d.add(g, false)
	if err := d.check(); err != nil {
		return err
	}
	if err := e.local.Check(ctx, &ir.Graph{Nodes: d.local}, info); err != nil || d.remote == nil {
		return err
	}
	if err := e.connect(ctx); err != nil {
		return err
	}
	var s survey
	s.Info = engine.Info{Model: info.Model, Roles: info.Roles, NodeModels: info.NodeModels, Fallbacks: info.Fallbacks}
	for _, n := range d.remote {
		s.Nodes = append(s.Nodes, node{n.ID, n.Doc})
	}
	return e.ask(ctx, s, min(firstWait, e.config.Patience))
}

// queue is where this run's workflows wait for their coordinator.
func (e *Executor) queue() string { return "pi-graph-run/" + e.key }

// connect dials the server, once, and starts to run this run's workflows.
func (e *Executor) connect(ctx context.Context) error {
	if e.link != nil {
		return nil
	}
	l, err := dial(ctx, e.config)
	if err != nil {
		return err
	}
	w := worker.New(l.client, e.queue(), worker.Options{
		LocalActivityWorkerOnly: true, MaxConcurrentWorkflowTaskPollers: 8, StickyScheduleToStartTimeout: time.Second,
	})
	w.RegisterWorkflowWithOptions(e.attemptWorkflow, workflow.RegisterOptions{Name: attemptName})
	w.RegisterWorkflowWithOptions(checkWorkflow, workflow.RegisterOptions{Name: checkName})
	w.RegisterWorkflowWithOptions(witnessWorkflow, workflow.RegisterOptions{Name: witnessName})
	if err := w.Start(); err != nil {
		l.client.Close()
		return l.unavailable(ctx, err)
	}
	e.link = l
	e.workflows = w
	return nil
}

// start begins the run of a workflow that follows the run before, or its first
// if that is empty, and returns its run id. The server takes a repeat for the
// same request, even from a coordinator that had stalled and was replaced.
func (e *Executor) start(
	ctx context.Context, id, before, name string, t ticket, life time.Duration,
) (run string, err error) {
	t.Protocol = protocol
	t.Heartbeat = e.config.Heartbeat
	t.Pace = e.pace()
	input, err := e.link.converter().ToPayloads(t)
	if err != nil {
		return "", err
	}
	request := &workflowservice.StartWorkflowExecutionRequest{
		Namespace:                e.config.Client.Namespace,
		WorkflowId:               id,
		WorkflowType:             &common.WorkflowType{Name: name},
		Input:                    input,
		RequestId:                uuid.NewSHA1(uuid.Nil, []byte(before+id)).String(),
		TaskQueue:                &taskqueue.TaskQueue{Name: e.queue(), Kind: enums.TASK_QUEUE_KIND_NORMAL},
		WorkflowExecutionTimeout: durationpb.New(life),
		WorkflowTaskTimeout:      durationpb.New(min(t.Heartbeat, callTimeout)),
		WorkflowIdConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}
	err = e.link.patiently(ctx, func(ctx context.Context) error {
		started, err := e.link.client.WorkflowService().StartWorkflowExecution(ctx, request)
		run = started.GetRunId()
		return err
	})
	return run, err
}

// ask puts a survey to a worker, and returns what it finds, or that none came within wait.
func (e *Executor) ask(ctx context.Context, s survey, wait time.Duration) error {
	p, err := e.link.pack(ctx, e.link.patiently, s)
	if err != nil {
		return err
	}
	defer e.link.release(ctx, p)
	id := checkName + "/" + uuid.NewString()
	t := ticket{Queue: e.config.checkQueue(), Wait: wait, Parcel: p}
	run, err := e.start(ctx, id, "", checkName, t, wait+time.Hour)
	if err != nil {
		return err
	}
	var found finding
	err = e.await(ctx, id, run, &found)
	switch {
	case missing(err) || errors.Is(err, errClosed):
		return e.link.unavailable(ctx, err)
	case err != nil:
		return err
	case !found.Answered:
		return engine.Failf(engine.CodeUnavailable,
			"no worker answered within %v on task queue %q at %s (namespace %q); "+
				"start one with: pi-graph-temporal worker",
			wait, e.config.TaskQueue, e.config.Client.HostPort, e.config.Client.Namespace)
	case found.Failure != nil:
		return found.Failure
	}
	return nil
}

// checkWorkers returns an error if no worker is there. The server's list of pollers
// would not tell: it keeps the dead for minutes, and drops the busy.
func (e *Executor) checkWorkers(ctx context.Context) error {
	e.checking.Lock()
	defer e.checking.Unlock()
	if ctx.Err() == nil && time.Since(e.counted) > e.watchPeriod() {
		err := e.ask(ctx, survey{}, e.config.Patience)
		if ctx.Err() == nil {
			e.absent = err
			e.counted = time.Now()
		}
	}
	return e.absent
}

// watchPeriod is how often a long wait is looked into.
func (e *Executor) watchPeriod() time.Duration { return max(e.config.Patience/4, 2*time.Second) }

// pace is each attempt's share of [reportsPerSecond].
func (e *Executor) pace() time.Duration {
	return time.Duration(e.inFlight.Load()) * time.Second / reportsPerSecond
}

// errClosed marks a workflow that ended with no result: somebody terminated it, or it expired.
var errClosed = errors.New("the workflow was closed")

// Execute implements [engine.Executor].
func (e *Executor) Execute(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
	switch {
	case sendable(w.Node) && w.Workspace == nil:
		e.inFlight.Add(1)
		defer e.inFlight.Add(-1)
		return newAttempt(e, w, r).run(ctx)
	case w.Continued && w.Unsafe:
		return engine.Reply{}, w.OutcomeUnknown()
	}
	return w.Timed(ctx, func(ctx context.Context) (engine.Reply, error) { return e.local.Execute(ctx, w, r) })
}
