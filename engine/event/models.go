package event

// This file says which models an agent may use, and describes a wait for one.

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
)

// A Wait is a model that cannot be asked for the time being.
type Wait struct {
	// Model is a provider/id. Code is PROVIDER_BUSY or PROVIDER_QUOTA, and Message has the provider's words.
	Model   string `json:"model"`
	Code    string `json:"code"`
	Message string `json:"message"`
	// Until is when the model is asked again.
	Until Millis `json:"until"`
	// Instances are the agents that were under way. Others may be queued behind them.
	Instances []Instance `json:"instances"`
}

// Models returns the models of an agent, in the order in which they are tried: its own or else the
// run's, then its fallbacks, and then the run's. Roles are resolved. "" stands for Pi's default.
func (i Info) Models(n *ir.Node) []string {
	var models []string
	for _, name := range i.modelNames(n) {
		model, _ := i.resolve(name)
		if !slices.Contains(models, model) {
			models = append(models, model)
		}
	}
	return models
}

// ThinkingFor returns the level of an agent that sets none, with one of its [Info.Models]. Empty leaves it to Pi.
func (i Info) ThinkingFor(model string) string {
	if model != i.Model {
		return ""
	}
	return i.Thinking
}

// UnsetRoles returns the roles that agents of g name and that have no model. They use the run's.
func (i Info) UnsetRoles(g *ir.Graph) []string {
	var unset []string
	g.Walk(func(n *ir.Node) {
		if n.Type != ir.AgentNode {
			return
		}
		for _, name := range i.modelNames(n) {
			if _, isSet := i.resolve(name); !isSet && !slices.Contains(unset, name[1:]) {
				unset = append(unset, name[1:])
			}
		}
	})
	return unset
}

// modelNames returns an agent's models as they were written.
func (i Info) modelNames(n *ir.Node) []string {
	first := cmp.Or(i.NodeModels[n.ID], n.Model, i.Model)
	return slices.Concat([]string{first}, n.FallbackModels, i.Fallbacks)
}

// resolve returns the model that a name stands for. It reports false for a role that has none.
func (i Info) resolve(name string) (model string, isSet bool) {
	role, isRole := strings.CutPrefix(name, "@")
	switch {
	case !isRole:
		return name, true
	case i.Roles[role] != "":
		return i.Roles[role], true
	case name == i.Model:
		return "", false
	}
	model, _ = i.resolve(i.Model)
	return model, false
}

// merged returns the members of both maps, and changes neither. Those of the second win.
func merged(old, changes map[string]string) map[string]string {
	if len(changes) == 0 {
		return old
	}
	all := map[string]string{}
	maps.Copy(all, old)
	maps.Copy(all, changes)
	return all
}
