package app

// This file decides whether a graph may run: by asking a person if there is
// one, and by the graph's policy if not.

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/dag"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

// A Person answers for an interactive run, one question at a time. It is never a model.
type Person interface {
	// Confirm shows the detail and asks a question of yes or no.
	Confirm(ctx context.Context, question, detail string) (bool, error)
	// Ask is an [engine.Options.Ask].
	Ask(ctx context.Context, gate engine.Gate) (engine.Answer, error)
}

// An Audience is who attends one execution. The zero Audience is nobody.
type Audience struct {
	// Person is nil if the run is not interactive.
	Person Person
	// Yes stands for the Person's yes to each confirmation, and for nothing else.
	Yes bool
	// Reconfirm puts the confirmations of a stored run to the Person again.
	Reconfirm bool

	// Observe and Progress are those of [engine.Options].
	Observe  func(*engine.Event, *engine.Run)
	Progress func(engine.Instance, engine.Progress)
	// Notify hears of things beside the run, such as a torn journal, on any goroutine.
	Notify func(text string)
}

// AlsoObserving returns the audience with one more observer, which hears of each event first.
func (au Audience) AlsoObserving(observe func(*engine.Event, *engine.Run)) Audience {
	others := au.Observe
	au.Observe = func(e *engine.Event, run *engine.Run) {
		if observe(e, run); others != nil {
			others(e, run)
		}
	}
	return au
}

func (au Audience) notify(format string, args ...any) {
	if au.Notify != nil {
		au.Notify(fmt.Sprintf(format, args...))
	}
}

// NeedsPerson returns the refusal of something that a model may not do by itself.
func NeedsPerson(what string) error {
	return engine.Failf(CodeNeedsPerson, "this was run by a model's shell tool, and only a person may %s\n"+
		"Ask the user to run the command, in a terminal or with ! in Pi.", what)
}

// authorize returns nil if the graph may run before this audience. It notes that
// in info's Meta, so that a person is asked again only for another graph or directory.
func (a *App) authorize(ctx context.Context, s *Source, info *engine.Info, au Audience) (err error) {
	grant := state.Strings(s.Graph.Hash(), info.Dir)
	switch {
	case info.Rehearsal():
		return nil
	case au.Person == nil:
		err = checkPolicy(s, a.Mutations(s.Graph))
	case au.Reconfirm || !state.Equal(info.Meta.Get("authorized"), grant):
		err = a.confirm(ctx, s, info.Dir, au)
	}
	if err == nil {
		info.Meta = info.Meta.With("authorized", grant)
	}
	return err
}

// confirm puts the two confirmations, as far as they apply.
func (a *App) confirm(ctx context.Context, s *Source, dir string, au Audience) error {
	policy, mutations := s.Graph.Policy, a.Mutations(s.Graph)
	confirm := func(question, detail string) error {
		if au.Yes {
			return nil
		}
		yes, err := au.Person.Confirm(ctx, question, detail)
		if err == nil && !yes {
			return engine.Failf(CodeDeclined, "the run was declined")
		}
		return err
	}
	if s.Scope == discover.Project && policy.ConfirmProjectGraph {
		detail := fmt.Sprintf("The graph %q comes from this project: %s", s.Graph.Name, oneLine(s.File))
		if err := confirm("Run it?", detail); err != nil {
			return err
		}
	}
	if len(mutations) > 0 && policy.ConfirmMutatingNodes {
		const most = 20
		if more := len(mutations) - most; more > 0 {
			mutations = append(mutations[:most], fmt.Sprintf("and %d more", more))
		}
		return confirm("Allow this?", fmt.Sprintf("The graph %q can change files and run programs, starting in %s:\n  %s",
			s.Graph.Name, oneLine(dir), strings.Join(mutations, "\n  ")))
	}
	return nil
}

// Mutations describes, one to a line, the nodes that can change things outside a run.
func (a *App) Mutations(g *ir.Graph) (lines []string) {
	functions := a.allFunctions()
	g.Walk(func(n *ir.Node) {
		var how string
		switch {
		case functions[n.Function].Effects:
			how = "calls " + n.Function
		case !n.Mutates():
			return
		case n.Type == ir.CommandNode:
			how = "runs " + shellWords(n.Doc.Get("argv").Texts())
		default:
			tools := slices.DeleteFunc(slices.Clone(n.Tools), func(tool string) bool { return slices.Contains(ir.ReadOnlyTools(), tool) })
			if n.LoadExtensions {
				tools = append(tools, "extensions")
			}
			how = "has " + listNames(tools)
		}
		lines = append(lines, brief(n.ID, 60)+" "+brief(how, 200))
	})
	return lines
}

func checkPolicy(s *Source, mutations []string) error {
	allowed, mutates := s.Graph.Policy, len(mutations) > 0
	if allowed.AllowNonInteractive && (allowed.AllowNonInteractiveMutations || !mutates) {
		return nil
	}
	written := s.Graph.Doc.Get("policy")
	wanted, what := written.Or(state.Object()).With("allowNonInteractive", state.Bool(true)), "to run"
	if mutates {
		wanted = wanted.With("allowNonInteractiveMutations", state.Bool(true))
		what = "to run, and make changes (" + mutations[0] + "),"
	}
	verb := "add this line to"
	if written.Exists() {
		verb = "make this the policy in"
	}
	return engine.Failf(CodeNonInteractive, "the policy of graph %q does not allow it %s with nobody at a terminal\nTo allow it, %s %s:\n    %s",
		s.Graph.Name, what, verb, cmp.Or(s.File, "the graph"), policyLine(wanted, discover.IsStarlark(s.File)))
}

// policyLine spells a policy, whose members are all booleans, in the graph's own language.
func policyLine(policy state.Value, starlark bool) string {
	var members []string
	for key, value := range policy.Members() {
		if starlark {
			members = append(members, starlarkgraph.Keyword(key)+" = "+map[bool]string{true: "True", false: "False"}[value.Bool()])
		} else {
			members = append(members, fmt.Sprintf("%q: %s", key, value))
		}
	}
	if starlark {
		return "policy = policy(" + strings.Join(members, ", ") + "),"
	}
	return `"policy": {` + strings.Join(members, ", ") + "},"
}

// Trust records a decision on the nearest project, and returns its directory.
// If there is a person, a yes is recorded only once they have confirmed it.
func (a *App) Trust(ctx context.Context, yes bool, p Person) (project string, err error) {
	own := dag.Settings{}.AgentDir(a.Site.Dir)
	if project = a.Site.Project(); project == "" && own != "" {
		project = a.Site.Dir
	} else if project == "" {
		return "", engine.Failf(CodeGraphNotFound, "there is no .pi/graphs folder in or above %s", a.Site.Dir)
	}
	if yes && p != nil {
		folder := discover.ProjectFolder(project)
		files, err := folder.Files()
		if err != nil {
			return "", err
		}
		for i, file := range files {
			files[i] = filepath.Base(file)
		}
		detail := fmt.Sprintf("%s holds %s.\nA trusted project's graphs run by name, override your own, and can start agents and commands.",
			oneLine(folder.Path), cmp.Or(listNames(files), "no graphs yet"))
		if own != "" {
			detail += "\nTask graphs will also use the Pi configuration in " + oneLine(own) + ", which can run commands."
		}
		if agreed, err := p.Confirm(ctx, "Trust this project?", detail); err != nil || !agreed {
			return "", cmp.Or[error](err, engine.Failf(CodeDeclined, "nothing was changed"))
		}
	}
	if err := a.Site.SetTrust(project, yes); err != nil {
		return "", err
	}
	trust, err := a.Site.Trust(project)
	if err == nil && yes && trust.Decision != discover.Yes {
		err = engine.Failf(CodeNotTrusted, "%s says not to trust %s, and a no wins; change it there", trust.File, project)
	}
	return project, err
}
