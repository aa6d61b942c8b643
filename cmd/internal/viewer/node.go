package viewer

// This file tells all about one node of a run, or about the run itself.

import (
	"cmp"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/app"
)

// A field is a titled text. Values go to the page as text, so that it rounds no number.
type field struct {
	Title string `json:"title"`
	Text  string `json:"text"`
	JSON  bool   `json:"json,omitzero"`
}

type fields []field

// add appends a value, unless it is missing.
func (fs *fields) add(title string, v state.Value) {
	if v.Exists() {
		*fs = append(*fs, field{title, v.Display(), v.Kind() != state.StringKind})
	}
}

func (fs *fields) addText(title, text string) {
	if text != "" {
		*fs = append(*fs, field{Title: title, Text: text})
	}
}

// A detail is what the inspector shows.
type detail struct {
	Title   string `json:"title"`
	Kind    string `json:"kind"`
	Caption string `json:"caption,omitzero"`
	progress
	// Trail leads from the outermost instance around this one to itself.
	Trail []engine.Instance `json:"trail"`
	// Cells are the items of a forEach, each as its index in Statuses.
	Cells    string          `json:"cells,omitzero"`
	Statuses []engine.Status `json:"statuses,omitzero"`
	Nests    bool            `json:"nests,omitzero"` // the node runs a subgraph
	// Attempts counts them over all visits, and Attempt is the one asked for.
	Attempts int      `json:"attempts"`
	Shown    *attempt `json:"shown,omitzero"`
	Fields   fields   `json:"fields"`
	Settings fields   `json:"settings"`
}

type attempt struct {
	Index   int             `json:"index"`
	Visit   int             `json:"visit"`
	Attempt int             `json:"attempt"`
	Step    int             `json:"step"`
	Status  engine.Status   `json:"status"`
	Ms      int64           `json:"ms"`
	Usage   engine.Usage    `json:"usage"`
	Error   *engine.Failure `json:"error,omitzero"`
	Asked   fields          `json:"asked"`
	Parts   []part          `json:"parts"`
	Live    string          `json:"live,omitzero"`
	Gave    fields          `json:"gave"`
	Writes  fields          `json:"writes"`
}

type part struct {
	pi.Part
	Arguments string `json:"arguments,omitzero"`
}

// describe tells what a graph says of a node.
func describe(g *ir.Graph, in engine.Instance) (*detail, error) {
	d := &detail{Title: g.Name, Kind: "run", Caption: g.Description, Trail: slices.Collect(enclosing(in))}
	if in == "" {
		return d, nil
	}
	n := nodeAt(g, in)
	if n == nil {
		return nil, engine.Failf(app.CodePathNotFound, "graph %q has no node %q", g.Name, in)
	}
	d.Title, d.Kind, d.Caption, d.Nests = string(in), string(n.Type), n.Description, n.Graph != nil
	d.Settings.add("Definition", n.Doc.With("graph", state.Value{}))
	return d, nil
}

func (w *watch) node(r *http.Request) (any, error) {
	index, err := number(r, "attempt")
	if err != nil {
		return nil, err
	}
	m, err := w.moment(r)
	if err != nil {
		return nil, err
	}
	in := engine.Instance(r.URL.Query().Get("node"))
	d, err := describe(m.run.Graph, in)
	if err != nil {
		return nil, err
	} else if in == "" {
		m.overview(d)
		return d, nil
	}
	d.progress = m.progress(in)
	var spans []*span
	if past := m.tallies[in]; past != nil {
		spans = past.spans
	}
	if t := m.run.Task(in); t != nil && t.Items() > 0 {
		m.cells(d, t)
	}
	if _, t := m.subtask(in); t != nil {
		spans = m.describeSubtask(d, in)
	}
	if d.Attempts = len(spans); len(spans) > 0 {
		if index < 0 || index >= len(spans) {
			index = len(spans) - 1
		}
		d.Shown = w.attempt(m, spans[index])
		if d.Shown.Index = index; m.plan != nil {
			d.Shown.Attempt, d.Shown.Writes = index+1, nil
			d.Shown.Gave = slices.DeleteFunc(d.Shown.Gave, func(f field) bool {
				return len(d.Fields) > 0 && strings.TrimSpace(f.Text) == d.Fields[0].Text
			})
		}
	}
	return d, nil
}

func (m *moment) cells(d *detail, each *engine.Task) {
	cells := make([]byte, each.Items())
	for i, item := range each.Parts() {
		status := m.status(item)
		if !slices.Contains(d.Statuses, status) {
			d.Statuses = append(d.Statuses, status)
		}
		cells[i] = '0' + byte(slices.Index(d.Statuses, status))
	}
	d.Cells = string(cells)
}

func (m *moment) overview(d *detail) {
	run := m.run
	if m.plan != nil {
		for _, t := range m.plan.Subtasks {
			d.Fields.add(t.Title, m.answer(engine.Instance("").Child(t.Node)))
		}
	} else {
		if task := run.Input.Get("task"); run.Input.Len() == 1 && task.Exists() {
			d.Fields.add("Task", task)
		} else if run.Input.Len() > 0 {
			d.Fields.add("Input", run.Input)
		}
		if run.Status == engine.Completed {
			for key, v := range run.Result().Members() {
				d.Fields.add("Result · "+key, v)
			}
		}
	}
	d.Settings.addText("Run", run.ID)
	d.Settings.addText("Started", run.Created.String())
	d.Settings.addText("Fork of", run.Parent)
	d.Settings.addText("Source", run.Info.Source)
	d.Settings.addText("Directory", run.Info.Dir)
	d.Settings.addText("Model", run.Info.Model)
}

// answer returns the whole answer of a subtask, if it has one.
func (m *moment) answer(in engine.Instance) state.Value {
	if t := m.run.Task(in); t != nil {
		return t.Output.Lookup(state.Path{"answer", "text"})
	}
	return state.Value{}
}

// describeSubtask puts a detail in the terms of a task graph, and returns the attempts of the subtask's agents.
func (m *moment) describeSubtask(d *detail, in engine.Instance) []*span {
	i, t := m.subtask(in)
	d.judge(m.plan.Result(m.run).Details.Nodes[i])
	d.Title, d.Kind, d.Caption, d.Nests, d.Settings = t.Title, string(ir.AgentNode), t.ID, false, nil
	d.Fields.add("Answer", m.answer(in))
	var needs []string
	for _, e := range m.plan.Edges {
		if e.To == t.ID && e.Implicit {
			needs = append(needs, e.From+" (implicit)")
		} else if e.To == t.ID {
			needs = append(needs, e.From)
		}
	}
	d.Settings.addText("Depends on", strings.Join(needs, ", "))
	if settings, err := state.From(t); err == nil {
		d.Settings.add("Settings", settings)
	}
	return slices.DeleteFunc(slices.Clone(m.spans), func(s *span) bool {
		return s.node.Type != ir.AgentNode || s.instance.Segments()[0].ID != t.Node
	})
}

func (w *watch) attempt(m *moment, s *span) *attempt {
	a := &attempt{Visit: s.visit, Attempt: s.attempt, Step: s.step, Status: m.spanStatus(s), Ms: m.until(s, m.now) - s.from, Usage: s.usage}
	start, end, request := cmp.Or(s.start, &engine.Event{}), cmp.Or(s.end, &engine.Event{}), cmp.Or(s.request, &engine.Request{})
	a.Asked.addText("System prompt", request.System)
	a.Asked.addText("Prompt", request.Prompt)
	a.Asked.addText("Command", safe.Words(request.Argv))
	if start.Gate != nil {
		a.Asked.addText("Question", start.Gate.Prompt)
	}
	if a.Status == engine.Running {
		a.Live = m.streams(s.instance)[s.instance].Text
	}
	if a.Error = end.Error; end.Type == engine.NodeFinished && s.node.Type != ir.SetNode {
		a.Gave.add("Output", end.Result())
	}
	a.Gave.addText("Answered by", end.By)
	a.Gave.add("Workspace", end.Changes)
	for _, write := range s.writes {
		title := write.Path.String()
		if write.Mode != ir.Reduce {
			title += " · " + string(write.Mode)
		}
		a.Writes.add(title, write.Value.Or(state.String("")))
	}
	// What an open attempt has said is known only for the present.
	if c := start.Conversation; c != nil && (s.end != nil || m.fold == w.head) {
		upTo := int64(-1)
		if end.Conversation != nil {
			upTo = end.Conversation.Bytes
		}
		parts, err := app.ReadParts(filepath.Join(w.files.Dir(engine.Threads), c.File()), c.Bytes, upTo)
		if err != nil {
			a.Gave.addText("The conversation cannot be read", err.Error())
		}
		a.Parts = news(parts, a)
	}
	return a
}

// news returns the parts of a conversation that the attempt does not show otherwise.
func news(parts []pi.Part, a *attempt) (all []part) {
	for i, p := range parts {
		isText := func(f field) bool { return strings.TrimSpace(f.Text) == strings.TrimSpace(p.Text) }
		if i == 0 && slices.ContainsFunc(a.Asked, isText) || i == len(parts)-1 && p.Kind == pi.ReplyPart && (slices.ContainsFunc(a.Gave, isText) || p.Text == a.Live) {
			continue
		}
		arguments := p.Args.Display()
		p.Args = state.Value{}
		all = append(all, part{p, arguments})
	}
	return all
}

func (m *moment) spanStatus(s *span) engine.Status {
	if m.open[s.instance] == s {
		if status := m.status(m.run.Task(s.instance)); status != pending {
			return status
		}
	}
	return s.status
}
