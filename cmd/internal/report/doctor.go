package report

// This file words a checkup of the installation.

import (
	"fmt"
	"strings"

	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app"
)

// The levels of a [Finding].
const (
	Sound   = "ok"
	Notable = "note"
	Broken  = "error"
)

// A Finding is the outcome of one check.
type Finding struct {
	Name   string `json:"name"`
	Level  string `json:"level"`
	Detail string `json:"detail"`
}

type findings []Finding

func (f *findings) add(name, level, format string, args ...any) {
	*f = append(*f, Finding{name, level, fmt.Sprintf(format, args...)})
}

// Findings words a checkup.
func (spell Voice) Findings(c app.Checkup) []Finding {
	var f findings
	f.addPi(c)
	f.addGraphs(c, spell)
	f.addRuns(c, spell)
	return f
}

func (f *findings) addPi(c app.Checkup) {
	if c.Pi.Version == "" {
		f.add("pi", Broken, "%v", c.PiErr)
		return
	}
	f.add("pi", Sound, "%s at %s", c.Pi.Version, c.Pi.Path)
	if c.Pi.Node != "" {
		f.add("node", Sound, "%s", c.Pi.Node)
	}
	if c.PiErr != nil {
		f.add("model", Broken, "%v", c.PiErr)
	} else {
		f.add("model", Sound, "%s", c.Pi.Model)
	}
}

func (f *findings) addGraphs(c app.Checkup, spell Voice) {
	if c.CatalogErr != nil {
		f.add("graphs", Broken, "%v", c.CatalogErr)
		return
	}
	var folders []string
	for _, folder := range c.Catalog.Folders {
		folders = append(folders, folder.Path)
	}
	f.add("graphs", Sound, "%d in %s", len(c.Catalog.Graphs), strings.Join(folders, " and "))
	if c.Catalog.Withheld != "" {
		f.add("graphs", Notable, "%s", spell.Untrusted(c.Catalog.Withheld))
	}
	for _, s := range c.Catalog.Graphs {
		if err := s.Err(); err != nil {
			f.add("graphs", Notable, "%v", err)
		}
	}
}

func (f *findings) addRuns(c app.Checkup, spell Voice) {
	switch {
	case c.DataErr != nil:
		f.add("data", Broken, "%v", c.DataErr)
	case c.Data.Unusable != nil:
		f.add("data", Broken, "%v", c.Data.Unusable)
	default:
		f.add("data", Sound, "%s in %s", Count(len(c.Data.Runs), "run"), c.DataDir)
	}
	for _, run := range c.Data.Runs {
		if run.Problem != nil {
			f.add("runs", Broken, "%s: %v [%s]", run.ID, run.Problem, run.Problem.Code)
		} else if run.Liveness == journal.Crashed || run.Liveness == journal.Stalled {
			resume := spell(app.Remedy{Action: app.ActionResume, Run: run.ID})
			f.add("runs", Notable, "%s has %s. Carry on: %s", run.ID, run.Liveness, resume)
		}
	}
	if len(c.Data.Leftovers) > 0 {
		f.add("runs", Notable, "there are files, which delete removes, but no run for %s", Names(c.Data.Leftovers))
	}
}
