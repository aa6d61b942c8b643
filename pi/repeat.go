package pi

// This file decides whether a request that has failed is repeated within its attempt.

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/pi-graph/pigraph/engine"
)

// addFault takes in how a request has failed.
func (a *attempt) addFault(f *fault) {
	a.fault = f
	// Pi ends a connection that carries no byte at all before we do, by default after five minutes.
	// So a request that breaks off after four counts as silent too.
	quiet := time.Duration(f.QuietMs) * time.Millisecond
	f.silent = quiet >= a.silence*4/10 && f.Status < http.StatusBadRequest
	if f.silent {
		a.silences++
	}
}

// mayRepeatSilent reports whether the newest request was silent, and is to be made once more.
func (a *attempt) mayRepeatSilent() bool { return a.fault != nil && a.fault.silent && a.silences == 1 }

// stopForFault returns the failure of the newest request, unless Pi may go on. Pi may repeat a request after
// a server error or a dropped connection, and compact a conversation that is too long. It must not repeat
// one that the engine is to wait for, since it heeds neither the provider's wait nor the other agents.
func (a *attempt) stopForFault(compacting bool) error {
	if a.fault == nil || a.stopped {
		return nil
	}
	f := a.providerFailure()
	mayPass := f.Code == engine.CodeAgentFailed && a.silences < 2
	// Pi goes on without a summary that is refused, and the next request may well succeed.
	mayRecover := f.Code == engine.CodeRequestRefused && (a.fault.Overflow || compacting)
	if mayPass || mayRecover {
		return nil
	}
	a.stopped = true
	return f
}

// providerFailure returns the failure of an attempt whose newest request has failed.
func (a *attempt) providerFailure() *engine.Failure {
	if a.fault == nil { // it broke off inside Pi
		words := cmp.Or(a.last.Error, fmt.Sprintf("the reply ended with %q", a.last.StopReason))
		return engine.Failf(engine.CodeAgentFailed, "%s: %.4000s", a.setup.Model, words)
	}
	return a.fault.failure(a.setup.Model, time.Now())
}
