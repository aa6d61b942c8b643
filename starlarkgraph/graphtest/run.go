package graphtest

// This file shows a trial to Starlark.

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

// value returns the run that rehearse gives a test.
func (t *trial) value() starlark.Value {
	summary := t.run.Summary()
	var gates, warnings, gaps []string
	for _, gate := range summary.Interrupts {
		gates = append(gates, string(gate.Instance.Authored()))
	}
	for _, warning := range summary.Warnings {
		warnings = append(warnings, warning.Code)
	}
	for _, gap := range summary.Gaps {
		gaps = append(gaps, string(gap.Instance.Authored()))
	}
	fields := starlark.StringDict{
		"status":     starlark.String(summary.Status),
		"error":      starlark.None,
		"error_code": starlark.None,
		"result":     starlarkgraph.ToStarlark(summary.Result.Or(state.Null())),
		"state":      starlarkgraph.ToStarlark(t.run.State()),
		"path":       texts(t.path("")),
		"gates":      texts(gates),
		"warnings":   texts(warnings),
		"gaps":       texts(gaps),
		"flagged":    starlark.Bool(t.run.Flagged()),
		"cost_usd":   starlark.Float(summary.Usage.CostUSD),
		"tokens":     starlark.MakeInt(summary.Usage.Tokens()),
	}
	if summary.Status == engine.Failed {
		fields["error"] = starlark.String(summary.Error)
		fields["error_code"] = starlark.String(summary.ErrorCode)
	}
	prompt := func(r history.Request) starlark.Value { return starlark.String(r.Prompt) }
	system := func(r history.Request) starlark.Value { return starlark.String(r.System) }
	argv := func(r history.Request) starlark.Value { return texts(r.Argv) }
	methods := map[string]func(string) (starlark.Value, error){
		"get":            t.get,
		"path_in":        t.pathIn,
		"prompts":        t.each(prompt, ir.AgentNode, ir.HumanNode),
		"system_prompts": t.each(system, ir.AgentNode),
		"argv":           t.each(argv, ir.CommandNode),
	}
	for name, answer := range methods {
		fields[name] = starlark.NewBuiltin(name, func(
			_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
		) (starlark.Value, error) {
			var key string
			if err := starlark.UnpackPositionalArgs(name, args, kwargs, 1, &key); err != nil {
				return nil, err
			}
			return answer(key)
		})
	}
	return starlarkstruct.FromStringDict(starlark.String("run"), fields)
}

func texts(all []string) starlark.Value { return starlarkgraph.ToStarlark(state.Strings(all...)) }

func (t *trial) get(text string) (starlark.Value, error) {
	path, err := state.ParsePath(text)
	if err != nil {
		return nil, err
	}
	v := t.run.State()
	for i := range path {
		inner := v.Lookup(path[i : i+1])
		if !inner.Exists() {
			holds := v.Kind().Phrase()
			if len(v.Keys()) > 0 {
				holds = cut(strings.Join(v.Keys(), ", "), longValue)
			}
			return nil, fmt.Errorf("there is nothing at %q: %s holds %s",
				text, append(state.Path{"state"}, path[:i]...), holds)
		}
		v = inner
	}
	return starlarkgraph.ToStarlark(v), nil
}

func (t *trial) pathIn(instance string) (starlark.Value, error) {
	task := t.run.Task(engine.Instance(instance))
	for in := range t.paths {
		if task == nil && string(in.Authored()) == instance && !ir.IsGenerated(in.Node()) {
			task = t.run.Task(in) // it is in a part of a parallel
		}
	}
	switch {
	case task == nil || task.Node.Graph == nil:
		return nil, fmt.Errorf("no subgraph ran as %q; give its whole instance, as in \"outer[0]/inner\"", instance)
	case task.Items() > 0:
		return nil, fmt.Errorf("%q has for_each; name one item, as in %q", instance, task.Instance.Item(0))
	}
	return texts(t.path(task.Instance)), nil
}

// each returns the method that lists one part of the requests made of a node.
func (t *trial) each(
	part func(history.Request) starlark.Value, types ...ir.NodeType,
) func(string) (starlark.Value, error) {
	return func(key string) (starlark.Value, error) {
		if err := t.check(key, types...); err != nil {
			return nil, err
		}
		var parts []starlark.Value
		for _, request := range t.asked(key) {
			parts = append(parts, part(request))
		}
		return starlark.NewList(parts), nil
	}
}
