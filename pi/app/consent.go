package app

// This file decides whether a graph may run: by asking a person if there is
// one, and by the graph's policy if not. It also records trust in a project.

import (
	"context"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/dag"
)

// A Mutation is a node that can change things outside a run.
type Mutation struct {
	Node string
	// Function is what a call node calls, and Argv is what a command node runs.
	Function string
	Argv     []string
	// Tools are those of an agent that do more than read. Extensions is true if it loads any.
	Tools      []string
	Extensions bool
}

// Mutations returns the nodes of a graph, at any depth, that can change things outside a run.
// Nothing enforces a command's readOnly, so a one-off graph is not taken at its word.
func (a *App) Mutations(s *Source) (mutations []Mutation) {
	functions := a.allFunctions()
	readOnly := func(tool string) bool { return slices.Contains(ir.ReadOnlyTools(), tool) }
	s.Graph.Walk(func(n *ir.Node) {
		m := Mutation{Node: n.ID}
		switch {
		case functions[n.Function].Effects:
			m.Function = n.Function
		case n.Type == ir.CommandNode && (n.Mutates() || s.Text != ""):
			m.Argv = n.Doc.Get("argv").Texts()
		case !n.Mutates():
			return
		default:
			m.Tools = slices.DeleteFunc(slices.Clone(n.Tools), readOnly)
			m.Extensions = n.LoadExtensions
		}
		mutations = append(mutations, m)
	})
	return mutations
}

// authorize returns nil if the graph may run before this audience. It notes that in info's
// Meta, so that a person is asked again only for another graph or folder, or if askAgain is set.
func (a *App) authorize(ctx context.Context, s *Source, info *engine.Info, au Audience, askAgain bool) (err error) {
	grant := state.Strings(s.Graph.Hash(), info.Dir)
	switch {
	case info.Rehearsal():
		return nil
	case au.Person == nil:
		err = a.checkPolicy(s)
	case au.Yes:
	case askAgain || !state.Equal(info.Meta.Get(authorizedKey), grant):
		err = a.confirmRun(ctx, s, info.Dir, au.Person)
	}
	if err == nil {
		info.Meta = info.Meta.With(authorizedKey, grant)
	}
	return err
}

// confirmRun puts the two confirmations to a person, as far as they apply.
func (a *App) confirmRun(ctx context.Context, s *Source, dir string, p Person) error {
	const declined = "the run was declined"
	if s.Scope == discover.Project && s.Graph.Policy.ConfirmProjectGraph {
		if err := confirm(ctx, p, ConfirmProjectGraph{s}, declined); err != nil {
			return err
		}
	}
	mutations := a.Mutations(s)
	if len(mutations) > 0 && s.Graph.Policy.ConfirmMutatingNodes {
		return confirm(ctx, p, ConfirmMutations{s, dir, mutations}, declined)
	}
	return nil
}

// confirm turns a person's no into a refusal with the given cause.
func confirm(ctx context.Context, p Person, c Confirmation, cause string) error {
	yes, err := p.Confirm(ctx, c)
	if err == nil && !yes {
		return refusef(CodeDeclined, "%s", cause)
	}
	return err
}

// checkPolicy refuses a graph whose policy does not let it run unattended.
func (a *App) checkPolicy(s *Source) error {
	mutations := a.Mutations(s)
	if s.Text != "" {
		return checkUnattended(s, mutations)
	}
	policy := s.Graph.Policy
	mutates := len(mutations) > 0
	if policy.AllowNonInteractive && (policy.AllowNonInteractiveMutations || !mutates) {
		return nil
	}
	written := s.Graph.Doc.Get("policy")
	needed := written.Or(state.Object()).With("allowNonInteractive", state.Bool(true))
	what := "to run"
	if mutates {
		needed = needed.With("allowNonInteractiveMutations", state.Bool(true))
		what = "to run, and make changes,"
	}
	const cause = "the policy of graph %q does not allow it %s with nobody at a terminal"
	refusal := refusef(CodeNonInteractive, cause, s.Graph.Name, what)
	refusal.Mutations = mutations
	return refusal.with(Remedy{Action: ActionEditPolicy, Graph: s.File, Policy: needed, HasPolicy: written.Exists()})
}

// Trust records a yes for the nearest project, and returns its directory. If there
// is a person, the decision is theirs: it is recorded only once they have confirmed it.
func (a *App) Trust(ctx context.Context, p Person) (project string, err error) {
	if p == nil {
		if _, err := a.permit(ctx, Proposal{Action: ActionTrust}); err != nil {
			return "", err
		}
	}
	project, err = a.project()
	if err != nil {
		return "", err
	}
	if p != nil {
		if err := a.confirmTrust(ctx, project, p); err != nil {
			return "", err
		}
	}
	if err := a.Site.SetTrust(project, true); err != nil {
		return "", err
	}
	trust, err := a.Site.Trust(project)
	if err == nil && trust.Decision != discover.Yes {
		err = refusef(CodeNotTrusted, "%s says not to trust %s, and a no wins; change it there", trust.File, project)
	}
	return project, err
}

func (a *App) confirmTrust(ctx context.Context, project string, p Person) error {
	folder := discover.ProjectFolder(project)
	files, err := folder.Files()
	if err != nil {
		return err
	}
	question := ConfirmTrust{Folder: folder.Path, Files: files, PiConfig: a.piConfig()}
	if withAgents := a.Site.ProjectWithAgents(); strings.HasPrefix(withAgents, project) {
		question.Agents = discover.ProjectAgents(withAgents)
	}
	return confirm(ctx, p, question, "nothing was changed")
}

// Distrust records a no for the nearest project, and returns its directory.
func (a *App) Distrust(ctx context.Context) (project string, err error) {
	if _, err := a.permit(ctx, Proposal{Action: ActionDistrust}); err != nil {
		return "", err
	}
	project, err = a.project()
	if err != nil {
		return "", err
	}
	return project, a.Site.SetTrust(project, false)
}

// project returns the nearest directory that has something to trust.
func (a *App) project() (string, error) {
	if project := a.Site.Project(); project != "" {
		return project, nil
	}
	if a.piConfig() != "" {
		return a.Site.Dir, nil
	}
	if project := a.Site.ProjectWithAgents(); project != "" {
		return project, nil
	}
	return "", refusef(CodeGraphNotFound, "there is no .pi/graphs or .pi/agents folder in or above %s", a.Site.Dir)
}

// piConfig returns the working directory's own Pi configuration, or "".
func (a *App) piConfig() string { return dag.Settings{}.AgentDir(a.Site.Dir) }
