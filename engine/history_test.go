package engine_test

// This file holds package history to the random graphs of property_test.go.

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
)

// Each run is cancelled, loses its last events, is resumed to its end, and is then forked to retry
// what failed. All the work that was handed out is in the record, and no attempt is left open.
func TestHistoryAccountsForAllWork(t *testing.T) {
	forRandomGraphs(t, 150, func(t *testing.T, launch launcher) {
		seed := int(sum(t.Name()))
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(seed%120)*time.Millisecond+time.Millisecond)
		defer cancel()
		log := &memoryLog{}
		launch(ctx, engine.Options{Executor: jittery(0), Store: log})
		log.lines = log.lines[:max(1, len(log.lines)-seed%7)]

		var live history.Tracker
		executor := jittery(1)
		o := engine.Options{Executor: executor, Store: log, Files: engine.DirFiles(t.TempDir())}
		o.Observe = func(e *engine.Event, run *engine.Run) { live.Observe(e, run) }
		run := log.replay(t)
		finish(t, run, o)
		checkHistory(t, log, run, executor)

		if run.Retry() != nil {
			executor = jittery(2)
			again := retried(t, run, log, engine.Options{Executor: executor, Files: o.Files})
			finish(t, again.Run, again.options)
			checkHistory(t, again.log, again.Run, executor)
		}
	})
}

func checkHistory(t *testing.T, log *memoryLog, run *engine.Run, executor *fake) {
	t.Helper()
	attempts, err := history.Attempts(log.events(), nil)
	equal(t, err, nil)
	recorded := map[string]bool{}
	for _, a := range attempts {
		request, err := a.Request(nil)
		equal(t, err, nil)
		recorded[fmt.Sprint(a.Instance, request.Digest)] = true
		if a.Status == engine.Running || a.Status == engine.Interrupted && run.Status == engine.Completed {
			t.Errorf("%s is %s, in a run that is %s", a.Instance, a.Status, run.Status)
		}
		if worked := a.Worked(run.Active); worked < 0 || worked > run.Active {
			t.Errorf("%s worked for %v, in a run of %v", a.Instance, worked, run.Active)
		}
	}
	for _, w := range executor.work {
		if !recorded[fmt.Sprint(w.Instance, w.Digest("", ""))] {
			t.Errorf("no attempt has the digest of %s", w.ID)
		}
	}

	steps, _, err := history.Steps(log.events())
	equal(t, err, nil)
	inSteps := 0
	for _, step := range steps {
		inSteps += len(step.Attempts)
	}
	equal(t, inSteps, len(attempts))
}

func TestInstanceKnowsWhatIsAroundIt(t *testing.T) {
	root := engine.Instance("")
	each := root.Child(`a/[b\`)
	inner := each.Item(12).Child("c[1]")
	equal(t, inner.Outer(), each.Item(12))
	equal(t, inner.Outer().Outer(), each)
	equal(t, each.Outer(), root)
	equal(t, fmt.Sprint(inner.IsItem(), inner.Outer().IsItem(), each.IsItem()), "false true false")
	equal(t, fmt.Sprint(root.Contains(inner), each.Contains(inner), inner.Contains(inner)), "true true true")
	equal(t, each.Item(1).Contains(inner) || root.Child("a").Contains(each) || inner.Contains(each), false)
}
