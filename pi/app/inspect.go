package app

// This file reads stored runs. It takes no lease, so a run may be live.

import (
	"iter"
	"os"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/journal/mirror"
	"github.com/pi-graph/pigraph/pi"
)

// An Inspection is a stored run as it stands, or as it stood after a step.
type Inspection struct {
	RunID string
	// Step is the step that was asked for, or [engine.AllSteps].
	Step     int
	Liveness journal.Liveness
	// Run is nil if the run has no journal. Mirror is then all that is known of it.
	Run    *engine.Run
	Mirror *mirror.File

	journal *journal.Journal
	holder  *journal.Holder // or nil
}

// Inspect reads a run up to a step, or [engine.AllSteps].
func (a *App) Inspect(ref string, step int) (*Inspection, error) {
	id, err := a.Journal.Resolve(ref)
	if err != nil {
		return nil, err
	}
	in := &Inspection{RunID: id, Step: step, Liveness: journal.Idle, journal: a.Journal}
	in.holder, _ = a.Journal.Holder(id) // what is wrong with the journal, the replay will say
	in.Run, err = engine.Replay(a.Journal.Events(id), step)
	switch {
	case engine.HasCode(err, journal.CodeMirrorOnly) && step == engine.AllSteps:
		in.Mirror, err = a.Journal.Mirror(id)
		// The listing also knows whether pi-graph 0.0.3 is executing the run.
		if entry, err := a.Journal.Stat(id); err == nil {
			in.Liveness = entry.Liveness
		}
	case err == nil && step == engine.AllSteps:
		in.Liveness = in.holder.Liveness(in.Run.Status)
	}
	if err != nil {
		return nil, a.explain(id, err)
	}
	if files, err := in.Files(); err == nil && in.Run != nil {
		return in, in.Run.Apply(engine.Located(id, files.Dir(engine.Artifacts)))
	}
	return in, nil
}

// State returns the run's state.
func (in *Inspection) State() state.Value {
	if in.Run == nil {
		return in.Mirror.Run.State
	}
	return in.Run.State()
}

// Files returns the run's conversations and artifacts.
func (in *Inspection) Files() (engine.Files, error) { return in.journal.Files(in.RunID) }

// Events returns the events that the inspection has read, and no later ones.
func (in *Inspection) Events() iter.Seq2[*engine.Event, error] {
	return func(yield func(*engine.Event, error) bool) {
		count := 0
		for e, err := range in.journal.Events(in.RunID) {
			count++
			if !yield(e, err) || in.Run != nil && count == in.Run.Events {
				return
			}
		}
	}
}

// ReadParts is [pi.ReadTranscript] for the file at a path.
func ReadParts(path string, start, end int64) ([]pi.Part, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return pi.ReadTranscript(f, start, end)
}
