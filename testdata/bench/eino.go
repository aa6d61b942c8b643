package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/cloudwego/eino/compose"

	"github.com/pi-graph/pigraph/testdata/bench/internal/spec"
)

func einoLoop(j spec.Job) func(string) (result, error) {
	return func(string) (r result, err error) {
		for _, j := range []spec.Job{j.WarmUp(), j} {
			ctx, g := context.Background(), compose.NewGraph[int, int]()
			tick := compose.InvokableLambda(func(_ context.Context, n int) (int, error) { return n + 1, nil })
			again := compose.NewGraphBranch(func(_ context.Context, n int) (string, error) {
				if n < j.Count {
					return "tick", nil
				}
				return compose.END, nil
			}, map[string]bool{"tick": true, compose.END: true})
			err = errors.Join(
				g.AddLambdaNode("tick", tick), g.AddEdge(compose.START, "tick"), g.AddBranch("tick", again))
			if err != nil {
				return r, err
			}
			loop, err := g.Compile(ctx, compose.WithMaxRunSteps(j.Count+1))
			if err != nil {
				return r, err
			}
			var n int
			r.time, err = timed(func() (err error) {
				n, err = loop.Invoke(ctx, 0)
				return err
			})
			if err != nil {
				return r, err
			}
			if n != j.Count {
				return r, fmt.Errorf("counted to %d", n)
			}
		}
		return r, nil
	}
}
