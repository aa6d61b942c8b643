package report

// This file picks the view of stored runs that a front end asks for.

import (
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// The views of a run.
const (
	SummaryView    = "summary"
	PathView       = "path"
	InventoryView  = "inventory"
	FullView       = "full"
	HistoryView    = "history"
	TranscriptView = "transcript"
	RepliesView    = "replies"
)

// A Query asks for a view of one run or, with no Run, for the list of runs.
type Query struct {
	Run string
	// View defaults to [SummaryView]. Path is for [PathView], and Node for [TranscriptView].
	View, Path, Node string
	// Step, if set, asks for the run as it was after that step.
	Step *int
	// Limit is the most runs to list, where 0 is all. The default is 20.
	Limit *int
	// MaxBytes is for the front end to cut the text to, unless it is 0.
	MaxBytes int
}

// Show answers a query.
func (spell Voice) Show(a *app.App, q Query) (View, error) {
	if q.Run == "" {
		return showList(a, q)
	}
	step := engine.AllSteps
	if q.Step != nil {
		step = *q.Step
	}
	stored, err := a.Inspect(q.Run, step)
	if err != nil {
		return View{}, err
	}
	in := Inspection{stored, spell}
	switch q.View {
	case PathView:
		return in.Value(q.Path)
	case InventoryView:
		return in.Inventory(), nil
	case FullView:
		return in.Full()
	case HistoryView:
		return in.History()
	case TranscriptView:
		return in.Transcript(q.Node)
	case RepliesView:
		return in.Replies()
	}
	return in.Summary(), nil
}

func showList(a *app.App, q Query) (View, error) {
	if q.View != "" && q.View != SummaryView || q.Step != nil {
		return View{}, engine.Failf(app.CodeUsage, "say which run; with none, the runs are listed")
	}
	if q.Limit == nil {
		return listRuns(a, 20)
	}
	return listRuns(a, *q.Limit)
}
