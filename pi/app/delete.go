package app

// This file deletes runs.

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/journal"
)

// A Deletion asks to remove runs, with their conversations and artifacts.
type Deletion struct {
	// Runs are ids, or unique prefixes of generated ids.
	Runs []string
	// OlderThan, if set, also takes each run that has not changed for so long, and that no process holds.
	OlderThan *time.Duration
	// Force takes a named run that is being executed, and old runs that would be spared.
	Force bool
}

// A Spared is a run that was old enough to delete, and was kept. One field says why.
type Spared struct {
	RunID string
	// Paused is true if the run waits at a gate.
	Paused bool
	// Unpublished are the paths of work that exists nowhere else.
	Unpublished []string
	// Err is why it is unknown whether there is such work.
	Err error
}

// Delete removes runs, and returns the ids of those that it did, even with an error.
// It removes none if a named one is unknown or, without Force, is being executed.
func (a *App) Delete(ctx context.Context, d Deletion) (deleted []string, spared []Spared, err error) {
	if err := a.permitAll(ctx, nil, map[Action]bool{ActionDelete: true, ActionForceDelete: d.Force}); err != nil {
		return nil, nil, err
	}
	var ids []string
	if d.OlderThan != nil {
		ids, spared, err = a.oldRuns(*d.OlderThan, d.Force)
		if err != nil {
			return nil, nil, err
		}
	}
	for _, ref := range d.Runs {
		id, err := a.runToDelete(ref, d.Force)
		if err != nil {
			return nil, nil, err
		}
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	for i, id := range ids {
		if err := a.Journal.Delete(id); err != nil {
			return ids[:i], spared, err
		}
	}
	return ids, spared, nil
}

func (a *App) runToDelete(ref string, force bool) (string, error) {
	id, err := a.runToChange(ref, shortensUUID)
	if engine.HasCode(err, journal.CodeNotFound) && a.isLeftover(ref) {
		id = ref
	} else if err != nil {
		return "", err
	}
	// A run whose holder cannot be read is damaged, which must not keep it from going.
	holder, _ := a.Journal.Holder(id)
	if !force && holder.Liveness(engine.Running) == journal.Live {
		return "", refusef(journal.CodeLeaseHeld, "process %d is executing run %q", holder.PID, id).
			with(Remedy{Action: ActionCancel, Run: id}, Remedy{Action: ActionForceDelete, Run: id})
	}
	return id, nil
}

// isLeftover reports whether there are files under an id that names no run.
func (a *App) isLeftover(id string) bool {
	files, err := a.Journal.Files(id)
	if err != nil {
		return false
	}
	for _, area := range []engine.Area{engine.Artifacts, engine.Threads, journal.Scratch} {
		if _, err := os.Stat(files.Dir(area)); err == nil {
			return true
		}
	}
	return false
}

// oldRuns sorts the runs of an age that no process holds into those to delete and those to spare.
func (a *App) oldRuns(age time.Duration, force bool) (ids []string, spared []Spared, err error) {
	entries, err := a.Journal.List()
	if err != nil {
		return nil, nil, err
	}
	for _, e := range entries {
		held := e.Liveness == journal.Live || e.Liveness == journal.Stalled
		if held || time.Since(e.Updated.Time()) < age {
			continue
		}
		if !force {
			if s := a.spare(e); s != nil {
				spared = append(spared, *s)
				continue
			}
		}
		ids = append(ids, e.ID)
	}
	return ids, spared, nil
}

// spare says what would be lost with a run, or returns nil.
func (a *App) spare(e journal.Entry) *Spared {
	if e.Status == engine.Interrupted {
		return &Spared{RunID: e.ID, Paused: true}
	}
	files, err := a.Journal.Files(e.ID)
	if err != nil {
		return &Spared{RunID: e.ID, Err: err}
	}
	work, err := workspace.New(files).Unpublished()
	if err != nil || len(work) > 0 {
		return &Spared{RunID: e.ID, Unpublished: work, Err: err}
	}
	return nil
}
