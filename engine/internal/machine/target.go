package machine

// This file finds the task that an order is for.

import (
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
)

// fits reports whether a name that a person gave stands for a task.
func (t *Task) fits(name string) bool { return t.Instance.IsNamed(event.Instance(name)) }

// Unfinished returns the tasks that have been scheduled and have not ended, each before those inside it.
func (r *Run) Unfinished() []*Task {
	return collectTasks(r.root.tasks, (*Task).inner, func(t *Task) bool { return !t.Status.Ended() })
}

// collectTasks returns the tasks that keep accepts, with those of their parts that it accepts.
func collectTasks(tasks []*Task, parts func(*Task) []*Task, keep func(*Task) bool) (kept []*Task) {
	for _, t := range tasks {
		if keep(t) {
			kept = append(append(kept, t), collectTasks(parts(t), parts, keep)...)
		}
	}
	return kept
}

// isOver reports whether a task has its outcome, though its workspace may still be closing.
func (t *Task) isOver() bool { return t.Status.Ended() || t.held != nil }

// isWorkingAgent reports whether a task is an agent that has begun, and will make another request or may.
func (t *Task) isWorkingAgent() bool {
	return t.Node.Type == ir.AgentNode && !t.fansOut() && t.Status != event.Queued && !t.isOver()
}

// AgentToSteer returns the agent at work that name stands for, or that is inside what it stands for.
// An empty name stands for the only one. The refusals are UNKNOWN_NODE and TOO_LATE.
func (r *Run) AgentToSteer(name string) (*Task, error) {
	if r.Info.Rehearsal() {
		return nil, event.Failf(event.CodeUnknownNode, "a rehearsal has no agent that could read a message")
	}
	unfinished := r.Unfinished()
	agents := slices.DeleteFunc(slices.Clone(unfinished), func(t *Task) bool { return !t.isWorkingAgent() })
	if t := r.Task(event.Instance(name)); slices.Contains(agents, t) && string(t.Instance) == name {
		return t, nil
	}
	fitting := slices.DeleteFunc(slices.Clone(agents), func(t *Task) bool {
		for t != nil && !t.fits(name) {
			t = t.outer()
		}
		return t == nil && name != ""
	})
	named := slices.IndexFunc(unfinished, func(t *Task) bool { return t.fits(name) && !t.isOver() })
	switch {
	case len(fitting) == 1:
		return fitting[0], nil
	case len(fitting) > 1:
		return nil, event.Failf(event.CodeUnknownNode,
			"%d agents are at work, so the message needs the name of one: %s", len(fitting), listTasks(fitting))
	case name == "":
		return nil, event.Failf(event.CodeUnknownNode, "no agent is at work")
	case named < 0:
		return nil, r.notUnderWay(name, agents)
	case unfinished[named].Node.Type == ir.AgentNode:
		return nil, event.Failf(event.CodeUnknownNode, "%q has not started yet", name)
	}
	return nil, event.Failf(event.CodeUnknownNode, "%q is no agent, and none is at work in it", name)
}

// TaskToCancel returns the unfinished task that name stands for. The refusals are UNKNOWN_NODE and TOO_LATE.
func (r *Run) TaskToCancel(name string) (*Task, error) {
	open := slices.DeleteFunc(r.Unfinished(), (*Task).isOver)
	var fitting []*Task
	for _, t := range open {
		if name == string(t.Instance) {
			return t, nil
		}
		if t.fits(name) && (t.outer() == nil || !t.outer().fits(name)) {
			fitting = append(fitting, t)
		}
	}
	switch len(fitting) {
	case 0:
		return nil, r.notUnderWay(name, slices.DeleteFunc(open, func(t *Task) bool { return t.Status == event.Queued }))
	case 1:
		return fitting[0], nil
	}
	return nil, event.Failf(event.CodeUnknownNode, "%q fits %d nodes: %s", name, len(fitting), listTasks(fitting))
}

// notUnderWay returns the refusal of a name that fits no unfinished task. It offers others.
func (r *Run) notUnderWay(name string, others []*Task) error {
	offer := ""
	if len(others) > 0 {
		offer = "; under way: " + listTasks(others)
	}
	all := collectTasks(r.Tasks(), (*Task).Parts, func(*Task) bool { return true })
	if slices.ContainsFunc(all, func(t *Task) bool { return t.fits(name) }) {
		return event.Failf(event.CodeTooLate, "it is too late: %q has ended%s", name, offer)
	}
	return event.Failf(event.CodeUnknownNode, "no node %q is under way%s", name, offer)
}

func listTasks(tasks []*Task) string {
	var names []string
	for _, t := range tasks {
		names = append(names, string(t.Instance))
	}
	return abridge(names, ", ")
}
