package bridge

// This file takes a request from its first line to its result.

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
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

// shownBytes bounds a text for which nobody has set a bound.
const shownBytes = 16 << 10

// A call is one request being served.
type call struct {
	request
	*wire
	app *app.App
	// byModel is true if a model chose the arguments, and false if a person typed them.
	byModel bool

	spending sync.Mutex
	spent    engine.Usage
}

// Serve answers one request with a, which must be settled and is changed to suit
// the caller. A refusal is a result; an error means that none could be given.
func Serve(ctx context.Context, a *app.App, in io.Reader, out io.Writer) error {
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
	r, err := c.serve(ctx)
	if delivered, live := errors.AsType[*app.Delivered](err); live {
		r, err = concludeDelivery(delivered), nil
	}
	if _, began := errors.AsType[*app.Fault](err); err != nil && !began && ctx.Err() != nil {
		err = engine.Failf(CodeCancelled, "cancelled before anything ran")
	}
	if err != nil {
		r = refusal(c.reword(err))
	}
	r.Text, r.Usage = strings.TrimRight(safe.Text(r.Text), "\n"), usageOf(c.spent)
	return c.send(message{Result: &r})
}

func (c *call) serve(ctx context.Context) (result, error) {
	if err := c.narrow(""); err != nil {
		return result{}, err
	}
	switch c.Kind {
	case "command":
		return c.command(ctx)
	case "complete":
		return result{Completions: c.complete(ctx)}, nil
	case "input":
		return c.activate(ctx)
	case "visit", "fork":
		return c.follow(ctx)
	}
	c.byModel = true
	switch c.Kind {
	case "pi_graph_run":
		return withArgs(ctx, c, c.runTool)
	case "pi_graph_resume":
		return withArgs(ctx, c, c.resumeTool)
	case "pi_graph_inspect":
		return withArgs(ctx, c, c.inspectTool)
	case dag.Name:
		return c.taskGraph(ctx)
	case coding.ToolName:
		return c.orchestrate(ctx)
	}
	return result{}, usagef("this pi-graph does not know %q; run \"pi-graph install\", then /reload", c.Kind)
}

// withArgs calls a tool with its arguments, which Pi has checked against tools.json.
func withArgs[Args any](ctx context.Context, c *call, tool func(context.Context, Args) (result, error)) (result, error) {
	var args Args
	if err := c.Args.Decode(&args); err != nil {
		return result{}, usagef("%v", err)
	}
	return tool(ctx, args)
}

func usagef(format string, args ...any) error { return engine.Failf(app.CodeUsage, format, args...) }

// reword puts the ways on from a refusal in Pi's terms, and tells a model whose they are.
func (c *call) reword(err error) error {
	f := engine.AsFailure(err, app.CodeIO)
	text := f.Message
	switch f.Code {
	case app.CodeNonInteractive:
	case string(coding.Repository), string(coding.ModelConfig), engine.CodeGraphChanged:
		text = regexp.MustCompile(` pi-graph (resume \S+ --(?:accept-drift|stored-graph))`).ReplaceAllString(text, " /pi-graph $1")
	default:
		return err
	}
	if c.byModel && strings.Contains(text, "\n") {
		text += "\nThat is for the user to decide, not for you."
	}
	return engine.Failf(f.Code, "%s", text)
}

func refusal(err error) result {
	f := engine.AsFailure(err, app.CodeIO)
	first, rest, _ := strings.Cut(f.Message+"\n", "\n")
	text := fmt.Sprintf("%s [%s]\n%s", first, f.Code, rest)
	if invalid, ok := errors.AsType[*app.InvalidGraph](err); ok {
		text += invalid.Diagnostics.String()
	}
	details := map[string]string{"error": state.Head(f.Message, shownBytes), "errorCode": f.Code}
	if fault, ok := errors.AsType[*app.Fault](err); ok {
		details["runId"] = fault.RunID
	}
	return result{Text: report.Bound(text, shownBytes, ""), Details: details, IsError: true}
}
