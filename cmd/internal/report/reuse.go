package report

// This file words what a run took from earlier ones, and what a preview says that it would.

import (
	"fmt"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/reuse"
	"github.com/pi-graph/pigraph/pi/app"
)

// Savings reads like "4 reused, 2 run, $1.20 saved". It is empty for nil.
func Savings(r *engine.Reuse) string {
	if r == nil {
		return ""
	}
	return fmt.Sprintf("%d reused, %d run, %s saved", r.Reused, r.Ran, Cost(r.SavedUSD))
}

// reused gives the lines of a summary about what the run took from earlier ones, and where it was told to stop.
func reused(s engine.Summary) (text string) {
	if s.Reuse != nil {
		text = Savings(s.Reuse) + "\n"
		if len(s.Reuse.InPlace) > 0 {
			var names []string
			for _, in := range s.Reuse.InPlace {
				names = append(names, string(in.Authored()))
			}
			text += "taken as still in place: " + Names(names) + "\n"
		}
	}
	if s.StoppedAfter != "" {
		text += "stopped after " + safe.Line(string(s.StoppedAfter.Authored())) + ", as asked\n"
	}
	return text
}

// Recalled says where an attempt's result came from, or why it had to run. It is empty for nil.
func Recalled(r *engine.Recall) string {
	switch {
	case r == nil:
		return ""
	case !r.Reused:
		return "ran because " + safe.Brief(r.Why, 300)
	}
	text := "reused from run " + safe.Line(r.Run)
	if r.Saved.CostUSD > 0 {
		text += ", " + Cost(r.Saved.CostUSD) + " saved"
	}
	if r.Why != "" {
		text += "; " + safe.Brief(r.Why, 300)
	}
	return text
}

// Paused shows what a run that has paused has to show: the output of the node that it stopped after, and its gates.
func Paused(r *engine.Run) (text string) {
	if t := r.Task(r.StoppedAfter); t != nil && t.Output.Exists() {
		text = Value(t.Output)
	}
	return text + Gates(r.Gates())
}

// Preview lists what a run would do. Of the items of a forEach that fare alike, it shows the first few.
func Preview(p *app.Preview) string {
	const mostAlike = 3
	var b strings.Builder
	alike := map[string]int{}
	var order []string
	for _, f := range p.Tasks {
		group := fmt.Sprintf("%-7s %s", f.Fate, safe.Line(string(f.Instance.Authored().Plain())))
		alike[group]++
		if alike[group] == mostAlike+1 {
			order = append(order, group)
		}
		if alike[group] <= mostAlike {
			b.WriteString(forecast(f))
		}
	}
	for _, group := range order {
		fmt.Fprintf(&b, "%s: %d more, which --json lists\n", group, alike[group]-mostAlike)
	}
	fmt.Fprintf(&b, "%d would be reused, %d would run, %s would be saved\n", p.Reused, p.Run, Cost(p.SavedUSD))
	return b.String()
}

// Grounds says why a task would run, or on what terms it would be reused. It may be empty.
func Grounds(f reuse.Forecast) string {
	var grounds []string
	switch {
	case f.Why != "":
		grounds = append(grounds, safe.Brief(f.Why, 300))
	case f.InPlace:
		grounds = append(grounds, "its effects are taken as still in place")
	}
	if f.If != "" && f.Fate == reuse.WouldReuse {
		grounds = append(grounds, "if "+safe.Line(string(f.If.Authored()))+" gives what it gave before")
	}
	return strings.Join(grounds, ", ")
}

func forecast(f reuse.Forecast) string {
	text := fmt.Sprintf("%-7s %s", f.Fate, safe.Line(string(f.Instance.Authored())))
	switch grounds := Grounds(f); {
	case f.Why != "" || f.InPlace:
		text += ": " + grounds
	case grounds != "":
		text += ", " + grounds
	}
	text += "\n"
	if f.If != "" && f.Fate != reuse.WouldReuse && (f.Prompt != "" || f.Argv != nil) {
		text += "        (with a guess for what " + safe.Line(string(f.If.Authored())) + " gives)\n"
	}
	if shown := f.Prompt + safe.Words(f.Argv); shown != "" {
		text += indent(Bound(shown, 4096, "--json has it all"), "        | ")
	}
	return text
}
