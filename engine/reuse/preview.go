package reuse

// This file plays a run through in memory, with the real rules of reuse, and a guess for whatever would run.

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// A Preview says what a run would do.
type Preview struct {
	// Of is the earlier run, if there is one.
	Of    string     `json:"of,omitzero"`
	Tasks []Forecast `json:"tasks"`
	// Reused and Run count the agents, commands and calls with effects. SavedUSD is what the first cost before.
	Reused   int     `json:"reused"`
	Run      int     `json:"run"`
	SavedUSD float64 `json:"savedUsd"`
}

// A Fate is what would become of a task.
type Fate string

// The fates.
const (
	WouldReuse Fate = "reuse"
	WouldRun   Fate = "run"
	WouldAsk   Fate = "ask"     // a gate, or the question whether to repeat an effect
	Unknown    Fate = "unknown" // the preview has not come to the node
)

// A Forecast is what would become of one task.
type Forecast struct {
	Instance engine.Instance `json:"instance"`
	Fate     Fate            `json:"fate"`
	Why      string          `json:"why,omitzero"`
	// If is a task before this one that would run. The forecast holds if that gives what it gave before.
	If engine.Instance `json:"if,omitzero"`
	// InPlace is true for an effect that would be taken as still in place.
	InPlace  bool    `json:"inPlace,omitzero"`
	SavedUSD float64 `json:"savedUsd,omitzero"`

	// These are set unless the task is reused. What is not known yet reads as in "‹output of draft›".
	Prompt string   `json:"prompt,omitzero"`
	System string   `json:"system,omitzero"`
	Argv   []string `json:"argv,omitempty"`

	result string
}

const blankOpens, blankCloses = "‹output of ", "›"

// Preview returns what a run would do, with a ledger or with nil. It asks no model, runs no command, and writes
// only temporary files. It checks reads, and evaluates Starlark calls with the options' executor.
func (m *Memory) Preview(ctx context.Context, l *Ledger, launch engine.Launch) (*Preview, error) {
	return m.foresee(ctx, m.usable(cmp.Or(l, &Ledger{})), launch, true)
}

// foresee finds which edits of the earlier run would be reused, since what came before them then stands. It first
// assumes all that are in place, and drops those that a preview does not come to reuse, until none is left to drop.
// It returns the last preview. Unless wanted is true, it makes none that it can do without.
func (m *Memory) foresee(ctx context.Context, l *Ledger, launch engine.Launch, wanted bool) (*Preview, error) {
	l.Redo = m.Redo
	m.use(l, l.files)
	edits := map[string][]*result{}
	preceded := map[string]bool{}
	for _, r := range l.Results {
		if r.Kind == effect {
			edits[r.Edit] = append(edits[r.Edit], r)
		} else if r.Kind != gate {
			preceded[r.Edit] = true
		}
	}
	l.Standing = map[string]string{}
	for edit, effects := range edits {
		tree := effects[0].Tree
		if edit != "" && preceded[edit] && tree != "" && slices.Contains(m.currentTrees(ctx), tree) {
			l.Standing[edit] = tree
		}
	}
	whole := launch
	whole.Until = ""
	for len(l.Standing) > 0 {
		p, err := m.play(ctx, whole)
		if err != nil {
			return nil, err
		}
		reused := map[string]bool{}
		for _, f := range p.Tasks {
			reused[f.result] = reused[f.result] || f.Fate == WouldReuse && f.If == ""
		}
		before := len(l.Standing)
		for edit := range l.Standing {
			if !isReused(edits[edit], reused) {
				delete(l.Standing, edit)
			}
		}
		if len(l.Standing) == before {
			break
		}
	}
	if !wanted {
		return nil, nil
	}
	return m.play(ctx, launch)
}

// isReused reports whether an effect is reused that has surely made an edit. All are of one stretch.
func isReused(effects []*result, reused map[string]bool) bool {
	return slices.ContainsFunc(effects, func(r *result) bool { return r.Edits && reused[r.ID] }) ||
		!slices.ContainsFunc(effects, func(r *result) bool { return r.Beside || !reused[r.ID] })
}

// A player is the executor, the functions and the workspaces of one preview.
type player struct {
	*Memory
	calls engine.Executor
	stop  context.CancelFunc

	mu        sync.Mutex
	forecasts []*Forecast
	guesses   map[engine.Instance]engine.Reply
	// novel has the instances that ran with nothing to go by. The preview ends when a loop comes back to one.
	novel map[engine.Instance]bool
}

// play makes one preview.
func (m *Memory) play(parent context.Context, launch engine.Launch) (*Preview, error) {
	dir, err := os.MkdirTemp("", "pi-graph-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	ctx, stop := context.WithCancel(parent)
	defer stop()

	o := &engine.Options{Files: engine.DirFiles(dir), NoBackoff: true, Functions: map[string]engine.Function{}}
	p := &player{Memory: newMemory(o, m.Surroundings), calls: m.options.Executor, stop: stop}
	p.guesses = map[engine.Instance]engine.Reply{}
	p.novel = map[engine.Instance]bool{}
	p.use(m.ledger, m.shelf)
	p.trees = m.trees
	p.Repeat = true
	if m.cache != nil {
		p.cache = newCache(m.CacheDir, o.Files)
	}
	for name, f := range m.options.Functions {
		if isGuessed(f) {
			f = engine.Function{Call: p.call, Effects: f.Effects, Idempotent: f.Idempotent}
		}
		o.Functions[name] = f
	}
	o.Executor = p
	o.Workspaces = noWorkspaces{}
	o.Recall = p.recall
	launch.Info = m.Info
	launch.Rerun = &event.Rerun{Of: m.ledger.Of}
	run, err := engine.Start(ctx, m.Graph, launch, *o)
	if err := cmp.Or(err, parent.Err()); err != nil {
		return nil, err
	}
	return p.preview(run), nil
}

// isGuessed reports whether a preview must not call a function. One that is opened may touch its surroundings.
func isGuessed(f engine.Function) bool { return f.Effects || f.Open != nil }

func (p *player) preview(run *engine.Run) *Preview {
	preview := &Preview{Of: p.ledger.Of, Tasks: []Forecast{}}
	seen := map[engine.Instance]bool{}
	for _, f := range p.forecasts {
		if f.Fate == "" {
			continue
		}
		preview.Tasks = append(preview.Tasks, *f)
		seen[f.Instance.Plain()] = true
		switch {
		case f.Fate == WouldReuse:
			preview.Reused++
			preview.SavedUSD = bounds.RoundCost(preview.SavedUSD + f.SavedUSD)
		case f.Instance.NodeIn(p.Graph).Type != ir.HumanNode:
			preview.Run++
		}
	}
	why := "the forecast does not lead to it"
	if run.StoppedAfter != "" {
		why = "the run stops before it"
	} else if run.Status != engine.Completed {
		why = "the forecast ends before it"
	}
	var addUnseen func(g *ir.Graph, around engine.Instance)
	addUnseen = func(g *ir.Graph, around engine.Instance) {
		for _, n := range g.Nodes {
			switch in := around.Child(n.ID); {
			case seen[in]:
			case n.Graph != nil:
				addUnseen(n.Graph, in)
			case n.Type == ir.AgentNode || n.Type == ir.CommandNode || n.Type == ir.HumanNode:
				preview.Tasks = append(preview.Tasks, Forecast{Instance: in, Fate: Unknown, Why: why})
			}
		}
	}
	addUnseen(p.Graph, "")
	return preview
}

// recall notes the outcome of each search, in order, and prepares the guess for a task that would run.
func (p *player) recall(q *work.Query) func(context.Context) work.Recollection {
	s := p.begin(q)
	f := &Forecast{Instance: q.Work.Instance, If: q.After}
	p.forecasts = append(p.forecasts, f)
	return func(ctx context.Context) work.Recollection {
		found := s.finish(ctx)
		w := q.Work
		n := w.Node
		if ctx.Err() != nil {
			return found
		}
		if found.Reused {
			f.Fate = WouldReuse
			f.InPlace = found.InPlace
			f.result = found.Result
			f.SavedUSD = bounds.RoundCost(found.Saved.CostUSD)
			return found
		}
		found.Conversation = nil // there is none to carry on with
		if !p.guess(s, &found) {
			p.stop()
			return found
		}
		if n.Function != "" && !q.Effects.Any || n.Graph != nil && !s.wouldRepeat() {
			return found // it costs nothing itself
		}
		f.Fate = WouldRun
		f.Why = found.Why
		f.Prompt = w.Prompt
		f.System = w.System
		f.Argv = w.Argv
		given := strings.Join(slices.Concat([]string{w.Prompt, w.System, w.Stdin, w.Args.Display()}, w.Argv, w.Env), "")
		if _, rest, blank := strings.Cut(given, blankOpens); blank && s.earlier != nil && s.earlier != s.match {
			source, _, _ := strings.Cut(rest, blankCloses)
			f.Why = "it is given the output of " + source + ", which may change"
		}
		if n.Type == ir.HumanNode || s.wouldRepeat() && !s.isRedone() {
			f.Fate = WouldAsk
		}
		return found
	}
}

// guess decides what a task that would run gives in the preview. It reports false if the preview should end.
//
// An agent's text is left blank, so that whatever shows it is known to change. Any other output is taken to be
// what it was, if there is one to go by, and what follows is then told that it rests on a guess.
func (p *player) guess(s *search, found *work.Recollection) bool {
	w := s.Work
	n := w.Node
	blank := blankOpens + string(w.Instance.Authored()) + blankCloses
	reply := engine.Reply{Text: blank, Tools: n.Tools}
	if n.Response.JSON || n.Type == ir.CallNode {
		reply.Value = sample(n.Doc.Get("response").Get("schema"), blank)
		reply.Text = reply.Value.String()
		found.Matters = n.Function == "" || isGuessed(p.options.Functions[n.Function])
	}
	known := false
	if r := s.earlier; r != nil && r.Status == engine.Completed {
		earlier, err := r.recollect(w, s.shelf, s.artifacts)
		known = err == nil
		reply.Tools = r.Tools
		if known && (n.Type != ir.AgentNode || n.Response.JSON) {
			reply = earlier.Reply
			found.Matters = n.Type != ir.HumanNode && n.Graph == nil && (n.Function == "" || found.Matters)
		}
	}
	if n.Type == ir.HumanNode { // it is answered at once, as it was before
		found.Reused = true
		found.Output = found.Earlier.Or(sampleAnswer(n, blank))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.guesses[w.Instance] = reply
	again := !known && p.novel[w.Instance]
	p.novel[w.Instance] = !known
	return !again
}

func sampleAnswer(n *ir.Node, blank string) state.Value {
	switch n.Kind {
	case "confirm":
		return state.Bool(true)
	case "select":
		return state.String(n.Options[0])
	}
	return state.String(blank)
}

// sample returns a value that is likely to fit a schema, with blank for each text.
func sample(schema state.Value, blank string) state.Value {
	if fixed := schema.Get("const").Or(schema.Get("enum").Index(0)); fixed.Exists() {
		return fixed
	}
	if first := schema.Get("anyOf").Or(schema.Get("oneOf")).Index(0); first.Exists() {
		return sample(first, blank)
	}
	switch schema.Get("type").Index(0).Or(schema.Get("type")).Text() {
	case "object":
		object := state.Object()
		for key, member := range schema.Get("properties").Members() {
			object = object.With(key, sample(member, blank))
		}
		return object
	case "array":
		items := []state.Value{sample(schema.Get("items"), blank)}
		return state.List(slices.Repeat(items, min(max(schema.Get("minItems").Int(), 1), 100))...)
	case "integer", "number":
		return schema.Get("maximum").Or(schema.Get("minimum")).Or(state.Int(1))
	case "boolean":
		return state.Bool(true)
	}
	return state.String(blank)
}

// Check implements [engine.Executor]. A preview needs nothing.
func (p *player) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

// Execute implements [engine.Executor].
func (p *player) Execute(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
	if w.Node.Source != "" {
		return p.calls.Execute(ctx, w, r)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	reply := p.guesses[w.Instance]
	reply.Basis = nil
	return reply, nil
}

func (p *player) call(ctx context.Context, w *engine.Work) (state.Value, error) {
	reply, err := p.Execute(ctx, w, nil)
	return reply.Value, err
}

// noWorkspaces lets nodes that do nothing work in the tree itself.
type noWorkspaces struct{}

func (noWorkspaces) Check(context.Context, string) error { return nil }

func (noWorkspaces) Open(_ context.Context, w *engine.Workspace) (string, error) { return w.Dir, nil }

func (noWorkspaces) Close(_ context.Context, w *engine.Workspace, _ bool) (state.Value, error) {
	blank := state.String(blankOpens + w.Node.ID + blankCloses)
	return state.Object().With("patch", blank).With("paths", state.List(blank)).With("bytes", state.Int(0)), nil
}
