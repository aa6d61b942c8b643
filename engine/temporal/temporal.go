// Package temporal carries out agent and command attempts on other machines,
// through a Temporal server. The machine and the journal stay with the
// coordinator, the process that has the [Executor]; a [Worker] only does what a
// local executor would.
//
// An attempt is a workflow, named after the attempt, that holds one activity.
// The coordinator runs the workflow and a worker the activity, so the work goes
// on without the coordinator, and its outcome waits in the workflow's history.
// An attempt that is stopped and taken up again has several legs: runs of the
// same workflow id.
//
//	coordinator ── order ──► workflow ──► activity on a worker
//	            ◄─ report ── query ◄───── usage, transcript, live output
//	            ── verdict ─────────────► may the agent make another request?
//	            ◄─ outcome ─ workflow ◄── the reply and the whole transcript
//
// Queries leave nothing in a history, and what is large travels in parts beside
// it, so a history stays small however long the attempt is.
package temporal

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"

	"github.com/pi-graph/pigraph/engine"
)

// Codes of this package's failures. None is retried.
const (
	CodeMutationRefused = "MUTATION_REFUSED" // the worker has no leave to mutate
	CodeNotRemote       = "NOT_REMOTE"       // the graph would mean something else on workers
	CodeWorkerMismatch  = "WORKER_MISMATCH"  // the worker speaks another version of the protocol
)

// The defaults of a [Config].
const (
	DefaultTaskQueue = "pi-graph"
	DefaultPatience  = time.Minute
	DefaultHeartbeat = 10 * time.Second
)

// A Config says where coordinators and workers meet. The zero value is a
// development server on this machine.
type Config struct {
	// Client has the server's address, the namespace and the credentials.
	Client    client.Options
	TaskQueue string
	// Patience is how long the server, or all workers, may be away before a run fails.
	Patience time.Duration
	// Heartbeat is how long a worker may be silent. It then has as long again to
	// come back before it counts as lost. The coordinator's setting holds.
	Heartbeat time.Duration
}

// WithDefaults returns c with its defaults filled in.
func (c Config) WithDefaults() Config {
	c.Client.HostPort = cmp.Or(c.Client.HostPort, client.DefaultHostPort)
	c.Client.Namespace = cmp.Or(c.Client.Namespace, client.DefaultNamespace)
	c.TaskQueue = cmp.Or(c.TaskQueue, DefaultTaskQueue)
	c.Patience = cmp.Or(c.Patience, DefaultPatience)
	c.Heartbeat = cmp.Or(c.Heartbeat, DefaultHeartbeat)
	return c
}

// checkQueue is polled by every worker, however busy.
func (c *Config) checkQueue() string { return c.TaskQueue + "/checks" }

const (
	callTimeout = 10 * time.Second // for one call of the server
	retryPause  = 200 * time.Millisecond
	// keep is how long the server holds what nobody has collected.
	keep = 30 * 24 * time.Hour
)

// A link is a connection to the server.
type link struct {
	Config
	client client.Client
}

func dial(ctx context.Context, c Config) (*link, error) {
	o := c.Client
	if o.Logger == nil {
		o.Logger = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	}
	// A server that is back must be found before it gives up on heartbeats.
	reconnect := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: retryPause, Multiplier: 1.5, Jitter: 0.2, MaxDelay: time.Second},
		MinConnectTimeout: callTimeout,
	})
	o.ConnectionOptions.DialOptions = append(slices.Clip(o.ConnectionOptions.DialOptions), reconnect)
	l := &link{Config: c}
	var err error
	l.client, err = client.DialContext(ctx, o)
	if err != nil {
		return nil, l.unavailable(ctx, err)
	}
	return l, nil
}

// unavailable explains an error from the server, unless ctx has ended.
func (l *link) unavailable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return engine.Failf(engine.CodeUnavailable,
		"cannot use the Temporal server at %s (namespace %q): %v", l.Client.HostPort, l.Client.Namespace, err)
}

// call makes a request, again and again if need be, until the server answers or
// ctx ends. The request must be safe to repeat.
func call(ctx context.Context, request func(context.Context) error) error {
	for {
		once, cancel := context.WithTimeout(ctx, callTimeout)
		err := request(once)
		cancel()
		if !transient(err) || !pause(ctx, retryPause) {
			return err
		}
	}
}

// patiently is like [call], but gives up after the link's patience.
func (l *link) patiently(ctx context.Context, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, l.Patience)
	defer cancel()
	err := call(limited, request)
	if err != nil && !missing(err) {
		return l.unavailable(ctx, err)
	}
	return err
}

// A description is how a workflow stands.
type description = workflowservice.DescribeWorkflowExecutionResponse

// describeOnce asks once how a workflow stands. An empty run is the latest.
func (l *link) describeOnce(ctx context.Context, id, run string) (*description, error) {
	return l.client.WorkflowService().DescribeWorkflowExecution(ctx, &workflowservice.DescribeWorkflowExecutionRequest{
		Namespace: l.Client.Namespace, Execution: &common.WorkflowExecution{WorkflowId: id, RunId: run},
	})
}

// transient reports whether a request that failed with err may succeed if it is made again.
func transient(err error) bool {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return true
	}
	switch serviceerror.ToStatus(err).Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted,
		codes.Aborted, codes.Internal, codes.Canceled:
		return true
	}
	return false
}

// missing reports whether the server has no such workflow or activity, or has closed it.
func missing(err error) bool {
	_, is := errors.AsType[*serviceerror.NotFound](err)
	return is
}

// pause waits for d, and reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
