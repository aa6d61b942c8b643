// Package clip cuts long text, such as a command's output, and marks where it did.
package clip

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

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
	c.data = append(c.data, p[:n]...)
	p = p[n:]
	for len(p) > 0 && c.Limit > 0 {
		ring := c.data[c.Limit/2:]
		p = p[max(0, len(p)-len(ring)):]
		n := copy(ring[c.next:], p)
		c.next = (c.next + n) % len(ring)
		p = p[n:]
	}
	return written, nil
}

// Text returns what was written, and false. If that would take more than Limit bytes
// as valid UTF-8, it returns the two ends within Limit, and true.
func (c *Writer) Text() (text string, truncated bool) {
	if c.total <= int64(c.Limit) {
		text = valid(c.data)
		if len(text) <= c.Limit {
			return string(c.data), false
		}
	}
	head := text // replacement characters alone made it too long
	tail := text
	if text == "" {
		ring := c.data[c.Limit/2:]
		head = valid(c.data[:c.Limit/2])
		tail = valid(slices.Concat(ring[c.next:], ring[:c.next]))
	}
	gap := Gap(c.total, "")
	if 2*len(gap) > c.Limit {
		gap = ""
	}
	room := c.Limit - len(gap)
	head = state.Head(head, room/2)
	tail = state.Tail(tail, room-room/2)
	// A character that straddled an edge of the buffer has become a replacement.
	return strings.TrimSuffix(head, replacement) + gap + strings.TrimPrefix(tail, replacement), true
}

// Gap returns the line that stands where a text was cut. total is the size of the whole,
// or 0 if that is unknown, and note may be empty.
func Gap(total int64, note string) string {
	words := "cut"
	if total > 0 {
		words += fmt.Sprintf(" from %d bytes", total)
	}
	if note != "" {
		words += "; " + note
	}
	return "\n[... " + words + " ...]\n"
}

var gapPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\n\[\.\.\. cut(?: from (\d+) bytes)?(?:; .*)? \.\.\.\]\n`)
})

// WholeSize returns the total of the first [Gap] in text, and whether there is one.
func WholeSize(text string) (int64, bool) {
	match := gapPattern().FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	total, _ := strconv.ParseInt(match[1], 10, 64) // 0 if it gives none
	return total, true
}

// Shorten returns the two ends of text around gap, in at most limit bytes unless gap alone takes more.
// If text has been cut already, gap takes the place of its [Gap].
func Shorten(text, gap string, limit int) string {
	head := state.Head(text, len(text)/2)
	tail := text[len(head):]
	if at := gapPattern().FindStringIndex(text); at != nil {
		head = text[:at[0]]
		tail = text[at[1]:]
	}
	room := limit - len(gap)
	head = state.Head(head, max(room/2, room-len(tail)))
	return head + gap + state.Tail(tail, room-len(head))
}

const replacement = "\uFFFD"

func valid(data []byte) string { return strings.ToValidUTF8(string(data), replacement) }

// Head cuts s to at most n bytes, and shows that it did if there is room.
func Head(s string, n int) string {
	const mark = "…"
	if len(s) <= n || n < len(mark) {
		return state.Head(s, n)
	}
	return state.Head(s, n-len(mark)) + mark
}
