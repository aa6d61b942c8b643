package viewer

// This file folds a graph's diagram, and has it laid out.

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/ir/diagram"
	"github.com/pi-graph/pigraph/pi/dag"
)

// The size of a node's card, and of the boxes that are no node.
const (
	cardWidth, cardHeight = 232, 74
	pillWidth, pillHeight = 64, 26
	joinWidth             = 112
)

const (
	frameKind    = "frame"    // the border of an open subgraph, whose start is the node's card
	implicitKind = "implicit" // a link that only a placeholder asks for
)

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
	node  *ir.Node
	edge  *ir.Edge // of a join
}

type link struct {
	diagram.Link
	// Taken counts the times that the run went this way. It is Active while that leads to work.
	Taken  int  `json:"taken,omitzero"`
	Active bool `json:"active,omitzero"`
}

// layouts keeps the pictures of one graph, by what is open in them.
type layouts struct {
	graph    *ir.Graph
	pictures map[string]*picture
}

// picture returns a new picture of g in which the given subgraphs are open.
func (l *layouts) picture(g *ir.Graph, plan *dag.Plan, open []string) *picture {
	if l.graph == nil || l.graph.Doc != g.Doc || len(l.pictures) > 16 {
		l.graph, l.pictures = g, map[string]*picture{}
	}
	key := strings.Join(open, "\x00")
	if l.pictures[key] == nil {
		if plan != nil {
			l.pictures[key] = drawPlan(plan)
		} else {
			l.pictures[key] = drawGraph(g, open)
		}
	}
	p := *l.pictures[key]
	p.Boxes, p.Links = slices.Clone(p.Boxes), slices.Clone(p.Links)
	return &p
}

// A sketch is a picture that is yet to be laid out.
type sketch struct {
	diagram.Diagram
	boxes []box
}

func (s *sketch) add(b box, parent int) int {
	switch b.Width, b.Height = pillWidth, pillHeight; {
	case b.Instance != "":
		b.Width, b.Height = cardWidth, cardHeight
	case b.Kind == diagram.Join:
		b.Width = joinWidth
	}
	s.boxes, s.Boxes = append(s.boxes, b), append(s.Boxes, diagram.Box{Kind: b.Kind, Parent: parent, Lines: []string{b.Title}, Rect: b.Rect})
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
	inOrder, last := 0, map[float64]float64{}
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

func inRows(boxes []box, note string) *picture {
	const gap = 16
	p := &picture{Note: note, Boxes: slices.DeleteFunc(boxes, func(b box) bool { return b.Instance == "" })}
	columns := int(math.Sqrt(float64(len(p.Boxes))/2)) + 1
	for i := range p.Boxes {
		b := &p.Boxes[i]
		b.X, b.Y = float64(i%columns*(cardWidth+gap)), float64(i/columns*(cardHeight+gap))
		p.Width, p.Height = max(p.Width, b.X+cardWidth), b.Y+cardHeight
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
func drawGraph(g *ir.Graph, open []string) *picture {
	whole, s := diagram.Whole(g), &sketch{}
	groups := map[int]*group{-1: {graph: g, frame: -1, edges: g.Edges}}
	shown := make([]int, len(whole.Boxes)) // the box that stands for each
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
			b.node = in.graph.Node(from.Node[len(from.Node)-1])
			b.Instance, b.Many, b.Caption = in.scope.Child(b.node.ID), from.Many, from.Lines[len(from.Lines)-1]
			if b.node.Graph != nil {
				b.Opens, b.Opened = opening(b, open)
			}
			if b.Opened != "" {
				groups[i] = &group{graph: b.node.Graph, scope: b.Opened, frame: len(s.boxes), card: b, edges: b.node.Graph.Edges}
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

// opening returns the instance that opens a card's subgraph, and the one among open that does.
func opening(b box, open []string) (opens, opened engine.Instance) {
	if opens = b.Instance; b.Many {
		opens = opens.Item(0)
	}
	for _, name := range open {
		rest, inside := strings.CutPrefix(name, string(b.Instance))
		isItem := strings.HasPrefix(rest, "[") && !strings.Contains(rest, "/")
		if inside && (b.Many && isItem || !b.Many && rest == "") {
			opened = engine.Instance(name)
		}
	}
	return opens, opened
}

// drawPlan gives a task graph a card for each subtask, in a column for each wave.
func drawPlan(plan *dag.Plan) *picture {
	s, index := &sketch{Diagram: diagram.Diagram{Across: true}}, map[string]int{}
	for _, t := range plan.Subtasks {
		index[t.ID] = s.add(box{
			Kind: string(ir.AgentNode), Title: t.Title, Caption: t.ID, Wave: t.Wave,
			Instance: engine.Instance("").Child(t.Node), node: plan.Graph.Node(t.Node),
		}, -1)
	}
	for _, e := range plan.Edges {
		l := diagram.Link{Kind: diagram.Always, From: index[e.From], To: index[e.To]}
		if l.Ranks = s.boxes[l.To].Wave - s.boxes[l.From].Wave; e.Implicit {
			l.Kind = implicitKind
		}
		s.Links = append(s.Links, l)
	}
	return s.layout()
}
