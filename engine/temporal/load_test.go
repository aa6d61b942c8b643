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
		func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, o ...grpc.CallOption) error {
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
	hire(t, temporal.Worker{Config: config, Executor: stub(func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error) {
		time.Sleep(3 * time.Second)
		return engine.Reply{}, nil
	})})
	began := time.Now()
	newTrial(t, &config, nil).start(one(reader)).is("completed")
	if polls, took := count("GetWorkflowExecutionHistory"), time.Since(began); polls == 0 || polls > 2+int(took.Seconds()) {
		t.Errorf("%d polls in %v", polls, took)
	}
}
