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
	if lacking := c.lackingFor(l.Graph.Graph, c.toolsOfFunctions(l.Graph)...); len(lacking) > 0 {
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

// toolsOfFunctions returns the tools that stand for the built-in functions which a graph calls.
// Those look at the repository, and the ones with effects also change it and run its checks.
func (c *call) toolsOfFunctions(s *app.Source) (tools []string) {
	s.Graph.Walk(func(n *ir.Node) {
		if n.Function != "" {
			tools = append(tools, "read")
		}
	})
	if slices.ContainsFunc(c.app.Mutations(s), func(m app.Mutation) bool { return m.Function != "" }) {
		tools = append(tools, "bash", "edit", "write")
	}
	return tools
}

// lackingFor returns those that the calling model lacks of the given tools, and of the ones that
// it would need to do by itself what a graph's agents and commands can.
func (c *call) lackingFor(g *ir.Graph, tools ...string) []string {
	g.Walk(func(n *ir.Node) {
		tools = append(tools, n.Tools...)
		if n.Type == ir.CommandNode {
			tools = append(tools, "bash")
		}
		if n.LoadExtensions {
			tools = append(tools, extensions)
		}
	})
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
