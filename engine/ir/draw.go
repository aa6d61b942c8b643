package ir

// This file decides what a picture of a graph shows.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir/diagram"
)

// Mermaid returns a valid graph as a Mermaid flowchart.
func Mermaid(g *Graph) string { return Diagram(g).Mermaid() }

// SVG returns a picture of a valid graph. It fails for one that is too large to lay out.
func SVG(g *Graph) (string, error) { return Diagram(g).SVG() }

// Diagram returns the boxes and links of a valid graph, not yet laid out.
func Diagram(g *Graph) *diagram.Diagram {
	d := &diagram.Diagram{Title: g.Name}
	(&drawing{Diagram: d, parent: -1}).graph(g)
	return d
}

// A drawing adds one graph to a diagram.
type drawing struct {
	*diagram.Diagram
	parent int
	scope  []string
	// in and out are the boxes where links reach and leave each id.
	in, out map[string]int
}

// graph returns the boxes where g starts and ends.
func (d *drawing) graph(g *Graph) (start, end int) {
	start = d.box(diagram.Box{Kind: diagram.Start, Lines: []string{"start"}})
	d.in, d.out = map[string]int{}, map[string]int{}
	for _, n := range g.Nodes {
		box := diagram.Box{Kind: string(n.Type), Node: slices.Concat(d.scope, []string{n.ID}), Lines: caption(n), Many: n.ForEach != nil}
		i := d.box(box)
		d.in[n.ID], d.out[n.ID] = i, i
		if n.Graph != nil {
			d.in[n.ID], d.out[n.ID] = (&drawing{Diagram: d.Diagram, parent: i, scope: box.Node}).graph(n.Graph)
		}
	}
	end = d.box(diagram.Box{Kind: diagram.End, Lines: []string{"end"}})
	d.in[End] = end

	d.link(diagram.Link{Kind: diagram.Always, From: start}, g.Entry, "")
	for _, e := range g.Edges {
		from := d.out[e.From[0]]
		if e.IsBarrier() {
			title := "wait for all"
			if e.Active {
				title = "wait for active"
			}
			from = d.box(diagram.Box{Kind: diagram.Join, Lines: []string{title}})
			for _, id := range e.From {
				d.Links = append(d.Links, diagram.Link{Kind: diagram.Always, From: d.out[id], To: from})
			}
		}
		d.link(diagram.Link{Kind: diagram.Always, From: from}, e.To, "")
	}
	for _, n := range g.Nodes {
		d.exits(n)
	}
	return start, end
}

// exits draws the ways out of a node other than its edges.
func (d *drawing) exits(n *Node) {
	var otherwise []string
	if n.Out == nil {
		otherwise = []string{End}
	}
	if r := n.Route; r == nil {
		d.link(diagram.Link{Kind: diagram.Always, From: d.out[n.ID]}, otherwise, "")
	} else {
		for i, c := range r.Cases {
			label := "if " + c.When.String()
			if i > 0 {
				label = "else " + label
			}
			d.link(diagram.Link{Kind: diagram.Conditional, From: d.out[n.ID], Case: i}, c.To, label)
		}
		if r.Default != nil {
			otherwise = r.Default
		}
		d.link(diagram.Link{Kind: diagram.Conditional, From: d.out[n.ID], Case: -1}, otherwise, "else")
	}
	d.link(diagram.Link{Kind: diagram.OnError, From: d.out[n.ID]}, n.OnError.To, "on error")
}

func (d *drawing) box(b diagram.Box) int {
	b.Parent = d.parent
	d.Boxes = append(d.Boxes, b)
	return len(d.Boxes) - 1
}

// link adds a copy of l for each target.
func (d *drawing) link(l diagram.Link, targets []string, label string) {
	l.Lines = wrap(clip(label, 200), 36)
	seen := map[string]bool{}
	for _, id := range targets {
		if !seen[id] {
			seen[id], l.To = true, d.in[id]
			d.Links = append(d.Links, l)
		}
	}
}

func caption(n *Node) []string {
	details := []string{string(n.Type)}
	add := func(applies bool, text string) {
		if applies {
			details = append(details, text)
		}
	}
	add(n.Reviewer, "reviewer")
	add(n.Context.Mode != Isolated, n.Context.Mode)
	add(n.Type == HumanNode, n.Kind)
	add(n.Function != "", clip(n.Function, 40))
	add(n.Workspace != nil, "workspace")
	add(n.OnError.Strategy == Continue, "continues on error")
	lines := []string{clip(n.ID, 80), strings.Join(details, ", ")}
	if each := n.ForEach; each != nil {
		lines = append(lines, clip(fmt.Sprintf("for each %s in %s", each.As, each.Path), 80))
	}
	return lines
}

// wrap breaks text at spaces into lines of about the given length.
func wrap(text string, length int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < length {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
