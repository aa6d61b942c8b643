package report

// This file words what is done to a live run, and what that is doing.

import (
	"cmp"
	"fmt"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi/app"
)

// Detached says that a run goes on in the background, and how to follow it.
func (spell Voice) Detached(d *app.Detached) string {
	where := "the background"
	if d.PID != 0 {
		where += fmt.Sprintf(", as process %d", d.PID)
	}
	return fmt.Sprintf("Run %s goes on in %s.\n", safe.Line(d.RunID), where) +
		spell.Remedies(app.Remedy{Action: app.ActionWatch, Run: d.RunID})
}

// Steered says whether an agent has read a message.
func Steered(s *app.Steered) string {
	name := activeName(s.Instance)
	if s.Read {
		return "read by " + name + "\n"
	}
	return "queued for " + name + ", which has not answered it yet\n"
}

// NodeStopped says what has followed the cancel of one node.
func NodeStopped(s *app.NodeStopped) string {
	name := activeName(s.Instance)
	switch s.Status {
	case engine.Handled, engine.Completed:
		return name + " is cancelled, which onError handles\n"
	case engine.Failed:
		return name + " is cancelled, and has failed\n"
	}
	return name + " is cancelled, and fails when the run goes on\n"
}

// Steering says what an event has done to a node at someone's word. It is empty for any other event.
func Steering(e *engine.Event) string {
	switch e.Type {
	case engine.NodeSteered:
		return "is steered" + by(e.Steer.By) + ": " + safe.Brief(e.Steer.Text, 200)
	case engine.NodeCancelled:
		return "is cancelled" + by(e.By)
	}
	return ""
}

// steerNote says who sent an agent a message, and whether it has been read.
func steerNote(s engine.Steer) string {
	if s.Read {
		return "steered" + by(s.By)
	}
	return "steered" + by(s.By) + ", not read"
}

func by(who string) string {
	if who == "" {
		return ""
	}
	return " by " + safe.Line(who)
}

// mostActive is how many fan-outs, and how many workers, are listed as text.
const mostActive = 20

// Activity lists the fan-outs of a live run, and what is running. It is empty for nil.
func Activity(a *app.Activity) string {
	if a == nil {
		return ""
	}
	var rows [][]string
	for _, f := range a.FanOuts {
		counts := fmt.Sprintf("%d done, %d running, %d queued, %d failed", f.Done, f.Running, f.Queued, f.Failed)
		if f.Waiting > 0 {
			counts += fmt.Sprintf(", %d waiting", f.Waiting)
		}
		rows = append(rows, []string{activeName(f.Instance), counts})
	}
	text := section("items", rows)
	rows = nil
	for _, w := range a.Working {
		doing := string(w.Type)
		switch {
		case w.Tool != "":
			doing = "using " + w.Tool
		case w.Type == ir.AgentNode:
			doing = "asking its model"
		}
		if w.Unread > 0 {
			doing += ", " + Count(w.Unread, "message") + " queued"
		}
		rows = append(rows, []string{activeName(w.Instance), Duration(millis(w.AgeMs)), doing})
	}
	return text + section("running", rows)
}

// activeName returns an instance as its author would name it, unless that leaves nothing.
func activeName(in engine.Instance) string { return safe.Line(string(cmp.Or(in.Authored(), in))) }

func section(title string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	text := title + ":\n" + indent(Table(rows[:min(len(rows), mostActive)]), "  ")
	if len(rows) > mostActive {
		text += fmt.Sprintf("  and %d more\n", len(rows)-mostActive)
	}
	return text
}
