// Package clip keeps the two ends of a command's output.
package clip

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
)

// A Writer holds at most Limit bytes: the first and the last of
// those written.
type Writer struct {
	Limit int
	data  []byte // once full, its second half is a ring
	next  int    // the ring's oldest byte
	total int64
}

// Write never fails.
func (c *Writer) Write(p []byte) (int, error) {
	written := len(p)
	c.total += int64(written)
	n := min(len(p), c.Limit-len(c.data))
	c.data, p = append(c.data, p[:n]...), p[n:]
	for len(p) > 0 && c.Limit > 0 {
		ring := c.data[c.Limit/2:]
		p = p[max(0, len(p)-len(ring)):]
		n := copy(ring[c.next:], p)
		c.next, p = (c.next+n)%len(ring), p[n:]
	}
	return written, nil
}

// Text returns valid UTF-8 of at most Limit bytes, and whether any was left out.
func (c *Writer) Text() (text string, truncated bool) {
	if c.total <= int64(c.Limit) {
		if text = valid(c.data); len(text) <= c.Limit {
			return text, false
		}
	}
	head, tail := text, text // replacement characters alone made it too long
	if text == "" {
		ring := c.data[c.Limit/2:]
		head, tail = valid(c.data[:c.Limit/2]), valid(slices.Concat(ring[c.next:], ring[:c.next]))
	}
	gap := fmt.Sprintf("\n[... cut from %d bytes ...]\n", c.total)
	if 2*len(gap) > c.Limit {
		gap = ""
	}
	room := c.Limit - len(gap)
	head, tail = state.Head(head, room/2), state.Tail(tail, room-room/2)
	// A character that straddled an edge of the buffer has become a replacement.
	return strings.TrimSuffix(head, replacement) + gap + strings.TrimPrefix(tail, replacement), true
}

const replacement = "\uFFFD"

func valid(data []byte) string { return strings.ToValidUTF8(string(data), replacement) }
