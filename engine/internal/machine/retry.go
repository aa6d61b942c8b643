package machine

// This file says which handled failures a retry is for, and takes a run back to them. All that follows then
// comes up again, and it is reuse that spares what succeeded.

import "github.com/pi-graph/pigraph/engine/event"

// A Retry is where a retry of a run's handled failures begins.
type Retry struct {
	// Failures are those that left a gap or, if none did, all that the run warns of. So a
	// run does not go back to a failure from which it has recovered while work is missing.
	Failures []event.Instance
	// Gaps is true in the first case.
	Gaps bool
	// InPlace is true for a ready graph, in which the run itself goes back.
	// Any other is retried in a fork, and Step is the last that the fork shares.
	InPlace bool
	Step    int
	// Tries is [event.Rerun.Tries].
	Tries map[event.Instance]int
}

// Retry returns where a retry would begin, or nil if the run has no handled failure.
func (r *Run) Retry() *Retry {
	s := r.root
	retry := &Retry{InPlace: s.graph.Ready, Step: s.lastCommit()}
	add := func(step int, failures ...event.Instance) {
		retry.Failures = append(retry.Failures, failures...)
		if step > 0 && !retry.InPlace {
			retry.Step = min(retry.Step, step-1)
		}
	}
	for _, gap := range r.openGaps() {
		if gap.Kind == event.FailureGap {
			add(gap.step, gap.Instance)
		}
	}
	retry.Gaps = retry.Failures != nil
	for _, p := range s.allProblems(false) {
		if !retry.Gaps && p.failures != nil {
			add(p.step, p.failures...)
		}
	}
	if retry.Failures == nil {
		return nil
	}
	if !retry.InPlace {
		retry.Tries = r.triesWithin(retry.Failures)
	}
	return retry
}

// triesWithin counts the attempts and the setbacks of some instances, and of those inside them.
func (r *Run) triesWithin(instances []event.Instance) map[event.Instance]int {
	wanted := map[event.Instance]bool{}
	for _, in := range instances {
		wanted[in] = true
	}
	tries := map[event.Instance]int{}
	for in, count := range r.tries {
		for around := in; around != ""; around = around.Outer() {
			if wanted[around] {
				tries[in] = count + r.setbacks[in]
			}
		}
	}
	return tries
}

// OpenGaps returns the instances at which work is missing so far, even if the run has not completed.
func (r *Run) OpenGaps() (instances []event.Instance) {
	for _, gap := range r.openGaps() {
		instances = append(instances, gap.Instance)
	}
	return instances
}

// openGaps returns the gaps of the root graph, with those of a step that has not committed.
func (r *Run) openGaps() []openGap {
	gaps := r.root.finalGaps()
	if r.root.graph.Ready {
		return gaps
	}
	for _, gap := range gapsOf(r.root.tasks) {
		gap.step = r.root.step
		gaps = append(gaps, gap)
	}
	return gaps
}

// beginRetry is the part of the fold that reopens each task and item of the root graph that is or holds one of the
// failures. A subgraph begins again from nothing, and so do the nodes that come after the task in a ready graph.
// A fork is between two steps and has no tasks, unless it comes from a checkpoint that was taken in one.
func (r *Run) beginRetry(rerun *event.Rerun) {
	for in, tries := range rerun.Tries {
		r.tries[in] = tries
		delete(r.setbacks, in)
	}
	failed := map[event.Instance]bool{}
	for _, in := range rerun.Failures {
		for ; in != ""; in = in.Outer() {
			failed[in] = true
		}
	}
	s := r.root
	if s.graph.Ready {
		r.takeBackCommits(s, func(t *Task) bool { return failed[t.Instance] })
	}
	for _, t := range s.tasks {
		if !failed[t.Instance] {
			continue
		}
		for _, part := range t.withItems() {
			if failed[part.Instance] || part.Status == event.Failed {
				r.startOver(part)
			}
		}
	}
}

// startOver gives a task a fresh set of attempts and a new search for an earlier result, without its subgraph.
func (r *Run) startOver(t *Task) {
	r.tryAgain(t)
	if t.child != nil {
		r.reset(t)
	}
	t.Recall = nil
	t.edit().consent = ""
}
