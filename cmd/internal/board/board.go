// Package board shows a run while it executes. A [Board] folds events into a
// few plain lines for any display, a [Painter] keeps those on a terminal, and
// a [Log] writes lines where nothing can be redrawn.
package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Height is the most lines that a board has.
const Height = 10

// A Board is the picture of one execution. An event costs the same however
// large the run is. The zero Board is empty, and it is safe for concurrent use.
type Board struct {
	mu     sync.Mutex
	title  string
	step   int
	usage  engine.Usage
	active time.Duration // before this execution
	began  engine.Millis
	rows   []*row
	byID   map[string]*row
}

// A row is a node of the root graph.
type row struct {
	node           *ir.Node
	status         engine.Status // empty until the node is scheduled
	visit, attempt int
	usage          engine.Usage
	started, ended engine.Millis
	items, done    int
	// detail is the latest word from the node: live output, a failure, a route.
	detail string
	// part is the instance inside the node that detail is about, if any.
	part engine.Instance
}

// Observe is an [engine.Options.Observe].
func (b *Board) Observe(e *engine.Event, r *engine.Run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byID == nil {
		b.begin(e, r)
	}
	b.step, b.usage = r.Step(), r.Usage
	if e.Instance == "" {
		for _, id := range e.Nodes {
			b.refresh(id, r)
		}
		if e.Type == engine.StepRescheduled {
			for _, id := range e.Next {
				b.refresh(id, r)
			}
		}
		for _, route := range e.Routes {
			if row := b.byID[route.From]; row != nil && len(route.To) > 0 {
				row.detail, row.part = "→ "+strings.ReplaceAll(report.Names(route.To), ir.End, "end"), ""
			}
		}
		return
	}
	path := e.Instance.Segments()
	row := b.refresh(path[0].ID, r)
	if row == nil {
		return
	}
	if len(path) == 1 && path[0].Index >= 0 && (e.Type == engine.NodeFinished || e.Then == engine.Handled) {
		row.done = min(row.done+1, row.items)
	}
	switch e.Type {
	case engine.NodeExpanded:
		if len(path) == 1 {
			row.done = 0
		}
	case engine.NodeStarted, engine.NodeFinished:
		if row.say(e.Instance, ""); e.Gate != nil {
			row.detail = safe.Brief(e.Gate.Prompt, 200)
		}
	case engine.NodeReset:
		row.say(e.Instance, "")
	case engine.NodeFailed:
		row.say(e.Instance, safe.Brief(e.Error.Message, 200))
	}
}

func (b *Board) begin(e *engine.Event, r *engine.Run) {
	b.title, b.active, b.began = report.Title(r.Graph.Name, r.Info.Rehearsal()), r.Active, e.Time
	b.byID = map[string]*row{}
	for _, n := range r.Graph.Nodes {
		b.byID[n.ID] = &row{node: n}
		b.rows = append(b.rows, b.byID[n.ID])
	}
	for _, t := range r.Tasks() {
		row := b.refresh(t.Node.ID, r)
		for _, part := range t.Parts() {
			if row != nil && (part.Status == engine.Completed || part.Status == engine.Handled) {
				row.done++
			}
		}
	}
}

func (b *Board) refresh(id string, r *engine.Run) *row {
	row, t := b.byID[id], r.Task(engine.Instance("").Child(id))
	if row == nil {
		return nil
	}
	if t == nil { // a change of graph has dropped the task
		row.status = ""
		return nil
	}
	if t.Visit != row.visit {
		row.detail, row.part = "", ""
	}
	row.status, row.visit, row.attempt, row.usage = t.Status, t.Visit, t.Attempt, t.Usage
	row.started, row.ended, row.items = t.Started, t.Ended, t.Items()
	return row
}

func (r *row) say(in engine.Instance, detail string) {
	if r.part, r.detail = in, detail; in == engine.Instance("").Child(r.node.ID) {
		r.part = ""
	}
}

// Progress is an [engine.Options.Progress]. It keeps the start of the line being written.
func (b *Board) Progress(in engine.Instance, p engine.Progress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	row := b.byID[in.Segments()[0].ID]
	if row == nil {
		return
	}
	text := p.Text
	if p.Tool != "" {
		text = "using " + p.Tool + "\n"
	} else if (row.part == "" || row.part == in) && !strings.HasSuffix(row.detail, "\n") {
		text = row.detail + text
	}
	text = text[strings.LastIndexByte(strings.TrimRight(text, "\n"), '\n')+1:]
	row.say(in, strings.Clone(state.Head(text, 400)))
}

// A Line is safe text, and the status of the node that it shows, if any.
type Line struct {
	Text   string
	Status engine.Status
}

// Lines draws the board as it is at the given time, no wider than columns. When
// the nodes do not all fit, those at work or in trouble come before the rest.
func (b *Board) Lines(now time.Time, columns int) []Line {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byID == nil {
		return nil
	}
	shown, hidden := b.rows, []*row(nil)
	if len(shown) >= Height {
		all := slices.Clone(b.rows)
		slices.SortStableFunc(all, func(x, y *row) int {
			return cmp.Or(cmp.Compare(looks[x.status].rank, looks[y.status].rank), cmp.Compare(y.ended, x.ended))
		})
		shown, hidden = all[:Height-2], all[Height-2:]
		slices.SortFunc(shown, func(x, y *row) int { return cmp.Compare(x.node.Index, y.node.Index) })
	}
	elapsed := (b.active + report.Between(b.began, engine.At(now))).Truncate(time.Second)
	lines := []Line{{Text: fmt.Sprintf("%s · step %d · %s · %s", b.title, b.step, elapsed, report.Spend(b.usage))}}
	var cells [][]string
	for _, r := range shown {
		cells = append(cells, r.cells(engine.At(now)))
	}
	for text := range strings.Lines(report.Table(cells)) {
		lines = append(lines, Line{strings.TrimSuffix(text, "\n"), shown[len(lines)-1].status})
	}
	if len(hidden) > 0 {
		lines = append(lines, Line{Text: tally(hidden)})
	}
	for i := range lines {
		lines[i].Text = safe.Clip(lines[i].Text, columns)
	}
	return lines
}

// looks says how each status is drawn, and how much it deserves a line.
var looks = map[engine.Status]struct {
	mark, word, colour string
	rank               int
}{
	engine.Failed:      {"✗", "failed", "31", 0},
	engine.Interrupted: {"?", "asking", "33", 1},
	engine.Running:     {"●", "running", "36", 2},
	engine.Retrying:    {"↻", "retrying", "33", 2},
	engine.Cancelled:   {"■", "stopped", "33", 3},
	engine.Handled:     {"!", "handled", "33", 4},
	engine.Queued:      {"○", "queued", "", 5},
	engine.Completed:   {"✓", "done", "32", 6},
	engine.Skipped:     {"-", "skipped", "2", 7},
	"":                 {"·", "not run", "2", 8},
}

func (r *row) cells(now engine.Millis) []string {
	look := looks[r.status]
	name, word := look.mark+" "+safe.Brief(r.node.ID, 24), look.word
	if r.status == "" {
		return []string{name, "", ""}
	}
	if r.visit > 1 {
		name += fmt.Sprintf(" ×%d", r.visit)
	}
	if r.items > 0 {
		word += fmt.Sprintf(" %d/%d", r.done, r.items)
	} else if r.attempt > 1 {
		word += fmt.Sprintf(", try %d", r.attempt)
	}
	var facts []string
	if r.started != 0 {
		if r.ended >= r.started {
			now = r.ended
		}
		facts = append(facts, report.Effort(report.Between(r.started, now), r.usage))
	}
	if r.part != "" {
		facts = append(facts, string(r.part))
	}
	if strings.TrimSpace(r.detail) != "" {
		facts = append(facts, r.detail)
	}
	return []string{name, word, strings.Join(facts, " · ")}
}

// tally counts rows by status, in the order that they come.
func tally(rows []*row) string {
	var words []string
	counts := map[string]int{}
	for _, r := range rows {
		word := looks[r.status].word
		if counts[word]++; counts[word] == 1 {
			words = append(words, word)
		}
	}
	for i, word := range words {
		words[i] = fmt.Sprint(counts[word], " ", word)
	}
	return fmt.Sprintf("… %d more: %s", len(rows), strings.Join(words, ", "))
}
