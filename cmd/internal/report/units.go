// Package report turns runs into text for a person or a model: the summary
// first, and bounded where the data is not. All of it is safe for a terminal.
package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/state"
)

// Count spells a number of things, as in "1 step" and "2 steps".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Cost spells dollars.
func Cost(usd float64) string { return event.Dollars(usd) }

// Spend spells tokens, the share of the input that was read from a cache, and cost.
func Spend(u engine.Usage) string {
	tokens := Count(u.Tokens(), "token")
	if u.CacheReadTokens > 0 {
		tokens += fmt.Sprintf(" (%d%% of input cached)", 100*u.CacheReadTokens/(u.Tokens()-u.OutputTokens))
	}
	return tokens + ", " + event.MarkedCost(u.CostUSD, u.SubscriptionUSD)
}

// TotalSpend spells what a run has spent and, for a fork, the part that is its own.
func TotalSpend(s engine.Summary) string {
	if s.Inherited.Tokens() == 0 && s.Inherited.CostUSD == 0 {
		return Spend(s.Usage)
	}
	return Spend(s.Usage) + " (its own: " + Spend(s.Usage.Beyond(s.Inherited)) + ")"
}

// Duration spells a time with no more digits than a person cares for.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(d, 0).Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// Effort spells the time that something took and, if it used a model, its spend.
func Effort(d time.Duration, u engine.Usage) string {
	if u.Tokens() == 0 && u.CostUSD == 0 {
		return Duration(d)
	}
	return Duration(d) + ", " + Spend(u)
}

// Bytes spells a size.
func Bytes(n int) string {
	switch {
	case n < 1<<10:
		return fmt.Sprintf("%d B", n)
	case n < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
}

// Names joins names with commas, giving only a count of those past the tenth.
func Names[S ~string](names []S) string {
	const most = 10
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, safe.Brief(string(name), 60))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}

// Bound cuts text to at most maxBytes, ending with a line that says so and,
// if it fits, how to see the rest. Zero is no bound.
func Bound(text string, maxBytes int, rest string) string {
	if maxBytes <= 0 || len(text) <= maxBytes {
		return text
	}
	note := fmt.Sprintf("\n… cut from %s; %s\n", Bytes(len(text)), rest)
	return state.Head(text, max(maxBytes-len(note), maxBytes/2)) + note
}

// Table lines up rows of cells. The last cell of a row may be of any width.
func Table(rows [][]string) string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], safe.Width(safe.Line(cell)))
		}
	}
	var b strings.Builder
	for _, row := range rows {
		var line strings.Builder
		last := len(row) - 1
		for i, cell := range row[:last] {
			line.WriteString(safe.Pad(safe.Line(cell), widths[i]+2))
		}
		b.WriteString(strings.TrimRight(line.String()+safe.Line(row[last]), " ") + "\n")
	}
	return b.String()
}

// indent puts a margin before each line of safe text, and ends it with a newline.
func indent(text, margin string) string {
	return margin + strings.ReplaceAll(strings.TrimRight(safe.Text(text), "\n"), "\n", "\n"+margin) + "\n"
}

// Failure spells a failure on one line, with at most the given columns of its message.
func Failure(f *engine.Failure, columns int) string { return safe.Brief(f.Message, columns) + code(f) }

func code(f *engine.Failure) string {
	if f.Code == "" {
		return ""
	}
	return " [" + safe.Line(f.Code) + "]"
}
