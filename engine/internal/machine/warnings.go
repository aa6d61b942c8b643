package machine

// This file finds what went wrong in a run without failing it, which is also what a retry goes back to.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Codes of a [Warning].
const (
	WarnHandledFailures = "HANDLED_FAILURES"
	WarnFailedItems     = "FAILED_ITEMS"
	WarnJoinNotReached  = "JOIN_NOT_REACHED"
	WarnUncachedPrompt  = "UNCACHED_PROMPT"
)

// A Warning is something that went wrong and did not fail the run.
type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// IsFailure reports whether the warning tells of failures that onError handled.
func (w Warning) IsFailure() bool { return w.Code == WarnHandledFailures || w.Code == WarnFailedItems }

// A problem is one thing to warn of. Those of one code make one warning.
type problem struct {
	code, text string
	// record is where a handled failure is written, in the scope that has the problem.
	record state.Path
	// failures are the instances that failed, and step is that of the scope which committed them, or 0.
	failures []event.Instance
	step     int
	// inReadySubgraph is true for a failure that a retry of format 1 passed over.
	inReadySubgraph bool
}

// Warnings returns the failures that onError handled, the prompts that could cost less and, once the run has
// completed, the joins that were left waiting.
func (r *Run) Warnings() []Warning {
	texts := map[string][]string{}
	for _, p := range r.root.allProblems(r.Status == event.Completed) {
		texts[p.code] = append(texts[p.code], p.text)
	}
	var warnings []Warning
	for _, code := range [...]string{WarnHandledFailures, WarnFailedItems, WarnJoinNotReached} {
		all := texts[code]
		if len(all) == 0 {
			continue
		}
		message := abridge(all, "; ")
		if code == WarnHandledFailures && len(all) == 1 {
			message = "1 failure was handled: " + message
		} else if code == WarnHandledFailures {
			message = fmt.Sprintf("%d failures were handled: %s", len(all), message)
		}
		warnings = append(warnings, Warning{code, message})
	}
	return append(warnings, r.uncachedWarnings()...)
}

// abridge joins the first few of texts, and counts the rest.
func abridge(texts []string, separator string) string {
	const most = 8
	if len(texts) > most {
		texts = append(slices.Clip(texts[:most]), fmt.Sprintf("and %d more", len(texts)-most))
	}
	return strings.Join(texts, separator)
}

// anyHandled reports whether any of problems is a failure that onError handled.
func anyHandled(problems []problem) bool {
	return slices.ContainsFunc(problems, func(p problem) bool { return p.code != WarnJoinNotReached })
}

func problemsOf(tasks []*Task) (all []problem) {
	for _, t := range tasks {
		all = append(all, t.problems()...)
	}
	return all
}

// problems returns those of a task, and of the items or the subgraph inside it.
func (t *Task) problems() (all []problem) {
	switch {
	case t.Status == event.Handled:
		text := fmt.Sprintf("%s (%s)", t.Instance.Authored(), t.Failure.Code)
		failures := []event.Instance{t.Instance}
		return []problem{{code: WarnHandledFailures, text: text, record: t.Node.OnError.Output, failures: failures}}
	case t.child != nil:
		for _, p := range t.child.allProblems(t.Status == event.Completed) {
			if t.Status == event.Completed && p.record != nil {
				final, _ := t.child.committed() // a graph finishes only once this has been checked
				if !final.Lookup(p.record).Exists() {
					continue // a subgraph that completes without the record of a failure has made it good
				}
				p.inReadySubgraph = t.child.graph.Ready
			}
			p.record = nil
			p.step = 0
			all = append(all, p)
		}
		return all
	}
	var failed []*Task
	var failures []event.Instance
	for _, item := range t.items {
		if item.Status == event.Handled {
			failed = append(failed, item)
			failures = append(failures, item.Instance)
		} else {
			all = append(all, item.problems()...)
		}
	}
	if len(failed) > 0 {
		text := fmt.Sprintf("%d of %d items of %q failed, first %s (%s)",
			len(failed), len(t.items), t.Instance.Authored(), failed[0].Instance.Authored(), failed[0].Failure.Code)
		all = append(all, problem{code: WarnFailedItems, text: text, failures: failures})
	}
	return all
}

// allProblems returns those of a graph so far. Joins that still wait count only once it has completed.
func (s *scope) allProblems(completed bool) []problem {
	all := slices.Concat(s.problems, problemsOf(s.tasks))
	if !completed {
		return all
	}
	for _, j := range s.waitingJoins() {
		// In a loop, a join that has fired before may be left with arrivals, which is no fault.
		neverRan := slices.DeleteFunc(j.missing, func(id string) bool { return s.completions[id] > 0 })
		if len(neverRan) > 0 {
			text := fmt.Sprintf("the join before %s never fired: %s did not run",
				abridge(j.targets, ", "), s.quoted(neverRan))
			all = append(all, problem{code: WarnJoinNotReached, text: text})
		}
	}
	return all
}

// erred reports whether a task let its graph go on after an error: a
// failure that was handled, or the exit code of a command with allowFailure.
func (t *Task) erred() bool {
	return t.Status == event.Handled ||
		t.Node.Type == ir.CommandNode && !t.Node.Response.JSON && t.Output.Get("exitCode").Int() != 0
}

// noteError keeps track of the latest error in a graph that its node has not since made good.
func (s *scope) noteError(committed *Task) {
	if committed.erred() {
		s.erred = committed
	} else if s.erred != nil && s.erred.Node.ID == committed.Node.ID {
		s.erred = nil
	}
}

// lastError returns what to add to the message of a graph that has run out of rounds.
func (s *scope) lastError() string {
	const mostBytes = 1000
	t := s.erred
	switch {
	case t == nil || !t.erred(): // a retry may have reopened it
		return ""
	case t.Status == event.Handled:
		return fmt.Sprintf("; its last error was in %s: %s", t.Instance, t.Failure.Message)
	}
	printed := strings.TrimSpace(t.Output.Get("stdout").Text() + t.Output.Get("stderr").Text())
	return fmt.Sprintf("; its last error was in %s: exit code %d: %s",
		t.Instance, t.Output.Get("exitCode").Int(), state.Tail(printed, mostBytes))
}
