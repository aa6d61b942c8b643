package viewer

// This file tells all about one node of a run, or about the run itself.

import (
	"net/http"
	"slices"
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

// maxInput bounds what is shown of a command's stdin or a call's arguments.
const maxInput = 1 << 20

// A detail is what the inspector shows.
type detail struct {
	Title   string `json:"title"`
	Kind    string `json:"kind"`
	Caption string `json:"caption,omitzero"`
	progress
	Instance engine.Instance `json:"instance"`
	// Trail leads from the outermost instance around this one to the innermost.
	Trail []lead `json:"trail"`
	// Subgraphs are the instances that run the subgraphs around it, and its own if it runs one.
	Subgraphs []engine.Instance `json:"subgraphs,omitempty"`
	Nests     bool              `json:"nests,omitzero"` // the node runs a subgraph
	contents
	// Attempts counts them over all visits, and Shown is the one asked for.
	Attempts int          `json:"attempts"`
	Shown    *attempt     `json:"shown,omitzero"`
	Fields   fields       `json:"fields"`
	Settings fields       `json:"settings"`
	Controls nodeControls `json:"controls,omitzero"`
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
	// Faults are those of providers that it has outlasted.
	Faults []fault        `json:"faults,omitzero"`
	Steers []engine.Steer `json:"steers,omitempty"`
	// Recall says that it was reused, or why it was not.
	Recall string `json:"recall,omitzero"`
	Asked  fields `json:"asked"`
	Parts  []part `json:"parts"`
	Live   string `json:"live,omitzero"`
	Gave   fields `json:"gave"`
	Writes fields `json:"writes"`
}

type fault struct {
	engine.Failure
	At    engine.Millis `json:"at"`
	Until engine.Millis `json:"until,omitzero"`
}

type part struct {
	pi.Part
	// Command is that of a shell's call, and Arguments has the others, as JSON.
	Command   string `json:"command,omitzero"`
	Arguments string `json:"arguments,omitzero"`
	// Subject is the path or the command that a call is about, and Diff is what it does to a file.
	Subject string    `json:"subject,omitzero"`
	Diff    *fileDiff `json:"diff,omitzero"`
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
		Title:     report.Label(g, in),
		Kind:      string(n.Type),
		Caption:   n.Description,
		Instance:  in,
		Subgraphs: subgraphsOf(g, in),
		Nests:     n.Graph != nil,
	}
	if d.Caption == n.Title {
		d.Caption = ""
	}
	for _, outer := range enclosing(in.Outer()) {
		if !ir.IsGenerated(outer.Node()) {
			d.Trail = append(d.Trail, leadTo(g, outer))
		}
	}
	if ir.IsGenerated(n.ID) { // its author has written no definition
		return d, nil
	}
	if name := string(in.Authored()); d.Title != name {
		d.Settings.addText("Instance", name)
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
		m.describeRun(d)
		return d, nil
	}
	d.progress = m.progress(in)
	d.Controls = w.controlsOf(in)
	task := m.run.Task(in)
	attempts := m.byInstance[in]
	d.Attempts = len(attempts)
	if index < 0 || index >= len(attempts) {
		index = len(attempts) - 1
	}
	if index >= 0 {
		d.Shown = w.attempt(m, attempts[index])
		d.Shown.Index = index
	}
	var earlier *history.Attempt
	if index < len(attempts)-1 { // so nothing of the latest is to be shown
		earlier = attempts[index]
		task = m.tasks[earlier]
		d.Status, d.Reason, d.Until, d.Model = d.Shown.Status, "", 0, earlier.Model
		d.Items = m.countItems(task)
		if d.Status == engine.Completed && task != nil {
			d.Status = m.standing(task)
		}
	}
	if task != nil {
		d.Fields.add("Item", task.Item())
		d.contents = m.contentsOf(task, earlier)
	}
	return d, nil
}

func (m *moment) describeRun(d *detail) {
	run := m.run
	d.addFailures(m, run.Gaps(), nil)
	if run.Failure != nil && run.Status == engine.Failed {
		d.Cause = m.causeOf(run.Failure, run.Tasks())
	}
	if task := run.Input.Get("task"); run.Input.Len() == 1 && task.Exists() {
		d.Fields.add("Task", task)
	} else if run.Input.Len() > 0 {
		d.Fields.add("Input", run.Input)
	}
	d.Fields.addField(m.totalField())
	changes := m.changeFields()
	if run.Status == engine.Completed {
		d.Fields.addResult(run.Result())
	}
	// A patch in the result is one step of many, and is better told by its node and its fate than by its path.
	d.Fields = slices.DeleteFunc(d.Fields, func(f field) bool {
		return f.File != "" && slices.ContainsFunc(changes, func(c field) bool { return c.File == f.File })
	})
	d.Fields = append(d.Fields, changes...)
	d.Settings.addText("Run", run.ID)
	d.Settings.addField(field{Title: "Started", Text: run.Created.String(), Form: timeForm})
	if reuse := run.Reuse(); reuse != nil {
		d.Settings.addText("Rerun of", reuse.Of)
	}
	d.Settings.addText("Fork of", run.Parent)
	d.Settings.addText("Source", run.Info.Source)
	d.Settings.addText("Directory", run.Info.Dir)
	d.Settings.addText("Model", run.Info.Model)
}

// addResult appends each member of a run's result, or the whole if it has none.
func (fs *fields) addResult(result state.Value) {
	if result.Kind() != state.ObjectKind {
		fs.addWithTexts("Result", result, nil)
	}
	for key, v := range result.Members() {
		fs.addWithTexts("Result · "+key, v, nil)
	}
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
		Recall:  report.Recalled(record.Recall),
		Asked:   asked(x, record),
		Steers:  slices.Clone(record.Steers),
	}
	for _, f := range record.Faults[max(0, len(record.Faults)-maxTexts):] {
		a.Faults = append(a.Faults, fault{Failure: *f.Error, At: f.At, Until: f.Until})
	}
	if a.Status == engine.Running {
		a.Live = m.streams(record.Instance)[record.Instance].Text
	}
	a.Gave.addWithTexts("Output", record.Output, record.Streams)
	a.Gave.addText("Answered by", record.AnsweredBy)
	if record.Node != nil && record.Node.Workspace != nil {
		a.Gave.addChanges("Changes", record)
	}
	a.Gave.addField(field{Title: "Workspace", Text: record.Changes.Display(), Form: jsonForm, Folded: true})
	for _, write := range record.Writes {
		title := write.Path.String()
		if ir.IsGenerated(title) {
			continue
		}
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
		fs.addField(field{Title: "Arguments", Text: bounded(x.Args.Display()), Form: jsonForm, Folded: record.Holds()})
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
		shown := part{Part: p, Arguments: p.Args.Display(), Diff: diffOfCall(p)}
		shown.Subject = safe.Brief(p.Args.Get("path").Or(p.Args.Get("command")).Text(), 200)
		if command := p.Args.Get("command").Text(); command != "" {
			shown.Command = command
			shown.Arguments = ""
			if others := p.Args.With("command", state.Value{}); others.Len() > 0 {
				shown.Arguments = others.Display()
			}
		}
		shown.Args = state.Value{}
		rest = append(rest, shown)
	}
	return rest
}
