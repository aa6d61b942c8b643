package engine_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// The calls take about as long as the runner waits for one, so its loop changes goroutine at every sort of moment.
// The last waits for an order, which only another goroutine can take.
func TestALoopOfQuickAndSlowCallsMakesEachOnceAndTakesOrders(t *testing.T) {
	const steps = 3000
	random := rand.New(rand.NewPCG(1, 2))
	control := &engine.Control{}
	calls := 0
	tick := func(ctx context.Context, _ *engine.Work) (state.Value, error) {
		calls++
		if calls == steps {
			limited, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			equal(t, control.Cancel(limited, ""), nil)
			return state.Value{}, sleep(ctx, time.Minute)
		}
		if random.IntN(10) == 0 {
			time.Sleep(time.Duration(random.IntN(1500)) * time.Microsecond)
		}
		return state.Int(1), ctx.Err()
	}
	o := engine.Options{Control: control, Functions: map[string]engine.Function{"one": {Call: tick}}}
	run, err := engine.Start(t.Context(), loopOf(callTick, steps), engine.Launch{}, o)
	equal(t, err, nil)
	equal(t, run.Status, engine.Cancelled)
	equal(t, calls, steps)
	equal(t, run.State().Get("n").Int(), steps-1)
}
