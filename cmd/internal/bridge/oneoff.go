package bridge

// This file runs a graph that the model has written, and lets the user save it.

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// runOneOff runs Starlark from the model. The service sees to it that the source reads no file and
// has no policy, and that the user confirms its changes. The rules here depend on the session.
func (c *call) runOneOff(ctx context.Context, text string, l app.Launch) (r result, err error) {
	l.Graph, err = c.app.OneOff(ctx, text)
	if err != nil {
		return result{}, fmt.Errorf("%w\nNothing ran. The skill pi-graph teaches the language", err)
	}
	if lacking := c.lackingFor(l.Graph.Graph); len(lacking) > 0 {
		const format = "the graph needs %s, which you lack\n" +
			"An agent has read, bash, edit and write unless it has read_only = True or tools, and a command needs bash."
		return result{}, engine.Failf(CodeToolLacks, format, report.Names(lacking))
	}
	if err := c.vouchBudget(ctx, l.Graph.Graph); err != nil {
		return result{}, err
	}
	return c.start(ctx, l)
}

// extensions stands for whatever tools the user's extensions give an agent. No session has it,
// since nothing says beforehand which they are.
const extensions = "loadExtensions"

// lackingFor returns the tools that the calling model would need to do by itself all that a graph can.
func (c *call) lackingFor(g *ir.Graph) []string {
	var tools []string
	g.Walk(func(n *ir.Node) {
		tools = append(tools, n.Tools...)
		switch {
		case n.Type == ir.CommandNode: // readOnly is only its author's word
			tools = append(tools, "bash")
		case n.LoadExtensions:
			tools = append(tools, extensions)
		case n.Function != "": // the built-in functions look at the repository
			tools = append(tools, "read")
		}
	})
	if slices.ContainsFunc(c.app.Mutations(g), func(m app.Mutation) bool { return m.Function != "" }) {
		tools = append(tools, "bash", "edit", "write")
	}
	if slices.Contains(c.Caller.Tools, "read") { // the other tools that only read show no more than that one
		tools = slices.DeleteFunc(tools, func(tool string) bool { return slices.Contains(ir.ReadOnlyTools(), tool) })
	}
	return c.lacking(tools)
}

// vouchBudget lets only the user give a one-off graph more money or tokens than a graph has by default.
func (c *call) vouchBudget(ctx context.Context, g *ir.Graph) error {
	usual := ir.Decode(state.Object()).Limits
	if g.Limits.MaxCostUSD <= usual.MaxCostUSD && g.Limits.MaxTokens <= usual.MaxTokens {
		return nil
	}
	budget := func(l ir.Limits) string { return fmt.Sprintf("$%g and %d tokens", l.MaxCostUSD, l.MaxTokens) }
	if !c.Caller.HasUI {
		return engine.Failf(CodeNeedsUser, "only the user can allow a one-off graph more than %s", budget(usual))
	}
	_, err := c.putToUser(ctx, decision{
		what:     "the graph's limits",
		question: "Allow this budget?",
		detail: fmt.Sprintf("The graph %q, which the model wrote, may spend %s. The default is %s.",
			g.Name, budget(g.Limits), budget(usual)),
	})
	return err
}

func (c *call) saveVerb(*pflag.FlagSet) handler {
	return func(ctx context.Context, args []string) (result, error) {
		var file string
		if len(args) > 1 {
			file = args[1]
		}
		file, err := c.app.Save(ctx, args[0], file)
		return result{Text: report.Saved(file)}, err
	}
}
