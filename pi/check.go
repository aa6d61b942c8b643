package pi

// This file finds what would keep agents from running, without spending a token.

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
)

// Codes of an agent that cannot start, beside [command.CodeCwdNotFound]. It is not retried.
const (
	CodePiNotFound     = "PI_NOT_FOUND"
	CodePiUnusable     = "PI_UNUSABLE" // it is too old, or does not start
	CodeNodeTooOld     = "NODE_TOO_OLD"
	CodeUnknownModel   = "UNKNOWN_MODEL"
	CodeNoCredentials  = "NO_CREDENTIALS"
	CodeUnknownTool    = "UNKNOWN_TOOL"
	CodeExtensionError = "EXTENSION_ERROR"
)

// An Installation describes the Pi that an [Executor] uses.
type Installation struct {
	Path    string `json:"path,omitzero"`
	Version string `json:"version,omitzero"`
	Node    string `json:"node,omitzero"`  // Node's version; empty if Pi has its own runtime
	Model   string `json:"model,omitzero"` // the default, as provider/id
}

// Installation starts Pi and describes it, as an agent in dir would find it.
// An error is a [*engine.Failure] that gives the fix, and comes with whatever
// was found before it.
func (e *Executor) Installation(ctx context.Context, dir string) (Installation, error) {
	load := e.loadOrder(&engine.Work{Node: &ir.Node{}, Dir: dir})
	var in Installation
	in.Path, _ = e.options.program() // withJob reports the error
	err := e.withJob(ctx, load, func(l *launch, _ *job, found facts) error {
		in.Version = l.versions.Pi
		in.Node = l.versions.Node
		in.Model = found.Model
		return found.check(load)
	})
	return in, err
}

// Roles returns the member modelRoles of Pi's settings, as an agent in dir would find them: the
// model of each role, by the role's name. It starts Pi, which stays warm for the run.
func (e *Executor) Roles(ctx context.Context, dir string) (map[string]string, error) {
	roles := map[string]string{}
	load := e.loadOrder(&engine.Work{Node: &ir.Node{}, Dir: dir})
	err := e.withJob(ctx, load, func(_ *launch, _ *job, found facts) error {
		for _, set := range found.Roles {
			if set.Decode(&roles) != nil {
				return engine.Failf(CodeUnknownModel,
					`modelRoles in Pi's settings.json must be like {"fast": "provider/id"}, not %.200s`, set)
			}
		}
		return nil
	})
	return roles, err
}

// Check implements [engine.Executor]. It checks every model that an agent may use. It starts Pi, which
// stays warm for the run, and loads the extensions of nodes that ask for them.
// Its error is ctx's or a
// [*engine.Failure]. A missing cwd passes if the graph has a command that may make it.
func (e *Executor) Check(ctx context.Context, g *ir.Graph, info engine.Info) error {
	var agents []*ir.Node
	mayMakeDirs := false
	g.Walk(func(n *ir.Node) {
		if n.Type == ir.AgentNode {
			agents = append(agents, n)
		}
		mayMakeDirs = mayMakeDirs || n.Type == ir.CommandNode && n.Mutates()
	})
	type setup struct {
		dir, model string
		extensions bool
	}
	toolsOf := map[setup][]string{}
	check := func(n *ir.Node, model string) (err error) {
		w := &engine.Work{Node: n, Dir: info.Dir, Cwd: n.Cwd.Source, Model: model}
		if err := command.CheckDir(w.WorkDir()); err != nil {
			// A command may yet make the node's folder. The node is then checked in the run's.
			w.Cwd = ""
			if !mayMakeDirs || command.CheckDir(w.Dir) != nil {
				return err
			}
		}
		key := setup{w.WorkDir(), w.Model, n.LoadExtensions}
		if toolsOf[key] == nil {
			toolsOf[key], err = e.probe(ctx, e.loadOrder(w))
			if err != nil {
				return err
			}
		}
		return checkTools(n, toolsOf[key])
	}
	for _, n := range agents {
		for i, model := range info.Models(n) {
			err := check(n, model)
			if err == nil {
				continue
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			f := engine.AsFailure(err, CodePiUnusable)
			if f.Code == CodeUnknownModel || f.Code == CodeNoCredentials {
				f.Message = origin(model, i > 0, info.Roles) + f.Message
			}
			if !slices.Contains([]string{CodePiNotFound, CodePiUnusable, CodeNodeTooOld}, f.Code) {
				f.Message = fmt.Sprintf("node %q: %s", n.ID, f.Message)
			}
			return f
		}
	}
	return nil
}

// origin returns the start of a message about a model that is a fallback or has a role, or else "".
func origin(model string, isFallback bool, roles map[string]string) (prefix string) {
	if isFallback {
		prefix = "fallback: "
	}
	for _, role := range slices.Sorted(maps.Keys(roles)) {
		if roles[role] == model {
			return prefix + "role @" + role + ": "
		}
	}
	return prefix
}

// probe sets up a conversation without prompting it, and returns every tool that it could have.
func (e *Executor) probe(ctx context.Context, load order) (tools []string, err error) {
	err = e.withJob(ctx, load, func(_ *launch, j *job, found facts) error {
		if err := found.check(load); err != nil {
			return err
		}
		opened, err := j.do(ctx, order{Op: "open", AllTools: true, Excluded: ownTools})
		tools = opened.Tools
		return err
	})
	return tools, err
}

// checkTools refuses a node that names a tool, or a pattern of tools, that Pi does not have.
func checkTools(n *ir.Node, known []string) error {
	for _, tool := range n.Tools {
		matches := func(name string) bool {
			ok, _ := path.Match(tool, name) // a bad pattern matches nothing
			return ok
		}
		// An MCP server lists its tools only once it is connected.
		fromMCP := n.LoadExtensions && strings.HasPrefix(tool, "mcp__")
		if slices.ContainsFunc(known, matches) || slices.Contains(ownTools, tool) || fromMCP {
			continue
		}
		fix := "; Pi has " + strings.Join(known, ", ")
		if !n.LoadExtensions {
			fix += ", and an extension's tool needs loadExtensions"
		}
		return engine.Failf(CodeUnknownTool, "unknown tool %q%s%s", tool, suggest(tool, known), fix)
	}
	return nil
}

// check reports why the agent that load set up cannot run.
func (f facts) check(load order) error {
	if len(f.ExtensionErrors) > 0 {
		return engine.Failf(CodeExtensionError,
			"Pi cannot load an extension: %s", strings.Join(f.ExtensionErrors, "; "))
	}
	fix := `"pi --list-models" shows the models that you can use`
	if !load.Extensions {
		fix += ", and one that an extension adds from a hook needs loadExtensions"
	}
	if f.ModelsError != "" {
		fix = "Pi cannot read its models.json: " + f.ModelsError
	}
	login := `run "pi" and then /login, or set the provider's API key`
	if len(f.ProviderErrors) > 0 {
		broken := "; an extension, which may be the one to provide it, does not load: " + f.ProviderErrors[0]
		fix += broken
		login += broken
	}
	switch {
	case strings.Contains(f.Objection, "is ambiguous"):
		return engine.Failf(CodeUnknownModel, "%s", strings.Replace(f.Objection, "--provider or ", "", 1))
	case f.Objection != "":
		return engine.Failf(CodeUnknownModel,
			"unknown model %q%s; %s", load.Model, suggestModel(load.Model, f.Available), fix)
	case f.Model == "" && f.Saved != "":
		return engine.Failf(CodeUnknownModel,
			"Pi's default model %q is unknown%s; %s", f.Saved, suggestModel(f.Saved, f.Available), fix)
	case f.Model == "" && f.ModelsError != "":
		return engine.Failf(CodeUnknownModel, "%s", fix)
	case f.Model == "":
		return engine.Failf(CodeNoCredentials, "Pi has no model that it can use; %s", login)
	case !f.Authorized:
		return engine.Failf(CodeNoCredentials, "Pi has no credentials for the model %s; %s", f.Model, login)
	}
	return nil
}

// suggestModel is [suggest] for a name that may lack its provider.
func suggestModel(name string, models []string) string {
	candidates := slices.Clone(models)
	for _, model := range models {
		_, id, _ := strings.Cut(model, "/")
		candidates = append(candidates, id)
	}
	return suggest(name, candidates)
}

// suggest returns a question that names the candidate nearest to name, or "" if none is near.
func suggest(name string, candidates []string) string {
	if nearest := ir.Nearest(name, candidates); nearest != "" {
		return fmt.Sprintf(" (did you mean %q?)", nearest)
	}
	return ""
}
