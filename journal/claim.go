package journal

// This file holds the ways to become a run's writer.

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
	"github.com/pi-graph/pigraph/journal/mirror"
)

// Create returns the writer of a new run. Give [engine.Start] the same id. If
// the id is in use it fails with [CodeExists], or with [CodeLeaseHeld] while
// another process is creating that run.
func (j *Journal) Create(id string) (*Writer, error) {
	p, err := j.place(id)
	if err != nil {
		return nil, err
	}
	err = p.absent()
	if engine.HasCode(err, CodeMirrorOnly) {
		return nil, p.exists()
	}
	if !engine.HasCode(err, CodeNotFound) {
		return nil, err
	}
	return p.create()
}

func (p place) exists() error { return engine.Failf(CodeExists, "run %q already exists", p.id) }

// create claims a run that has no events, though a crash may have left it a folder.
func (p place) create() (*Writer, error) {
	if err := vfs.MkdirAll(p.disk, filepath.Dir(p.logs())); err != nil {
		return nil, fault(err)
	}
	// The first sync makes the folder durable.
	err := p.disk.Mkdir(p.logs())
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fault(err)
	}
	if err != nil && !p.read().empty() {
		return nil, p.exists()
	}
	w, err := p.open(func(w *Writer, l *log) error {
		if !l.empty() {
			return p.exists()
		}
		for _, dir := range p.areaDirs() {
			if found, err := p.disk.Exists(dir); !found && err == nil {
				w.own = append(w.own, dir)
			}
		}
		return nil
	})
	if engine.HasCode(err, CodeNotFound) {
		err = engine.Failf(CodeLeaseHeld, "run %q was removed by another process while it was being created", p.id)
	}
	return w, err
}

// Claim takes the lease of a run, and returns its writer and the run as
// replayed, ready for [engine.Resume]. It replaces a dead holder at once, and a
// stalled one when its lease has expired; otherwise it fails with [CodeLeaseHeld].
func (j *Journal) Claim(id string) (*Writer, *engine.Run, error) {
	p, err := j.place(id)
	if err != nil {
		return nil, nil, err
	}
	// A folder with no segment is about to get its first, from another process.
	if epochs, err := p.epochs(); err == nil && len(epochs) == 0 {
		return nil, nil, p.absent()
	}
	var run *engine.Run
	w, err := p.open(func(w *Writer, l *log) (err error) {
		run, err = l.replay()
		if err != nil {
			return err
		}
		w.before = run.Events
		w.events = run.Events
		if l.torn > 0 {
			message := fmt.Sprintf("dropped %d bytes of an unfinished write at the end of the journal", l.torn)
			w.warnings = append(w.warnings, engine.Warning{Code: CodeTornTail, Message: message})
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return w, run, nil
}

// open takes the lease and, if accept approves of the log, begins a segment that continues it.
func (p place) open(accept func(*Writer, *log) error) (*Writer, error) {
	held, size, err := p.acquire()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, p.absent()
	}
	if err != nil {
		return nil, fault(err)
	}
	w := &Writer{lease: held, files: p.files(), written: size}
	// Only now can the log be read for good: what the last holder adds from here on is fenced.
	l := p.read()
	var base position
	err = accept(w, l)
	if err == nil {
		base, err = l.makeDurable()
	}
	if err == nil {
		err = w.write(kindBase, base)
	}
	if err != nil {
		_ = held.release() // readers pass over a segment that has no base
		return nil, fault(err)
	}
	return w, nil
}

// Fork makes a new run from a prefix of another, as [engine.Fork] describes, and
// returns it with its writer. The new id defaults to a UUID. The source is only
// read: it may be live, or damaged after the step.
func (j *Journal) Fork(id string, f engine.Forking) (*Writer, *engine.Run, error) {
	source, err := j.place(id)
	if err != nil {
		return nil, nil, err
	}
	l := source.read()
	if l.empty() {
		return nil, nil, source.absent()
	}
	if f.RunID == "" {
		f.RunID = uuid.NewString()
	}
	w, err := j.Create(f.RunID)
	if err != nil {
		return nil, nil, err
	}
	run, err := engine.Fork(l.events, source.files(), f, w, w)
	if isBadInput(err) {
		err = source.corrupt("%v", err)
	}
	return w.keepOrDiscard(run, err)
}

// Import gives a journal to a run that has only a mirror, and returns it with
// its writer, ready for [engine.Resume]. The mirror is checked as by
// [Journal.Mirror]; whether g is the run's graph is for the caller to decide, by
// the mirror's hash. It fails with [CodeLeaseHeld] while pi-graph 0.0.3 holds the
// run, and with [CodeMirrorOnly] if a mirror cannot hold all of such a run.
func (j *Journal) Import(id string, g *ir.Graph, info engine.Info) (*Writer, *engine.Run, error) {
	p, err := j.place(id)
	if err != nil {
		return nil, nil, err
	}
	// The lease comes first: once it is free, the mirror is that program's last word.
	if err := p.checkOldLease(); err != nil {
		return nil, nil, err
	}
	m, err := j.Mirror(id)
	if err != nil {
		return nil, nil, err
	}
	if m.Run.Rehearsal || g.UsesAdditions() {
		return nil, nil, p.needsJournal()
	}
	w, err := p.create()
	if engine.HasCode(err, CodeExists) {
		err = engine.Failf(CodeLeaseHeld, "run %q has a journal by now; resume it again", id)
	}
	if err != nil {
		return nil, nil, err
	}
	w.imported = m.Revision
	return w.keepOrDiscard(w.restore(m.Run, g, info))
}

// needsJournal returns the error for a run of which a mirror cannot hold all.
func (p place) needsJournal() error {
	// An import never begins such a run, so any segment is what is left of its own journal.
	if epochs, _ := p.epochs(); len(epochs) > 0 {
		return p.corrupt("%s has lost all its events, and the mirror does not hold all of such a run", p.logs())
	}
	return engine.Failf(CodeMirrorOnly, "run %q cannot be resumed without its journal %s: "+
		"a mirror does not hold all of a rehearsal, or of a run that goes beyond the base graph format", p.id, p.logs())
}

// restore begins a new journal with a start at the checkpoint that a mirror gives.
func (w *Writer) restore(m *mirror.Run, g *ir.Graph, info engine.Info) (*engine.Run, error) {
	checkpoint, err := m.CheckpointFor(g, w)
	if err != nil {
		return nil, err
	}
	start := engine.Event{Type: engine.RunStarted, Time: engine.At(time.Now()), Setup: &engine.Setup{
		Format:     engine.Format,
		RunID:      m.RunID,
		Graph:      g.Doc,
		Input:      checkpoint.State.Get("input"),
		Info:       info,
		Artifacts:  w.Dir(engine.Artifacts),
		Checkpoint: checkpoint,
	}}
	run := &engine.Run{Graph: g}
	err = run.Apply(&start)
	if isBadInput(err) {
		return nil, invalidMirror(w.lease.mirror(), err)
	}
	if err != nil {
		return nil, errors.Unwrap(err) // it is a refusal, so the event's number would only confuse
	}
	if err := w.Append([]engine.Event{start}); err != nil {
		return nil, err
	}
	return run, w.Sync()
}

// isBadInput reports whether an error of the engine is neither a refusal with a code
// nor a fault of the disk. The events or the checkpoint that it was given are then at fault.
func isBadInput(err error) bool {
	_, coded := errors.AsType[*engine.Failure](err)
	_, disk := errors.AsType[*fs.PathError](err)
	return err != nil && !coded && !disk
}

// keepOrDiscard ends the filling of a new journal. If that failed, it removes all that was written.
func (w *Writer) keepOrDiscard(run *engine.Run, err error) (*Writer, *engine.Run, error) {
	if err == nil {
		return w, run, nil
	}
	w.events = 0
	_ = w.Close(nil) // the first error is the one to report
	return nil, nil, fault(err)
}
