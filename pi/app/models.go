package app

// This file gives a run's roles and agents their models.

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi"
)

// NoFallback clears the fallback models that a run had, if it is the only one of a resume or a rerun.
const NoFallback = "none"

// chooseModels adds a caller's choices to those that the execution has. See [Launch.ModelFor].
func (x *Execution) chooseModels(modelFor map[string]string, fallbacks []string) error {
	if slices.Contains(fallbacks, "") {
		return refusef(CodeUsage, "the name of a fallback model is empty")
	}
	switch {
	case slices.Equal(fallbacks, []string{NoFallback}):
		x.Info.Fallbacks = []string{}
	case slices.Contains(fallbacks, NoFallback):
		return refusef(CodeUsage, "the fallback model %q clears the others, so it must stand alone", NoFallback)
	case len(fallbacks) > 0:
		x.Info.Fallbacks = fallbacks
	}
	agents := agentIDs(x.Graph)
	roles := rolesOf(x.Graph, x.Info, slices.Collect(maps.Values(modelFor)))
	chosen := engine.Info{Roles: map[string]string{}, NodeModels: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(modelFor)) {
		role := strings.TrimPrefix(name, "@")
		isRole, isAgent := slices.Contains(roles, role), slices.Contains(agents, name)
		switch {
		case !isRole && !isAgent:
			return unknownRole(x.Graph, name, slices.Concat(roles, agents))
		case modelFor[name] == "":
			return refusef(CodeUsage, "the name of the model for %q is empty", name)
		}
		if isRole {
			chosen.Roles[role] = modelFor[name]
		}
		if isAgent {
			chosen.NodeModels[name] = modelFor[name]
		}
	}
	x.Info = x.Info.With(chosen)
	return nil
}

func agentIDs(g *ir.Graph) (ids []string) {
	g.Walk(func(n *ir.Node) {
		if n.Type == ir.AgentNode {
			ids = append(ids, n.ID)
		}
	})
	return ids
}

// rolesOf returns the roles that a graph, a run's settings or the further models name, whether set or not.
func rolesOf(g *ir.Graph, info engine.Info, further []string) []string {
	all := slices.Concat(further, info.Fallbacks, []string{info.Model}, slices.Collect(maps.Values(info.NodeModels)))
	return engine.Info{Fallbacks: all}.UnsetRoles(g)
}

func unknownRole(g *ir.Graph, name string, names []string) error {
	const cause = "graph %q has no role or agent named %q%s"
	hint := Suggest(strings.TrimPrefix(name, "@"), names)
	if hint == "" && len(names) > 0 {
		slices.Sort(names)
		hint = "; it has " + strings.Join(slices.Compact(names), ", ")
	}
	return refusef(CodeUnknownRole, cause, g.Name, name, hint)
}

// fillRoles takes the roles that have no model yet from Pi's settings. The run stores them, so a later
// change of the settings does not reach it. The audience hears of the rest once the execution has begun.
func (x *Execution) fillRoles(ctx context.Context, agents *pi.Executor, au Audience) error {
	unset := x.Info.UnsetRoles(x.Graph)
	if len(unset) == 0 {
		return nil
	}
	roles, err := agents.Roles(ctx, x.Info.Dir)
	// What is wrong with Pi itself is for the engine's check, since a run on workers needs none here.
	if engine.HasCode(err, pi.CodeUnknownModel) {
		return err
	}
	maps.DeleteFunc(roles, func(role, _ string) bool { return !slices.Contains(unset, role) })
	x.Info = x.Info.With(engine.Info{Roles: roles})
	tell := func(e *engine.Event, run *engine.Run) {
		if e.Type != engine.RunStarted && e.Type != engine.RunResumed {
			return
		}
		for _, role := range run.Info.UnsetRoles(run.Graph) {
			if !slices.Contains(x.knownUnset, role) {
				au.notify(RoleUnset{role})
			}
		}
	}
	x.Options.Observe = both(tell, x.Options.Observe)
	return nil
}
