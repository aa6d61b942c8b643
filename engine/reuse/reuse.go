// Package reuse decides when a node may take an earlier result in place of running. docs/rerun.md has the rules.
//
// A result is found by what its node was given, and stands only while what it rests on is unchanged.
// In any doubt the node runs again or, if that would repeat an effect, a person is asked.
//
// [Read] turns a stored run into a [Ledger] of results. A [Memory] serves one execution: it answers the
// engine's searches from a ledger and from the cache.
//
//	m := reuse.Attach(&options, surroundings)   // for every execution
//	rerun, err := m.Draw(ctx, ledger, plan)     // for a rerun; the result goes in engine.Launch
//	err = m.Resume(run)                         // before engine.Resume
//
// A rerun gets its own copy of the ledger and of the files that it names, so neither run needs the other.
package reuse

import (
	"context"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// Surroundings are what a [Memory] needs to know of an execution.
type Surroundings struct {
	Graph *ir.Graph
	Info  engine.Info
	// Witness checks the results of agents. With nil, only a retry or a rehearsal reuses any.
	Witness work.Witness
	// Tree is the working tree around the run's folder. With nil, only a retry or a rehearsal reuses an effect.
	Tree Tree
	// CacheDir holds the results of agents with cache, for all runs. If it is empty, there is no cache.
	CacheDir string
	// Redo names the nodes and items that take no earlier result. See [event.Instance.IsNamed].
	Redo []engine.Instance
	// Repeat stands for the answer "repeat" to each question about an effect.
	Repeat bool
}

// A Tree is a working tree. Its methods are called from many goroutines.
type Tree interface {
	// IDs names the tree's state once for each list of files, which it leaves out. An unknown state has an empty name.
	IDs(ctx context.Context, asides ...[]string) []string
	// Covers returns those of some paths on which the state depends.
	Covers(ctx context.Context, paths []string) map[string]bool
}

// A Memory finds earlier results for one execution.
type Memory struct {
	Surroundings
	options *engine.Options
	cache   *cache // or nil

	ledger *Ledger
	// shelf has the files that the ledger names.
	shelf engine.Files

	mu    sync.Mutex
	index *index
	// passed has the edits that the run has reused, so that what came before them no longer stands.
	passed map[string]bool
	lists  map[state.Value]map[string]bool // the hashes of the items of each list
	// These are what was found since anything could last have changed it.
	settings map[settingKey]func() (event.Setting, error)
	verdicts map[*result]string
	trees    func() []string
}

// Attach gives the options of an execution a memory, which the caller must close.
// The options must have their Files, and all their other members but Recall and Tree.
func Attach(o *engine.Options, s Surroundings) *Memory {
	m := newMemory(o, s)
	cached, mutates := false, false
	s.Graph.Walk(func(n *ir.Node) {
		cached = cached || n.Cache
		mutates = mutates || n.Mutates() || n.Workspace != nil || o.Functions[n.Function].Effects
	})
	if cached && s.CacheDir != "" && s.Witness != nil && !s.Info.Rehearsal() {
		m.cache = newCache(s.CacheDir, o.Files)
	}
	if mutates && s.Tree != nil && o.Store != nil && !s.Info.Rehearsal() {
		o.Tree = func(ctx context.Context) string { return s.Tree.IDs(ctx, ownFiles(s.Info))[0] }
	}
	o.Recall = m.recall
	next := o.Observe
	o.Observe = func(e *engine.Event, run *engine.Run) {
		m.observe(e, run)
		if next != nil {
			next(e, run)
		}
	}
	return m
}

func newMemory(o *engine.Options, s Surroundings) *Memory {
	m := &Memory{Surroundings: s, options: o, passed: map[string]bool{}, lists: map[state.Value]map[string]bool{}}
	m.use(&Ledger{}, nil)
	m.forget(true)
	return m
}

// use makes a ledger the one that searches are answered from.
func (m *Memory) use(l *Ledger, shelf engine.Files) {
	m.ledger = l
	m.shelf = shelf
	m.index = newIndex(l)
}

// ownFiles returns the files that a run's graph was made from.
func ownFiles(info engine.Info) []string { return append([]string{info.Source}, info.Files...) }

// Draw lets a run that is about to start, or to retry, draw on a ledger. It copies what the run may
// need to its files, and returns what it must record. launch is needed only for a start.
func (m *Memory) Draw(ctx context.Context, l *Ledger, launch engine.Launch) (*event.Rerun, error) {
	l = m.usable(l)
	if !l.Retry {
		if _, err := m.foresee(ctx, l, launch, false); err != nil {
			return nil, err
		}
	}
	rerun, err := l.save(m.options.Files)
	m.use(l, m.options.Files)
	return rerun, err
}

// usable returns a ledger without its results if only one of the two runs is a rehearsal.
func (m *Memory) usable(l *Ledger) *Ledger {
	if l.Run != nil && l.Run.Info.Rehearsal() != m.Info.Rehearsal() {
		return &Ledger{Of: l.Of, files: l.files}
	}
	return l
}

// Resume prepares the memory for a later execution of a run.
func (m *Memory) Resume(run *engine.Run) error {
	if run.Rerun != nil {
		l, err := load(m.options.Files, run.Rerun)
		if err != nil {
			return err
		}
		m.use(l, m.options.Files)
		m.Redo = l.Redo
	}
	for id, recall := range run.Taken() {
		m.index.taken[id] = true
		if recall.InPlace {
			m.passed[recall.Edit] = true
		}
	}
	return nil
}

// Close keeps the cache within its bounds.
func (m *Memory) Close() {
	if m.cache != nil {
		m.cache.prune()
	}
}

// observe adds to the cache, and notices when the surroundings may have changed.
func (m *Memory) observe(e *engine.Event, run *engine.Run) {
	if m.cache != nil {
		m.cache.observe(e, run)
	}
	ended := e.Type == engine.NodeFinished || e.Type == engine.NodeFailed || e.Type == engine.NodeRecalled && e.By != ""
	if !ended || e.Recall != nil || run.Rerun == nil && m.cache == nil {
		return
	}
	switch n := e.Instance.NodeIn(run.Graph); {
	case n == nil:
	case n.Type == ir.HumanNode, e.Type == engine.NodeRecalled, n.Type == ir.CommandNode && n.Mutates() && n.Idempotent:
		m.forget(true)
	case n.Workspace != nil, work.HadEffects(n, e.Tools, m.options.Functions[n.Function].Effects):
		// The verdict on the tree stays. The engine knows what comes after this effect, and the rest ran beside it.
		m.forget(false)
	}
}

// forget drops what was found out about files and settings and, if tree is true, about the working tree.
func (m *Memory) forget(tree bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settings = map[settingKey]func() (event.Setting, error){}
	m.verdicts = map[*result]string{}
	if tree {
		m.trees = nil
	}
}
