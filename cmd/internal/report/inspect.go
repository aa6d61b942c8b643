package report

// This file has the views of a stored run.

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/rehearsal"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/journal/mirror"
	"github.com/pi-graph/pigraph/pi/app"
)

// A View is something to show, both as an object for json/v2 and as text. See
// [Bound] for limiting the text.
type View struct {
	Object any
	Text   string
}

// An Inspection gives the views of a stored run.
type Inspection struct {
	*app.Inspection
	Voice Voice
}

func (in Inspection) title() (graph string, rehearsal bool) {
	if in.Run == nil {
		return in.Mirror.Run.GraphName, in.Mirror.Run.Rehearsal
	}
	return in.Run.Graph.Name, in.Run.Info.Rehearsal()
}

// view marks an object with the run that it is about.
func (in Inspection) view(object map[string]any, text string) View {
	object["runId"] = in.RunID
	if _, rehearsal := in.title(); rehearsal {
		object["rehearsal"] = true
	}
	return View{object, text}
}

func (in Inspection) heading() string {
	return fmt.Sprintf("%s: run %s\n", Title(in.title()), safe.Line(in.RunID))
}

// Overview describes the run.
func (in Inspection) Overview() *Overview {
	if in.Run == nil {
		return MirrorOverview(in.Mirror.Run)
	}
	return RunOverview(in.Run)
}

// Summary shows where the run stands. At a step, it also shows the state.
func (in Inspection) Summary() View {
	o := in.Overview()
	o.Liveness = in.Liveness
	if in.Step == engine.AllSteps {
		// The events have just been read, and the socket has a time limit of its own.
		o.Activity, _ = in.Activity(context.Background())
		if o.Activity != nil {
			o.ActiveTimeMs = o.Activity.ActiveTimeMs
		}
		text := o.String()
		if o.Liveness == journal.Crashed || o.Liveness == journal.Stalled {
			text += in.Voice.Remedies(app.Remedy{Action: app.ActionResume, Run: in.RunID})
		}
		return View{o, text}
	}
	o.State = in.State()
	return View{o, in.heading() + fmt.Sprintf("state after step %d: %s", in.Step, Value(o.State))}
}

// Value shows what the state holds at a path, which may begin with "state.".
func (in Inspection) Value(text string) (View, error) {
	path, err := state.ParsePath(text)
	if err != nil {
		return View{}, engine.AsFailure(err, app.CodePathNotFound)
	}
	root := in.State()
	if path[0] == "state" && !root.Lookup(path).Exists() {
		path = path[1:]
	}
	v := root.Lookup(path)
	if !v.Exists() {
		return View{}, NoSuchPath(root, path)
	}
	return in.view(map[string]any{"path": path.String(), "value": v}, Value(v)), nil
}

// NoSuchPath returns the error for a path that a state lacks, with the nearest that it has.
func NoSuchPath(root state.Value, path state.Path) error {
	var paths []string
	for _, size := range Inventory(root, len(path)) {
		paths = append(paths, size.Path)
	}
	name := path.String()
	return engine.Failf(app.CodePathNotFound, "the state has no %q%s", name, app.Suggest(name, paths))
}

// Inventory shows the paths of the state by size.
func (in Inspection) Inventory() View {
	sizes := Inventory(in.State(), 3)
	return in.view(map[string]any{"stateBytes": in.State().Size(), "inventory": sizes}, in.heading()+Sizes(sizes))
}

// Full shows the checkpoint envelope.
func (in Inspection) Full() (View, error) {
	envelope := in.Mirror
	if in.Run != nil {
		envelope = mirror.Of(in.Run)
	}
	data, err := json.Marshal(envelope,
		json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return View{envelope, safe.Text(string(data)) + "\n"}, err
}

// Replies shows the replies file that rehearses the run as it went.
func (in Inspection) Replies() (View, error) {
	files, err := in.Files()
	if err != nil {
		return View{}, err
	}
	replies, err := rehearsal.Record(in.Events(), files)
	return View{replies, Value(replies)}, err
}
