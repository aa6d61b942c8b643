package viewer

// This file tells all about one node of a run, or about the run itself.

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/app"
)

const (
	// A text inside a value is also shown by itself if it has this many bytes, up to maxTexts of them.
	longText = 200
	maxTexts = 50
	// maxInput bounds what is shown of a command's stdin or a call's arguments.
	maxInput = 1 << 20
)

// A field is a titled text. Values go to the page as text, so that it rounds no number.
type field struct {
	Title string `json:"title"`
	Text  string `json:"text"`
	JSON  bool   `json:"json,omitzero"`
	// Folded is true for what the reader has to open.
	Folded bool `json:"folded,omitzero"`
}

type fields []field

// add appends a value, unless it is missing.
func (fs *fields) add(title string, v state.Value) {
	if v.Exists() {
		*fs = append(*fs, field{Title: title, Text: v.Display(), JSON: v.Kind() != state.StringKind})
	}
}

// addText appends a text, unless it is empty.
func (fs *fields) addText(title, text string) {
	if text != "" {
		*fs = append(*fs, field{Title: title, Text: text})
	}
}

// addFolded is like addText, for a text that is seldom read.
func (fs *fields) addFolded(title, text string) {
	if text != "" {
		*fs = append(*fs, field{Title: title, Text: text, Folded: true})
	}
}

// addWithTexts appends a value, and then the long texts inside it, which are hard to read as JSON.
// If those are most of the value, it is folded.
func (fs *fields) addWithTexts(title string, v state.Value) {
	whole := len(*fs)
	fs.add(title, v)
	shown := 0
	most := len(*fs) + maxTexts
	var search func(path state.Path, v state.Value)
	search = func(path state.Path, v state.Value) {
		if len(*fs) == most || v.Size() < longText {
			return
		}
		if len(path) > 0 && v.Kind() == state.StringKind {
			fs.addText(title+" · "+path.String(), v.Text())
			shown += v.Size()
		}
		for key, member := range v.Members() {
			search(append(path, key), member)
		}
		for i, item := range v.Items() {
			search(append(path, strconv.Itoa(i)), item)
		}
	}
	search(nil, v)
	if shown > v.Size()/2 {
		(*fs)[whole].Folded = true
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
	// Inside are the nodes of its subgraph that have been scheduled.
	Inside []inner `json:"inside,omitzero"`
	// Attempts counts them over all visits, and Shown is the one asked for.
	Attempts int      `json:"attempts"`
	Shown    *attempt `json:"shown,omitzero"`
	Fields   fields   `json:"fields"`
	Settings fields   `json:"settings"`
}

// An inner is a node of a subgraph.
type inner struct {
	Instance engine.Instance `json:"instance"`
	Title    string          `json:"title"`
	Status   engine.Status   `json:"status"`
}

// An attempt is a [history.Attempt] as the inspector shows it.
type attempt struct {
	Index   int             `json:"index"`
	Visit   int             `json:"visit"`
	Attempt int             `json:"attempt"`
	Step    int             `json:"step"`
	Status  engine.Status   `json:"status"`
	Model   string          `json:"model,omitzero"`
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

// describe tells what a graph says of a node or, for the empty instance, of itself.
func describe(g *ir.Graph, in engine.Instance) (*detail, error) {
	if in == "" {
		return &detail{Title: g.Name, Kind: "run", Caption: g.Description}, nil
	}
	n := in.NodeIn(g)
	if n == nil {
		return nil, engine.Failf(app.CodePathNotFound, "graph %q has no node %q", g.Name, in)
	}
	d := &detail{
		Title:   report.Label(g, in),
		Kind:    string(n.Type),
		Caption: n.Description,
		Trail:   enclosing(in),
		Nests:   n.Graph != nil,
	}
	if d.Caption == n.Title {
		d.Caption = ""
	}
	if d.Title != string(in) {
		d.Settings.addText("Instance", string(in))
	}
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
	}
	if in == "" {
		describeRun(d, m.run)
		return d, nil
	}
	d.progress = m.progress(in)
	switch t := m.run.Task(in); {
	case t == nil:
	case t.Items() > 0:
		m.describeItems(d, t)
	default:
		m.describeInside(d, t)
	}
	attempts := m.byInstance[in]
	d.Attempts = len(attempts)
	if len(attempts) == 0 {
		return d, nil
	}
	if index < 0 || index >= len(attempts) {
		index = len(attempts) - 1
	}
	d.Shown = w.attempt(m, attempts[index])
	d.Shown.Index = index
	return d, nil
}

func (m *moment) describeItems(d *detail, each *engine.Task) {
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

func (m *moment) describeInside(d *detail, owner *engine.Task) {
	for _, t := range owner.Parts() {
		status := m.status(t)
		if len(d.Inside) < maxEntries && (!t.Node.Hidden || report.NeedsAttention(status)) {
			d.Inside = append(d.Inside, inner{Instance: t.Instance, Title: t.Node.Label(), Status: status})
		}
	}
}

func describeRun(d *detail, run *engine.Run) {
	if task := run.Input.Get("task"); run.Input.Len() == 1 && task.Exists() {
		d.Fields.add("Task", task)
	} else if run.Input.Len() > 0 {
		d.Fields.add("Input", run.Input)
	}
	if run.Status == engine.Completed {
		for key, v := range run.Result().Members() {
			d.Fields.addWithTexts("Result · "+key, v)
		}
	}
	d.Settings.addText("Run", run.ID)
	d.Settings.addText("Started", run.Created.String())
	d.Settings.addText("Fork of", run.Parent)
	d.Settings.addText("Source", run.Info.Source)
	d.Settings.addText("Directory", run.Info.Dir)
	d.Settings.addText("Model", run.Info.Model)
}

func (w *watch) attempt(m *moment, record *history.Attempt) *attempt {
	x := report.ExchangeOf(record, w.files)
	a := &attempt{
		Visit:   record.Visit,
		Attempt: record.Number,
		Step:    record.Step,
		Status:  m.attemptStatus(record),
		Model:   record.Model,
		Ms:      record.Worked(m.now).Milliseconds(),
		Usage:   record.Usage,
		Error:   record.Error,
		Asked:   asked(x, record),
	}
	if a.Status == engine.Running {
		a.Live = m.streams(record.Instance)[record.Instance].Text
	}
	a.Gave.addText("Reuse", report.Recalled(record.Recall))
	a.Gave.addWithTexts("Output", record.Output)
	a.Gave.addText("Answered by", record.AnsweredBy)
	a.Gave.add("Workspace", record.Changes)
	for _, write := range record.Writes {
		title := write.Path.String()
		if write.Mode != ir.Reduce {
			title += " · " + string(write.Mode)
		}
		a.Writes.add(title, write.Value.Or(state.String("")))
	}
	// What an attempt had said while it was under way is known only for the present.
	if record.Transcript.End >= 0 || m.fold == w.head {
		a.Gave.addText("The conversation cannot be read", x.Lost)
		a.Parts = a.unshown(x.Parts)
	}
	return a
}

// asked returns the fields that say what an attempt was given.
func asked(x report.Exchange, record *history.Attempt) fields {
	var fs fields
	if record.Gate != nil {
		fs.addText("Question", x.Prompt)
		return fs
	}
	bounded := func(text string) string {
		return report.Bound(text, maxInput, "inspect --transcript --json has it all")
	}
	fs.addFolded("System prompt", x.System)
	fs.addText("Prompt", x.Prompt)
	fs.addText("Command", safe.Words(x.Argv))
	fs.addText("Directory", x.Cwd)
	fs.addFolded("Environment", strings.Join(x.Env, "\n"))
	fs.addText("Standard input", bounded(x.Stdin))
	if x.Args.Len() > 0 {
		// Those of a subgraph are seen again in what its nodes were given.
		fs = append(fs, field{Title: "Arguments", Text: bounded(x.Args.Display()), JSON: true, Folded: record.Holds()})
	}
	fs.addText("Scope", strings.Join(x.Scope, "\n"))
	fs.addText("Not all of its input is known", x.Unknown)
	return fs
}

// unshown returns the parts of a conversation that the attempt does not show otherwise.
func (a *attempt) unshown(parts []pi.Part) []part {
	var rest []part
	for i, p := range parts {
		sameText := func(f field) bool { return strings.TrimSpace(f.Text) == strings.TrimSpace(p.Text) }
		if i == 0 && slices.ContainsFunc(a.Asked, sameText) {
			continue
		}
		isLastReply := i == len(parts)-1 && p.Kind == pi.ReplyPart
		if isLastReply && (slices.ContainsFunc(a.Gave, sameText) || p.Text == a.Live) {
			continue
		}
		arguments := p.Args.Display()
		p.Args = state.Value{}
		rest = append(rest, part{p, arguments})
	}
	return rest
}
