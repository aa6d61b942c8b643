package diagram

import "testing"

func TestLinksStayInThePicture(t *testing.T) {
	var d Diagram
	for range 5 {
		d.Boxes = append(d.Boxes, Box{Kind: "agent", Parent: -1, Lines: []string{"node"}})
	}
	label := []string{"a condition that is much wider than its box"}
	d.Links = []Link{
		{From: 0, To: 1},
		{From: 1, To: 2},
		{From: 3, To: 0},
		{From: 2, To: 4, Lines: label},
		{From: 2, To: 3, Lines: label},
	}
	if err := d.Layout(); err != nil {
		t.Fatal(err)
	}
	for _, l := range d.Links {
		for _, p := range l.Points {
			if p.X <= 0 || p.X >= d.Width {
				t.Errorf("link %d to %d passes x = %v, in a width of %v", l.From, l.To, p.X, d.Width)
			}
		}
	}
}
