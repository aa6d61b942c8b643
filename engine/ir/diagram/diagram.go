// Package diagram draws a graph as boxes and the links between them, in Mermaid or in SVG.
// A laid-out [Diagram] also encodes as JSON, for a viewer that draws by itself.
package diagram

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/d2lang/dagro"

	"github.com/pi-graph/pigraph/engine/ir/internal/display"
)

// A Diagram is a picture of a graph. Its coordinates are zero until
// [Diagram.Layout] sets them, in pixels from the top left. Its text may hold
// anything: each renderer escapes it.
type Diagram struct {
	Title  string  `json:"title"`
	Boxes  []Box   `json:"boxes"` // a group comes before what it holds
	Links  []Link  `json:"links"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
	// Across has it laid out from left to right.
	Across bool `json:"across,omitzero"`
}

// The kinds of box, beside those named after the type of their node.
const (
	Start = "start"
	End   = "end"
	Join  = "join"  // a barrier
	Dot   = "dot"   // a hidden node, which has no lines
	Group = "graph" // holds other boxes; links touch its Start and End, never itself
)

// A Box is a node, or a point where links meet.
type Box struct {
	Kind string `json:"kind"`
	// Node is the id of the box's node, after those of the graph nodes around
	// it. It is nil for a start, an end and a join.
	Node []string `json:"node,omitzero"`
	// Parent is the index of the group around the box, or -1.
	Parent int `json:"parent"`
	// Lines are a title and then details.
	Lines []string `json:"lines"`
	// Many is true for a node that runs once for each item of a list.
	Many bool `json:"many,omitzero"`
	// A box that is given a size keeps it, and any other is made to fit its lines.
	Rect
}

// The kinds of link.
const (
	Always      = "edge"
	Conditional = "route"
	OnError     = "error" // an error route, or where a resume goes from a fail node
)

// A Link is an arrow between two boxes, given by index.
type Link struct {
	Kind  string   `json:"kind"`
	From  int      `json:"from"`
	To    int      `json:"to"`
	Lines []string `json:"lines,omitzero"`
	// Case is the index of a conditional link's case in its route, or -1 for the default.
	Case int `json:"case,omitzero"`
	// Ranks, if set, is the least number of rows by which To follows From.
	Ranks int `json:"ranks,omitzero"`
	// Points are the corners of the arrow, and Label is the room for its Lines.
	Points []Point `json:"points"`
	Label  Rect    `json:"label,omitzero"`
}

// A Point is a position.
type Point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// A Rect is an area, given by its top left corner and its size.
type Rect struct {
	Point
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

func (r Rect) center() Point { return Point{r.X + r.Width/2, r.Y + r.Height/2} }

func around(x, y, width, height float64) Rect {
	return Rect{Point{x - width/2, y - height/2}, width, height}
}

// The room that text takes, in a monospaced font of at most 13 pixels.
const (
	cellWidth  = 7.9
	labelWidth = 6.7 // in the smaller font of details and labels
	lineHeight = 16
)

// dotSize is the width and the height of a [Dot].
const dotSize = 10

// MaxLayout is the most boxes and links, together, that [Diagram.Layout] takes.
const MaxLayout = 3000

// Layout places the boxes and routes the links, by default from top to bottom.
func (d *Diagram) Layout() error {
	if size := len(d.Boxes) + len(d.Links); size > MaxLayout {
		return fmt.Errorf("the picture has %d boxes and links, and at most %d can be laid out; "+
			"Mermaid has no such limit", size, MaxLayout)
	}
	in := dagro.DefaultLayoutInput()
	in.RankSep = 40
	in.NodeSep = 36
	in.MarginX = 16
	in.MarginY = 16
	if d.Across {
		in.RankDir = "LR"
		in.RankSep = 72
	}
	for i, b := range d.Boxes {
		node := dagro.LayoutNode{ID: "n" + strconv.Itoa(i), Parent: b.Parent}
		node.Width, node.Height = d.room(b)
		in.Nodes = append(in.Nodes, node)
	}
	// The layout cannot route a link from a box to itself, so such a link goes
	// there and back through a box that is its label.
	connect := func(from, to, ranks int, label Rect) {
		edge := dagro.NewLayoutEdge(from, to)
		edge.Name = strconv.Itoa(len(in.Edges))
		edge.HasName = true
		edge.LabelPos = "c"
		edge.Width = label.Width
		edge.Height = label.Height
		edge.Minlen = float64(max(ranks, 1))
		in.Edges = append(in.Edges, edge)
	}
	back := d.backLinks()
	for i, l := range d.Links {
		label := l.room()
		switch {
		case back[i]:
			connect(l.To, l.From, l.Ranks, label)
		case l.From != l.To:
			connect(l.From, l.To, l.Ranks, label)
		default:
			turn := len(in.Nodes)
			in.Nodes = append(in.Nodes, dagro.LayoutNode{
				ID:     "n" + strconv.Itoa(turn),
				Parent: d.Boxes[l.From].Parent,
				Width:  max(label.Width, 8),
				Height: max(label.Height, 8),
			})
			connect(l.From, turn, 1, Rect{})
			connect(turn, l.To, 1, Rect{})
		}
	}
	var out dagro.LayoutOutput
	if err := dagro.LayoutTyped(&in, &out); err != nil {
		return fmt.Errorf("cannot lay out the picture: %w", err)
	}
	d.place(&out, back)
	d.widen(in.MarginX)
	return nil
}

// backLinks marks the links that close loops, and so point up. They are those
// into the box of each loop that is nearest to the start. The layout would
// search depth first, and put all but one branch of a fan-out after the loop.
func (d *Diagram) backLinks() []bool {
	back := make([]bool, len(d.Links))
	out := make([][]int, len(d.Boxes))
	for i, l := range d.Links {
		out[l.From] = append(out[l.From], i)
	}
	reach := func(from int) []int { // nearest first
		boxes := []int{from}
		seen := make([]bool, len(d.Boxes))
		seen[from] = true
		for at := 0; at < len(boxes); at++ { // the loop adds boxes
			for _, i := range out[boxes[at]] {
				if to := d.Links[i].To; !back[i] && !seen[to] {
					seen[to] = true
					boxes = append(boxes, to)
				}
			}
		}
		return boxes
	}
	if start := slices.IndexFunc(d.Boxes, func(b Box) bool { return b.Kind == Start }); start >= 0 {
		for _, head := range reach(start) {
			for _, box := range reach(head)[1:] {
				for _, i := range out[box] {
					back[i] = back[i] || d.Links[i].To == head
				}
			}
		}
	}
	return back
}

// widen makes room for links that run outside all boxes, which the layout leaves out of its size.
func (d *Diagram) widen(margin float64) {
	shift := 0.0
	for _, l := range d.Links {
		for _, p := range l.Points {
			shift = max(shift, margin-p.X)
			d.Width = max(d.Width, p.X+margin)
		}
	}
	d.Width += shift
	for i := range d.Boxes {
		d.Boxes[i].X += shift
	}
	for i, l := range d.Links {
		for j := range l.Points {
			l.Points[j].X += shift
		}
		if l.Lines != nil {
			d.Links[i].Label.X += shift
		}
	}
}

// place takes over a layout, in the order in which Layout described it.
func (d *Diagram) place(out *dagro.LayoutOutput, back []bool) {
	d.Width = out.Width
	d.Height = out.Height
	for i, n := range out.Nodes[:len(d.Boxes)] {
		d.Boxes[i].Rect = around(n.X, n.Y, n.Width, n.Height)
	}
	edges := out.Edges
	turns := out.Nodes[len(d.Boxes):]
	for i := range d.Links {
		link := &d.Links[i]
		points := edges[0].Points
		x := edges[0].X
		y := edges[0].Y
		edges = edges[1:]
		if link.From == link.To {
			points = slices.Concat(points, edges[0].Points)
			x = turns[0].X
			y = turns[0].Y
			edges = edges[1:]
			turns = turns[1:]
		}
		link.Points = make([]Point, len(points))
		for j, p := range points {
			link.Points[j] = Point(p)
		}
		if back[i] {
			slices.Reverse(link.Points)
		}
		room := link.room()
		if link.Lines != nil {
			link.Label = around(x, y, room.Width, room.Height)
		}
	}
}

func (l Link) room() Rect {
	if l.Lines == nil {
		return Rect{}
	}
	return Rect{Width: widest(l.Lines)*labelWidth + 8, Height: float64(len(l.Lines)) * lineHeight}
}

// caption returns the text to draw in a box. A group's goes into its start,
// since the layout leaves no room for it on the frame.
func (d *Diagram) caption(b Box) []string {
	if b.Kind == Start && b.Parent >= 0 {
		return d.Boxes[b.Parent].Lines
	}
	return b.Lines
}

func (d *Diagram) room(b Box) (width, height float64) {
	if b.Width > 0 {
		return b.Width, b.Height
	}
	if b.Kind == Dot {
		return dotSize, dotSize
	}
	lines := d.caption(b)
	return max(widest(lines[:1])*cellWidth, widest(lines[1:])*labelWidth) + 28, float64(len(lines))*lineHeight + 14
}

func widest(lines []string) float64 {
	cells := 0
	for _, line := range lines {
		cells = max(cells, display.Cells(display.Printable(line)))
	}
	return float64(cells)
}

// A style is how one kind of box looks.
type style struct {
	fill, stroke string
	radius       int    // in SVG
	open, close  string // in Mermaid
}

var styles = map[string]style{
	Start:     {"#e2e8f0", "#475569", 15, "([", "])"},
	End:       {"#e2e8f0", "#475569", 15, "([", "])"},
	Join:      {"#ffffff", "#0f172a", 0, "{{", "}}"},
	Dot:       {"#475569", "#475569", dotSize / 2, "((", "))"},
	Group:     {"#f8fafc", "#64748b", 10, "[", "]"},
	"agent":   {"#dbeafe", "#2563eb", 8, "(", ")"},
	"set":     {"#f1f5f9", "#64748b", 2, "[", "]"},
	"human":   {"#fef3c7", "#d97706", 8, "[/", "/]"},
	"command": {"#dcfce7", "#16a34a", 2, "[[", "]]"},
	"fail":    {"#fee2e2", errorColor, 2, "[", "]"},
	"call":    {"#f3e8ff", "#9333ea", 2, "[[", "]]"},
}

const (
	inkColor   = "#0f172a"
	linkColor  = "#475569"
	errorColor = "#dc2626"
)
