// Package pi carries out agent nodes on the Pi coding agent.
//
// Starting Pi costs fifty times as much as a conversation inside it, so an
// [Executor] starts one Pi, the host, and runs all its agents there, side by side.
// A node that loads extensions gets a host to itself. No host, and no shell
// command of an agent, outlives the Executor or this process, except that a host
// first finishes saving a login that it is refreshing. With [Options.Session], a Pi
// that is already running takes the place of the shared host, and is left running.
//
// The host runs the modules of the folder host, and asks before every model request.
// A fault that is the provider's ends an attempt at once, with its conversation intact, and
// the engine does the waiting. Pi's own retries are left to a server error or a dropped connection.
package pi

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/state"
)

// Options configure an [Executor]. The zero value uses the user's Pi as it is set up.
type Options struct {
	// Program is Pi's name or path. The default is "pi".
	Program string
	// Env is Pi's whole environment. Nil means this process's.
	Env []string
	// AgentDir, if set, replaces Pi's agent directory. Its files can run commands
	// and grant trust, so a project's folder needs the user's consent first.
	AgentDir string
	// Model, if it exists, is a full Pi model object. It is used by agents that
	// name no model, or name it as provider/id. Pi must have credentials for its provider.
	Model state.Value
	// Session, if set, passes an invitation to a Pi that is already running. Agents then run there,
	// with its models and logins, unless they load extensions. That Pi is never ended.
	// It must use the same environment and agent directory.
	Session func(Invitation)
	// Silence is how long a model may send nothing. The request is then made once more,
	// and a second silence fails the attempt. The default is 10 minutes.
	Silence time.Duration
}

// An Executor is an [engine.Executor] for agent nodes. Its methods may be
// called from many goroutines, for any number of runs.
type Executor struct {
	options Options
	caches  caches

	mu      sync.Mutex
	shared  *launch
	users   atomic.Int64 // of shared
	private map[*launch]bool
	closed  bool
}

// New returns an executor, which starts Pi when it is first needed. The caller must close it.
func New(o Options) *Executor {
	if o.AgentDir != "" {
		o.AgentDir = absolute(o.AgentDir)
	}
	if o.Silence <= 0 {
		o.Silence = 10 * time.Minute
	}
	return &Executor{options: o, private: map[*launch]bool{}}
}

// Close ends every host, and all that agents left running. Attempts under way fail.
func (e *Executor) Close() error {
	e.mu.Lock()
	e.closed = true
	all := slices.Collect(maps.Keys(e.private))
	if e.shared != nil {
		all = append(all, e.shared)
	}
	e.mu.Unlock()
	var ending sync.WaitGroup
	for _, l := range all {
		ending.Go(l.end)
	}
	ending.Wait()
	return nil
}

// Rest ends the host, and all that agents left running, unless it is in use. The next attempt starts another.
func (e *Executor) Rest() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.shared != nil && e.users.Load() == 0 {
		e.shared.end()
		e.shared = nil
	}
}

// acquire returns the host for a load order, and a function to call after its use.
func (e *Executor) acquire(load order) (l *launch, release func(), err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, nil, engine.Failf(engine.CodeUnavailable, "the Pi executor is closed")
	}
	if !load.Extensions {
		if e.shared == nil || !e.shared.alive() {
			e.shared, err = e.options.launchShared()
		}
		if err != nil {
			return nil, nil, err
		}
		e.users.Add(1)
		return e.shared, func() { e.users.Add(-1) }, nil
	}
	l, err = e.options.launch(load.Cwd)
	if err != nil {
		return nil, nil, err
	}
	e.private[l] = true
	return l, func() {
		l.end()
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.private, l)
	}, nil
}

// withJob gives a new job its first order, which is usually to load. It calls use with the job, and closes it.
func (e *Executor) withJob(ctx context.Context, load order, use func(*launch, *job, facts) error) (err error) {
	l, release, err := e.acquire(load)
	if err != nil {
		return err
	}
	defer release()
	defer func() { err = l.blame(ctx, err) }()
	j, err := l.await(ctx)
	if err != nil {
		return err
	}
	defer func() { j.close(err != nil && !goesOn(err)) }()
	found, err := j.do(ctx, load)
	if err != nil {
		return err
	}
	return use(l, j, found)
}

// goesOn reports whether an agent has stopped only to wait for its provider or to be
// given a message. It will then want the servers that it has started.
func goesOn(err error) bool {
	code := engine.AsFailure(err, "").Code
	return event.IsProviderFault(code) || code == event.CodeSteered
}

// loadOrder returns the order that sets Pi up for w.
func (e *Executor) loadOrder(w *engine.Work) order {
	n := w.Node
	o := order{
		Op:           "load",
		Cwd:          absolute(w.WorkDir()),
		Model:        w.Model,
		Thinking:     cmp.Or(n.Thinking, w.Thinking),
		System:       w.System,
		Extensions:   n.LoadExtensions,
		Skills:       n.LoadSkills,
		Templates:    n.LoadPromptTemplates,
		ContextFiles: n.IncludeContextFiles,
	}
	if n.Response.Schema != nil {
		o.System = strings.TrimSpace(o.System + "\n\nEnd your task by calling " + submitTool + " with your answer.")
	}
	o.Project = o.Cwd
	if w.Workspace != nil { // a copy is trusted as its original is, wherever it lies
		o.Project = absolute((&engine.Work{Dir: w.Workspace.Dir, Cwd: w.Cwd}).WorkDir())
	}
	given := e.options.Model
	if given.Exists() && (o.Model == "" || o.Model == given.Get("provider").Text()+"/"+given.Get("id").Text()) {
		o.Model = ""
		o.ModelObject = given
	}
	return o
}

// Execute implements [engine.Executor]. With an error, the reply holds the text so far.
func (e *Executor) Execute(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
	a := newAttempt(w, r, e.options.Silence)
	a.environ = e.options.environ()
	a.caches = &e.caches
	if w.Continued {
		if err := a.readProgress(); err != nil {
			return engine.Reply{}, err
		}
	}
	if over, err := a.outcome(); over {
		return a.reply(), err
	}
	if err := command.CheckDir(w.WorkDir()); err != nil {
		return a.reply(), err
	}
	load := e.loadOrder(w)
	err := e.withJob(ctx, load, func(_ *launch, j *job, found facts) error {
		if err := found.check(load); err != nil {
			return err
		}
		a.setup = found
		return a.run(ctx, j)
	})
	return a.reply(), err
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
