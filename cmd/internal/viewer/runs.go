package viewer

// This file lists runs.

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app"
)

const (
	// Reading takes one part in this many of the time, at most: while runs change, and while none seems to.
	busyShare = 10
	idleShare = 300
	// settling is how long after a change the list is still read again, since a run takes a moment to appear.
	settling = 2 * time.Second
)

// A runList is the list of runs. Reading all of it is dear where there are many, so that is done after
// a change, and now and then for one that [journal.Journal.LastChange] has missed. Live runs are read more often.
type runList struct {
	expired atomic.Bool
	mu      sync.Mutex
	runs    []app.Listing
	all     pace // of reading all runs
	live    pace // of reading the live ones
	// gists holds those that had to be worked out from journals.
	gists map[revision]journal.Gist
}

// A revision is a run as of one update.
type revision struct{ id, updated string }

// A pace is when something was last done, and how long that took.
type pace struct {
	began time.Time
	took  time.Duration
}

// allows reports whether it can be done again, and still take only one part in share of the time.
func (p pace) allows(share time.Duration) bool { return time.Since(p.began) >= share*p.took }

// get returns the runs, the most recently updated first. The caller must not change them.
func (l *runList) get(a *app.App) ([]app.Listing, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	began := time.Now()
	changed := a.Journal.LastChange().After(l.all.began.Add(-settling))
	switch {
	case l.expired.Swap(false), changed && l.all.allows(busyShare), l.all.allows(idleShare):
		runs, err := a.Runs()
		if err != nil {
			return nil, err
		}
		l.runs = runs
		l.all = pace{began, time.Since(began)}
	case l.live.allows(busyShare) && slices.ContainsFunc(l.runs, isHeld):
		l.runs = withProgress(a.Journal, l.runs)
		l.live = pace{began, time.Since(began)}
	}
	l.fillInGists(a.Journal)
	return l.runs, nil
}

// fillInGists replays the runs that were stored without a gist, the newest first, and only a few in each call.
func (l *runList) fillInGists(j *journal.Journal) {
	if !slices.ContainsFunc(l.runs, func(run app.Listing) bool { return run.LacksGist }) {
		return
	}
	if l.gists == nil {
		l.gists = map[revision]journal.Gist{}
	}
	deadline := time.Now().Add(50 * time.Millisecond)
	l.runs = slices.Clone(l.runs)
	for i := range l.runs {
		run := &l.runs[i]
		key := revision{run.RunID, run.UpdatedAt}
		gist, known := l.gists[key]
		if !run.LacksGist || !known && time.Now().After(deadline) {
			continue
		}
		if !known {
			if whole, err := j.Load(run.RunID); err == nil { // the page tells of damage when the run is opened
				gist = journal.GistOf(whole)
			}
			l.gists[key] = gist
		}
		run.Gist, run.LacksGist = gist, false
	}
}

func isHeld(run app.Listing) bool {
	return run.Liveness == journal.Live || run.Liveness == journal.Stalled
}

// withProgress returns a copy of a list in which the runs that a process held are up to date.
func withProgress(j *journal.Journal, runs []app.Listing) []app.Listing {
	runs = slices.Clone(runs)
	for i, run := range runs {
		if !isHeld(run) {
			continue
		}
		if entry, err := j.Stat(run.RunID); err == nil { // or it has been deleted, which is a change
			runs[i] = app.ListingOf(entry)
		}
	}
	slices.SortStableFunc(runs, func(a, b app.Listing) int { return strings.Compare(b.UpdatedAt, a.UpdatedAt) })
	return runs
}

// expire has the next call of get read the list again. It never waits, since a run calls it.
func (l *runList) expire() { l.expired.Store(true) }

type listing struct {
	app.Listing
	Standing string `json:"standing"`
}

// matches reports whether each of some words, in lower case, is in what the page says of the run.
func (l *listing) matches(words []string) bool {
	if len(words) == 0 {
		return true
	}
	texts := []string{l.RunID, l.GraphName, l.Standing, l.Task, l.Error, l.ErrorCode, l.WaitsFor}
	if l.Status == engine.Interrupted || l.WaitsFor != "" || l.OpenGates > 0 {
		texts = append(texts, "waiting")
	}
	if l.Rehearsal {
		texts = append(texts, "rehearsal")
	}
	text := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// listRuns answers with the first "limit" runs that have each word of "q", and how many there are in all.
func (s *Server) listRuns(r *http.Request) (any, error) {
	limit, err := number(r, "limit")
	if err != nil {
		return nil, err
	}
	all, err := s.list.get(s.app)
	if err != nil {
		return nil, err
	}
	words := strings.Fields(strings.ToLower(r.URL.Query().Get("q")))
	var shown []listing
	total := 0
	for _, run := range all {
		row := listing{run, qualify(report.ListedStanding(run), run.HasFailures)}
		if !row.matches(words) {
			continue
		}
		total++
		if limit < 0 || total <= limit {
			shown = append(shown, row)
		}
	}
	return map[string]any{"runs": shown, "total": total}, nil
}

// qualify tells a run that has completed cleanly from one whose graph has handled failures.
func qualify(standing string, hasFailures bool) string {
	if standing == string(engine.Completed) && hasFailures {
		return "completed with failures"
	}
	return standing
}
