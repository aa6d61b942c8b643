package app

// This file lists, forks and deletes runs.

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
)

// A Listing is a run in a list.
type Listing struct {
	RunID     string           `json:"runId"`
	GraphName string           `json:"graphName"`
	Status    engine.Status    `json:"status"`
	Step      int              `json:"step"`
	CostUSD   float64          `json:"costUsd"`
	UpdatedAt string           `json:"updatedAt"`
	Liveness  journal.Liveness `json:"liveness"`
	Rehearsal bool             `json:"rehearsal,omitzero"`
	// Error and ErrorCode say why a run, whose status is then "damaged", cannot be read.
	Error     string `json:"error,omitzero"`
	ErrorCode string `json:"errorCode,omitzero"`
}

// Standing spells the run's status for a person.
func (l Listing) Standing() string { return report.Standing(l.Status, l.Liveness) }

// Runs lists all runs, the most recently updated first.
func (a *App) Runs() ([]Listing, error) {
	entries, err := a.Journal.List()
	runs := make([]Listing, len(entries))
	for i, e := range entries {
		runs[i] = Listing{
			RunID: e.ID, GraphName: e.GraphName, Status: e.Status, Step: e.Step, CostUSD: e.CostUSD,
			UpdatedAt: e.Updated.String(), Liveness: e.Liveness, Rehearsal: e.Rehearsal,
		}
		if e.Problem != nil {
			runs[i].Status, runs[i].Error, runs[i].ErrorCode = "damaged", e.Problem.Message, e.Problem.Code
		}
	}
	return runs, err
}

// ListRuns shows the newest runs, at most limit of them unless that is 0.
func (a *App) ListRuns(limit int) (View, error) {
	runs, err := a.Runs()
	total := len(runs)
	if limit > 0 {
		runs = runs[:min(limit, total)]
	}
	rows := [][]string{{"RUN", "GRAPH", "STATUS", "STEP", "COST", "UPDATED"}}
	for _, r := range runs {
		rows = append(rows, []string{r.RunID, report.Title(r.GraphName, r.Rehearsal), r.Standing(), strconv.Itoa(r.Step), report.Cost(r.CostUSD), r.UpdatedAt})
	}
	text := report.Table(rows)
	if total == 0 {
		text = "There are no runs in " + a.Journal.Dir() + ".\n"
	} else if total > len(runs) {
		text += fmt.Sprintf("… and %d older\n", total-len(runs))
	}
	return View{map[string]any{"runs": runs}, text}, err
}

// A Forking asks for a new run that begins as another did.
type Forking struct {
	Run   string // an id, or a unique prefix
	Step  int    // the last one that they share
	Edits []engine.Write
	Graph string // a name or a path, if it is to change
	RunID string // default: a new UUID
}

// Fork records a fork, which waits for [App.Resume].
func (a *App) Fork(ctx context.Context, f Forking) (*engine.Run, error) {
	id, err := a.Journal.Resolve(f.Run)
	if err != nil {
		return nil, err
	}
	forking := engine.Forking{RunID: f.RunID, Step: f.Step, Edits: f.Edits}
	if f.Graph != "" {
		source, err := a.Graph(ctx, f.Graph)
		if err != nil {
			return nil, err
		}
		first, err := a.start(id)
		if err != nil {
			return nil, err
		}
		forking.Graph, forking.Info = source.Graph, source.origin(first.Info.Meta)
	}
	w, run, err := a.Journal.Fork(id, forking)
	if err != nil {
		return nil, a.explain(id, err)
	}
	return a.release(w, run, false, nil)
}

// start returns a run as it was after its first event.
func (a *App) start(id string) (*engine.Run, error) {
	run := &engine.Run{}
	for e, err := range a.Journal.Events(id) {
		if err != nil {
			return nil, a.explain(id, err)
		}
		return run, run.Apply(e)
	}
	return nil, engine.Failf(journal.CodeNotFound, "run %q has no events", id)
}

// Delete removes runs, and returns the ids of those that it did. It removes none
// if one is unknown or, unless force is set, is being executed.
func (a *App) Delete(runs []string, force bool) ([]string, error) {
	var ids []string
	for _, ref := range runs {
		id, err := a.Journal.Resolve(ref)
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

// DeleteOlder removes the runs that have not changed for so long, and that no process holds.
func (a *App) DeleteOlder(age time.Duration) ([]string, error) {
	entries, err := a.Journal.List()
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, e := range entries {
		if held := e.Liveness == journal.Live || e.Liveness == journal.Stalled; !held && time.Since(e.Updated.Time()) >= age {
			ids = append(ids, e.ID)
		}
	}
	return a.remove(ids)
}

func (a *App) remove(ids []string) ([]string, error) {
	for i, id := range ids {
		if err := a.Journal.Delete(id); err != nil {
			return ids[:i], err
		}
	}
	return ids, nil
}
