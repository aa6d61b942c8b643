package journal

// This file decodes and replays a run's events.

import (
	"bytes"
	"fmt"
	"iter"
	"runtime"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal/mirror"
)

// Load replays a run. If it is live, the result is the run of a moment ago.
func (j *Journal) Load(id string) (*engine.Run, error) {
	p, err := j.place(id)
	if err != nil {
		return nil, err
	}
	return p.read().replay()
}

// Events returns the events of a run, for [engine.Replay] and its like. Each
// range over it reads the journal anew. An error comes last: of a damaged run,
// after all the events that are good. An event is valid until the next is asked for.
func (j *Journal) Events(id string) iter.Seq2[*engine.Event, error] {
	return func(yield func(*engine.Event, error) bool) {
		p, err := j.place(id)
		if err != nil {
			yield(nil, err)
			return
		}
		p.read().events(yield)
	}
}

// events is an iterator over the log.
func (l *log) events(yield func(*engine.Event, error) bool) {
	if l.empty() {
		yield(nil, l.absent())
		return
	}
	for _, s := range l.segments {
		for e, err := range l.decode(s.events) {
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
	if l.err != nil {
		yield(nil, l.err)
	}
}

func (l *log) replay() (*engine.Run, error) {
	run := new(engine.Run)
	if err := l.fold(run, l.events, nil); err != nil {
		return nil, err
	}
	if run.ID != l.id {
		return nil, l.corrupt("it holds run %q; a fork was cut short, or the folder was renamed", run.ID)
	}
	return run, run.Apply(engine.Located(l.id, l.files().Dir(engine.Artifacts))) // the data folder may have moved
}

// fold applies events to a run, and shows each to observe unless that is nil.
func (p place) fold(
	run *engine.Run, events iter.Seq2[*engine.Event, error], observe func(*engine.Event, *engine.Run),
) error {
	for e, err := range events {
		if err != nil {
			return err
		}
		if err := run.Apply(e); err != nil {
			return p.corrupt("%v", err)
		}
		if observe != nil {
			observe(e, run)
		}
	}
	return nil
}

// A batch is some records and, once done is closed, their events.
type batch struct {
	records []record
	events  []engine.Event
	err     error // what follows the events
	done    chan struct{}
}

// decode returns the events in records. Decoding costs several times as much as
// applying, so it runs ahead on the other processors.
func (p place) decode(records []record) iter.Seq2[*engine.Event, error] {
	return func(yield func(*engine.Event, error) bool) {
		ahead := 2 * runtime.GOMAXPROCS(0)
		rest := records
		var queue []*batch
		var spare []engine.Event // of the batch that was yielded last, to be filled again
		for len(rest) > 0 || len(queue) > 0 {
			for len(rest) > 0 && len(queue) < ahead {
				n := batchLength(rest)
				b := &batch{records: rest[:n], events: spare[:0], done: make(chan struct{})}
				go b.decode()
				queue = append(queue, b)
				rest = rest[n:]
				spare = nil
			}
			b := queue[0]
			queue = queue[1:]
			<-b.done
			for i := range b.events {
				if !yield(&b.events[i], nil) {
					return
				}
			}
			if b.err != nil {
				yield(nil, p.corrupt("%v", b.err))
				return
			}
			spare = b.events
		}
	}
}

// batchLength returns how many of the first records are enough work for one goroutine.
func batchLength(records []record) int {
	n := 1
	for n < len(records) && records[n].offset-records[0].offset < 2*recordTarget {
		n++
	}
	return n
}

func (b *batch) decode() {
	defer close(b.done)
	for _, r := range b.records {
		for line := range bytes.Lines(r.payload) {
			b.events = append(b.events, engine.Event{})
			last := len(b.events) - 1
			if err := decodeEvent(bytes.TrimSuffix(line, []byte("\n")), &b.events[last]); err != nil {
				b.events = b.events[:last]
				b.err = fmt.Errorf("the record at offset %d: %w", r.offset, err)
				return
			}
		}
	}
}

// decodeEvent reads an event of any format as one of the current format.
func decodeEvent(line []byte, e *engine.Event) error {
	if err := engine.DecodeEvent(line, e); err != nil {
		return err
	}
	return mirror.UpgradeStart(e, line)
}
