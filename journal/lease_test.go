package journal

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal/internal/memfs"
)

// A holder stalls before each of its operations in turn, and wakes when another has finished its run.
func TestTakeoverAtEveryOperation(t *testing.T) {
	paused := memfs.New()
	start(t, inMemory(paused), "r", compile(t, gateGraph), engine.Options{})
	for n := 1; ; n++ {
		disk, count := paused.Clone(), 0
		stalling, other := inMemory(disk), inMemory(disk)
		stalling.lease = time.Nanosecond // expired from the start
		var events []string
		var mirror []byte
		var mu sync.Mutex
		claimed := false
		disk.Before = func(string, string) error {
			mu.Lock()
			count++
			due := count == n
			mu.Unlock()
			if !due {
				return nil
			}
			w, run, err := other.Claim("r")
			check(t, err)
			sayNo := func(context.Context, engine.Gate) (engine.Answer, error) { return engine.Answer{Text: "no"}, nil }
			carryOn(t, w, run, engine.Resumption{}, engine.Options{Ask: sayNo})
			if claimed { // so that even the same content shows as a change
				overwrite(t, other, "/data/runs/r.json", []byte("the successor's"))
			}
			events, mirror = must(lines(other, "r")), content(other, "/data/runs/r.json")
			return nil
		}
		acknowledged := false
		w, run, err := stalling.Claim("r")
		claimed = err == nil
		if claimed {
			if run.Status != engine.Completed {
				err = engine.Resume(t.Context(), run, yes, engine.Options{Store: w})
				acknowledged = err == nil
			}
			err = errors.Join(err, w.Close(run))
		}
		if events == nil {
			check(t, err)
			if n < 10 {
				t.Fatalf("a resume has only %d operations", n)
			}
			return
		}
		if err != nil && !engine.HasCode(err, CodeLeaseLost) && !engine.HasCode(err, CodeLeaseHeld) {
			t.Fatalf("operation %d: the woken holder fails with %v", n, err)
		}
		sameEvents := slices.Equal(must(lines(other, "r")), events)
		if !sameEvents || !slices.Equal(content(other, "/data/runs/r.json"), mirror) {
			t.Fatalf("operation %d: the woken holder changed the run", n)
		}
		if acknowledged {
			wantState(t, must(other.Load("r")), engine.Completed, "ok", "true")
		}
	}
}

func TestFencedWriterPutsNothing(t *testing.T) {
	j := onDisk(t)
	w := must(j.Create("r"))
	ctx := w.Context(t.Context())
	check(t, j.Delete("r"))
	<-ctx.Done()
	wantCode(t, context.Cause(ctx), CodeLeaseLost)
	wantCode(t, w.Put(engine.Artifacts, "a", strings.NewReader("a")), CodeLeaseLost)
	wantCode(t, w.Sync(), CodeLeaseLost)
	wantCode(t, w.Close(nil), CodeLeaseLost)
	wantFiles(t, j.Dir())
}

func TestOfSimultaneousCreatesOneProceeds(t *testing.T) {
	for range 20 {
		j, writers := onDisk(t), make(chan *Writer, 6)
		var all sync.WaitGroup
		for range cap(writers) {
			all.Go(func() {
				w, err := j.Create("r")
				if err == nil {
					writers <- w
				} else if !engine.HasCode(err, CodeLeaseHeld) {
					t.Error(err)
				}
			})
		}
		all.Wait()
		if len(writers) != 1 {
			t.Fatalf("%d writers", len(writers))
		}
		check(t, (<-writers).Close(nil))
	}
}

func TestClaimOutwaitsTheLockOfAKilledHolder(t *testing.T) {
	for _, killed := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			j := inMemory(memfs.New())
			start(t, j, "r", compile(t, gateGraph), engine.Options{})
			holder, run, err := j.Claim("r")
			check(t, err)
			time.AfterFunc(50*time.Millisecond, func() {
				if killed {
					check(t, holder.lease.release())
				} else {
					check(t, holder.Close(run))
				}
			})
			w, claimed, err := j.Claim("r")
			if killed {
				check(t, err)
				check(t, w.Close(claimed))
			} else {
				wantCode(t, err, CodeLeaseHeld)
			}
		})
	}
}
