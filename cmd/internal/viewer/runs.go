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
	"github.com/pi-graph/pigraph/pi/app"
)

// A runList is the list of runs, read again only so often that this takes a
// tenth of the time at most.
type runList struct {
	expired atomic.Bool
	mu      sync.Mutex
	runs    []app.Listing
	expires time.Time
}

func (l *runList) get(a *app.App) ([]app.Listing, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	began := time.Now()
	if l.expired.Swap(false) || began.After(l.expires) {
		runs, err := a.Runs()
		if err != nil {
			return nil, err
		}
		l.runs = runs
		l.expires = began.Add(10 * time.Since(began))
	}
	return l.runs, nil
}

// expire has the next call of get read the list again. It never waits, since a run calls it.
func (l *runList) expire() { l.expired.Store(true) }

type listing struct {
	app.Listing
	Standing string `json:"standing"`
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
		standing := report.ListedStanding(run)
		text := strings.ToLower(run.RunID + " " + run.GraphName + " " + standing)
		if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			continue
		}
		total++
		if limit < 0 || total <= limit {
			shown = append(shown, listing{run, standing})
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
