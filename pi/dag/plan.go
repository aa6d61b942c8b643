// Package dag runs a small acyclic graph of prompts, and reports every answer.
//
// [New] checks the parameters and makes a [Plan]. The plan's Graph is an
// ordinary graph under schedule "ready", to be started with the plan's Input and
// with [Functions]. Each subtask is a subgraph: an attempt, a call that judges
// it, perhaps a second attempt, and a call that settles on an answer or fails.
//
// The graph and its input hold all of the plan, so [Of] finds it again in a
// stored run, and [Plan.Result] reports on a resumed run as on a new one.
//
// A failed attempt is recorded where the answer will go. The answer replaces
// the record, so a retry leaves alone a subtask that has one.
package dag

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

const (
	// Name is the name of every plan's graph, and of the tool that submits one.
	Name = "graph_run"
	// MaxSubtasks protects the rate limits of providers.
	MaxSubtasks = 12
	// CodeInvalidPlan refuses parameters.
	CodeInvalidPlan = "INVALID_PLAN"
)

//go:embed parameters.json
var parameters string

var schema = sync.OnceValue(func() *ir.Schema { return ir.NewSchema(state.MustParse(parameters)) })

// Schema returns the JSON Schema of the parameters. It leaves the number of
// subtasks to [New], whose refusal tells a model how to do better.
func Schema() state.Value { return schema().Doc }

// A Subtask is one prompt of a plan, cleaned and with its defaults filled in.
type Subtask struct {
	ID             string   `json:"id"`
	Title          string   `json:"title"`
	Prompt         string   `json:"prompt"`
	DependsOn      []string `json:"dependsOn,omitempty"` // as declared
	Tools          []string `json:"tools,omitempty"`
	Workdir        string   `json:"workdir,omitzero"`
	Model          string   `json:"model,omitzero"`
	MinOutputChars int      `json:"minOutputChars"`
	OutputCap      int      `json:"outputCap"`

	// Node is the id of the subtask's node: ID, unless a graph cannot have that.
	Node string `json:"-"`
	// Wave counts from 1. It is for layout, and holds nothing up.
	Wave int `json:"-"`

	needs []*Subtask // declared or implied
}

// An Edge makes one subtask wait for another.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Implicit is true if only a placeholder asks for the edge.
	Implicit bool `json:"implicit,omitzero"`
}

// A Plan is checked parameters, and the run that carries them out. It must not be changed.
type Plan struct {
	Subtasks []*Subtask
	Edges    []Edge
	Waves    [][]string // of ids
	Graph    *ir.Graph
	Input    state.Value
}

// input is the input of a plan's run.
type input struct {
	Subtasks []*Subtask `json:"subtasks"`
	RouteCap int        `json:"routeCap"`
}

func refuse(format string, args ...any) error { return engine.Failf(CodeInvalidPlan, format, args...) }

// New plans a run. An error has the code INVALID_PLAN, and says what to change.
func New(params state.Value, s Settings) (*Plan, error) {
	list := params.Get("subtasks")
	switch {
	case params.Kind() != state.ObjectKind:
		return nil, refuse(`the parameters are %s; want an object such as {"subtasks": […]}`, params.Kind().Phrase())
	case !list.Exists() || list.Kind() == state.ListKind && list.Len() == 0:
		return nil, refuse("there are no subtasks; give 1 to %d in subtasks", MaxSubtasks)
	case list.Kind() == state.ListKind && list.Len() > MaxSubtasks:
		return nil, refuse("there are %d subtasks, over the limit of %d; split them into several graphs",
			list.Len(), MaxSubtasks)
	}
	if err := schema().Validate(params); err != nil {
		return nil, refuse("the parameters are not valid: %v", err)
	}
	p := &Plan{}
	for i, item := range list.Items() {
		p.Subtasks = append(p.Subtasks, readSubtask(item, i, s))
	}
	err := p.arrange()
	if err != nil {
		return nil, err
	}
	p.Input, err = state.From(input{p.Subtasks, s.RouteCap})
	if err != nil {
		return nil, err
	}
	var findings ir.Diagnostics
	p.Graph, findings = ir.Compile(p.document(s.NodeTimeout), nil)
	if p.Graph == nil {
		first := findings[slices.IndexFunc(findings, func(d ir.Diagnostic) bool { return d.Level == ir.Error })]
		return nil, refuse("%s: %s", first.Path, first.Message)
	}
	return p, nil
}

// Is reports whether g is the graph of a plan.
func Is(g *ir.Graph) bool {
	return g.Name == Name && !slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		return n.Graph == nil || n.Graph.Node(attemptNode) == nil || n.Graph.Node(settleNode) == nil
	})
}

// Of returns the plan that a run carries out, or nil if it is another kind of run.
func Of(r *engine.Run) *Plan {
	var in input
	if !Is(r.Graph) || r.Input.Decode(&in) != nil || len(in.Subtasks) != len(r.Graph.Nodes) ||
		slices.Contains(in.Subtasks, nil) {
		return nil
	}
	p := &Plan{Subtasks: in.Subtasks, Graph: r.Graph, Input: r.Input}
	if p.arrange() != nil ||
		slices.ContainsFunc(p.Subtasks, func(t *Subtask) bool { return r.Graph.Node(t.Node) == nil }) {
		return nil
	}
	return p
}

// InputAgain returns the plan's input for a run that exists, whose route cap was fixed when it was
// planned. It equals the run's own input if the subtasks are the same.
func (p *Plan) InputAgain(r *engine.Run) state.Value {
	return p.Input.With("routeCap", r.Input.Get("routeCap"))
}

func readSubtask(item state.Value, position int, s Settings) *Subtask {
	t := &Subtask{
		ID:        cmp.Or(strings.TrimSpace(item.Get("id").Text()), "n"+strconv.Itoa(position+1)),
		Prompt:    item.Get("prompt").Text(),
		DependsOn: clean(item.Get("dependsOn").Texts()),
		Tools: slices.DeleteFunc(clean(item.Get("tools").Texts()), func(tool string) bool {
			return tool == Name
		}),
		Model:          strings.TrimSpace(item.Get("model").Text()),
		MinOutputChars: item.Get("minOutputChars").Or(state.Int(s.MinOutputChars)).Int(),
		OutputCap:      item.Get("outputCap").Or(state.Int(s.OutputCap)).Int(),
	}
	t.Title = cmp.Or(strings.Join(strings.Fields(item.Get("title").Text()), " "), t.ID)
	if len(t.Tools) > 0 {
		t.Workdir = strings.TrimSpace(item.Get("workdir").Text())
	}
	return t
}

// clean trims names, and drops blanks and repeats.
func clean(names []string) (kept []string) {
	seen := map[string]bool{"": true}
	for _, name := range names {
		name = strings.TrimSpace(name)
		if !seen[name] {
			seen[name] = true
			kept = append(kept, name)
		}
	}
	return kept
}

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{\s*([^\s{}]+)\s*\}\}`) })

// arrange checks the subtasks, and works out their edges, waves and nodes.
func (p *Plan) arrange() error {
	byID := map[string]*Subtask{}
	var ids []string
	for i, t := range p.Subtasks {
		if byID[t.ID] != nil {
			return refuse("duplicate id %q: subtasks %d and %d both have it "+
				"(one with no id gets n1, n2, … by its position)",
				t.ID, slices.Index(ids, t.ID)+1, i+1)
		}
		byID[t.ID] = t
		ids = append(ids, t.ID)
	}
	for _, t := range p.Subtasks {
		if strings.TrimSpace(t.Prompt) == "" {
			return refuse("subtask %q has a blank prompt", t.ID)
		}
	}
	for _, t := range p.Subtasks {
		for _, id := range t.DependsOn {
			switch byID[id] {
			case nil:
				return refuse("subtask %q depends on the unknown id %q; the ids are %s",
					t.ID, id, strings.Join(ids, ", "))
			case t:
				return refuse("subtask %q depends on itself", t.ID)
			}
			p.link(byID[id], t, false)
		}
		for _, match := range placeholder().FindAllStringSubmatch(t.Prompt, -1) {
			if from := byID[match[1]]; from != nil && from != t && !slices.Contains(t.needs, from) {
				p.link(from, t, true)
			}
		}
	}
	if err := p.placeWaves(); err != nil {
		return err
	}
	for i, t := range p.Subtasks {
		if t.Workdir != "" && !filepath.IsLocal(t.Workdir) {
			return refuse("subtask %q has the workdir %q; want a relative path that stays inside the current directory",
				t.ID, t.Workdir)
		}
		t.Node = t.ID
		if t.ID == ir.End || state.Reserved(t.ID) || strings.ContainsAny(t.ID, `./\[{}`) {
			for t.Node = "n" + strconv.Itoa(i+1); byID[t.Node] != nil; {
				t.Node += "_"
			}
		}
	}
	return nil
}

func (p *Plan) link(from, to *Subtask, implicit bool) {
	to.needs = append(to.needs, from)
	p.Edges = append(p.Edges, Edge{from.ID, to.ID, implicit})
}

func (p *Plan) placeWaves() error {
	for {
		number := len(p.Waves) + 1
		var wave, left []string
		for _, t := range p.Subtasks {
			switch {
			case t.Wave > 0:
			case slices.ContainsFunc(t.needs, func(u *Subtask) bool { return u.Wave == 0 || u.Wave == number }):
				left = append(left, t.ID)
			default:
				t.Wave = number
				wave = append(wave, t.ID)
			}
		}
		if wave == nil {
			return refuse("the dependencies form a cycle, so these cannot be placed: %s; "+
				"a {{placeholder}} is a dependency too", strings.Join(left, ", "))
		}
		p.Waves = append(p.Waves, wave)
		if left == nil {
			return nil
		}
	}
}

// makeWorkdirs creates, inside dir, the folders that a plan's graph works in.
// It refuses one that a symbolic link leads out of dir.
func makeWorkdirs(g *ir.Graph, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, n := range g.Nodes {
		workdir := cmp.Or(n.Graph.Node(attemptNode).Cwd.Source, ".")
		if err := root.MkdirAll(workdir, 0o777); err != nil {
			return refuse("subtask %q cannot have the workdir %q: %v", n.ID, workdir, err)
		}
	}
	return nil
}

// count spells a number of things.
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
