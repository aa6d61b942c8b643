package main

// This file runs the tests of providers' faults with the agents on a worker.

import (
	"context"
	"flag"
	"sync"
	"testing"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/pi-graph/pigraph/cmd/internal/faulttest"
	"github.com/pi-graph/pigraph/engine/temporal"
	"github.com/pi-graph/pigraph/engine/temporal/temporaltest"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/app"
)

var (
	faultSeeds = flag.Int("fault-seeds", 1, "how many runs TestFaults breaks")
	perSecond  = flag.Int("per-second", 0, "if set, TestFaults also runs 100 items at this rate")
)

func TestFaults(t *testing.T) {
	var server temporaltest.Server
	t.Cleanup(server.Close)
	address := server.Address(t)
	onWorker := func(t *testing.T, o *app.Options) {
		agents := pi.New(o.Pi)
		w := temporal.Worker{Executor: agents, Dir: o.Site.Dir, Concurrency: 32, AllowMutations: true}
		w.Config = temporal.Config{Client: client.Options{HostPort: address}, TaskQueue: uuid.NewString()}
		var working sync.WaitGroup
		working.Go(func() {
			if err := w.Run(t.Context()); err != nil {
				t.Error(err)
			}
		})
		t.Cleanup(func() {
			working.Wait()
			agents.Close()
		})
		o.Adapters = append(o.Adapters, func(_ context.Context, x *app.Execution) error {
			x.Defer(temporal.Attach(&x.Options, w.Config, w.Config.TaskQueue).Close)
			return nil
		})
	}
	t.Run("continuation", func(t *testing.T) {
		t.Parallel()
		faulttest.Continuation(t, onWorker, *faultSeeds)
	})
	t.Run("rate limit", func(t *testing.T) {
		if *perSecond == 0 {
			t.Skip("the run sets the pace, wherever its agents work, so this needs -per-second")
		}
		t.Parallel()
		faulttest.RateLimit(t, onWorker, 100, *perSecond)
	})
}
