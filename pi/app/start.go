package app

// This file starts runs.

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

// A Launch asks for a run.
type Launch struct {
	Graph *Source     // a valid one
	Input state.Value // an object, or missing
	// RunID defaults to a new UUID. If that run exists, with the same graph and
	// input, it is resumed.
	RunID string
	Model string
	// Dir is the folder in which the run works. The default is the site's, and a
	// run that exists is then resumed only if that is its folder.
	Dir string
	// Replies, if it exists, makes the run a rehearsal.
	Replies      state.Value
	NoCheckpoint bool
	// Meta is an object that the run keeps for the front end. The members "scope"
	// and "authorized" are taken.
	Meta state.Value
}

// A Fault is an error that stopped a run after it began, such as a full disk.
// The run is as a crash would have left it.
type Fault struct {
	RunID string
	Err   error
}

func (f *Fault) Error() string { return f.Err.Error() }

func (f *Fault) Unwrap() error { return f.Err }

// origin returns what a run remembers of where its graph came from.
func (s *Source) origin(meta state.Value) engine.Info {
	return engine.Info{Source: s.File, Meta: meta.Or(state.Object()).With("scope", state.String(string(s.Scope)))}
}

// sourceOf is the converse of [Source.origin].
func sourceOf(run *engine.Run) *Source {
	return &Source{Name: run.Graph.Name, File: run.Info.Source, Scope: discover.Scope(run.Info.Meta.Get("scope").Text()), Graph: run.Graph}
}

// Start runs a graph until it ends, pauses or ctx is cancelled. A run that
// fails is no error. An error is a refusal, with nothing recorded, or a [Fault].
func (a *App) Start(ctx context.Context, l Launch, au Audience) (*engine.Run, error) {
	l.Input = l.Input.Or(state.Object())
	if err := a.checkDir(l.Dir); err != nil {
		return nil, err
	}
	if l.RunID != "" {
		if _, err := a.Journal.Stat(l.RunID); err == nil {
			return a.startAgain(ctx, l, au)
		}
	}
	x := &Execution{RunID: cmp.Or(l.RunID, uuid.NewString()), Graph: l.Graph.Graph, Info: l.Graph.origin(l.Meta)}
	x.Info.Dir, x.Info.Model, x.Info.Replies = a.Site.Abs(l.Dir), l.Model, l.Replies
	if gate := firstGate(x.Graph); l.NoCheckpoint && gate != nil {
		return nil, engine.Failf(CodeCheckpointRequired, "node %q can pause the run, so graph %q cannot run without checkpoints", gate.ID, x.Graph.Name)
	}
	if err := a.authorize(ctx, l.Graph, &x.Info, au); err != nil {
		return nil, err
	}
	var run *engine.Run
	start := func(o engine.Options) (err error) {
		run, err = engine.Start(ctx, x.Graph, engine.Launch{RunID: x.RunID, Input: l.Input, Info: x.Info}, o)
		return err
	}
	if l.NoCheckpoint {
		files, err := a.Journal.Transient(x.RunID)
		if err != nil {
			return nil, err
		}
		defer files.Close()
		x.Options.Files = files
		err = a.execute(ctx, x, au, start)
		return run, err
	}

	w, err := a.Journal.Create(x.RunID)
	if engine.HasCode(err, journal.CodeExists) { // another process was quicker
		return a.startAgain(ctx, l, au)
	} else if err != nil {
		return nil, err
	}
	ctx, x.Options.Store, x.Options.Files = w.Context(ctx), w, w
	err = a.execute(ctx, x, au, start)
	return a.release(w, run, run != nil, err)
}

// release closes a run's writer after an execution, which began or was refused.
func (a *App) release(w *journal.Writer, run *engine.Run, began bool, err error) (*engine.Run, error) {
	switch err = cmp.Or(err, w.Close(run)); {
	case err == nil:
		return run, nil
	case began:
		return nil, &Fault{w.ID(), fmt.Errorf("%w\nWhat was stored is kept. Carry on: %s", err, a.Command("resume", w.ID()))}
	}
	return nil, err
}

func firstGate(g *ir.Graph) (gate *ir.Node) {
	g.Walk(func(n *ir.Node) {
		if gate == nil && n.Type == ir.HumanNode {
			gate = n
		}
	})
	return gate
}

// startAgain resumes the run that a launch names, if it is the same job.
func (a *App) startAgain(ctx context.Context, l Launch, au Audience) (*engine.Run, error) {
	taken := func(why string) error {
		return engine.Failf(CodeRunIDTaken, "run %q exists, and %s\nChoose another --run-id, or resume or delete that run.", l.RunID, why)
	}
	run, err := a.carryOn(ctx, l.RunID, Resumption{Dir: l.Dir, Model: l.Model, Replies: l.Replies, again: true}, au, func(run *engine.Run) (*Source, error) {
		switch {
		case l.Dir == "" && !sameFolder(run.Info.Dir, a.Site.Dir):
			return nil, engine.Failf(CodeRunIDTaken, "run %q exists, and works in another folder: %s\n"+
				"For a run of this folder, choose another --run-id. To carry on with that one, say where with --dir.",
				l.RunID, run.Info.Dir)
		case run.Graph.Hash() != l.Graph.Graph.Hash():
			return nil, a.graphChanged(run, l.Graph, false)
		case !state.Equal(run.Input.Or(state.Object()), l.Input):
			return nil, taken("has another input")
		case run.Info.Rehearsal() && !l.Replies.Exists():
			return nil, taken("is a rehearsal")
		case !run.Info.Rehearsal() && l.Replies.Exists():
			return nil, taken("is no rehearsal")
		}
		return l.Graph, nil
	})
	if engine.HasCode(err, journal.CodeMirrorOnly) {
		return nil, taken("has only a mirror")
	}
	return run, err
}

// checkDir refuses a working folder that was named, and is not there.
func (a *App) checkDir(dir string) error {
	if dir == "" {
		return nil
	}
	if info, err := os.Stat(a.Site.Abs(dir)); err != nil || !info.IsDir() {
		return engine.Failf(CodeUsage, "--dir %s: there is no such folder", dir)
	}
	return nil
}

// sameFolder reports whether two paths lead to one folder, perhaps through links.
func sameFolder(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
