package journal

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal/internal/memfs"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
)

// A viewer keeps the events that a follower shows, from the latest start on.
type viewer struct {
	*Follower
	events []string
	starts int
}

func (v *viewer) poll() (*engine.Run, error) {
	return v.Poll(func(e *engine.Event, _ *engine.Run) {
		if e.Type == engine.RunStarted {
			v.events, v.starts = nil, v.starts+1
		}
		v.events = append(v.events, string(must(engine.AppendEvent(nil, e))))
	})
}

func (v *viewer) wantCurrent(t *testing.T, starts int) {
	t.Helper()
	must(v.poll())
	if want := must(lines(v.journal, v.id)); !slices.Equal(v.events, want) || v.starts != starts {
		t.Fatalf("saw %d events and %d starts, want %d and %d", len(v.events), v.starts, len(want), starts)
	}
}

func TestFollowAcrossHoldersAndDeletion(t *testing.T) {
	j := onDisk(t)
	v := &viewer{Follower: j.Follow("r")}
	_, err := v.poll()
	wantCode(t, err, CodeNotFound)

	start(t, j, "r", compile(t, gateGraph), engine.Options{})
	v.wantCurrent(t, 1)
	w, run, err := j.Claim("r")
	check(t, err)
	v.wantCurrent(t, 1)
	carryOn(t, w, run, yes, engine.Options{})
	v.wantCurrent(t, 1)
	v.wantCurrent(t, 1)

	check(t, j.Delete("r"))
	start(t, j, "r", compile(t, gateGraph), engine.Options{})
	resume(t, j, "r", yes, engine.Options{})
	v.wantCurrent(t, 2)
}

func TestFollowerStartsOverAfterFencedEvents(t *testing.T) {
	disk := memfs.New()
	j, stalling := inMemory(disk), inMemory(disk)
	stalling.lease = time.Nanosecond
	start(t, j, "r", compile(t, gateGraph), engine.Options{})
	v := &viewer{Follower: j.Follow("r")}
	old, stale, err := stalling.Claim("r")
	check(t, err)
	// The old holder wakes when the new one has read the log, and has not yet said where it ends.
	disk.Before = func(op, _ string) error {
		if op == "syncdir" {
			disk.Before = nil
			wantCode(t, engine.Resume(t.Context(), stale, yes, engine.Options{Store: old}), CodeLeaseLost)
			wantState(t, must(v.poll()), engine.Completed, "n", "11")
		}
		return nil
	}
	wantCode(t, errors.Join(claimError(j, "r"), old.Close(stale)), CodeLeaseLost)
	v.wantCurrent(t, 2)
	wantState(t, must(v.poll()), engine.Interrupted, "n", "1")
}

func TestReadingALiveRun(t *testing.T) {
	j := onDisk(t)
	v := &viewer{Follower: j.Follow("r")}
	var stop atomic.Bool
	done := make(chan error, 1)
	read := func() (err error) {
		for err == nil && !stop.Load() {
			_, followErr := v.poll()
			_, loadErr := j.Load("r")
			err = errors.Join(followErr, loadErr)
		}
		return err
	}
	calls := 0
	start(t, j, "r", loopGraph(t, callNode, "400"), calling(func(context.Context) {
		calls++
		if calls == 1 {
			go func() { done <- read() }()
		}
	}))
	stop.Store(true)
	check(t, <-done)
	v.wantCurrent(t, 1)
}

// A holeFS makes the first long read see zeros, as one that a write overtakes does.
type holeFS struct {
	vfs.FS
	seen bool
}

type holeFile struct {
	vfs.File
	fs *holeFS
}

func (h *holeFS) Open(path string) (vfs.File, error) {
	f, err := h.FS.Open(path)
	return holeFile{f, h}, err
}

func (f holeFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if !f.fs.seen && n > 400 {
		f.fs.seen = true
		clear(p[300:400])
	}
	return n, err
}

func TestOvertakenReadIsNoDamage(t *testing.T) {
	j := inMemory(smallJournal(t))
	holes := &holeFS{FS: j.disk}
	j.disk = holes
	wantState(t, must(j.Load("r")), engine.Completed, "n", "11")
	if !holes.seen {
		t.Fatal("no read saw the hole")
	}
}

func TestUnsyncedEventsBecomeVisible(t *testing.T) {
	var first engine.Event
	check(t, engine.DecodeEvent([]byte(must(lines(inMemory(smallJournal(t)), "r"))[0]), &first))
	j := onDisk(t)
	w := must(j.Create("r"))
	check(t, w.Append([]engine.Event{first}))
	eventually(t, "the event can be read", func() bool {
		_, err := j.Load("r")
		return err == nil
	})
	check(t, w.Close(nil))
}
