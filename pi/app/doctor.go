package app

import (
	"context"
	"fmt"
	"strings"

	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi"
)

// The levels of a [Finding].
const (
	Sound   = "ok"
	Notable = "note"
	Broken  = "error"
)

// A Finding is the outcome of one of [App.Doctor]'s checks.
type Finding struct {
	Name   string `json:"name"`
	Level  string `json:"level"`
	Detail string `json:"detail"`
}

type findings []Finding

func (f *findings) add(name, level, format string, args ...any) {
	*f = append(*f, Finding{name, level, fmt.Sprintf(format, args...)})
}

// Doctor checks Pi, its model, the graph folders and every stored run. It spends nothing.
func (a *App) Doctor(ctx context.Context) []Finding {
	var f findings
	a.examinePi(ctx, &f)
	a.examineGraphs(ctx, &f)
	a.examineRuns(&f)
	return f
}

func (a *App) examinePi(ctx context.Context, f *findings) {
	agents := pi.New(a.Pi)
	defer agents.Close()
	found, err := agents.Installation(ctx, a.Site.Dir)
	if found.Version == "" {
		f.add("pi", Broken, "%v", err)
		return
	}
	if f.add("pi", Sound, "%s at %s", found.Version, found.Path); found.Node != "" {
		f.add("node", Sound, "%s", found.Node)
	}
	if err != nil {
		f.add("model", Broken, "%v", err)
	} else {
		f.add("model", Sound, "%s", found.Model)
	}
}

func (a *App) examineGraphs(ctx context.Context, f *findings) {
	catalog, err := a.Catalog(ctx)
	if err != nil {
		f.add("graphs", Broken, "%v", err)
		return
	}
	var folders []string
	for _, folder := range catalog.Folders {
		folders = append(folders, folder.Path)
	}
	f.add("graphs", Sound, "%d in %s", len(catalog.Graphs), strings.Join(folders, " and "))
	if catalog.Withheld != "" {
		f.add("graphs", Notable, "%s", Untrusted(catalog.Withheld))
	}
	for _, s := range catalog.Graphs {
		if s.Graph == nil {
			f.add("graphs", Notable, "%v", &InvalidGraph{s})
		}
	}
}

func (a *App) examineRuns(f *findings) {
	checked, err := a.Journal.Check()
	switch {
	case err != nil:
		f.add("data", Broken, "%v", err)
	case checked.Unusable != nil:
		f.add("data", Broken, "%v", checked.Unusable)
	default:
		f.add("data", Sound, "%s in %s", count(len(checked.Runs), "run"), a.Journal.Dir())
	}
	for _, run := range checked.Runs {
		if run.Problem != nil {
			f.add("runs", Broken, "%s: %v [%s]", run.ID, run.Problem, run.Problem.Code)
		} else if run.Liveness == journal.Crashed || run.Liveness == journal.Stalled {
			f.add("runs", Notable, "%s has %s. Carry on: %s", run.ID, run.Liveness, a.Command("resume", run.ID))
		}
	}
	if len(checked.Leftovers) > 0 {
		f.add("runs", Notable, "there are files, which delete removes, but no run for %s", listNames(checked.Leftovers))
	}
}
