package bridge

// This file takes a request from its first line to its result.

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/pi/dag"
)

// The codes of this package's refusals.
const (
	CodeNeedsUser = "USER_CONFIRMATION_REQUIRED"
	CodeToolLacks = "TOOL_NOT_AVAILABLE"
	CodeCancelled = "CANCELLED"
)

const (
	// shownBytes bounds a text for which nobody has set a bound.
	shownBytes = 16 << 10
	// accountBytes bounds a graph's own account of a run, which it keeps short by its own rules.
	accountBytes = 1 << 20
)

// A call is one request being served.
type call struct {
	request
	*wire
	app *app.App
	// byModel is true if a model chose the arguments, and false if a person typed them.
	byModel bool
	// background is true if the caller is not to wait for a run.
	background bool
	// following is true if the call only watches a run, which another process executes and pays for.
	following bool
	// live is the run that the call executes or follows, once that has begun.
	live liveRun
	// run is the run that the call reports on, once that has stopped.
	run *engine.Run

	spending sync.Mutex
	spent    engine.Usage
}

// Serve answers one request with a, which is changed to suit the caller. exitCode gives the
// command's exit code for a verdict. A refusal is a result; an error means that none could be given.
func Serve(ctx context.Context, a *app.App, exitCode func(app.Verdict) int, in io.Reader, out io.Writer) error {
	c := &call{app: a, wire: &wire{in: bufio.NewReader(in), out: out, waiting: map[int]chan state.Value{}}}
	if err := c.send(message{Protocol: protocol}); err != nil {
		return err
	}
	if err := c.read(&c.request); err != nil {
		return fmt.Errorf("read the extension's request: %w", err)
	}
	if c.Protocol != protocol {
		return fmt.Errorf("the extension speaks protocol %d, not %d", c.Protocol, protocol)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.Aborted {
		cancel()
	}
	go func() {
		c.listen()
		cancel()
	}()
	a.Site.Dir = a.Site.Abs(c.Caller.Dir)
	a.Distrusted = c.Caller.Distrusts
	a.Pi.Session = func(in pi.Invitation) { c.tell(message{Host: &in}) }
	r, err := c.serveOfferingTrust(ctx)
	if delivered, live := errors.AsType[*app.Delivered](err); live {
		r, err = c.concludeDelivery(delivered), nil
	}
	if _, began := errors.AsType[*app.Fault](err); err != nil && !began && ctx.Err() != nil {
		err = engine.Failf(CodeCancelled, "cancelled before anything ran")
	}
	if err != nil {
		r = c.refusal(err)
	}
	r = c.present(r, exitCode)
	r.Text = strings.TrimRight(safe.Text(r.Text), "\n")
	r.Usage = usageOf(c.spent)
	return c.send(message{Result: &r})
}

// serveOfferingTrust serves the request. If it is refused for lack of trust in the
// project, and the user then gives that, it is served again.
func (c *call) serveOfferingTrust(ctx context.Context) (result, error) {
	r, refusal := c.serve(ctx)
	agreed, err := c.offerTrust(ctx, c.projectToTrust(refusal))
	if err != nil {
		return result{}, err
	}
	if agreed {
		return c.serve(ctx)
	}
	return r, refusal
}

func (c *call) serve(ctx context.Context) (result, error) {
	if err := c.narrow(""); err != nil {
		return result{}, err
	}
	c.background = c.Caller.Mode == "tui"
	switch c.Kind {
	case "command":
		return c.command(ctx)
	case "complete":
		return result{Completions: c.complete(ctx)}, nil
	case "input":
		return c.activate(ctx)
	case "visit", "fork":
		return c.follow(ctx)
	case "leave", "quit":
		return c.leave(ctx)
	}
	c.byModel = true
	c.background = c.background && c.Args.Get("background").Truthy()
	c.Args = c.Args.With("background", state.Value{})
	c.app = c.app.ForModelIn(c.Caller.Session, c.vouch)
	switch c.Kind {
	case runTool:
		return withArgs(ctx, c, c.runByTool)
	case resumeTool:
		return withArgs(ctx, c, c.resumeByTool)
	case inspectTool:
		return withArgs(ctx, c, c.inspectByTool)
	case dag.Name:
		return c.taskGraph(ctx)
	case coding.ToolName:
		return c.orchestrate(ctx)
	}
	return result{}, usagef("this pi-graph does not know %q; run \"pi-graph install\", then /reload", c.Kind)
}

func usagef(format string, args ...any) error { return engine.Failf(app.CodeUsage, format, args...) }
