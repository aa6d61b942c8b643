package engine_test

import (
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/reuse"
)

// retry runs the handled failures of a run again, in place or in a fork, as the service does.
func (r *trial) retry() *trial {
	r.Helper()
	ledger, err := reuse.ReadForRetry(r.log.events(), r.options.Files)
	if err != nil {
		r.Fatal(err)
	}
	if where := r.Retry(); !where.InPlace {
		r = r.fork(engine.Forking{Step: where.Step})
	}
	memory := reuse.Attach(&r.options, reuse.Surroundings{Graph: r.Graph, Info: r.Info, Repeat: true})
	rerun, err := memory.Draw(r.Context(), ledger, engine.Launch{})
	if err != nil {
		r.Fatal(err)
	}
	return r.resume(engine.Resumption{Retry: rerun})
}

// retried is [trial.retry] for a run that has only its log. It gives the run's next executions the options o.
func retried(t *testing.T, run *engine.Run, log *memoryLog, o engine.Options) *trial {
	o.Store = log
	return (&trial{T: t, Run: run, log: log, options: o}).retry()
}
