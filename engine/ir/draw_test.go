package ir_test

import (
	"encoding/xml"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/ir/diagram"
	"github.com/pi-graph/pigraph/engine/state"
)

func TestMermaid(t *testing.T) {
	golden(t, "everything.mmd", diagram.Of(mustCompile(t, state.MustParse(readFile(t, "everything.json")))).Mermaid())
}

func TestIDsStayText(t *testing.T) {
	const id = "a\"<b>`&]) --> %% direction TB"
	doc := sketch(`'entry': 'x', 'nodes': {'x': {}}`)
	g := mustCompile(t,
		doc.With("entry", state.String(id)).With("nodes", state.Object().With(id, doc.Get("nodes").Get("x"))))
	const want = `n1("a#34;#60;b#62;#96;#38;#93;#41; #45;#45;#62; #37;#37; direction#32;TB<br/>agent")`
	if got := diagram.Of(g).Mermaid(); !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
	picture, err := diagram.Of(g).SVG()
	if err != nil {
		t.Fatal(err)
	}
	var parsed struct {
		Texts []string `xml:"g>text"`
	}
	if err := xml.Unmarshal([]byte(picture), &parsed); err != nil || !slices.Contains(parsed.Texts, id) {
		t.Errorf("got %q, %v", parsed.Texts, err)
	}
}

// gap is how far a point lies outside a rectangle, or less than 0 if inside.
func gap(r diagram.Rect, p diagram.Point) float64 {
	return max(r.X-p.X, p.X-r.X-r.Width, r.Y-p.Y, p.Y-r.Y-r.Height)
}

func TestLayoutJoinsItsBoxes(t *testing.T) {
	docs := []state.Value{state.MustParse(readFile(t, "everything.json"))}
	for _, c := range recorded(t, "run.jsonl") {
		docs = append(docs, c.Get("graph"))
	}
	for _, doc := range docs {
		d := diagram.Of(mustCompile(t, doc))
		if err := d.Layout(); err != nil {
			t.Fatalf("%s: %v", d.Title, err)
		}
		for _, l := range d.Links {
			if math.Abs(gap(d.Boxes[l.From].Rect, l.Points[0])) > 1 ||
				math.Abs(gap(d.Boxes[l.To].Rect, l.Points[len(l.Points)-1])) > 1 {
				t.Errorf("%s: link %+v does not touch its boxes", d.Title, l)
			}
		}
		for _, b := range d.Boxes {
			frame := diagram.Rect{Width: d.Width, Height: d.Height}
			if b.Parent >= 0 {
				frame = d.Boxes[b.Parent].Rect
			}
			if gap(frame, b.Point) > 0 || gap(frame, diagram.Point{X: b.X + b.Width, Y: b.Y + b.Height}) > 0 {
				t.Errorf("%s: box %+v is outside its frame", d.Title, b)
			}
		}
	}
}

func TestLoopIntoAFanOutKeepsItsBranchesOnTop(t *testing.T) {
	d := diagram.Of(mustCompile(t,
		sketch(`'entry': ['a', 'b'], 'nodes': {'a': {}, 'b': {}, 'b2': {}, 'b3': {}, 'judge': {}},
		'edges': [{'from': 'b', 'to': 'b2'}, {'from': 'b2', 'to': 'b3'}, {'from': ['a', 'b3'], 'to': 'judge'}],
		'routes': [{'from': 'judge',
			'cases': [{'when': {'path': 'outputs.judge', 'op': 'truthy'}, 'to': ['a', 'b']}]}]`)))
	if err := d.Layout(); err != nil {
		t.Fatal(err)
	}
	for _, l := range d.Links {
		from := d.Boxes[l.From]
		to := d.Boxes[l.To]
		if again := l.Kind == diagram.Conditional && l.Case == 0; again != (to.Y < from.Y) {
			t.Errorf("the link from %q to %q points the wrong way", from.Lines[0], to.Lines[0])
		}
	}
}

func TestTooLargeForSVG(t *testing.T) {
	if _, err := diagram.Of(mustCompile(t, large(2000))).SVG(); err == nil ||
		!strings.Contains(err.Error(), "Mermaid") {
		t.Errorf("got %v", err)
	}
}

func TestTitlesAndHiddenNodes(t *testing.T) {
	g := mustCompile(t, sketch(`'entry': 'a', 'edges': [{'from': 'a', 'to': 'plumbing'}],
		'nodes': {'a': {'title': 'Write the draft'}, 'plumbing': {'hidden': true}}`))
	picture, err := diagram.Of(g).SVG()
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{picture, diagram.Of(g).Mermaid()} {
		if !strings.Contains(text, "Write the draft") || strings.Contains(text, "plumbing") {
			t.Errorf("got %s", text)
		}
	}
	if whole := diagram.Whole(g).Mermaid(); !strings.Contains(whole, "plumbing") {
		t.Errorf("got %s", whole)
	}
}
