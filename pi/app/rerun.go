package app

// This file starts a run from an earlier one, and says beforehand what a run would do. Package reuse has the rules.

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/reuse"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/journal"
)

// LastRun stands for the newest run that works in the site's folder, unless a run has that id.
const LastRun = "last"

// A Preview says what a run would reuse, and why the rest would run.
type Preview = reuse.Preview

// Rerun is [App.Start] for a run that takes from an earlier one every result that still holds. run is that
// one's id, a prefix of it, or [LastRun]. What the launch leaves out is as the earlier run had it: its
// input, folder, models and replies, and its graph as the file is now.
//
// If an effect cannot be reused, a gate asks whether to repeat it, unless the audience's Yes says so.
func (a *App) Rerun(ctx context.Context, run string, l Launch, au Audience) (*engine.Run, error) {
	l, err := a.launchAfter(ctx, run, l)
	if err != nil {
		return nil, err
	}
	earlier := l.earlier.Run
	if holder, _ := a.Journal.Holder(earlier.ID); holder.Liveness(earlier.Status) == journal.Live {
		const cause = "run %q is still executing, so its effects are not all known"
		return nil, refusef(journal.CodeLeaseHeld, cause, earlier.ID).
			with(Remedy{Action: ActionCancel, Run: earlier.ID})
	}
	if l.Graph.Graph.Hash() != earlier.Graph.Hash() {
		changed := Proposal{
			Action: ActionForceGraph, RunID: earlier.ID, Run: earlier, Since: earlier.Updated, Graph: l.Graph,
		}
		if _, err := a.permit(ctx, changed); err != nil {
			return nil, err
		}
	}
	return a.Start(ctx, l, au)
}

// Preview says what [App.Rerun] would do or, if run is empty, [App.Start]. It asks no model, runs no
// command and records nothing. Of the audience only SessionModel counts.
func (a *App) Preview(ctx context.Context, run string, l Launch, au Audience) (preview *Preview, err error) {
	if run != "" {
		l, err = a.launchAfter(ctx, run, l)
		if err != nil {
			return nil, err
		}
	}
	x, err := a.newExecution(ctx, &l)
	if err != nil {
		return nil, err
	}
	session := Audience{SessionModel: au.SessionModel, SessionThinking: au.SessionThinking}
	err = a.execute(ctx, x, session, func(engine.Options) (err error) {
		preview, err = x.memory.Preview(ctx, l.earlier, l.forEngine(x))
		return err
	})
	return preview, err
}

// RunToRerun returns the id of the run that [App.Rerun] takes a name for.
func (a *App) RunToRerun(name string) (string, error) {
	if _, err := a.Journal.Stat(name); name != LastRun || err == nil {
		return a.runToChange(name, abbreviates)
	}
	entries, err := a.Journal.List()
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		for first, err := range a.Journal.Events(entry.ID) {
			if err == nil && sameFolder(first.Setup.Info.Dir, a.Site.Dir) {
				return entry.ID, nil
			}
			break
		}
	}
	return "", refusef(journal.CodeNotFound, "no run has worked in %s", a.Site.Dir)
}

// launchAfter completes a launch from an earlier run.
func (a *App) launchAfter(ctx context.Context, name string, l Launch) (Launch, error) {
	id, err := a.RunToRerun(name)
	if err != nil {
		return l, err
	}
	l.earlier, err = a.readLedger(id, reuse.Read)
	if err != nil {
		return l, err
	}
	run := l.earlier.Run
	switch {
	case l.NoCheckpoint:
		return l, refusef(CodeCheckpointRequired, "a rerun may have to ask about an effect, so it needs checkpoints")
	case l.RunID == id:
		return l, refusef(CodeRunIDTaken, "a rerun is a new run, so it cannot have the id %q", id)
	}
	if l.Graph == nil {
		l.Graph, err = a.currentGraph(ctx, run)
		if err != nil {
			return l, err
		}
	}
	l.Input = l.Input.Or(run.Input)
	l.Replies = l.Replies.Or(run.Info.Replies)
	if l.Dir == "" || sameFolder(a.Site.Abs(l.Dir), run.Info.Dir) {
		l.Dir = run.Info.Dir
	}
	return l, cmp.Or(l.Graph.Err(), a.permitAll(ctx, run, map[Action]bool{ActionRerun: true}))
}

// currentGraph returns a run's graph as its file is now. If the file is gone, the stored graph would hide an edit.
func (a *App) currentGraph(ctx context.Context, run *engine.Run) (*Source, error) {
	file := run.Info.Source
	if _, err := os.Stat(file); file != "" && errors.Is(err, fs.ErrNotExist) {
		return nil, refusef(CodeGraphNotFound, "the graph of run %q was in %s, which is gone", run.ID, file).
			with(Remedy{Action: ActionRerun, Run: run.ID, Graph: "GRAPH"})
	}
	return a.reload(ctx, run, false)
}

// readLedger reads the results of a stored run.
func (a *App) readLedger(id string, read reuse.Reader) (*reuse.Ledger, error) {
	files, err := a.Journal.Files(id)
	if err != nil {
		return nil, err
	}
	ledger, err := read(a.Journal.Events(id), files)
	return ledger, a.explain(id, err)
}

// inheritFrom gives an execution the models that a run had, but for a Model of its own.
func (x *Execution) inheritFrom(earlier engine.Info) {
	x.Info.Roles = earlier.Roles
	x.Info.NodeModels = earlier.NodeModels
	x.Info.Fallbacks = earlier.Fallbacks
	var inherits state.Value
	if x.Info.Model == "" {
		x.Info.Model = earlier.Model
		x.Info.Thinking = earlier.Thinking
		inherits = earlier.Meta.Get(inheritsKey)
	}
	x.Info.Meta = x.Info.Meta.With(inheritsKey, inherits)
}

// checkRedo refuses a name that fits no node of a graph, since a slip would leave an old result in place.
func checkRedo(g *ir.Graph, names []engine.Instance) error {
	var ids []string
	g.Walk(func(n *ir.Node) { ids = append(ids, n.ID) })
	for _, name := range names {
		if !engine.Instance("").Holds(g, name) {
			return refusef(CodeUsage, "graph %q has no node %q to redo%s", g.Name, name, Suggest(name.Node(), ids))
		}
	}
	return nil
}

// addMemory lets an execution reuse results, and leave its own so that others can.
func (a *App) addMemory(x *Execution, au Audience) {
	s := reuse.Surroundings{
		Graph:    x.Graph,
		Info:     x.Info,
		CacheDir: filepath.Join(a.Journal.Dir(), "cache"),
		Redo:     x.redo,
		Repeat:   au.Yes && a.model == nil,
	}
	tree := workspace.WorkingTree{Dir: x.Info.Dir, Aside: []string{a.Journal.Dir()}}
	if !x.Options.Collects { // or else the work is done on machines whose files we cannot see
		s.Witness = x.witness
		if tree.Exists() {
			s.Tree = tree
		}
	}
	x.memory = reuse.Attach(&x.Options, s)
	x.Defer(x.memory.Close)
}

// consentTo returns the answers that a yes stands for in a stored run: one for each open question about an effect.
func consentTo(run *engine.Run) (answers []engine.Answer) {
	for _, gate := range run.Gates() {
		if gate.Effect {
			answers = append(answers, engine.Answer{Gate: gate.ID, Text: engine.RepeatEffect, By: "a yes to all"})
		}
	}
	return answers
}
