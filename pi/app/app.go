// Package app is what pi-graph does, for any front end: it finds graphs, gets
// consent, and starts, resumes, forks, inspects and deletes runs. It prints
// nothing, and reaches a person only through an [Audience].
//
// An error that has an [engine.Failure] in its chain is a refusal with a stable
// code. Its first line gives the cause, and any others the ways on.
package app

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/rehearsal"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/dag"
	"github.com/pi-graph/pigraph/starlarkgraph/sandbox"
)

// The codes of this package's refusals.
const (
	CodeUsage              = "USAGE"
	CodeInvalidGraph       = "INVALID_GRAPH"
	CodeGraphFile          = "GRAPH_FILE" // the diagnostic of a file that cannot be read
	CodeGraphNotFound      = "GRAPH_NOT_FOUND"
	CodeNotTrusted         = "PROJECT_NOT_TRUSTED"
	CodeNonInteractive     = "NON_INTERACTIVE"
	CodeNeedsPerson        = "NEEDS_PERSON"
	CodeDeclined           = "DECLINED"
	CodeCheckpointRequired = "CHECKPOINT_REQUIRED"
	CodeRunIDTaken         = "RUN_ID_TAKEN"
	CodeNotRehearsal       = "NOT_A_REHEARSAL"
	CodePathNotFound       = "PATH_NOT_FOUND"
	CodeNoTranscript       = "NO_TRANSCRIPT"
	CodeRemoteRun          = "REMOTE_RUN"
	// CodeStaleResults and CodeEditNotRead mark warnings.
	CodeStaleResults = "STALE_RESULTS"
	CodeEditNotRead  = "EDIT_NOT_READ"
	// CodeIO is for a front end to give an error that has no code.
	CodeIO = "IO_ERROR"
)

// An App serves one site and one data folder. Once its fields are set, and
// [App.Settle] has been called, it is safe for concurrent use.
type App struct {
	Site    discover.Site
	Scope   discover.Scope
	Journal *journal.Journal

	// Pi configures the agent executor, of which each execution has its own.
	Pi pi.Options
	// Functions are what call nodes can name. Consent counts those with effects as mutations.
	Functions map[string]engine.Function
	// Adapters may change the options of each execution, in order: wrap or swap
	// the executor, set Workspaces, or add to Info.Meta. A rehearsal must still touch nothing.
	Adapters []func(context.Context, *Execution) error
	// Overrides names what the Adapters have been told to change about a run that is resumed,
	// as in "its workers". A run that is live cannot be changed, so it then takes no answer either.
	Overrides []string

	// Sandbox runs all Starlark. Print, if set, is given what a graph's file prints.
	Sandbox sandbox.Sandbox
	Print   func(line string)

	// Program is the name by which messages tell the user to call us. The default is pi-graph.
	Program string

	dataFlag string // what a command needs to find the data folder
}

// Settle fills in the site, unless it is set, the scope and the journal. An
// empty dataDir stands for $PI_GRAPH_DIR, or else the default.
func (a *App) Settle(scope discover.Scope, dataDir string) (err error) {
	if a.Site == (discover.Site{}) {
		if a.Site, err = discover.Here(); err != nil {
			return err
		}
	}
	if dataDir != "" {
		a.dataFlag = " --data-dir " + shellWord(dataDir)
	}
	dataDir = cmp.Or(dataDir, os.Getenv("PI_GRAPH_DIR"), a.Site.AgentDir+"/pi-graph")
	a.Scope, a.Journal = scope, journal.Open(a.Site.Abs(dataDir), journal.Options{})
	return nil
}

// Command spells a line with which the user can work on a run, in the same data
// folder. The run's id is quoted, and the other words are taken as they are.
func (a *App) Command(verb, id string, words ...string) string {
	words = append([]string{cmp.Or(a.Program, "pi-graph"), verb, shellWord(id)}, words...)
	return strings.Join(words, " ") + a.dataFlag
}

// Version returns the version of this program, as the Go toolchain recorded it.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// An Execution is one stretch of a run, from a start or a resume until it stops.
type Execution struct {
	RunID   string
	Graph   *ir.Graph
	Info    engine.Info
	Options engine.Options

	cleanups []func()
}

// Defer has a function called when the execution is over.
func (x *Execution) Defer(cleanup func()) { x.cleanups = append(x.cleanups, cleanup) }

// execute is the one place that builds engine.Options. It completes those of x,
// and calls run with them.
func (a *App) execute(ctx context.Context, x *Execution, au Audience, run func(engine.Options) error) (err error) {
	defer func() {
		for _, cleanup := range x.cleanups {
			defer cleanup()
		}
	}()
	o := &x.Options
	o.Functions, o.Observe, o.Progress = a.allFunctions(), au.Observe, au.Progress
	if au.Person != nil {
		o.Ask = au.Person.Ask
	}
	openToOthers(o, au)
	if x.Info.Rehearsal() {
		if o.Executor, err = rehearsal.New(x.Info.Replies, &a.Sandbox); err != nil {
			return err
		}
	} else {
		x.addWorkspaces(ctx, au)
		agents := pi.New(a.Pi)
		defer agents.Close()
		o.DefaultModel = func(ctx context.Context, dir string) string {
			found, _ := agents.Installation(ctx, dir) // the engine's check reports what is wrong
			return found.Model
		}
		o.Executor = engine.Mux{ir.AgentNode: agents, ir.CommandNode: command.Executor{}, ir.CallNode: &a.Sandbox}
	}
	if dag.Is(x.Graph) {
		if err := a.adaptDAG(x); err != nil {
			return err
		}
	}
	for _, adapt := range a.Adapters {
		if err := adapt(ctx, x); err != nil {
			return err
		}
	}
	if x.Info.Meta.Get(RemoteKey).Exists() && !o.Collects {
		return engine.Failf(CodeRemoteRun, "run %q does its work on Temporal's workers, which this program cannot reach\n"+
			"  pi-graph-temporal resume %s           carries on there\n"+
			"  pi-graph-temporal resume %[2]s --local   moves it to this machine", x.RunID, shellWord(x.RunID)+a.dataFlag)
	}
	return a.withDriftRemedy(run(*o), x.RunID)
}

// RemoteKey is the member of a run's Meta that marks it as working on other
// machines. Such a run goes on only with an executor that collects.
const RemoteKey = "temporal"
