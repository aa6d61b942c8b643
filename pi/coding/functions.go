package coding

// This file registers the workflow's rules as functions, and opens them for an execution.

import (
	"context"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A rule is one of the workflow's functions. What it returns becomes its node's output.
type rule struct {
	apply func(*host, context.Context, *engine.Work, *facts) (any, error)
	// needs are the arguments that it cannot do without.
	needs []string
	// runsChecks is true if it runs the repository's own programs.
	runsChecks bool
}

// rules has each rule by its name after [functionPrefix].
var rules = map[string]rule{
	"classify": {apply: (*host).classify, needs: []string{"input"}},
	"recall":   {apply: (*host).recall, needs: []string{"setup"}},
	"vet":      {apply: (*host).vet, needs: []string{"setup", "discovery"}},
	"brief":    {apply: (*host).brief, needs: []string{"setup", "work"}},
	"replan":   {apply: (*host).replan, needs: []string{"work", "round"}},
	"plan":     {apply: pure((*facts).makePlan), needs: []string{"setup", "work"}},
	"pick":     {apply: pure((*facts).pick), needs: []string{"setup", "plan"}},
	"audit":    {apply: pure((*facts).auditEdit), needs: []string{"job", "edit"}},
	"check":    {apply: (*host).check, needs: []string{"setup", "job", "audit"}, runsChecks: true},
	"verify":   {apply: (*host).verify, needs: []string{"setup", "plan"}, runsChecks: true},
	"decide":   {apply: (*host).decide, needs: []string{"setup", "plan", "log"}},
	"score":    {apply: pure((*facts).score), needs: []string{"job", "candidates", "edits"}},
	"promote":  {apply: (*host).promote, needs: []string{"job", "log", "candidates", "edits", "choice"}},
	"stale":    {apply: (*host).stale},
	"conclude": {apply: (*host).conclude, needs: []string{"setup"}},

	// Runs that began before there were fail nodes still call these, as do saved copies of their graph.
	"halt":     {apply: (*host).halt, needs: []string{"error"}},
	"escalate": {apply: (*host).escalate, needs: []string{"result"}},
}

func pure[T any](decide func(*facts) T) func(*host, context.Context, *engine.Work, *facts) (any, error) {
	return func(_ *host, _ context.Context, _ *engine.Work, f *facts) (any, error) { return decide(f), nil }
}

// Functions returns the functions that the workflow calls, for any graph. They keep memory and the
// cache below dataDir, which is the journal's folder.
//
// If the root graph is the workflow, opening them refuses a start that cannot succeed, and a resume
// with a [Mismatch]. As a subgraph the workflow shares the working tree with other nodes, so it is
// judged only when it runs.
func Functions(dataDir string) map[string]engine.Function {
	functions := map[string]engine.Function{}
	for name, r := range rules {
		open := func(ctx context.Context, x *engine.Execution) (engine.CallFunc, error) {
			h := newHost(dataDir, x)
			if name == "classify" { // where the workflow begins
				if err := h.admit(ctx, dataDir, x); err != nil {
					return nil, err
				}
			}
			return func(ctx context.Context, w *engine.Work) (state.Value, error) { return r.call(ctx, h, w) }, nil
		}
		functions[functionPrefix+name] = engine.Function{Open: open, Effects: r.runsChecks, Idempotent: true}
	}
	return functions
}

func (r rule) call(ctx context.Context, h *host, w *engine.Work) (state.Value, error) {
	for _, key := range r.needs {
		if !w.Args.Get(key).Exists() {
			return state.Value{}, engine.Failf(engine.CodeCallFailed,
				"%s needs the argument %q; pi-graph code --print shows where it comes from", w.Node.Function, key)
		}
	}
	f, err := factsOf(w.Args)
	if err != nil {
		return state.Value{}, err
	}
	out, err := r.apply(h, ctx, w, f)
	if err != nil {
		return state.Value{}, err
	}
	return state.From(out)
}

// A host is what the rules know of one execution.
type host struct {
	files engine.Files
	store store
	// policy returns a digest of all that the graph and the model can do to an answer.
	policy    func() string
	attended  bool // a gate can be put to a person at once
	rehearsal bool // nothing outside the run may be changed
}

func newHost(dataDir string, x *engine.Execution) *host {
	h := &host{files: x.Options.Files, attended: x.Options.Ask != nil, rehearsal: x.Info.Rehearsal()}
	if !h.rehearsal {
		h.store = storeIn(dataDir)
	}
	// The model is final only once all the functions are open.
	h.policy = sync.OnceValue(func() string {
		models := state.String(x.Info.Model)
		if len(x.Info.Roles)+len(x.Info.NodeModels) > 0 {
			models = state.Strings(firstModels(x.Graph, x.Info)...)
		}
		return state.List(x.Graph.Doc.Get("nodes"), models).Hash()
	})
	return h
}

// firstModels returns the model that each agent of a graph asks first.
func firstModels(g *ir.Graph, info engine.Info) (models []string) {
	g.Walk(func(n *ir.Node) {
		if n.Type == ir.AgentNode {
			models = append(models, info.Models(n)[0])
		}
	})
	return models
}

// admit returns an error if the workflow cannot run in this execution, and else prepares for it.
func (h *host) admit(ctx context.Context, dataDir string, x *engine.Execution) error {
	var err error
	switch {
	case h.rehearsal:
		return nil
	case h.files == nil:
		return engine.Failf(engine.CodeNoExecutor,
			"the coding workflow saves trees and evidence, so the run needs files")
	case !Uses(x.Graph):
	case x.Run == nil:
		err = checkStart(ctx, x)
	default:
		err = h.checkReplay(ctx, x)
	}
	if err != nil {
		return err
	}
	// A later change of Pi's default must reach neither the run nor its cached answers.
	if x.Run == nil && x.Info.Model == "" && x.Options.DefaultModel != nil {
		x.Info.Model = x.Options.DefaultModel(ctx, x.Info.Dir)
	}
	return hideData(ctx, dataDir, x.Info.Dir)
}

func checkStart(ctx context.Context, x *engine.Execution) error {
	var r Request
	input := state.Merge(x.Graph.InitialState.Get("input"), x.Input)
	if err := input.Decode(&r); err != nil {
		return engine.AsFailure(err, engine.CodeInvalidInput)
	}
	_, err := prepare(ctx, r, x.Info.Dir)
	return err
}

// halt fails the run with an error, and lets a resume go on. Each visit thus takes two tries.
func (*host) halt(_ context.Context, w *engine.Work, f *facts) (any, error) {
	if w.Try%2 == 0 {
		return f.Error.Code, nil
	}
	f.Error.Retryable = false
	return nil, f.Error
}

func (*host) escalate(_ context.Context, _ *engine.Work, f *facts) (any, error) {
	return nil, engine.Failf(CodeNeedsAttention, "%s", f.Result.Summary)
}
