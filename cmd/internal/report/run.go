package report

// This file describes a run as it stands.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app"
)

// Title names a run's graph, and marks a rehearsal.
func Title(graph string, rehearsal bool) string {
	graph = safe.Brief(graph, 60)
	if rehearsal {
		return graph + " (rehearsal)"
	}
	return graph
}

// Headline says in one line how an execution ended.
func Headline(o *app.Outcome) string {
	r := o.Run
	return fmt.Sprintf("%s %s: %s, %s, %s (run %s)\n",
		Title(r.Graph.Name, r.Info.Rehearsal()), Standing(o.Summary, journal.Idle),
		Count(r.Step(), "step"), Duration(r.Active), TotalSpend(o.Summary), safe.Line(r.ID))
}

// Problems gives what a run reused and waits for, and its error, warnings and gaps unless its own account has them.
func Problems(o *app.Outcome) string {
	text := reused(o.Summary) + Waits(o.Summary) + flagged(o.Summary)
	if o.Account != nil && o.Account.Explained {
		return text
	}
	return text + problems(o.Run.Failure, o.Summary.Warnings) + Gaps(o.Summary.Gaps)
}

// flagged says which condition has flagged a run, if one has.
func flagged(s engine.Summary) string {
	if s.FlaggedBy == "" {
		return ""
	}
	return "flagged by failIf: " + safe.Brief(s.FlaggedBy, 500) + "\n"
}

// Gaps lists the work that a completed run lacks.
func Gaps(gaps []engine.Gap) string {
	const most = 10
	var b strings.Builder
	for _, g := range gaps[:min(len(gaps), most)] {
		place := safe.Line(string(g.Instance.Authored()))
		if g.Item.Exists() {
			place += " (" + safe.Brief(g.Item.String(), 60) + ")"
		}
		fmt.Fprintf(&b, "gap: %s: %s\n", place, Failure(&engine.Failure{Code: g.Code, Message: g.Message}, 200))
	}
	if len(gaps) > most {
		fmt.Fprintf(&b, "gap: and %d more, which --json lists\n", len(gaps)-most)
	}
	return b.String()
}

func problems(f *engine.Failure, warnings []engine.Warning) (text string) {
	if f != nil {
		text = "error: " + strings.TrimSpace(Bound(safe.Text(f.Message), 4096, "--json has it all")) + code(f) + "\n"
		if f.Patch != "" && !strings.Contains(text, f.Patch) {
			text += "Its changes are kept in " + safe.Line(f.Patch) + "\n"
		}
	}
	for _, w := range warnings {
		text += "warning: " + safe.Brief(w.Message, 500) + " [" + w.Code + "]\n"
	}
	return text
}

// Result shows a run's result within the bounds that its graph sets. A result
// that is one text is shown bare, so that it can be saved or piped.
func Result(r *engine.Run) string { return resultWithin(r, r.Graph.Result.MaxBytes) }

// SavedResult is like [Result], for a file or a pipe. Nobody would see there that
// the text was cut, so only a bound that the graph's author wrote applies.
func SavedResult(r *engine.Run) string {
	return resultWithin(r, r.Graph.Doc.Get("result").Get("maxBytes").Int())
}

func resultWithin(r *engine.Run, maxBytes int) string {
	var text string
	result := r.Result()
	if result.Exists() {
		sole := result
		for sole.Kind() == state.ObjectKind && sole.Len() == 1 {
			sole = sole.Get(sole.Keys()[0])
		}
		if sole.Kind() == state.StringKind {
			result = sole
		}
		text = Value(result)
	}
	if r.Graph.Result.IncludeState {
		text += "state: " + Value(r.State())
	}
	return Bound(text, maxBytes, "inspect the run, or use --json, for the rest")
}

// Value shows a text as it is and any other value as JSON.
func Value(v state.Value) string { return strings.TrimSuffix(safe.Text(v.Display()), "\n") + "\n" }

// Answers says what a gate accepts.
func Answers(g engine.Gate) string {
	switch g.Kind {
	case "confirm":
		return "yes or no"
	case "select":
		return "one of " + Names(g.Options)
	}
	return "text or JSON"
}

// Gates lists open gates with their questions.
func Gates(gates []engine.Gate) string {
	const most = 20
	var b strings.Builder
	for _, g := range gates[:min(len(gates), most)] {
		fmt.Fprintf(&b, "gate %s takes %s", safe.Line(g.ID), Answers(g))
		if g.ExpiresAt != "" {
			b.WriteString(", until " + g.ExpiresAt)
		}
		b.WriteString(":\n" + indent(Bound(g.Question(), 8192, "--json has it all"), "  "))
	}
	if len(gates) > most {
		fmt.Fprintf(&b, "and %d more, which --json lists\n", len(gates)-most)
	}
	return b.String()
}

// A Size is how much of the state one path holds.
type Size struct {
	Path  string `json:"path"`
	Type  string `json:"type"`
	Bytes int    `json:"bytes"`
}

// Inventory lists the paths of a state down to the given depth, largest first.
// It does not look into lists.
func Inventory(v state.Value, depth int) []Size {
	sizes := []Size{}
	var walk func(prefix string, v state.Value, depth int)
	walk = func(prefix string, v state.Value, depth int) {
		for key, member := range v.Members() {
			sizes = append(sizes, Size{prefix + key, member.Kind().String(), member.Size()})
			if depth > 1 && member.Kind() == state.ObjectKind {
				walk(prefix+key+".", member, depth-1)
			}
		}
	}
	walk("", v, depth)
	slices.SortStableFunc(sizes, func(a, b Size) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return sizes
}

// Sizes shows an inventory.
func Sizes(sizes []Size) string {
	rows := [][]string{{"SIZE", "TYPE", "PATH"}}
	for _, s := range sizes {
		rows = append(rows, []string{Bytes(s.Bytes), s.Type, s.Path})
	}
	return Table(rows)
}
