package main

// This file runs the tests of providers' faults on this machine.

import (
	"flag"
	"testing"

	"github.com/pi-graph/pigraph/cmd/internal/faulttest"
)

var (
	faultSeeds = flag.Int("fault-seeds", 1, "how many runs TestContinuation breaks")
	perSecond  = flag.Int("per-second", 20, "the rate that the provider of TestRateLimit allows")
)

func TestContinuation(t *testing.T) {
	t.Parallel()
	faulttest.Continuation(t, nil, *faultSeeds)
}

func TestRateLimit(t *testing.T) {
	t.Parallel()
	faulttest.RateLimit(t, nil, 100, *perSecond)
}
