package diagram

// This file decides what a picture of a graph shows.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/ir/internal/display"
)

// Of returns the boxes and links of a valid graph, not yet laid out. A hidden node is a [Dot],
// so that the links through it, and its routes, can still be followed.
func Of(g *ir.Graph) *Diagram { return draw(g, false) }

// Whole is like [Of], but draws hidden nodes like any other. Both leave out those that only keep a flow's books.
func Whole(g *ir.Graph) *Diagram { return draw(g, true) }

func draw(g *ir.Graph, showHidden bool) *Diagram {
	d := &drawing{Diagram: &Diagram{Title: g.Name}, parent: -1, showHidden: showHidden}
	d.addGraph(g)
	return d.Diagram
}

// A drawing adds one graph to a diagram.
type drawing struct {
	*Diagram
	showHidden bool
	parent     int      // the group that holds the graph, or -1
	scope      []string // the ids of the graph nodes around it
	// in and out are the boxes where links reach and leave each id.
	in, out map[string]int
	// passed has the nodes that get no box, with where a link to each leads instead.
	passed map[string][]string
}

// addGraph returns the boxes where g starts and ends.
func (d *drawing) addGraph(g *ir.Graph) (start, end int) {
	start = d.addBox(Box{Kind: Start, Lines: []string{"start"}})
	d.in = map[string]int{}
	d.out = map[string]int{}
	d.passed = map[string][]string{}
	var nodes []*ir.Node
	for _, n := range g.Nodes {
		if next := passesOn(n); next != nil {
			d.passed[n.ID] = next
			continue
		}
		nodes = append(nodes, n)
		d.in[n.ID], d.out[n.ID] = d.addNode(n)
	}
	end = d.addBox(Box{Kind: End, Lines: []string{"end"}})
	d.in[ir.End] = end

	d.addLinks(Link{Kind: Always, From: start}, g.Entry, "")
	for _, e := range g.Edges {
		if d.passed[e.From[0]] == nil {
			d.addEdge(e)
		}
	}
	for _, n := range nodes {
		d.addExits(n)
	}
	return start, end
}

// passesOn returns what follows n, if n only keeps the books of a flow and decides nothing. Otherwise it returns nil.
func passesOn(n *ir.Node) []string {
	switch {
	case !ir.IsGenerated(n.ID), n.Type != ir.SetNode, n.Route != nil, n.OnError.To != nil, len(n.Out) > 1:
		return nil
	case n.Out == nil:
		return []string{ir.End}
	case n.Out[0].IsBarrier():
		return nil
	}
	return n.Out[0].To
}

// addNode returns the boxes where links reach and leave a node.
func (d *drawing) addNode(n *ir.Node) (in, out int) {
	path := slices.Concat(d.scope, []string{n.ID})
	if n.Hidden && !d.showHidden {
		dot := d.addBox(Box{Kind: Dot, Node: path})
		return dot, dot
	}
	box := d.addBox(Box{Kind: string(n.Type), Node: path, Lines: describe(n), Many: n.ForEach != nil})
	if n.Graph == nil {
		return box, box
	}
	inner := &drawing{Diagram: d.Diagram, showHidden: d.showHidden, parent: box, scope: path}
	return inner.addGraph(n.Graph)
}

func (d *drawing) addEdge(e *ir.Edge) {
	from := d.out[e.From[0]]
	if e.IsBarrier() {
		title := "wait for all"
		if e.Active {
			title = "wait for active"
		}
		from = d.addBox(Box{Kind: Join, Lines: []string{title}})
		for _, id := range e.From {
			d.Links = append(d.Links, Link{Kind: Always, From: d.out[id], To: from})
		}
	}
	d.addLinks(Link{Kind: Always, From: from}, e.To, "")
}

// addExits draws the ways out of a node other than its edges.
func (d *drawing) addExits(n *ir.Node) {
	from := d.out[n.ID]
	if n.Type == ir.FailNode {
		d.addLinks(Link{Kind: OnError, From: from}, n.ResumeAt, "on resume")
		return
	}
	var otherwise []string
	if n.Out == nil {
		otherwise = []string{ir.End}
	}
	if n.Route == nil {
		d.addLinks(Link{Kind: Always, From: from}, otherwise, "")
	} else {
		for i, c := range n.Route.Cases {
			label := "if " + c.Label()
			if i > 0 {
				label = "else " + label
			}
			d.addLinks(Link{Kind: Conditional, From: from, Case: i}, c.To, label)
		}
		if n.Route.Default != nil {
			otherwise = n.Route.Default
		}
		d.addLinks(Link{Kind: Conditional, From: from, Case: -1}, otherwise, "else")
	}
	d.addLinks(Link{Kind: OnError, From: from}, n.OnError.To, "on error")
}

func (d *drawing) addBox(b Box) int {
	b.Parent = d.parent
	d.Boxes = append(d.Boxes, b)
	return len(d.Boxes) - 1
}

// addLinks adds a copy of l for each target.
func (d *drawing) addLinks(l Link, targets []string, label string) {
	l.Lines = wrap(display.Clip(label, 200), 36)
	seen := map[string]bool{}
	for queue := slices.Clone(targets); len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		switch {
		case seen[id]:
		case d.passed[id] != nil:
			queue = append(queue, d.passed[id]...)
		default:
			l.To = d.in[id]
			d.Links = append(d.Links, l)
		}
		seen[id] = true
	}
}

// describe returns the lines of a node's box.
func describe(n *ir.Node) []string {
	details := []string{string(n.Type)}
	if n.Graph != nil && ir.IsGenerated(n.ID) {
		details = []string{"at its own pace"}
	}
	add := func(applies bool, text string) {
		if applies {
			details = append(details, text)
		}
	}
	add(n.Reviewer, "reviewer")
	add(n.Context.Mode != ir.Isolated, n.Context.Mode)
	add(n.Type == ir.HumanNode, n.Kind)
	add(n.Function != "", display.Clip(n.Function, 40))
	add(n.Workspace != nil, "workspace")
	add(n.OnError.Strategy == ir.Continue, "continues on error")
	lines := []string{display.Clip(n.Label(), 80), strings.Join(details, ", ")}
	if each := n.ForEach; each != nil {
		lines = append(lines, display.Clip(fmt.Sprintf("for each %s in %s", each.As, each.Path), 80))
	}
	return lines
}

// wrap breaks text at spaces into lines of about the given length.
func wrap(text string, length int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		last := len(lines) - 1
		if last >= 0 && len(lines[last])+len(word) < length {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
