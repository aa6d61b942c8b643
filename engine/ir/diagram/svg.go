package diagram

// This file writes a diagram as SVG.

import (
	"fmt"
	"html"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir/internal/display"
)

// SVG lays the diagram out and returns it as a picture that stands alone, with
// no script, style sheet or link. Box i is the element with data-box="i".
func (d *Diagram) SVG() (string, error) {
	if err := d.Layout(); err != nil {
		return "", err
	}
	var out canvas
	out.printf(`<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f"`+
		` role="img" font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" text-anchor="middle">`,
		d.Width, d.Height)
	out.printf(`<title>%s</title>`, xmlText(d.Title))
	for _, color := range []string{linkColor, errorColor} {
		out.printf(`<marker id="tip-%s" viewBox="0 0 10 10" refX="9" refY="5" `+
			`markerWidth="7" markerHeight="7" orient="auto">`+
			`<path d="M0 0L10 5L0 10z" fill="%s"/></marker>`, color[1:], color)
	}
	out.printf(`<rect width="100%%" height="100%%" fill="#ffffff"/>`)
	for i, b := range d.Boxes {
		if b.Kind == Group {
			out.box(i, b, nil)
		}
	}
	for _, l := range d.Links {
		out.link(l)
	}
	for i, b := range d.Boxes {
		if b.Kind != Group {
			out.box(i, b, d.caption(b))
		}
	}
	for _, l := range d.Links {
		if l.Lines != nil {
			out.rect(l.Label, `rx="3" fill="#ffffff" fill-opacity="0.9"`)
			out.text(l.Label.center(), l.Lines, fmt.Sprintf(`font-size="11" fill="%s"`, l.color()))
		}
	}
	out.printf(`</svg>`)
	return out.String(), nil
}

type canvas struct{ strings.Builder }

func (c *canvas) printf(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func (c *canvas) rect(r Rect, attributes string) {
	c.printf(`<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" %s/>`, r.X, r.Y, r.Width, r.Height, attributes)
}

// text centres lines on a point. Each line takes the attributes at its index, or the last.
func (c *canvas) text(at Point, lines []string, attributes ...string) {
	for i, line := range lines {
		y := at.Y + (float64(i)-float64(len(lines)-1)/2)*lineHeight + 4
		c.printf(`<text x="%.1f" y="%.1f" %s>%s</text>`, at.X, y, attributes[min(i, len(attributes)-1)], xmlText(line))
	}
}

func (c *canvas) box(index int, b Box, caption []string) {
	s := styles[b.Kind]
	look := fmt.Sprintf(`rx="%d" fill="%s" stroke="%s"`, s.radius, s.fill, s.stroke)
	c.printf(`<g data-box="%d">`, index)
	if b.Many { // a second card behind the first
		c.rect(Rect{Point{b.X + 4, b.Y + 4}, b.Width, b.Height}, look)
	}
	c.rect(b.Rect, look)
	c.text(b.center(), caption, `font-size="13" font-weight="bold" fill="`+inkColor+`"`,
		`font-size="11" fill="`+linkColor+`"`)
	c.printf(`</g>`)
}

// link draws a line through the points, with its corners rounded.
func (c *canvas) link(l Link) {
	var path strings.Builder
	last := len(l.Points) - 1
	for i, p := range l.Points {
		switch i {
		case 0:
			fmt.Fprintf(&path, "M%.1f %.1f", p.X, p.Y)
		case last:
			fmt.Fprintf(&path, "L%.1f %.1f", p.X, p.Y)
		default:
			before := l.Points[i-1]
			after := l.Points[i+1]
			fmt.Fprintf(&path, "L%.1f %.1fQ%.1f %.1f %.1f %.1f",
				(before.X+p.X)/2, (before.Y+p.Y)/2, p.X, p.Y, (p.X+after.X)/2, (p.Y+after.Y)/2)
		}
	}
	dashes := ""
	if l.Kind != Always {
		dashes = ` stroke-dasharray="5 3"`
	}
	c.printf(`<path d="%s" fill="none" stroke="%s" stroke-width="1.2"%s marker-end="url(#tip-%s)"/>`,
		path.String(), l.color(), dashes, l.color()[1:])
}

func (l Link) color() string {
	if l.Kind == OnError {
		return errorColor
	}
	return linkColor
}

func xmlText(s string) string { return html.EscapeString(display.Printable(s)) }
