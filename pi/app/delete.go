package app

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/journal"
)

// This file deletes runs.

// Delete removes runs, and returns the ids of those that it did. It removes none
// if one is unknown or, unless force is set, is being executed.
func (a *App) Delete(runs []string, force bool) ([]string, error) {
	var ids []string
	for _, ref := range runs {
		id, err := a.runToChange(ref, shortensUUID)
		if engine.HasCode(err, journal.CodeNotFound) && a.isLeftover(ref) {
			id = ref
		} else if err != nil {
			return nil, err
		}
		// A run whose holder cannot be read is damaged, which must not keep it from going.
		if holder, _ := a.Journal.Holder(id); !force && holder.Liveness(engine.Running) == journal.Live {
			return nil, engine.Failf(journal.CodeLeaseHeld, "process %d is executing run %q; stop it first, or use --force", holder.PID, id)
		}
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return a.remove(ids)
}

// isLeftover reports whether there are files under an id that names no run.
func (a *App) isLeftover(id string) bool {
	files, err := a.Journal.Files(id)
	return err == nil && slices.ContainsFunc([]engine.Area{engine.Artifacts, engine.Threads, journal.Scratch}, func(area engine.Area) bool {
		_, err := os.Stat(files.Dir(area))
		return err == nil
	})
}

// A Spared is a run that was old enough to delete, and was kept.
type Spared struct {
	RunID  string `json:"runId"`
	Reason string `json:"reason"`
}

// DeleteOlder removes the runs that have not changed for so long, and that no process holds.
// Unless force is set, it spares those that wait at a gate or have unpublished work.
func (a *App) DeleteOlder(age time.Duration, force bool) (deleted []string, spared []Spared, err error) {
	entries, err := a.Journal.List()
	if err != nil {
		return nil, nil, err
	}
	var ids []string
	for _, e := range entries {
		held := e.Liveness == journal.Live || e.Liveness == journal.Stalled
		if held || time.Since(e.Updated.Time()) < age {
			continue
		}
		if reason := a.reasonToSpare(e); reason != "" && !force {
			spared = append(spared, Spared{RunID: e.ID, Reason: reason})
		} else {
			ids = append(ids, e.ID)
		}
	}
	deleted, err = a.remove(ids)
	return deleted, spared, err
}

// reasonToSpare says what would be lost with a run, or returns "".
func (a *App) reasonToSpare(e journal.Entry) string {
	if e.Status == engine.Interrupted {
		return "it is paused at a gate"
	}
	files, err := a.Journal.Files(e.ID)
	if err != nil {
		return err.Error()
	}
	work, err := workspace.New(files).Unpublished()
	switch {
	case err != nil:
		return "it may have unpublished work: " + err.Error()
	case len(work) > 1:
		return fmt.Sprintf("it has unpublished work in %s and %d more", work[0], len(work)-1)
	case len(work) == 1:
		return "it has unpublished work in " + work[0]
	}
	return ""
}

func (a *App) remove(ids []string) ([]string, error) {
	for i, id := range ids {
		if err := a.Journal.Delete(id); err != nil {
			return ids[:i], err
		}
	}
	return ids, nil
}
