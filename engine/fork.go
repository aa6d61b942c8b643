package engine

// This file goes back in a run: by replaying a prefix of its events, or by
// copying one into a new run.

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine/internal/disk"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// AllSteps asks [Replay] for a run as it stands after its last event.
const AllSteps = machine.AllSteps

// Replay folds events up to the commit of a step of the root graph. Step 0 is
// the start. A fork that was made at that step is part of it, with its edits.
// Damage after the commit does no harm.
func Replay(events iter.Seq2[*Event, error], step int) (*Run, error) {
	return machine.Replay(events, step)
}

// AtRetry asks [ImpactOf] for a run as it stands where a retry begins. See [Retry].
const AtRetry = machine.AtRetry

// ImpactOf compares g with a run up to a step, as [Replay] takes it, or [AtRetry]. The files, which
// may be nil, are the run's: a route may read a stream from them.
func ImpactOf(events iter.Seq2[*Event, error], files Files, step int, g *ir.Graph) (Impact, error) {
	return machine.ImpactOf(events, disk.Reader(files), step, g)
}

// Forking says where a fork begins and how it differs from its source.
type Forking struct {
	RunID string // default: a new UUID
	// Step is the last step that the fork shares with its source. The nodes that
	// it scheduled run next: an edit does not change a route already taken.
	Step int
	// Edits overwrite paths of the state, or remove those with no value.
	Edits []Write
	// Graph replaces the source's, and so does each field that is set in Info.
	Graph *ir.Graph
	Info  Info
}

// Fork copies a prefix of a run's events to store, and its files as they were
// then to to, so that neither run needs the other. It ranges over events more
// than once. The fork is synced, and waits for [Resume].
func Fork(events iter.Seq2[*Event, error], from Files, f Forking, store Store, to Files) (*Run, error) {
	if f.Step < 0 {
		return nil, Failf(CodeInvalidStep, "there is no step %d", f.Step)
	}
	r, err := Replay(events, f.Step)
	if err != nil {
		return nil, err
	}
	shared := r.Events
	setup, lengths := inherited(events, r)
	setup.RunID = cmp.Or(f.RunID, uuid.NewString())
	setup.Artifacts = to.Dir(Artifacts)
	setup.Edits = f.Edits
	setup.Info = setup.Info.With(f.Info)
	if f.Graph != nil {
		setup.Graph = f.Graph.Doc
	}
	own, err := machine.BeginFork(r, setup, disk.Reader(from), At(time.Now()))
	if err != nil {
		return nil, err
	}

	if err := copyFiles(from, to, lengths); err != nil {
		return nil, err
	}
	if err := copyEvents(events, shared, own, store); err != nil {
		return nil, err
	}
	return r, store.Sync()
}

// inherited returns what a fork takes from its source, of whose events r is a prefix. That is the graph,
// limits and settings that the source came to have, and the length of each conversation in the prefix.
func inherited(events iter.Seq2[*Event, error], r *Run) (*Setup, map[string]int64) {
	setup := &Setup{Format: Format, Info: r.Info}
	lengths := map[string]int64{}
	keep := func(c Conversation) { lengths[c.File()] = max(lengths[c.File()], c.Bytes) }
	for _, c := range machine.Conversations(r) { // one that came with a checkpoint is in no later event
		keep(c)
	}
	seen := 0
	for e, err := range events {
		if err != nil {
			break // past the prefix, which has been replayed
		}
		seen++
		inPrefix := seen <= r.Events
		if inPrefix && e.Conversation != nil {
			keep(*e.Conversation)
		}
		if e.Setup == nil {
			continue
		}
		setup.Parent = cmp.Or(e.Setup.RunID, setup.Parent)
		if !inPrefix {
			setup.Graph = e.Setup.Graph.Or(setup.Graph)
			setup.Limits = state.Merge(setup.Limits, e.Setup.Limits)
			setup.Info = setup.Info.With(e.Setup.Info)
		}
	}
	return setup, lengths
}

// copyEvents appends the first count of events to store, in batches, and then the fork's own.
func copyEvents(events iter.Seq2[*Event, error], count int, own []Event, store Store) error {
	batch := make([]Event, 0, machine.BatchSize)
	for e, err := range events {
		if err != nil {
			return err
		}
		batch = append(batch, *e)
		count--
		if count == 0 {
			break
		}
		if len(batch) == machine.BatchSize {
			if err := store.Append(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return store.Append(append(batch, own...))
}

// copyFiles copies the first bytes of some conversations, and all artifacts.
// What the source has lost, the fork lacks too.
func copyFiles(from, to Files, lengths map[string]int64) error {
	for name, length := range lengths {
		if length == 0 {
			continue
		}
		if err := copyFile(from, to, Threads, name, name, length); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	artifacts, err := os.ReadDir(from.Dir(Artifacts))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range artifacts {
		if name := entry.Name(); entry.Type().IsRegular() && name[0] != '.' {
			if err := copyFile(from, to, Artifacts, name, name, machine.WholeFile); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyFile copies the first length bytes of a file.
func copyFile(from, to Files, area Area, source, target string, length int64) error {
	file, err := os.Open(filepath.Join(from.Dir(area), source))
	if err != nil {
		return err
	}
	defer file.Close()
	return to.Put(area, target, io.LimitReader(file, length))
}
