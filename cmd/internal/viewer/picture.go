package viewer

// This file folds a graph's diagram, and has it laid out.

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/ir/diagram"
)

// The size of a node's card, and of the boxes that are no node.
const (
	cardWidth, cardHeight = 232, 74
	pillWidth, pillHeight = 64, 26
	joinWidth             = 112
	dotSize               = 12
)

// frameKind is the border of an open subgraph, whose start is the node's card.
const frameKind = "frame"

// A picture is a laid-out diagram, with what a run has done in it.
type picture struct {
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
	Boxes  []box   `json:"boxes"`
	Links  []link  `json:"links"`
	// Note says why the boxes are merely in rows.
	Note string `json:"note,omitzero"`
}

type box struct {
	diagram.Rect
	Kind    string `json:"kind"`
	Title   string `json:"title"`
	Caption string `json:"caption,omitzero"`
	// Instance is set on a card. Inside an open forEach it is that of one item.
	Instance engine.Instance `json:"instance,omitzero"`
	Many     bool            `json:"many,omitzero"`
	// Opens is what to pass as "open" to see inside. Opened is what was passed.
	Opens  engine.Instance `json:"opens,omitzero"`
	Opened engine.Instance `json:"opened,omitzero"`
	Wave   int             `json:"wave,omitzero"`
	progress

	scope engine.Instance // the graph that it is in
	at    engine.Instance // that it stands for, as a card or as a dot
	edge  *ir.Edge        // of a join
	stops bool            // it is a fail node
}

type link struct {
	diagram.Link
	// Taken counts the times that the run went this way. It is Active while that leads to work.
	Taken  int  `json:"taken,omitzero"`
	Active bool `json:"active,omitzero"`
	// Implicit is true for an edge that nobody wrote. See [app.ImplicitEdges].
	Implicit bool `json:"implicit,omitzero"`
}

// A folding says how much of a graph a picture shows.
type folding struct {
	open     []string          // the instances whose subgraphs are drawn
	revealed []engine.Instance // hidden nodes that get a card all the same
}

// layouts keeps the pictures of one graph, by their folding.
type layouts struct {
	graph    *ir.Graph
	pictures map[string]*picture
}

// picture returns a new picture of g, for the caller to paint.
func (l *layouts) picture(g *ir.Graph, f folding) *picture {
	if l.graph == nil || l.graph.Doc != g.Doc || len(l.pictures) > 16 {
		l.graph = g
		l.pictures = map[string]*picture{}
	}
	key := fmt.Sprintf("%q %q", f.open, f.revealed)
	if l.pictures[key] == nil {
		if fitsInWaves(g, f) {
			l.pictures[key] = drawWaves(g, f)
		} else {
			l.pictures[key] = drawGraph(g, f)
		}
	}
	p := *l.pictures[key]
	p.Boxes = slices.Clone(p.Boxes)
	p.Links = slices.Clone(p.Links)
	return &p
}

// A sketch is a picture that is yet to be laid out.
type sketch struct {
	diagram.Diagram
	boxes []box
}

// add gives a box its size, and returns its index.
func (s *sketch) add(b box, parent int) int {
	switch {
	case b.Instance != "":
		b.Width, b.Height = cardWidth, cardHeight
	case b.Kind == diagram.Dot:
		b.Width, b.Height = dotSize, dotSize
	case b.Kind == diagram.Join:
		b.Width, b.Height = joinWidth, pillHeight
	default:
		b.Width, b.Height = pillWidth, pillHeight
	}
	s.boxes = append(s.boxes, b)
	s.Boxes = append(s.Boxes, diagram.Box{Kind: b.Kind, Parent: parent, Lines: []string{b.Title}, Rect: b.Rect})
	return len(s.boxes) - 1
}

func (s *sketch) layout() *picture {
	p := &picture{Boxes: s.boxes}
	if err := s.Layout(); err != nil {
		return inRows(s.boxes, "This graph is too large to draw with its links.")
	}
	p.Width, p.Height = s.Width, s.Height
	orient := s.orientation()
	for i, b := range s.Boxes {
		p.Boxes[i].Rect = orient(b.Rect)
	}
	for _, l := range s.Links {
		for i, point := range l.Points {
			l.Points[i] = orient(diagram.Rect{Point: point}).Point
		}
		if l.Lines != nil {
			l.Label = orient(l.Label)
		}
		p.Links = append(p.Links, link{Link: l})
	}
	return p
}

// orientation returns a function that mirrors the layout, which is blind to the
// order in which siblings were written, if that brings more of them into it.
func (s *sketch) orientation() func(diagram.Rect) diagram.Rect {
	inOrder := 0
	last := map[float64]float64{} // the place of the latest box in each rank
	for _, b := range s.Boxes {
		rank, place := b.Y, b.X
		if s.Across {
			rank, place = b.X, b.Y
		}
		if before, ok := last[rank]; ok {
			inOrder += cmp.Compare(place, before)
		}
		last[rank] = place
	}
	return func(r diagram.Rect) diagram.Rect {
		switch {
		case inOrder >= 0:
		case s.Across:
			r.Y = s.Height - r.Y - r.Height
		default:
			r.X = s.Width - r.X - r.Width
		}
		return r
	}
}

// inRows returns a picture of the cards alone, in a grid.
func inRows(boxes []box, note string) *picture {
	const gap = 16
	p := &picture{Note: note, Boxes: slices.DeleteFunc(boxes, func(b box) bool { return b.Instance == "" })}
	columns := int(math.Sqrt(float64(len(p.Boxes))/2)) + 1
	for i := range p.Boxes {
		b := &p.Boxes[i]
		b.X = float64(i % columns * (cardWidth + gap))
		b.Y = float64(i / columns * (cardHeight + gap))
		p.Width = max(p.Width, b.X+cardWidth)
		p.Height = b.Y + cardHeight
	}
	return p
}

// A group is a graph whose boxes are shown.
type group struct {
	graph *ir.Graph
	scope engine.Instance
	frame int // or -1 for the root
	card  box // of the node that runs it
	edges []*ir.Edge
}

// nextBarrier returns the edge of the group's next join box.
func (g *group) nextBarrier() *ir.Edge {
	i := slices.IndexFunc(g.edges, (*ir.Edge).IsBarrier)
	edge := g.edges[i]
	g.edges = g.edges[i+1:]
	return edge
}

// drawGraph leaves out what is inside the subgraphs that are not open.
func drawGraph(g *ir.Graph, f folding) *picture {
	whole := diagram.Whole(g)
	s := &sketch{}
	groups := map[int]*group{-1: {graph: g, frame: -1, edges: g.Edges}} // by their box in whole
	shown := make([]int, len(whole.Boxes))                              // the box that stands for each
	for i, from := range whole.Boxes {
		in := groups[from.Parent]
		if in == nil {
			shown[i] = shown[from.Parent]
			continue
		}
		b := box{Kind: from.Kind, Title: from.Lines[0], scope: in.scope}
		switch {
		case from.Kind == diagram.Start && in.frame >= 0:
			b = in.card
		case from.Kind == diagram.Join:
			b.edge = in.nextBarrier()
		case from.Node != nil:
			n := in.graph.Node(from.Node[len(from.Node)-1])
			b = f.nodeBox(n, from, in.scope)
			if b.Opened != "" {
				groups[i] = &group{graph: n.Graph, scope: b.Opened, frame: len(s.boxes), card: b, edges: n.Graph.Edges}
				b = box{Kind: frameKind}
			}
		}
		shown[i] = s.add(b, in.frame)
	}
	for _, l := range whole.Links {
		from := whole.Boxes[l.From]
		// A link that leaves a subgraph starts at its end, and none inside it does.
		owner := from.Parent
		if from.Kind == diagram.End && owner >= 0 {
			owner = whole.Boxes[owner].Parent
		}
		if groups[owner] != nil {
			l.From, l.To = shown[l.From], shown[l.To]
			s.Links = append(s.Links, l)
		}
	}
	return s.layout()
}

// nodeBox returns the card of a node, or its dot, given its box in the diagram.
func (f folding) nodeBox(n *ir.Node, drawn diagram.Box, scope engine.Instance) box {
	b := box{Kind: drawn.Kind, Title: drawn.Lines[0], scope: scope, at: scope.Child(n.ID)}
	b.stops = n.Type == ir.FailNode
	if n.Graph != nil && ir.IsGenerated(n.ID) { // a part of a parallel, whose nodes are the author's
		b.Kind, b.Opened = diagram.Dot, b.at
		return b
	}
	if n.Hidden && !slices.Contains(f.revealed, b.at) {
		b.Kind = diagram.Dot
		return b
	}
	b.Instance = b.at
	b.Many = drawn.Many
	b.Caption = drawn.Lines[len(drawn.Lines)-1]
	if n.Title != "" && !b.Many && !ir.IsGenerated(n.ID) {
		b.Caption = safe.Brief(n.ID, 80) + ", " + b.Caption
	}
	if n.Graph == nil {
		return b
	}
	b.Opens = b.at
	if b.Many {
		b.Opens = b.at.Item(0)
	}
	for _, name := range f.open {
		open := engine.Instance(name)
		if b.Many && open.IsItem() && open.Outer() == b.at || !b.Many && open == b.at {
			b.Opened = open
		}
	}
	return b
}

// fitsInWaves reports whether the picture of g says all with one column for each wave: it is a
// ready graph that nothing but its edges lead through, and no subgraph is open.
func fitsInWaves(g *ir.Graph, f folding) bool {
	branches := func(n *ir.Node) bool { return n.Route != nil || n.OnError.To != nil || ir.IsGenerated(n.ID) }
	return g.Ready && len(f.open) == 0 && !slices.ContainsFunc(g.Nodes, branches)
}

// drawWaves puts each node of a ready graph in the column after the last of those that it waits for.
func drawWaves(g *ir.Graph, f folding) *picture {
	waves := map[string]int{}
	for _, n := range g.Order() {
		for _, e := range n.In {
			for _, id := range e.From {
				waves[n.ID] = max(waves[n.ID], waves[id]+1)
			}
		}
	}
	s := &sketch{Diagram: diagram.Diagram{Across: true}}
	index := map[string]int{}
	for _, drawn := range diagram.Whole(g).Boxes {
		if len(drawn.Node) == 1 {
			n := g.Node(drawn.Node[0])
			b := f.nodeBox(n, drawn, "")
			b.Wave = waves[n.ID] + 1
			index[n.ID] = s.add(b, -1)
		}
	}
	for _, n := range g.Nodes {
		for _, e := range n.In {
			for _, id := range e.From {
				l := diagram.Link{Kind: diagram.Always, From: index[id], To: index[n.ID]}
				l.Ranks = max(waves[n.ID]-waves[id], 1)
				s.Links = append(s.Links, l)
			}
		}
	}
	return s.layout()
}
