// Package app runs graphs as the pi-graph command does: durably, on Pi, with
// workspaces, the graph's policy and the Starlark sandbox. The command, the Pi
// extension and the viewer are front ends of it, and so can any Go program be.
//
// [App.Run] is the short way to a result. [App.Start] and [App.Resume] also take
// an [Audience], which can watch a run and answer its questions.
//
// The package prints nothing and words nothing for display. A request that it
// turns down gives an error that [AsRefusal] takes apart: a stable code, a cause,
// and the actions that would remedy it.
//
// Starlark runs in a second copy of the program, which stops before main. See
// [sandbox] for what that asks of the program's init functions.
package app

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/starlarkgraph/sandbox"
)

// Options configure an [App]. At their zero value they are those of the
// pi-graph command, so the two see the same graphs and the same runs.
type Options struct {
	// Site has the working directory and Pi's agent directory. Each defaults to this process's.
	Site discover.Site
	// Scope is where graphs are discovered by name.
	Scope discover.Scope
	// DataDir holds the runs. The default is $PI_GRAPH_DIR, or else pi-graph in the agent directory.
	DataDir string
	// Distrusted keeps the project's own Pi configuration from being used, even with a yes on record.
	Distrusted bool

	// Pi configures the agent executor, of which each execution has its own.
	Pi pi.Options
	// Functions are what call nodes can name, beside the built-in ones. Those with
	// effects need the same consent as a command.
	Functions map[string]engine.Function
	// Adapters may change each execution before it begins, in order: wrap or swap
	// the executor, or add to Info.Meta. A rehearsal must still touch nothing.
	Adapters []func(context.Context, *Execution) error
	// Overrides names what the Adapters have been told to change about a run that is resumed,
	// as in "its workers". A run that is live cannot be changed, so it then takes no answer either.
	Overrides []string
	// DetachCommand starts the process of a detached run, which must call [App.ServeDetached]. The default
	// is the pi-graph on PATH. A program with its own Functions or Adapters names itself, and an argument.
	DetachCommand []string
	// Print, if set, is given what a graph's file prints.
	Print func(line string)
}

// An App serves one site and one data folder. It is safe for concurrent use,
// as long as its options are left alone.
type App struct {
	Options
	Journal *journal.Journal

	sandbox *sandbox.Sandbox
	model   *modelCaller // nil if the caller is a person or a program
}

// New returns a service, which the caller must close. It starts no process and writes no file yet.
func New(o Options) (*App, error) {
	site, err := o.Site.WithDefaults()
	if err != nil {
		return nil, err
	}
	if o.Site.AgentDir != "" {
		o.Pi.AgentDir = cmp.Or(o.Pi.AgentDir, site.AgentDir)
	}
	o.Site = site
	o.DataDir = site.Abs(cmp.Or(o.DataDir, os.Getenv("PI_GRAPH_DIR"), filepath.Join(site.AgentDir, "pi-graph")))
	return &App{Options: o, Journal: journal.Open(o.DataDir, journal.Options{}), sandbox: &sandbox.Sandbox{}}, nil
}

// Close ends the processes that the App has started.
func (a *App) Close() { a.sandbox.Close() }

// Version returns the version of this program, as the Go toolchain recorded it.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
