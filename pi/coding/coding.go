// Package coding is the workflow that turns one objective into a review or a
// verified change of a Git repository.
//
// It is an ordinary graph, [Source], and the Go functions that the graph calls
// for its fixed rules. A program runs it like any other graph that has
// workspaces, once [Attach] has completed the options. A [Service] adds what the
// tool langgraph_orchestrate and Pi's conversation tree need. A thread is a run.
package coding

import (
	"context"
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

// Source is the workflow in Starlark.
//
//go:embed ulw.star
var Source string

// Name is the name of the workflow's graph.
const Name = "ulw"

// Graph returns [Source], compiled.
func Graph() *ir.Graph { return compiled() }

var compiled = sync.OnceValue(func() *ir.Graph {
	g, findings := starlarkgraph.Load(context.Background(), "/ulw.star", starlarkgraph.Options{Text: Source})
	if g == nil {
		panic(findings.Err())
	}
	return g
})

// The codes of this package's failures and refusals. See also [Mismatch].
const (
	// CodeNeedsAttention is how a run fails that has a result, but no verified change.
	CodeNeedsAttention = "NEEDS_ATTENTION"
	CodeNoChecks       = "NO_CHECKS"
	CodeInvalidPlan    = "INVALID_PLAN"
	CodeMisreported    = "EDIT_MISREPORTED" // filesChanged is not what was changed
	CodeUnknownRole    = "UNKNOWN_ROLE"
	CodeBadDecision    = "INVALID_DECISION"
)

// version changes when the rules can no longer read the state of earlier runs.
const version = 1

const functionPrefix = "coding."

// Uses reports whether a graph is this workflow, or was made from it.
func Uses(g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Function == functionPrefix+"classify" })
}

// Tuning changes the graph for one run. Zero fields change nothing.
type Tuning struct {
	// Models maps roles, which are the ids of agent nodes, to models.
	Models map[string]string
	// Limits are members of the graph's limits, by their JSON names.
	Limits state.Value
}

// Apply returns the graph as tuned, which is g itself if nothing changes.
func (t Tuning) Apply(g *ir.Graph) (*ir.Graph, error) {
	if len(t.Models) == 0 && t.Limits.Len() == 0 {
		return g, nil
	}
	var roles []string
	g.Walk(func(n *ir.Node) {
		if n.Type == ir.AgentNode {
			roles = append(roles, n.ID)
		}
	})
	slices.Sort(roles)
	for _, role := range slices.Sorted(maps.Keys(t.Models)) {
		if !slices.Contains(roles, role) {
			return nil, engine.Failf(CodeUnknownRole, "there is no role %q; the roles are %s", role, strings.Join(slices.Compact(roles), ", "))
		}
	}
	doc := t.withModels(g)
	if t.Limits.Len() > 0 {
		if err := ir.CheckLimits(t.Limits); err != nil {
			return nil, engine.AsFailure(err, engine.CodeInvalidInput)
		}
		doc = doc.With("limits", state.Merge(doc.Get("limits"), t.Limits))
	}
	return ir.Decode(doc), nil
}

func (t Tuning) withModels(g *ir.Graph) state.Value {
	nodes := g.Doc.Get("nodes")
	for _, n := range g.Nodes {
		if model := t.Models[n.ID]; n.Type == ir.AgentNode && model != "" {
			nodes = nodes.With(n.ID, n.Doc.With("model", state.String(model)))
		} else if n.Graph != nil {
			nodes = nodes.With(n.ID, n.Doc.With("graph", t.withModels(n.Graph)))
		}
	}
	return g.Doc.With("nodes", nodes)
}

// An Execution is a start or a resume of the workflow.
type Execution struct {
	// DataDir is the journal's folder. Memory and the cache are kept below it.
	DataDir string
	Graph   *ir.Graph
	// Info is what the run is to have. [Attach] may change its Meta and its Model.
	Info *engine.Info
	// DefaultModel, if set, names the model of a start that has none, so that a
	// later change of Pi's default reaches neither the run nor its cached answers.
	DefaultModel func() string
	// Input is that of a start, and Run is the run of a resume.
	Input state.Value
	Run   *engine.Run
	// AcceptDrift resumes with another model, or after an outside edit.
	AcceptDrift bool
}

// Attach adds the workflow's functions to options that are otherwise complete.
// It refuses a start that cannot succeed, and a resume with a [Mismatch].
func Attach(ctx context.Context, x Execution, o *engine.Options) error {
	h := &host{files: o.Files, attended: o.Ask != nil, rehearsal: x.Info.Rehearsal()}
	functions := map[string]engine.Function{}
	maps.Copy(functions, o.Functions)
	maps.Copy(functions, h.functions())
	if o.Functions = functions; h.rehearsal {
		return nil
	}
	check := checkStart
	if x.Run != nil {
		check = h.checkReplay
	}
	if err := check(ctx, x); err != nil {
		return err
	}
	if err := hideData(ctx, x.DataDir, x.Info.Dir); err != nil {
		return err
	}
	h.store, h.policy = storeIn(x.DataDir), state.List(x.Graph.Doc.Get("nodes"), state.String(x.Info.Model)).Hash()
	return nil
}

func checkStart(ctx context.Context, x Execution) error {
	var r Request
	if err := x.Input.Decode(&r); err != nil {
		return engine.AsFailure(err, engine.CodeInvalidInput)
	}
	_, err := prepare(ctx, r, x.Info.Dir)
	if err == nil && x.Info.Model == "" && x.DefaultModel != nil {
		x.Info.Model = x.DefaultModel()
	}
	return err
}

// A host is what the rules know of one execution.
type host struct {
	files     engine.Files
	store     store
	policy    string // a digest of all that the graph and the model can do to an answer
	attended  bool   // a gate can be put to a person at once
	rehearsal bool   // nothing outside the run may be changed
}

// facts is the state of a run. A rule gets the members that its node passes.
type facts struct {
	Input     Request    `json:"input"`
	Setup     *setup     `json:"setup"`
	Discovery *discovery `json:"discovery"`
	Work      analysis   `json:"work"`
	Round     *round     `json:"round"`
	Plan      *Plan      `json:"plan"`

	Job    *job    `json:"job"`
	Report Report  `json:"report"`
	Edit   edit    `json:"edit"`
	Audit  *audit  `json:"audit"`
	Log    []Entry `json:"log"`

	Candidates []candidate `json:"candidates"`
	Edits      []edit      `json:"edits"`
	Choice     *choice     `json:"choice"`

	Synthesis struct {
		Summary string `json:"summary"`
	} `json:"synthesis"`
	Result *Result         `json:"result"`
	Error  *engine.Failure `json:"error"`
}

func factsOf(v state.Value) (*facts, error) {
	f := &facts{}
	return f, v.Decode(f)
}

// A rule returns data that becomes its node's output.
type rule func(context.Context, *engine.Work, *facts) (any, error)

func pure[T any](decide func(*facts) T) rule {
	return func(_ context.Context, _ *engine.Work, f *facts) (any, error) { return decide(f), nil }
}

func (h *host) functions() map[string]engine.Function {
	functions := map[string]engine.Function{}
	for name, rule := range map[string]rule{
		"classify": h.classify,
		"recall":   h.recall,
		"vet":      h.vet,
		"brief":    h.brief,
		"replan":   h.replan,
		"plan":     pure(func(f *facts) *Plan { return f.Work.plan(f.Setup.Objective) }),
		"pick":     pure((*facts).pick),
		"audit":    pure(func(f *facts) *audit { return f.Edit.audit(f.Report, f.Job.Scope) }),
		"check":    h.check,
		"verify":   h.verify,
		"decide":   pure(func(f *facts) *job { return f.decide(h.attended) }),
		"score":    pure((*facts).score),
		"promote":  h.promote,
		"stale":    h.stale,
		"conclude": h.conclude,
		"halt":     halt,
		"escalate": func(_ context.Context, _ *engine.Work, f *facts) (any, error) {
			return nil, engine.Failf(CodeNeedsAttention, "%s", f.Result.Summary)
		},
	} {
		call := func(ctx context.Context, w *engine.Work) (state.Value, error) {
			f, err := factsOf(w.Args)
			if err != nil {
				return state.Value{}, err
			}
			out, err := rule(ctx, w, f)
			if err != nil {
				return state.Value{}, err
			}
			return state.From(out)
		}
		functions[functionPrefix+name] = engine.Function{Call: call, Effects: HasEffects(functionPrefix + name), Idempotent: true}
	}
	return functions
}

// HasEffects reports whether a function is one of the workflow's that run the repository's own programs.
func HasEffects(function string) bool {
	return function == functionPrefix+"check" || function == functionPrefix+"verify"
}

// halt fails the run with an error, and lets a resume go on. Each visit thus takes two tries.
func halt(_ context.Context, w *engine.Work, f *facts) (any, error) {
	if w.Try%2 == 0 {
		return f.Error.Code, nil
	}
	f.Error.Retryable = false
	return nil, f.Error
}
