package journal

// This file lists runs and checks the data folder.

import (
	"cmp"
	"crypto/rand"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
)

// An Entry describes a run in brief.
type Entry struct {
	ID        string
	GraphName string
	Status    engine.Status
	Step      int
	CostUSD   float64
	Updated   engine.Millis
	Rehearsal bool
	// Gaps counts the pieces of work that a completed run lacks.
	Gaps     int
	Flagged  bool // see [engine.Run]
	Liveness Liveness
	// NotStarted and InheritedCostUSD are those of a fork. See [engine.Run].
	NotStarted       bool
	InheritedCostUSD float64
	// SubscriptionUSD is the part of CostUSD that a subscription covers.
	SubscriptionUSD float64
	// WaitsFor and WaitsUntil are the model and the end of the first of [engine.Run.Waits], if there is one.
	WaitsFor   string
	WaitsUntil time.Time
	// Gist is zero if LacksGist is true, as for a run that was sealed before format 3. See [GistOf].
	Gist      Gist
	LacksGist bool
	// MirrorOnly is true if the run has no journal. See [Journal.Import].
	MirrorOnly bool
	// Problem, if set, is why the run cannot be read. Only ID, Liveness and Updated are known then.
	Problem *engine.Failure
}

// A summary is the payload of a seal.
type summary struct {
	RunID     string        `json:"runId"`
	GraphName string        `json:"graphName"`
	Status    engine.Status `json:"status"`
	Step      int           `json:"step"`
	UpdatedAt time.Time     `json:"updatedAt"`
	Rehearsal bool          `json:"rehearsal,omitzero"`
	Flagged   bool          `json:"flagged,omitzero"`
	// GapCount is missing from a seal of format 1.
	GapCount *int         `json:"gapCount,omitzero"`
	Usage    summaryUsage `json:"usage"`

	NotStarted       bool    `json:"notStarted,omitzero"`
	InheritedCostUSD float64 `json:"inheritedCostUsd,omitzero"`

	WaitsFor   string    `json:"waitsFor,omitzero"`
	WaitsUntil time.Time `json:"waitsUntil,omitzero"`

	Gist *Gist `json:"gist,omitzero"`
}

type summaryUsage struct {
	CostUSD         float64 `json:"costUsd"`
	SubscriptionUSD float64 `json:"subscriptionUsd,omitzero"`
}

func summarize(run *engine.Run) *summary {
	s := &summary{
		RunID:     run.ID,
		GraphName: run.Graph.Name,
		Status:    run.Status,
		Step:      run.Step(),
		UpdatedAt: run.Updated.Time(),
		Rehearsal: run.Info.Rehearsal(),
		Flagged:   run.Flagged(),
		GapCount:  new(len(run.Gaps())),
		Usage:     summaryUsage{CostUSD: run.Usage.CostUSD, SubscriptionUSD: run.Usage.SubscriptionUSD},

		NotStarted:       run.NotStarted,
		InheritedCostUSD: run.Inherited.CostUSD,
		Gist:             new(GistOf(run)),
	}
	if waits := run.Waits(); len(waits) > 0 {
		s.WaitsFor, s.WaitsUntil = waits[0].Model, waits[0].Until.Time()
	}
	return s
}

// List returns all runs, the most recently updated first. Of a run that stopped
// cleanly it reads only the seal, so it may miss damage that [Journal.Check] finds.
func (j *Journal) List() ([]Entry, error) { return j.entries(false) }

// LastChange returns when a run was last made, stopped or deleted, at the cost of a few system calls. It often
// tells of a resume too, and never of a run's progress. It is zero if nothing is known.
func (j *Journal) LastChange() (last time.Time) {
	for _, folder := range [...]string{logsFolder, mirrorsFolder, string(Scratch)} {
		f, err := j.disk.Open(filepath.Join(j.dir, folder))
		if err != nil {
			continue // it is made when it is first needed
		}
		if _, modified, _ := f.Stat(); modified.After(last) {
			last = modified
		}
		f.Close()
	}
	return last
}

// Stat returns the entry of one run, as [Journal.List] would.
func (j *Journal) Stat(id string) (Entry, error) {
	p, err := j.place(id)
	if err != nil {
		return Entry{}, err
	}
	e := p.entry(false)
	if e.missing() {
		return Entry{}, e.Problem
	}
	return e, nil
}

func (e *Entry) missing() bool { return e.Problem != nil && e.Problem.Code == CodeNotFound }

// entries describes all runs, several at a time. With verify it reads each of them in full.
func (j *Journal) entries(verify bool) ([]Entry, error) {
	ids, err := j.ids()
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(ids))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(ids); i = int(next.Add(1)) - 1 {
				entries[i] = place{j, ids[i], escape(ids[i])}.entry(verify)
			}
		})
	}
	workers.Wait()
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.missing() })
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(b.Updated, a.Updated), cmp.Compare(a.ID, b.ID))
	})
	return entries, nil
}

// entry describes the run. With verify it reads all of it, and otherwise as little as it can.
func (p place) entry(verify bool) Entry {
	e := Entry{ID: p.id}
	var holder *Holder
	var s *summary
	f, _, err := p.openLatest()
	if f != nil {
		holder, err = p.holderOf(f)
		s, e.Updated = p.readSeal(f)
		f.Close()
	}
	incomplete := s == nil || s.Status == engine.Completed && s.GapCount == nil
	if f != nil && err == nil && (incomplete || verify) {
		s, err = p.summarizeLog()
	}
	var source mirrorSource
	if f == nil && err == nil || engine.HasCode(err, CodeMirrorOnly) { // it has no segment, or no event in any
		source, err = p.findMirror()
		e.MirrorOnly = hasMirror(err)
	}
	if e.MirrorOnly {
		holder = cmp.Or(holder, oldHolder(source.entry))
		if err == nil {
			s, e.Updated, err = p.summarizeMirror(source)
		}
		if err == nil && verify {
			_, err = p.Mirror(p.id)
		}
	}
	if err != nil {
		e.Problem = engine.AsFailure(err, CodeIO)
	} else {
		e.describe(s)
	}
	if holder.Liveness(e.Status) == Crashed {
		_, holder, _ = p.latest() // it may have been claimed while it was read
	}
	e.Liveness = holder.Liveness(e.Status)
	return e
}

func (p place) summarizeLog() (*summary, error) {
	run, err := p.read().replay()
	if err != nil {
		return nil, err
	}
	return summarize(run), nil
}

func (e *Entry) describe(s *summary) {
	e.GraphName = s.GraphName
	e.Status = s.Status
	e.Step = s.Step
	e.CostUSD = s.Usage.CostUSD
	e.Updated = engine.At(s.UpdatedAt)
	e.Rehearsal = s.Rehearsal
	e.Flagged = s.Flagged
	e.NotStarted = s.NotStarted
	e.InheritedCostUSD = s.InheritedCostUSD
	e.SubscriptionUSD = s.Usage.SubscriptionUSD
	e.WaitsFor = s.WaitsFor
	e.WaitsUntil = s.WaitsUntil
	e.LacksGist = s.Gist == nil
	if s.Gist != nil {
		e.Gist = *s.Gist
	}
	if s.GapCount != nil {
		e.Gaps = *s.GapCount
	}
}

// readSeal returns the summary that ends a segment, or nil, and when the file was modified.
func (p place) readSeal(f vfs.File) (*summary, engine.Millis) {
	const ample = 2048
	size, modified, _ := f.Stat()
	from := max(size-ample, 0)
	data, _ := vfs.ReadAt(f, from, size-from) // without a seal the run is replayed, which reports any error
	var s summary
	r, ok := window{data, from}.last()
	if !ok || r.kind != kindSeal || json.Unmarshal(r.payload, &s) != nil || s.RunID != p.id {
		return nil, engine.At(modified)
	}
	return &s, engine.At(modified)
}

// A Report is what [Journal.Check] found.
type Report struct {
	// Runs are all the runs, each read in full: one with no Problem is sound.
	Runs []Entry
	// Unusable, if set, is why no run can be recorded in the data folder.
	Unusable *engine.Failure
	// Leftovers are the ids of files that belong to no run, such as the artifacts of
	// a run without checkpoints. [Journal.Delete] removes them.
	Leftovers []string
}

// Check replays every run, validates every mirror that has no journal, and tries
// the operations that a writer needs. It makes the data folder if it is missing.
func (j *Journal) Check() (Report, error) {
	var r Report
	if err := j.probe(); err != nil {
		r.Unusable = engine.AsFailure(err, CodeIO)
	}
	runs, err := j.entries(true)
	if err != nil {
		return r, err
	}
	r.Runs = runs
	known := make(map[string]bool, len(r.Runs))
	for _, e := range r.Runs {
		known[e.ID] = true
	}
	for _, area := range append(areas[:], logsFolder) {
		ids, err := j.idsIn(string(area), "")
		if err != nil {
			return r, err
		}
		for _, id := range ids {
			// A run that was created since the listing is no leftover.
			holder, _ := j.Holder(id)
			if !known[id] && holder == nil {
				known[id] = true
				r.Leftovers = append(r.Leftovers, id)
			}
		}
	}
	slices.Sort(r.Leftovers)
	return r, nil
}

// probe writes, syncs, links and locks a file.
func (j *Journal) probe() error {
	if err := vfs.MkdirAll(j.disk, j.dir); err != nil {
		return err
	}
	path := filepath.Join(j.dir, "."+rand.Text())
	defer j.discard(path)
	defer j.discard(path + tempSuffix)
	if err := vfs.Write(j.disk, path+tempSuffix, strings.NewReader(formatName)); err != nil {
		return err
	}
	if err := j.disk.Link(path+tempSuffix, path); err != nil {
		return err
	}
	f, err := j.disk.Edit(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Lock(), f.Close())
}
