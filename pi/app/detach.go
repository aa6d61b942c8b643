package app

// This file gives a run to a process of its own, which outlives the caller and its terminal.
//
// The caller's execution makes all checks, asks for consent, records what was requested, and is handed
// over before any work starts. So whatever the request was, the new process only has to resume the run.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/journal/control"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

const (
	// DetachedMaxWait is the default of MaxWait for a detached run, at its gates and for its providers.
	DetachedMaxWait = 24 * time.Hour
	// TurnWait is the default of [Detachment.TurnWait].
	TurnWait = 30 * time.Second
	// DetachedVerb is the argument on which the pi-graph command calls [App.ServeDetached].
	DetachedVerb = "detached"
	// logName is the file, among a run's conversations, that gets the stderr of its latest detached process.
	logName = "detached.log"
)

// Detached is the error with which a start or a resume says that the run goes on in another
// process. It is no failure. It is an error so that nobody takes it for the end of the run.
type Detached struct {
	RunID string `json:"runId"`
	// PID is 0 if the run was taken away by [App.Detach], whose caller starts the process.
	PID int `json:"pid"`
}

func (d *Detached) Error() string { return fmt.Sprintf("run %s goes on in the background", d.RunID) }

// GoesOn reports whether an error is a [*Detached] or a [*Delivered], and so says that another process has the run.
func GoesOn(err error) bool {
	_, detached := errors.AsType[*Detached](err)
	_, delivered := errors.AsType[*Delivered](err)
	return detached || delivered
}

// A Detachment asks to move a live run to a process of its own.
type Detachment struct {
	Run string // an id, or a unique prefix
	// MaxWait defaults to [DetachedMaxWait]. NotifyCommand is as in an [Audience].
	MaxWait       time.Duration
	NotifyCommand string
	// TurnWait is how long agents get to finish the turns that they are in, with their tools.
	TurnWait time.Duration
	// Notify, if set, hears if the run's process keeps the caller waiting.
	Notify func(Notice)
}

// Detach moves a live run, from this process or another, to a new one with this one's environment. Its
// agents finish their turns, and carry on from there. A command that is not safe to repeat finishes first too.
// The call that was executing the run returns [*Detached].
//
// If [App.CanDetach] refuses, the run is left alone. If it ends or pauses meanwhile, the refusal is TOO_LATE.
func (a *App) Detach(ctx context.Context, d Detachment) (*Detached, error) {
	id, err := a.runToOrder(ctx, d.Run, ActionHandOver)
	if err != nil {
		return nil, err
	}
	if err := a.permitAll(ctx, nil, map[Action]bool{ActionNotify: d.NotifyCommand != ""}); err != nil {
		return nil, err
	}
	if err := a.CanDetach(ctx, id); err != nil {
		return nil, err
	}
	holder, err := a.order(ctx, id, d.Notify, func(c control.Client) error { return c.HandOver(ctx) })
	if err != nil {
		return nil, err
	}
	cutOff := time.AfterFunc(cmp.Or(d.TurnWait, TurnWait), func() {
		_ = holder.Control.HandOver(ctx) // it fails only if the run is stopping anyway, or its process has stalled
	})
	_, err = a.awaitStop(ctx, id, holder)
	cutOff.Stop()
	if err != nil {
		return nil, err
	}
	run, err := a.Journal.Load(id)
	if err != nil {
		return nil, err
	}
	if !run.HandedOver {
		return nil, refusef(engine.CodeTooLate, "it is too late: run %q is %s", id, run.Status)
	}
	return a.spawn(commission{Run: id, MaxWait: d.MaxWait, NotifyCommand: d.NotifyCommand})
}

// CanDetach returns why a process of its own could not go on with a run, as when a fresh Pi lacks its models.
func (a *App) CanDetach(ctx context.Context, id string) error {
	run, err := a.Journal.Load(id)
	if err != nil {
		return a.explain(id, err)
	}
	if _, err := a.detachCommand(); err != nil {
		return err
	}
	x := &Execution{RunID: id, Graph: run.Graph, Info: run.Info}
	x.Options.Files, err = a.Journal.Files(id)
	if err != nil {
		return err
	}
	return a.in(a.surroundings()).execute(ctx, x, Audience{}, func(o engine.Options) error {
		return o.Executor.Check(ctx, x.Graph, x.Info)
	})
}

// wireFormat is that of a commission and its receipt.
var wireFormat = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsonv1.FormatDurationAsNano(true))

// A commission is what a detached process is told.
type commission struct {
	Run           string
	Surroundings  surroundings
	MaxWait       time.Duration
	NotifyCommand string
	Yes           bool
	AcceptDrift   bool
	Redo          []engine.Instance
}

// surroundings are those of the [Options] that can be told to another process.
type surroundings struct {
	Site       discover.Site
	DataDir    string
	Distrusted bool

	PiProgram  string
	PiEnv      []string `json:",omitzero"`
	PiAgentDir string
	PiModel    state.Value `json:",omitzero"`
	PiSilence  time.Duration
}

func (a *App) surroundings() surroundings {
	return surroundings{
		Site:       a.Site,
		DataDir:    a.DataDir,
		Distrusted: a.Distrusted,
		PiProgram:  a.Pi.Program,
		PiEnv:      a.Pi.Env,
		PiAgentDir: a.Pi.AgentDir,
		PiModel:    a.Pi.Model,
		PiSilence:  a.Pi.Silence,
	}
}

// in returns the service as a detached process has it. What a model may ask for has been settled before.
func (a *App) in(s surroundings) *App {
	there := *a
	there.model = nil
	there.Site = s.Site
	there.DataDir = s.DataDir
	there.Distrusted = s.Distrusted
	there.Journal = journal.Open(s.DataDir, journal.Options{})
	there.Pi = pi.Options{
		Program: s.PiProgram, Env: s.PiEnv, AgentDir: s.PiAgentDir, Model: s.PiModel, Silence: s.PiSilence,
	}
	return &there
}

// A receipt is a detached process's answer to its commission.
type receipt struct {
	Refusal *engine.Failure `json:",omitzero"`
}

// addBackground sets an execution up for an audience that will be away, or says why that cannot be.
func (a *App) addBackground(ctx context.Context, x *Execution, au Audience) error {
	err := a.permitAll(ctx, nil, map[Action]bool{ActionDetach: au.Detach, ActionNotify: au.NotifyCommand != ""})
	if err != nil {
		return err
	}
	if au.NotifyCommand != "" {
		a.addAnnouncer(x, au)
	}
	x.Options.AwaitsAnswers = au.AwaitsAnswers
	x.Options.HandOver = au.Detach
	if !au.Detach {
		return nil
	}
	if x.Options.Store == nil {
		return refusef(CodeCheckpointRequired, "a run without checkpoints cannot go on in another process")
	}
	x.Options.Ask = nil // or a gate that is open would be asked for a moment
	_, err = a.detachCommand()
	return err
}

// detachCommand returns the command that starts a detached process.
func (a *App) detachCommand() (*exec.Cmd, error) {
	argv := a.DetachCommand
	if len(argv) == 0 {
		argv = []string{"pi-graph", DetachedVerb}
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, refusef(CodeCannotDetach, "there is no program for a detached run: %w", err)
	}
	return exec.Command(argv[0], argv[1:]...), nil
}

// conclude follows an execution whose run has been let go of. It starts the process that
// is to go on with a run that was handed over, and otherwise announces the end.
func (a *App) conclude(x *Execution, au Audience, run *engine.Run, err error) (*engine.Run, error) {
	handedOver := err == nil && run.HandedOver
	if !handedOver {
		x.announcer.ended(run, err)
	}
	x.announcer.wait()
	switch {
	case !handedOver:
		return run, err
	case !au.Detach:
		return nil, &Detached{RunID: run.ID}
	}
	detached, err := a.spawn(commission{
		Run:           run.ID,
		MaxWait:       x.Options.MaxWait,
		NotifyCommand: au.NotifyCommand,
		Yes:           au.Yes,
		AcceptDrift:   x.acceptsDrift,
		Redo:          x.redo,
	})
	if err != nil {
		return nil, err
	}
	return nil, detached
}

// spawn starts a detached process, and returns once that executes the run. The error is a [Fault].
func (a *App) spawn(c commission) (_ *Detached, err error) {
	defer func() {
		if err != nil {
			err = &Fault{RunID: c.Run, Err: fmt.Errorf("run %q could not go on in the background: %w", c.Run, err)}
		}
	}()
	c.Surroundings = a.surroundings()
	text, err := json.Marshal(c, wireFormat)
	if err != nil {
		return nil, err
	}
	cmd, err := a.detachCommand()
	if err != nil {
		return nil, err
	}
	log, err := a.newLog(c.Run)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdin = strings.NewReader(string(text))
	cmd.Stderr = log
	cmd.ExtraFiles = closeAll()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var answer receipt
	err = json.UnmarshalDecode(jsontext.NewDecoder(stdout), &answer)
	go func() { _ = cmd.Wait() }() // a caller that lives long must not collect zombies
	switch {
	case err != nil:
		return nil, engine.Failf(CodeCannotDetach, "%s gave no sign of life; see %s", cmd.Path, log.Name())
	case answer.Refusal != nil:
		return nil, answer.Refusal
	}
	return &Detached{RunID: c.Run, PID: cmd.Process.Pid}, nil
}

// closeAll returns the ExtraFiles that keep from a child the descriptors that this process has
// inherited. It would otherwise hold a terminal, a lock or a pipe open for as long as it lives.
func closeAll() []*os.File {
	open, _ := os.ReadDir("/dev/fd") // without it, the child gets them as under nohup
	highest := syscall.Stderr
	for _, entry := range open {
		descriptor, _ := strconv.Atoi(entry.Name())
		highest = max(highest, descriptor)
	}
	return make([]*os.File, highest-syscall.Stderr) // nil closes a descriptor
}

// newLog makes an empty log for a run's detached process.
func (a *App) newLog(id string) (*os.File, error) {
	files, err := a.Journal.Files(id)
	if err != nil {
		return nil, err
	}
	if err := files.Put(engine.Threads, logName, strings.NewReader("")); err != nil {
		return nil, err
	}
	return os.OpenFile(logOf(files), os.O_WRONLY|os.O_APPEND|os.O_TRUNC, 0)
}

func logOf(files engine.Files) string { return filepath.Join(files.Dir(engine.Threads), logName) }

// ServeDetached is the whole work of the process that [Options.DetachCommand] starts. in and out are its
// stdin and stdout, and it must write nothing else to out. It returns when the run ends or pauses, as
// [App.Resume] does. What notify hears belongs on stderr, which is a file that [App.Watch] passes on.
func (a *App) ServeDetached(ctx context.Context, in io.Reader, out io.Writer, notify func(Notice)) error {
	var c commission
	if err := json.UnmarshalRead(in, &c, wireFormat); err != nil {
		return refusef(CodeUsage, "only a command that detaches a run can start this: %w", err)
	}
	began := false
	answer := func(r receipt) {
		_ = json.MarshalWrite(out, r, wireFormat) // the run goes on though its starter is gone
	}
	au := Audience{Person: absentee{}, Yes: c.Yes, AwaitsAnswers: true, NotifyCommand: c.NotifyCommand, Notify: notify}
	au.Observe = func(*engine.Event, *engine.Run) {
		if !began {
			began = true
			answer(receipt{})
		}
	}
	r := Resumption{MaxWait: cmp.Or(c.MaxWait, DetachedMaxWait), AcceptDrift: c.AcceptDrift, redo: c.Redo}
	_, err := a.in(c.Surroundings).carryOn(ctx, c.Run, r, au, func(run *engine.Run) (*Source, error) {
		if !run.HandedOver { // nobody has just consented to it
			const cause = "run %q has not been handed over, or another process was quicker"
			return nil, refusef(CodeCannotDetach, cause, run.ID)
		}
		return sourceOf(run), nil
	})
	if GoesOn(err) {
		return nil
	}
	if err != nil && !began {
		answer(receipt{Refusal: engine.AsFailure(err, CodeIO)})
	}
	return err
}

// An absentee is the person of a detached run. What they consented to before they left
// holds, they consent to nothing more, and their answers come from other processes.
type absentee struct{}

func (absentee) Confirm(context.Context, Confirmation) (bool, error) { return false, nil }

func (absentee) Ask(context.Context, engine.Gate) (engine.Answer, error) {
	return engine.Answer{}, errors.New("nobody is there")
}

// restAfter is how long a run must have only waited before its Pi is ended. An
// agent that goes on after a message or a fallback looks idle for a moment too.
const restAfter = time.Second

// restWhileIdle ends the Pi of an execution whenever that only waits, for a person or long for a provider.
func (x *Execution) restWhileIdle(agents *pi.Executor) {
	timer := time.AfterFunc(restAfter, agents.Rest)
	timer.Stop()
	x.Defer(func() { timer.Stop() })
	x.Options.Observe = both(func(_ *engine.Event, run *engine.Run) {
		timer.Stop()
		if WaitsLong(run) { // after a short wait, its agents want Pi again, and the servers that they have started
			timer.Reset(restAfter)
		}
	}, x.Options.Observe)
}

// WaitsLong reports whether a run has nothing to do but wait, for a person or long for a provider.
func WaitsLong(run *engine.Run) bool {
	isShort := func(w engine.Wait) bool { return !isLong(run.Updated, w.Until) }
	return run.Idle() && !slices.ContainsFunc(run.Waits(), isShort)
}
