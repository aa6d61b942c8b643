package viewer

// This file keeps up with the runs that are being looked at, and goes back in them.

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/journal/control"
)

// A watchList holds the runs that were looked at lately.
type watchList struct {
	mu      sync.Mutex
	watches map[string]*watch
}

// A watch is a run that is kept up to date. Its lock guards all but used.
type watch struct {
	used time.Time

	mu       sync.Mutex
	id       string
	journal  *journal.Journal
	files    *journal.Files
	follower *journal.Follower
	holder   *journal.Holder
	problem  error     // why no more can be read
	retry    time.Time // when to read again after a problem

	reading
	layouts layouts
}

// A reading is what has been read of a run's journal. It begins anew if the run is replaced.
type reading struct {
	// recent has the last events, each at its index modulo the length. Only going back needs the others.
	recent  [logLength]engine.Event
	archive archive

	clock  []time.Duration // the run's active time after each event
	marks  marks           // of the root graph
	head   *fold           // after all events
	past   *fold           // for earlier moments
	latest latestExecution
	// states is for comparing steps, which would send past back each time.
	states *fold
}

// open returns the watch of a run, up to date and locked.
func (l *watchList) open(j *journal.Journal, ref string) (*watch, error) {
	w, err := l.find(j, ref)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	w.poll()
	if w.head == nil {
		defer w.mu.Unlock()
		return nil, w.problem
	}
	return w, nil
}

// find returns the watch of a run. When it makes one, it drops those that have not been used lately.
func (l *watchList) find(j *journal.Journal, ref string) (*watch, error) {
	id, err := j.Resolve(ref)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watches == nil {
		l.watches = map[string]*watch{}
	}
	if l.watches[id] == nil {
		files, err := j.Files(id)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(l.watches, func(_ string, w *watch) bool { return time.Since(w.used) > 10*time.Second })
		l.watches[id] = &watch{id: id, journal: j, files: files, follower: j.Follow(id)}
	}
	l.watches[id].used = time.Now()
	return l.watches[id], nil
}

// poll reads the events that have been stored since the last time.
func (w *watch) poll() {
	began := time.Now()
	if began.Before(w.retry) {
		return
	}
	w.holder, _ = w.journal.Holder(w.id) // what is wrong with the journal, the follower will say
	run, err := w.follower.Poll(w.observe)
	w.problem = err
	if err != nil {
		w.retry = began.Add(10 * time.Since(began)) // a damaged journal is read from its start each time
	}
	if run == nil {
		w.head = nil
	}
}

func (w *watch) observe(e *engine.Event, r *engine.Run) {
	if e.Type == engine.RunStarted {
		w.reading = reading{head: newFold(r)}
	}
	w.recent[len(w.clock)%logLength] = *e
	w.clock = append(w.clock, r.Active)
	if e.Type == engine.RunStarted || e.Type == engine.StepCommitted && e.Instance == "" {
		w.marks = append(w.marks, mark{r.Step(), r.Events})
	}
	w.head.observe(e)
	w.latest.observe(e)
}

// An archive is all the events of a run. To keep them takes much of the time and memory
// that opening a long run would, so they are read again when somebody first goes back.
type archive struct {
	follower *journal.Follower
	events   []*engine.Event
	// marks are those of each instance that runs a subgraph. Any other has only its start.
	marks map[engine.Instance]marks
}

func (a *archive) observe(e *engine.Event, _ *engine.Run) {
	if e.Type == engine.RunStarted {
		a.events = nil
		a.marks = map[engine.Instance]marks{}
	}
	a.events = append(a.events, new(*e))
	if found := a.marks[e.Instance]; e.Instance != "" && (found == nil || e.Type == engine.StepCommitted) {
		a.marks[e.Instance] = append(found, mark{step: len(found), events: len(a.events)})
	}
}

// events returns the first n events.
func (w *watch) events(n int) ([]*engine.Event, error) {
	a := &w.archive
	if a.follower == nil {
		a.follower = w.journal.Follow(w.id)
	}
	var err error
	if w.problem == nil || len(a.events) < n { // a damaged journal is read from its start each time
		_, err = a.follower.Poll(a.observe)
	}
	if len(a.events) < n { // damage beyond them does not matter
		return nil, cmp.Or[error](err, engine.Failf(engine.CodeInvalidStep, "run %q has been replaced", w.id))
	}
	return a.events[:n], nil
}

// seek moves a fold to where it has applied n events.
func (w *watch) seek(cursor **fold, n int) (*fold, error) {
	if n == w.head.run.Events {
		return w.head, nil
	}
	events, err := w.events(n)
	if err != nil {
		return nil, err
	}
	if *cursor == nil || (*cursor).run.Events > n {
		*cursor = newFold(&engine.Run{})
	}
	f := *cursor
	for _, e := range events[f.run.Events:] {
		if err := f.run.Apply(e); err != nil {
			*cursor = nil
			return nil, err
		}
		f.observe(e)
	}
	return f, nil
}

// thePresent stands for the time of a request that names no earlier moment.
const thePresent time.Duration = -1

// position returns how many events a request asks to see, and the time on the run's clock: those up to
// a "step" of the run or of the subgraph that "scope" names, those up to a time in "ms", or else all.
func (w *watch) position(r *http.Request) (events int, now time.Duration, err error) {
	step, err := number(r, "step")
	if err != nil {
		return 0, 0, err
	}
	ms, err := number(r, "ms")
	switch {
	case err != nil:
		return 0, 0, err
	case step >= 0:
		steps, err := w.marksOf(scopeOf(r))
		if err != nil {
			return 0, 0, err
		}
		events, found := steps.eventsUpTo(step)
		if !found {
			return 0, 0, engine.Failf(engine.CodeInvalidStep,
				"run %q has steps %d to %d, and no step %d", w.id, steps.first(), steps.last(), step)
		}
		return events, w.clock[events-1], nil
	case ms >= 0:
		now = time.Duration(ms) * time.Millisecond
		events = sort.Search(len(w.clock), func(i int) bool { return w.clock[i] > now })
		return max(events, 1), now, nil
	}
	return w.head.run.Events, thePresent, nil
}

// A moment is a run as one request sees it.
type moment struct {
	*fold
	now time.Duration // on the clock of [engine.Run.Active]
	// moving is true if the tasks that are running are being worked on, or were then.
	moving bool
	// streams reads the live output, with all the text of one instance.
	streams func(engine.Instance) map[engine.Instance]control.Stream
	until   map[engine.Instance]engine.Millis // made when first needed; see [moment.waitsUntil]
}

func (w *watch) liveness() journal.Liveness { return w.holder.Liveness(w.head.run.Status) }

func (w *watch) streams(wanted engine.Instance) map[engine.Instance]control.Stream {
	if w.liveness() != journal.Live {
		return nil
	}
	streams, _ := w.holder.Control.Streams(context.Background(), wanted) // without them the page only shows less
	return streams
}

// present returns the run as it stands.
func (w *watch) present() *moment {
	run := w.head.run
	m := &moment{fold: w.head, now: run.Active, streams: w.streams}
	m.moving = run.Status == engine.Running && w.liveness() == journal.Live
	if m.moving && !run.Idle() {
		m.now += max(0, time.Since(run.Updated.Time()))
	}
	return m
}

// moment returns the run at the position that a request asks for.
func (w *watch) moment(r *http.Request) (*moment, error) {
	n, now, err := w.position(r)
	if err != nil {
		return nil, err
	}
	if now == thePresent {
		return w.present(), nil
	}
	f, err := w.seek(&w.past, n)
	if err != nil {
		return nil, err
	}
	silent := func(engine.Instance) map[engine.Instance]control.Stream { return nil }
	return &moment{fold: f, now: now, moving: f.run.Status == engine.Running, streams: silent}, nil
}

// ofRun makes a route of a method that reads a run. What it returns must not
// point to anything that later events change.
func (s *Server) ofRun(read func(*watch, *http.Request) (any, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		w, err := s.runs.open(s.app.Journal, cmp.Or(r.PathValue("id"), r.URL.Query().Get("run")))
		if err != nil {
			return nil, err
		}
		defer w.mu.Unlock()
		return read(w, r)
	}
}

// maxGates is how many open gates are sent. The rest follow as those are answered.
const maxGates = 20

// A frame is a run at one moment. Only its picture and its position depend on the moment.
type frame struct {
	engine.Summary
	news
	Standing string           `json:"standing"`
	Liveness journal.Liveness `json:"liveness"`
	PID      int              `json:"pid,omitzero"`
	// Problem is why the journal cannot be read beyond this.
	Problem *engine.Failure `json:"problem,omitzero"`
	Gates   int             `json:"gates"` // of which Interrupts has the first
	Ms      int64           `json:"ms"`
	// Titles are what to call the instances of Interrupts.
	Titles      map[engine.Instance]string `json:"titles"`
	HasFailures bool                       `json:"hasFailures,omitzero"`
	// FirstStep to LastStep are the run's own steps. Slider has those of the scope that was asked for.
	Slider    slider   `json:"slider"`
	FirstStep int      `json:"firstStep"`
	LastStep  int      `json:"lastStep"`
	AtStep    int      `json:"atStep"`
	AtMs      int64    `json:"atMs"`
	Picture   *picture `json:"picture"`
}

func (w *watch) frame(r *http.Request) (any, error) {
	m, err := w.moment(r)
	if err != nil {
		return nil, err
	}
	run := w.head.run
	gates := run.Gates()
	f := frame{
		Summary:   run.Summary(),
		news:      w.news(),
		Liveness:  w.liveness(),
		Gates:     len(gates),
		Ms:        w.present().now.Milliseconds(),
		FirstStep: w.marks.first(),
		LastStep:  w.marks.last(),
		AtStep:    w.marks[w.marks.index(m.run.Events)].step,
		AtMs:      m.now.Milliseconds(),
	}
	f.Slider, err = w.slider(scopeOf(r), m)
	if err != nil {
		return nil, err
	}
	f.HasFailures = slices.ContainsFunc(f.Warnings, engine.Warning.IsFailure)
	f.Standing = qualify(report.Standing(f.Summary, f.Liveness), f.HasFailures)
	switch {
	case f.Starting:
		f.Standing = string(engine.Running)
	case f.OnlyWaits && len(gates) > 0:
		f.Standing = string(engine.Interrupted) // as it would be, if its process did not wait for the answer
	}
	f.Interrupts = gates[:min(len(gates), maxGates)]
	f.Titles = map[engine.Instance]string{}
	for _, gate := range f.Interrupts {
		f.Titles[gate.Instance] = report.Label(run.Graph, gate.Instance)
	}
	if f.Result.Size() > maxShown {
		f.Result = state.Value{}
	}
	if w.holder != nil {
		f.PID = w.holder.PID
	}
	if w.problem != nil {
		f.Problem = engine.AsFailure(w.problem, journal.CodeIO)
		f.Standing = "damaged"
	}
	f.Picture = m.draw(&w.layouts, r.URL.Query()["open"])
	return f, nil
}
