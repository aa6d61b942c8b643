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
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Height is the most lines that a board has.
const Height = 10

// mostWaits is how many of those lines may be about providers.
const mostWaits = 3

// A Board is the picture of one execution. An event costs the same however
// large the run is. The zero Board is empty, and it is safe for concurrent use.
type Board struct {
	mu      sync.Mutex
	tracker history.Tracker
	graph   *ir.Graph
	title   string
	step    int
	usage   engine.Usage
	// active is the run's clock as it read at the time updated. It stands still while waiting is true.
	active  time.Duration
	updated engine.Millis
	waiting bool
	waits   []engine.Wait
	rows    []*row
	byID    map[string]*row
}

// A row is a node of the root graph.
type row struct {
	node           *ir.Node
	status         engine.Status // empty until the node is scheduled
	visit, attempt int
	usage          engine.Usage
	ended          engine.Millis
	items, done    int
	// reused counts the results of this visit that were taken from earlier runs.
	reused int
	// latest is the node's newest attempt, or nil if this execution has seen none of this visit.
	// earlier is how long the visit's other attempts worked.
	latest  *history.Attempt
	earlier time.Duration
	// asking is true while the latest word from the node is a question.
	asking bool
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
		b.begin(r)
	}
	b.step, b.usage = r.Step(), r.Usage
	b.active, b.updated, b.waiting = r.Active, r.Updated, r.Idle()
	b.waits = r.Waits()
	attempt := b.tracker.Observe(e, r)
	if e.Instance == "" {
		b.observeStep(e, r)
		return
	}
	outermost, _ := e.Instance.Cut()
	row := b.refresh(outermost.ID, r)
	if row != nil && attempt != nil {
		row.observe(e, attempt, report.Hidden(b.graph, e.Instance))
	}
}

// begin makes the rows, with what earlier executions have done.
func (b *Board) begin(r *engine.Run) {
	b.graph = r.Graph
	b.title = report.Title(r.Graph.Name, r.Info.Rehearsal())
	b.byID = map[string]*row{}
	for _, n := range r.Graph.Nodes {
		b.byID[n.ID] = &row{node: n}
		b.rows = append(b.rows, b.byID[n.ID])
	}
	for _, t := range r.Tasks() {
		row := b.refresh(t.Node.ID, r)
		for _, part := range t.Parts() {
			if row != nil && isDone(part.Status) {
				row.done++
			}
		}
	}
}

func isDone(status engine.Status) bool { return status == engine.Completed || status == engine.Handled }

// observeStep takes in an event about the root graph as a whole.
func (b *Board) observeStep(e *engine.Event, r *engine.Run) {
	for _, id := range e.Nodes {
		b.refresh(id, r)
	}
	if e.Type == engine.StepRescheduled {
		for _, id := range e.Next {
			b.refresh(id, r)
		}
	}
	for _, route := range e.Routes {
		var targets []string
		for _, id := range route.To {
			if n := b.graph.Node(id); n == nil {
				targets = append(targets, "end")
			} else if !n.Hidden {
				targets = append(targets, n.Label())
			}
		}
		if row := b.byID[route.From]; row != nil && len(targets) > 0 {
			row.say("", "→ "+report.Names(targets))
		}
	}
}

// refresh copies how a root node stands to its row, which it returns. It returns nil if the node has no task.
func (b *Board) refresh(id string, r *engine.Run) *row {
	row := b.byID[id]
	if row == nil {
		return nil
	}
	t := r.Task(engine.Instance("").Child(id))
	if t == nil { // a change of graph has dropped it
		row.status = ""
		return nil
	}
	if t.Visit != row.visit {
		row.say("", "")
		row.reused = 0
	}
	row.status = t.Status
	row.visit = t.Visit
	row.attempt = t.Attempt
	row.usage = t.Usage
	row.ended = t.Ended
	row.items = t.Items()
	return row
}

// observe takes in an event about an attempt of the row's node, or of an instance inside it.
func (r *row) observe(e *engine.Event, a *history.Attempt, hidden bool) {
	own := a
	for own.Outer != nil {
		own = own.Outer
	}
	r.follow(own)
	if e.Type == engine.NodeFinished && a.Reused() {
		r.reused++
	}
	if a.Outer == own && a.Instance.IsItem() && isDone(a.Status) {
		r.done = min(r.done+1, r.items)
	}
	switch {
	case e.Type == engine.NodeExpanded && a == own:
		r.done = 0
	case e.Type == engine.NodeFailed:
		r.say(a.Instance, safe.Brief(a.Error.Message, 200))
	case e.Type == engine.NodeSteered:
		r.say(a.Instance, report.Steering(e)+"\n")
	case e.Type == engine.NodeSentBack:
		r.say(a.Instance, report.SentBack(e)+"\n")
	case report.ModelChange(e) != "":
		r.say(a.Instance, report.ModelChange(e)+"\n")
	case a.Status == engine.Interrupted:
		r.say(a.Instance, safe.Brief(a.Gate.Prompt, 200))
		r.asking = true
	case e.Type != engine.NodeStarted && e.Type != engine.NodeFinished:
	case hidden:
		r.say("", "")
	default:
		r.say(a.Instance, "")
	}
}

// follow makes a the row's latest attempt.
func (r *row) follow(a *history.Attempt) {
	switch {
	case a == r.latest:
	case r.latest != nil && a.From < r.latest.From: // a part of an earlier attempt has been taken up again
		return
	case r.latest != nil && r.latest.Visit == a.Visit:
		r.earlier += r.latest.Worked(a.From)
	default:
		r.earlier = 0
	}
	r.latest = a
}

// say sets the latest word from the row's node, or from the instance inside it that in names.
func (r *row) say(in engine.Instance, detail string) {
	r.detail = detail
	r.asking = false
	r.part = ""
	if in.Outer() != "" {
		r.part = in
	}
}

// Progress is an [engine.Options.Progress]. It keeps the start of the line being written.
func (b *Board) Progress(in engine.Instance, p engine.Progress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	outermost, _ := in.Cut()
	row := b.byID[outermost.ID]
	if row == nil || p.ToolsDone || report.Hidden(b.graph, in) {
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
	active := b.active
	if !b.waiting {
		active += max(0, now.Sub(b.updated.Time()))
	}
	heading := fmt.Sprintf("%s · step %d · %s · %s",
		b.title, b.step, active.Truncate(time.Second), report.Spend(b.usage))
	lines := []Line{{Text: heading}}
	for _, w := range b.waits[:min(len(b.waits), mostWaits)] {
		lines = append(lines, Line{report.Wait(w, now), engine.Waiting})
	}

	top := len(lines)
	shown, rest := b.chooseRows(Height - top)
	var cells [][]string
	for _, r := range shown {
		cells = append(cells, r.cells(b.graph, active))
	}
	for text := range strings.Lines(report.Table(cells)) {
		lines = append(lines, Line{strings.TrimSuffix(text, "\n"), shown[len(lines)-top].status})
	}
	if len(rest) > 0 {
		lines = append(lines, Line{Text: tally(rest)})
	}
	for i := range lines {
		lines[i].Text = safe.Clip(lines[i].Text, columns)
	}
	return lines
}

// chooseRows returns the rows that get one of so many lines, and those for which there is no room.
func (b *Board) chooseRows(room int) (shown, rest []*row) {
	all := slices.DeleteFunc(slices.Clone(b.rows), func(r *row) bool {
		isPlumbing := r.node.Hidden || r.node.Type == ir.FailNode // such as the limit of each loop
		return isPlumbing && !r.asking && !report.NeedsAttention(r.status)
	})
	if len(all) <= room {
		return all, nil
	}
	slices.SortStableFunc(all, func(x, y *row) int {
		return cmp.Or(cmp.Compare(looks[x.status].rank, looks[y.status].rank), cmp.Compare(y.ended, x.ended))
	})
	shown, rest = all[:room-1], all[room-1:]
	slices.SortFunc(shown, func(x, y *row) int { return cmp.Compare(x.node.Index, y.node.Index) })
	return shown, rest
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
	engine.Waiting:     {"◷", "waiting", "33", 2},
	engine.Cancelled:   {"■", "stopped", "33", 3},
	engine.Handled:     {"!", "handled", "33", 4},
	engine.Queued:      {"○", "queued", "", 5},
	engine.Completed:   {"✓", "done", "32", 6},
	engine.Skipped:     {"-", "skipped", "2", 7},
	"":                 {"·", "not run", "2", 8},
}

// cells returns the row's name, its status and its facts, when the run's clock reads now.
func (r *row) cells(g *ir.Graph, now time.Duration) []string {
	look := looks[r.status]
	name := look.mark + " " + safe.Brief(r.node.Label(), 32)
	word := look.word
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
	wholeReused := r.latest != nil && r.latest.Reused() && r.status == engine.Completed
	if r.reused > 0 && !wholeReused {
		facts = append(facts, fmt.Sprintf("%d reused", r.reused))
	}
	switch {
	case wholeReused:
		facts = append(facts, "reused")
	case r.latest != nil && r.status != engine.Queued:
		facts = append(facts, report.Effort(r.earlier+r.latest.Worked(now), r.usage))
	case r.usage != engine.Usage{}:
		facts = append(facts, report.Spend(r.usage))
	}
	if r.latest != nil && r.latest.Model != "" && r.status == engine.Completed {
		facts = append(facts, r.latest.Model)
	}
	if r.part != "" {
		facts = append(facts, strings.TrimPrefix(report.Label(g, r.part), r.node.Title+"/"))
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
		counts[word]++
		if counts[word] == 1 {
			words = append(words, word)
		}
	}
	for i, word := range words {
		words[i] = fmt.Sprint(counts[word], " ", word)
	}
	return fmt.Sprintf("… %d more: %s", len(rows), strings.Join(words, ", "))
}
