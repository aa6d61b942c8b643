package machine_test

// This file words events, decisions and runs for the transcripts.

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/state"
)

// printDecision prints the events of a decision, and then what the runner must do, each after a ">".
func (d *driver) printDecision(decision *machine.Decision) {
	for _, e := range decision.Events {
		d.print("%s", describeEvent(&e))
	}
	if decision.Sync {
		d.print("> sync")
	}
	for _, j := range decision.Start {
		if j.Kind != machine.CopyJob {
			d.print("> %s", describeJob(j))
		}
	}
	var killed []string
	for _, j := range decision.Kill {
		killed = append(killed, nameOf(j))
	}
	if killed != nil {
		slices.Sort(killed)
		d.print("> kill %s", strings.Join(killed, " "))
	}
	// The default timeout of a run would be a line in every transcript, and say nothing.
	if decision.Wake != d.wake && decision.Wake != 0 && since(decision.Wake) < 10*time.Minute {
		d.print("> wake at %s", since(decision.Wake))
	}
	d.wake = decision.Wake
}

func since(moment event.Millis) time.Duration { return moment.Time().Sub(epoch.Time()) }

func describeEvent(e *event.Event) string {
	line := string(e.Type)
	add := func(applies bool, format string, args ...any) {
		if applies {
			line += " " + fmt.Sprintf(format, args...)
		}
	}
	add(e.Instance != "", "%s", e.Instance)
	add(e.Step > 0, "step=%d", e.Step)
	add(len(e.Nodes) > 0, "nodes=%v", e.Nodes)
	add(len(e.Joins) > 0, "joins=%v", e.Joins)
	add(len(e.Next) > 0, "next=%v", e.Next)
	add(e.Type == event.NodeExpanded, "items=%d", e.Items)
	add(e.Visit > 1, "visit=%d", e.Visit)
	add(e.Attempt > 1, "attempt=%d", e.Attempt)
	add(e.Request != nil && e.Request.Continued, "continued")
	add(e.Request != nil && e.Request.CarriesOn, "carries on")
	add(e.Output.Exists(), "output=%s", e.Output)
	add(e.Status != "", "%s", e.Status)
	add(e.Then != "", "then=%s", e.Then)
	add(e.RetryAt != 0, "at=%s", since(e.RetryAt))
	for _, w := range e.Writes {
		add(e.Error == nil, "%s=%s", w.Path, w.Value)
	}
	if e.Gate != nil {
		line += fmt.Sprintf(" gate=%s %q", e.Gate.ID, e.Gate.Prompt)
	}
	if e.Usage != nil {
		line += fmt.Sprintf(" $%g", e.Usage.CostUSD)
	}
	if e.Error != nil {
		line += fmt.Sprintf(" %s: %s", e.Error.Code, e.Error.Message)
	}
	return line
}

// nameOf returns the name by which commands refer to a job.
func nameOf(j *machine.Job) string {
	switch j.Kind {
	case machine.AskJob:
		return j.Gate.ID
	case machine.CloseJob:
		return j.Work.Workspace.ID
	}
	return string(j.Work.Instance)
}

func describeJob(j *machine.Job) string {
	switch {
	case j.Kind == machine.AskJob:
		return "ask " + nameOf(j)
	case j.Kind == machine.CloseJob:
		return fmt.Sprintf("close %s succeeded=%t", nameOf(j), j.Succeeded)
	case j.Work.Argv != nil:
		return fmt.Sprintf("start %s %q", nameOf(j), j.Work.Argv)
	}
	return fmt.Sprintf("start %s %q", nameOf(j), j.Work.Prompt)
}

func (d *driver) printRun() {
	d.print("%s, succeeded=%t, active for %s", d.run.Status, d.run.Succeeded(), d.run.Active)
	d.print("state %s", d.run.State())
	for _, gap := range d.run.Gaps() {
		d.print("gap %s %s allowed=%t: %s", gap.Instance, gap.Code, gap.Allowed, gap.Message)
	}
	for _, warning := range d.run.Warnings() {
		d.print("warning %s: %s", warning.Code, warning.Message)
	}
}

// describeRun returns all that a run shows of itself.
func describeRun(t *testing.T, run *machine.Run) string {
	var tasks func([]*machine.Task) []any
	tasks = func(all []*machine.Task) (described []any) {
		for _, task := range all {
			shown := *task
			shown.Node = nil
			described = append(described, shown, tasks(task.Parts()))
		}
		return described
	}
	v, err := state.From([]any{
		run.Summary(), run.Gates(), run.Checkpoint(), run.Events, tasks(run.Tasks()),
	})
	check(t, err)
	return v.Indented()
}
