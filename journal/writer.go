package journal

// This file appends to a run's log.

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine"
)

const (
	// recordTarget is the size past which a batch goes on in a new record.
	recordTarget = 32 << 10
	// Unsynced events are handed to the system when this many bytes wait, or after this long.
	flushBytes = 256 << 10
	flushAfter = 2 * time.Millisecond

	// A sync that need not lengthen the file is much cheaper. So after zeroAfter
	// small syncs, zeros are written ahead: as many as the file is long, within bounds.
	zeroAfter        = 8
	minZero, maxZero = 32 << 10, 512 << 10
)

// A Writer holds a run's lease and records its events. It is the run's
// [engine.Store] and [engine.Files], and must be closed. After one error it
// records nothing more, and the run is as a crash would have left it.
type Writer struct {
	lease    *lease
	files    *Files
	warnings []engine.Warning
	imported int      // the revision of the mirror that the run was restored from
	own      []string // the areas that did not exist when the run was created

	mu      sync.Mutex
	err     error
	closed  bool
	before  int         // the events that the run had
	events  int         // the events that it has
	pending []byte      // records not yet written
	timer   *time.Timer // see flushSoon
	armed   bool
	idle    *time.Timer // see attestSoon
	// Offsets in the segment: synced <= written, and zeros lie from written to zeroed.
	synced, written, zeroed int64
	smallSyncs              int
}

var (
	_ engine.Store = (*Writer)(nil)
	_ engine.Files = (*Writer)(nil)
)

// ID returns the id of the run.
func (w *Writer) ID() string { return w.lease.id }

// Warnings returns what the claim had to repair: see [CodeTornTail].
func (w *Writer) Warnings() []engine.Warning { return w.warnings }

// Context returns the context in which to execute the run. Beside parent, it is
// cancelled by the loss of the lease and by Close. It also opens the run's socket,
// so that another process can cancel the run. See [Holder.Control].
func (w *Writer) Context(parent context.Context) context.Context {
	w.lease.serve()
	ctx, cancel := context.WithCancelCause(parent)
	context.AfterFunc(w.lease.stopped, func() { cancel(context.Cause(w.lease.stopped)) })
	return ctx
}

// Attach changes the options of the run's execution, so that another process can also
// answer its gates and read its live output. It sets Control, and adds to Observe and Progress.
func (w *Writer) Attach(o *engine.Options) { w.lease.serve().Attach(o) }

// Dir implements [engine.Files]. It also knows the area [Scratch].
func (w *Writer) Dir(area engine.Area) string { return w.files.Dir(area) }

// Put implements [engine.Files].
func (w *Writer) Put(area engine.Area, name string, content io.Reader) error {
	if err := w.lease.check(); err != nil {
		return err
	}
	return w.files.Put(area, name, content)
}

// Append implements [engine.Store]. Within moments the events are visible to
// readers and safe from the death of the process, though not from a power cut.
func (w *Writer) Append(events []engine.Event) error {
	return w.do(func() error {
		start := len(w.pending) // of the record that is being filled
		for i := range events {
			if len(w.pending) == start {
				w.pending = beginRecord(w.pending)
			}
			var err error
			w.pending, err = engine.AppendEvent(w.pending, &events[i])
			if err != nil {
				return err
			}
			w.pending = append(w.pending, '\n')
			// The start has a record to itself, so that later damage leaves step 0 to fork.
			if i == len(events)-1 || len(w.pending)-start >= recordTarget || w.events+i == 0 {
				w.frame(start, kindEvents)
				start = len(w.pending)
			}
		}
		w.events += len(events)
		if len(w.pending) >= flushBytes {
			return w.flush()
		}
		w.flushSoon()
		return nil
	})
}

// Sync implements [engine.Store].
func (w *Writer) Sync() error { return w.do(w.sync) }

// do runs an operation unless one has failed before.
func (w *Writer) do(op func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = fault(op())
	}
	return w.err
}

// frame finishes the record that begins at start in the pending bytes.
func (w *Writer) frame(start int, kind byte) {
	frame(w.pending[start:], kind, w.written+int64(start), w.synced)
}

// write writes a record of the journal's own.
func (w *Writer) write(kind byte, payload any) error {
	data, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	start := len(w.pending)
	w.pending = append(beginRecord(w.pending), data...)
	w.frame(start, kind)
	return w.flush()
}

// flushSoon hands the pending records to the system within flushAfter, unless a sync does so first.
func (w *Writer) flushSoon() {
	switch {
	case w.armed:
	case w.timer != nil:
		w.timer.Reset(flushAfter)
	default:
		w.timer = time.AfterFunc(flushAfter, func() {
			// The next call reports a failure.
			_ = w.do(func() error {
				w.armed = false
				return w.flush()
			})
		})
	}
	w.armed = true
}

func (w *Writer) flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	if _, err := w.lease.file.WriteAt(w.pending, w.written); err != nil {
		return err
	}
	w.written += int64(len(w.pending))
	w.pending = w.pending[:0]
	if cap(w.pending) > 4*flushBytes {
		w.pending = nil
	}
	return nil
}

// sync makes the pending records durable, and then checks that no other process has taken the run.
func (w *Writer) sync() error {
	if w.armed && w.timer.Stop() {
		w.armed = false
	}
	if err := w.flush(); err != nil {
		return err
	}
	if w.synced == w.written {
		return w.lease.check()
	}
	w.zeroAhead()
	err := w.lease.file.Sync()
	if err == nil && w.synced == 0 {
		// The names that lead to the segment are new, or may be those of a holder that died early.
		err = w.lease.syncNames(w.lease.logs())
	}
	if lost := w.lease.check(); lost != nil {
		return lost
	}
	if err == nil {
		w.synced = w.written
		w.attestSoon()
	}
	return err
}

// attestSoon sees to it that a record follows the last sync, even while the run
// waits for an agent. If the process is then killed, damage to what was synced
// cannot pass for a torn tail.
func (w *Writer) attestSoon() {
	if w.idle != nil {
		w.idle.Reset(w.lease.attestAfter)
	} else if w.lease.attestAfter > 0 && w.events > 0 {
		w.idle = time.AfterFunc(w.lease.attestAfter, func() {
			// The next call reports a failure.
			_ = w.do(func() error {
				if w.synced < w.written || len(w.pending) > 0 {
					return nil
				}
				w.pending = beginRecord(w.pending)
				w.frame(0, kindEvents)
				return w.flush()
			})
		})
	}
}

// zeroAhead lengthens the file with zeros once a run has shown that it syncs often. See zeroAfter.
func (w *Writer) zeroAhead() {
	if w.written-w.synced > minZero/2 {
		w.smallSyncs = 0 // zeros would double the work of large writes
		return
	}
	w.smallSyncs++
	if w.smallSyncs < zeroAfter || w.written < w.zeroed {
		return
	}
	// Written in one piece, the zeros would be cached in large pages, which are slower to sync.
	zeros := make([]byte, minZero)
	for w.zeroed = w.written; w.zeroed < w.written+min(w.written, maxZero); w.zeroed += minZero {
		// On a disk too full for the zeros, the records may still fit.
		_, _ = w.lease.file.WriteAt(zeros, w.zeroed)
	}
}

// Close syncs and seals the log, writes the mirror if the run has paused or
// ended, and gives up the lease. Run is the fold of all the run's events, or nil
// if the caller has none. A new run that recorded nothing leaves nothing behind.
// Close returns the writer's first error; calling it again does nothing.
func (w *Writer) Close(run *engine.Run) error {
	w.lease.stopServing() // before the lock, since a client may be waiting for a sync
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil
	}
	err := w.err
	if w.events == 0 {
		err = w.lease.abandon(w.own)
	} else if err == nil {
		err = w.seal(run)
	}
	// A timer that has yet to fire finds this error, and does nothing.
	w.closed = true
	w.err = engine.Failf(CodeLeaseLost, "the journal of run %q is closed", w.ID())
	return fault(errors.Join(err, w.lease.release()))
}

// seal syncs the log and marks a clean stop. Given the run, it also writes its summary and its mirror.
func (w *Writer) seal(run *engine.Run) error {
	w.smallSyncs = 0
	if err := w.sync(); err != nil {
		return err
	}
	var s *summary
	if run != nil && run.Events == w.events && run.ID == w.ID() {
		s = summarize(run)
	}
	// Neither the seal nor the trim is synced: to lose them loses no event.
	if err := w.write(kindSeal, s); err != nil {
		return err
	}
	if w.zeroed > w.written {
		if err := w.lease.file.Truncate(w.written); err != nil {
			return err
		}
	}
	if s == nil || run.Status == engine.Running {
		return nil
	}
	return w.writeMirror(run)
}
