package board

// This file keeps a board on a terminal.

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// A Painter redraws a board in place on a terminal. It changes no mode of the
// terminal, so a process that is killed leaves nothing to repair.
type Painter struct {
	board  *Board
	out    *os.File
	colour bool

	mu     sync.Mutex
	timer  *time.Timer
	drawn  int // lines on the screen
	pauses int // that have not been resumed
}

// frame is the time between two drawings.
const frame = 100 * time.Millisecond

// Paint starts to draw b on the terminal out, until [Painter.Close].
func Paint(b *Board, out *os.File, colour bool) *Painter {
	p := &Painter{board: b, out: out, colour: colour}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(frame, p.tick)
	return p
}

func (p *Painter) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pauses > 0 {
		return
	}
	columns, rows, _ := term.GetSize(int(p.out.Fd()))
	// A line that wraps, or scrolls off the top, could not be drawn over.
	lines := p.board.Lines(time.Now(), cmp.Or(columns, 80)-1)
	p.draw(lines[:min(len(lines), cmp.Or(rows, 24)-1)])
	p.timer.Reset(frame)
}

func (p *Painter) draw(lines []Line) {
	if p.drawn == 0 && len(lines) == 0 {
		return
	}
	var b strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&b, "\r\x1b[%dA", p.drawn)
	}
	for i, line := range lines {
		style := looks[line.Status].colour
		if i == 0 {
			style = "1"
		}
		if p.colour && style != "" {
			line.Text = "\x1b[" + style + "m" + line.Text + "\x1b[0m"
		}
		b.WriteString(line.Text + "\x1b[K\n")
	}
	p.drawn = len(lines)
	fmt.Fprint(p.out, b.String(), "\x1b[J")
}

// Pause takes the board off the screen until resume is called, so that
// something else can be written.
func (p *Painter) Pause() (resume func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pauses++
	p.draw(nil)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.pauses--
		p.timer.Reset(frame)
	}
}

// Close takes the board off the screen for good.
func (p *Painter) Close() { p.Pause() }
