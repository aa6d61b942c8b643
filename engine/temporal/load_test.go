package temporal_test

// This file counts the requests that a run makes of the server.

import (
	"context"
	"path"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/temporal"
)

// counting has c's connections count their requests, and returns the count of a method so far.
func counting(c *temporal.Config) func(method string) int {
	var mu sync.Mutex
	counts := map[string]int{}
	c.Client.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(
		func(
			ctx context.Context, method string, request, reply any,
			cc *grpc.ClientConn, invoke grpc.UnaryInvoker, o ...grpc.CallOption,
		) error {
			mu.Lock()
			counts[path.Base(method)]++
			mu.Unlock()
			return invoke(ctx, method, request, reply, cc, o...)
		})}
	return func(method string) int {
		mu.Lock()
		defer mu.Unlock()
		return counts[method]
	}
}

func TestALongAttemptIsAwaitedWithoutSpinning(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	config.Patience = 8 * time.Second // so a wait is looked into every two
	count := counting(&config)
	work := func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error) {
		time.Sleep(3 * time.Second)
		return engine.Reply{}, nil
	}
	hire(t, temporal.Worker{Config: config, Executor: stub(work)})
	began := time.Now()
	newTrial(t, &config, nil).start(one(reader)).is("completed")
	polls, took := count("GetWorkflowExecutionHistory"), time.Since(began)
	if polls == 0 || polls > 2+int(took.Seconds()) {
		t.Errorf("%d polls in %v", polls, took)
	}
}

// The docs give the number of heartbeats in an hour from this rate.
func TestAWorkerSendsEightHeartbeatsInEachPeriod(t *testing.T) {
	t.Parallel()
	config := newConfig(t) // and so a period of ten seconds
	count := counting(&config)
	var took time.Duration
	work := func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error) {
		before, began := count("RecordActivityTaskHeartbeat"), time.Now()
		eventually(func() bool { return count("RecordActivityTaskHeartbeat") >= before+4 })
		took = time.Since(began)
		return engine.Reply{}, nil
	}
	hire(t, temporal.Worker{Config: config, Executor: stub(work)})
	newTrial(t, &config, nil).start(one(reader)).is("completed")
	t.Logf("4 heartbeats took %v", took)
	if took < 3*1250*time.Millisecond || took >= time.Minute {
		t.Errorf("4 heartbeats took %v", took)
	}
}

func TestManyAttemptsShareARateOfReports(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	count := counting(&config)
	work := func(ctx context.Context, _ *engine.Work, r engine.Reporter) (engine.Reply, error) {
		// On a busy machine the run may stop before every cancel has reached the worker.
		// Such work must end with the test, or the worker would wait for it for ever.
		for ctx.Err() == nil && t.Context().Err() == nil {
			r.Progress(engine.Progress{Text: "."})
			time.Sleep(100 * time.Millisecond)
		}
		return engine.Reply{}, ctx.Err()
	}
	hire(t, temporal.Worker{Config: config, Concurrency: 1, Executor: stub(work)})
	// One of forty attempts reports every two seconds, once a verdict has told it so.
	var before time.Time // the first report
	var took time.Duration
	newTrial(t, &config, nil).cancelled(fanOut(40, reader), func() {
		eventually(func() bool {
			now, reports := time.Now(), count("QueryWorkflow")
			if reports == 0 {
				before = now
			}
			return reports >= 3
		})
		took = time.Since(before)
	})
	if reports := count("QueryWorkflow"); reports < 3 || took < 3*time.Second {
		t.Errorf("%d reports in %v", reports, took)
	}
}
