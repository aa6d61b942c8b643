package diagram

// This file writes a diagram as Mermaid.

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pi-graph/pigraph/engine/ir/internal/display"
)

// Mermaid returns the diagram as a Mermaid flowchart. It needs no layout.
func (d *Diagram) Mermaid() string {
	var out strings.Builder
	out.WriteString("flowchart LR\n")
	inside := map[int][]int{}
	used := map[string]bool{}
	for i, b := range d.Boxes {
		inside[b.Parent] = append(inside[b.Parent], i)
	}
	var declare func(parent int, indent string)
	declare = func(parent int, indent string) {
		for _, i := range inside[parent] {
			b := d.Boxes[i]
			if b.Kind == Group {
				fmt.Fprintf(&out, "%ssubgraph n%d[%s]\n", indent, i, mermaidLabel(b.Lines, ", "))
				declare(i, indent+"  ")
				fmt.Fprintf(&out, "%send\n", indent)
				continue
			}
			used[b.Kind] = true
			s := styles[b.Kind]
			label := mermaidLabel(b.Lines, "<br/>")
			fmt.Fprintf(&out, "%sn%d%s%s%s:::is_%s\n", indent, i, s.open, label, s.close, b.Kind)
		}
	}
	declare(-1, "  ")

	var failing []string
	for i, l := range d.Links {
		arrow := "-.->"
		switch l.Kind {
		case Always:
			arrow = "-->"
		case OnError:
			failing = append(failing, strconv.Itoa(i))
		}
		if l.Lines != nil {
			arrow += "|" + mermaidLabel(l.Lines, "<br/>") + "|"
		}
		fmt.Fprintf(&out, "  n%d %s n%d\n", l.From, arrow, l.To)
	}
	if failing != nil {
		fmt.Fprintf(&out, "  linkStyle %s stroke:%s\n", strings.Join(failing, ","), errorColor)
	}
	for _, kind := range slices.Sorted(maps.Keys(used)) {
		fmt.Fprintf(&out,
			"  classDef is_%s fill:%s,stroke:%s,color:%s\n", kind, styles[kind].fill, styles[kind].stroke, inkColor)
	}
	return out.String()
}

func mermaidLabel(lines []string, separator string) string {
	if len(lines) == 0 {
		return `" "` // Mermaid refuses an empty label
	}
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = mermaidText(line)
	}
	return `"` + strings.Join(escaped, separator) + `"`
}

// mermaidText writes as an entity each character that could mean something to
// Mermaid, or to the Markdown and HTML that it reads in a label.
func mermaidText(s string) string {
	runes := []rune(display.Printable(s))
	word := func(i int) bool {
		return 0 <= i && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	var out strings.Builder
	for i, r := range runes {
		switch {
		case r == ' ' && strings.HasSuffix(out.String(), "direction"): // a keyword even inside quotes
			out.WriteString("#32;")
		case word(i), i > 0 && strings.ContainsRune(" ,=!/?", r),
			strings.ContainsRune("_.-", r) && word(i-1) && word(i+1):
			out.WriteRune(r)
		default:
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}
