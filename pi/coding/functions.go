package coding

// This file registers the workflow's rules as functions, and refuses executions that cannot succeed.

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/journal"
)

// A host is what the rules know of one execution.
type host struct {
	journal   *journal.Journal
	files     engine.Files
	copies    *workspace.Manager
	memory    memory
	guidance  []string
	rehearsal bool      // nothing outside the run may be changed
	baselines *sync.Map // see [host.surveyOf]
}

// A rule is one of the workflow's functions. What it returns becomes its node's output.
type rule func(*host, context.Context, *engine.Work, *facts) (any, error)

// rules has each rule by its name after [functionPrefix].
var rules = map[string]rule{
	"begin": (*host).begin, "baseline": (*host).baseline, "settle": (*host).settle, "steers": (*host).steers,
	"look": (*host).look, "verify": (*host).verify, "conclude": (*host).conclude,
}

// Functions returns the functions that the workflow calls, for any graph whose run is in a journal.
// They keep their memory in its folder.
//
// If the root graph is the workflow, opening them refuses a start that cannot succeed, and a resume in other
// surroundings. As a subgraph the workflow shares the working tree with other nodes, so it is judged only when it runs.
func Functions(j *journal.Journal) map[string]engine.Function {
	functions := map[string]engine.Function{}
	baselines := &sync.Map{}
	for name, apply := range rules {
		open := func(ctx context.Context, x *engine.Execution) (engine.CallFunc, error) {
			h := &host{journal: j, files: x.Options.Files, rehearsal: x.Info.Rehearsal(), baselines: baselines}
			h.copies, _ = x.Options.Workspaces.(*workspace.Manager)
			h.guidance = x.Info.Meta.Get(guidanceKey).Texts()
			if h.rehearsal {
				return h.function(apply), nil
			}
			h.memory = memory(filepath.Join(j.Dir(), dataFolder, "memory"))
			if h.files == nil || h.copies == nil {
				return nil, engine.Failf(engine.CodeNoExecutor, "the coding workflow needs files and workspaces")
			}
			if name == "begin" {
				return h.function(apply), h.admit(ctx, x)
			}
			return h.function(apply), nil
		}
		runsPrograms := name == "baseline" || name == "verify"
		functions[functionPrefix+name] = engine.Function{Open: open, Effects: runsPrograms, Idempotent: true}
	}
	return functions
}

func (h *host) function(apply rule) engine.CallFunc {
	return func(ctx context.Context, w *engine.Work) (state.Value, error) {
		f, err := factsOf(w.Args)
		if err != nil {
			return state.Value{}, err
		}
		if f.Setup == nil && !w.Args.Get("input").Exists() {
			return state.Value{}, engine.Failf(engine.CodeCallFailed,
				`%s needs the argument "setup"; pi-graph code --print shows where it comes from`, w.Node.Function)
		}
		out, err := apply(h, ctx, w, f)
		if err != nil {
			return state.Value{}, err
		}
		return state.From(out)
	}
}

// guidanceKey is the member of a run's Meta that lists what the user has added since the objective.
const guidanceKey = "guidance"

// WithGuidance returns the Meta with which a run is resumed to take further
// guidance. It reports false unless the run needs attention.
func WithGuidance(run *engine.Run, meta state.Value, guidance string) (state.Value, bool) {
	all := append(run.Info.Meta.Get(guidanceKey).Texts(), guidance)
	return meta.With(guidanceKey, state.Strings(all...)), needsAttention(run)
}

func needsAttention(run *engine.Run) bool {
	return Uses(run.Graph) && run.Status == engine.Failed && run.Failure.Code == CodeNeedsAttention
}

// admit returns an error if the workflow cannot run in this execution, and else prepares for it.
func (h *host) admit(ctx context.Context, x *engine.Execution) (err error) {
	switch {
	case !Uses(x.Graph):
	case x.Run == nil:
		_, err = prepare(ctx, x.Graph.InputSchema.WithDefaults(x.Input).Get("workflow").Text(), x.Info.Dir)
	case !x.AcceptDrift:
		err = h.checkReplay(ctx, x)
	}
	if err != nil {
		return err
	}
	// A later change of Pi's default must not reach the run.
	if x.Run == nil && x.Info.Model == "" && x.Options.DefaultModel != nil {
		x.Info.Model = x.Options.DefaultModel(ctx, x.Info.Dir)
	}
	return hideData(ctx, h.journal.Dir(), x.Info.Dir)
}

// checkReplay compares the surroundings of a resume with those that the run left. It spares work that would
// be done for another tree. The verdict does not rest on it, and so it passes over a run that is about to verify.
func (h *host) checkReplay(ctx context.Context, x *engine.Execution) error {
	run := x.Run
	f, err := factsOf(run.State())
	if err != nil {
		return engine.Failf(CodeNoThread, "the state of run %q is not the coding workflow's: %v", run.ID, err)
	}
	sameModels := x.Info.Model == run.Info.Model
	x.Graph.Walk(func(n *ir.Node) {
		sameModels = sameModels && (n.Type != ir.AgentNode || x.Info.Models(n)[0] == run.Info.Models(n)[0])
	})
	switch {
	case f.Setup == nil || f.Result != nil || f.Progress.Next.Kind == "stop":
		return nil
	case !sameModels:
		return engine.Drift(engine.Failf(CodeOtherModels, "run %q has other models for its roles", run.ID))
	case f.Progress.Next.Kind == "publish" || f.Progress.Next.Kind == "verify":
		return nil
	}
	drift, err := workspace.DriftSince(ctx, x.Info.Dir, h.artifact(f.tree().Saved), "")
	if err != nil {
		return engine.Failf(CodeOtherTree, "%v", err)
	}
	changed := slices.Concat(drift.Changed, drift.Added)
	if len(changed) == 0 {
		return nil
	}
	what := "these files have changed: " + some(changed)
	if slices.Contains(changed, ".") {
		what = "HEAD has moved"
	}
	return engine.Drift(engine.Failf(CodeOtherTree, "since run %q stopped in %s, %s", run.ID, x.Info.Dir, what))
}

func (h *host) artifact(name string) string {
	return filepath.Join(h.files.Dir(engine.Artifacts), name)
}

func (h *host) saveTree(ctx context.Context, dir string) (Tree, error) {
	if h.rehearsal {
		return Tree{}, nil
	}
	s, file, err := h.copies.SaveTree(ctx, dir)
	if err != nil {
		return Tree{}, err
	}
	return Tree{s.ID, s.Head, filepath.Base(file)}, nil
}

// hideData has Git ignore what runs write in a data folder that is inside the
// working tree around dir. Each step would otherwise count as an outside edit.
// An ignore file that is there already is the user's, and stays as it is.
func hideData(ctx context.Context, dataDir, dir string) error {
	root, _ := workspace.Root(ctx, dir)         // without a tree there is nothing to hide from
	dataDir, _ = filepath.EvalSymlinks(dataDir) // nor is there in a folder that does not exist
	rel, _ := filepath.Rel(root, dataDir)
	file := filepath.Join(dataDir, ".gitignore")
	if _, err := os.Lstat(file); err == nil || !filepath.IsLocal(rel) || rel == "." {
		return nil
	}
	const written = "/.gitignore\n/artifacts/\n/cache/\n/coding/\n/journal/\n/runs/\n/scratch/\n/threads/\n/trash/\n"
	return os.WriteFile(file, []byte(written), 0o600)
}
