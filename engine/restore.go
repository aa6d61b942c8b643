package engine

// This file begins a run from a snapshot.

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Restore begins a run's events from a snapshot, and syncs them. files is where
// the run's threads already are. Whether g is the graph that the snapshot was
// taken of is the caller's to judge.
func Restore(s *Snapshot, g *ir.Graph, info Info, store Store, files Files) (*Run, error) {
	if s.Rehearsal {
		return nil, errors.New("a rehearsal cannot be restored from its mirror")
	}
	sized := *s
	sized.Threads = map[string]event.ThreadRecord{}
	for key, t := range s.Threads {
		if t.InvocationCount != nil && *t.InvocationCount == 0 {
			continue
		}
		t.Bytes = 1 // so that a missing file is noticed when the thread is used
		if stat, err := os.Stat(filepath.Join(files.Dir(Threads), Conversation{ID: t.SessionID}.File())); err == nil {
			t.Bytes = max(stat.Size(), 1)
		}
		sized.Threads[key] = t
	}
	e := Event{Type: RunStarted, Time: At(time.Now()), Setup: &Setup{
		Format: Format, RunID: s.RunID, Graph: g.Doc, Input: s.State.Get("input"), Info: info, Snapshot: &sized,
		Artifacts: cmp.Or(copiedFrom(s, files.Dir(Artifacts)), files.Dir(Artifacts)),
	}}
	r := &Run{Graph: g}
	if err := r.Apply(&e); err != nil {
		return nil, errors.Unwrap(err) // it is a refusal, so the event's number would only confuse
	}
	if err := r.Apply(Located(r.ID, files.Dir(Artifacts))); err != nil {
		return nil, err
	}
	if err := store.Append([]Event{e}); err != nil {
		return nil, err
	}
	return r, store.Sync()
}

// copiedFrom returns the folder that the snapshot's references to artifacts name,
// if those have been copied to dir, and otherwise "".
func copiedFrom(s *Snapshot, dir string) (old string) {
	var search func(v state.Value)
	search = func(v state.Value) {
		if uri := v.Get("uri").Text(); v.Get("kind").Text() == "artifact" && filepath.IsAbs(uri) {
			// The input may refer to an artifact of another run, with the same content.
			if _, err := os.Stat(filepath.Join(dir, filepath.Base(uri))); err == nil && filepath.Base(filepath.Dir(uri)) == filepath.Base(dir) {
				old = filepath.Dir(uri)
			}
		}
		for _, member := range v.Members() {
			search(member)
		}
		for _, item := range v.Items() {
			search(item)
		}
	}
	if search(s.State); s.InFlight != nil {
		for _, record := range s.InFlight.Completed {
			for _, w := range record.Writes {
				search(w.Value)
			}
		}
	}
	return old
}
