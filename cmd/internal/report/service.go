package report

// This file words what the service says and asks: refusals, notices and confirmations.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi/app"
)

// A Refusal is an error of the service in words, and the object that --json prints for it.
type Refusal struct {
	// Message has the cause on its first line, and the remedies below.
	Message string `json:"error"`
	Code    string `json:"errorCode"`
	// RunID is set if the error stopped a run that had begun.
	RunID       string         `json:"runId,omitzero"`
	Diagnostics ir.Diagnostics `json:"diagnostics,omitzero"`
}

// Refusal words any error of the service.
func (spell Voice) Refusal(err error) Refusal {
	r := app.AsRefusal(err)
	worded := Refusal{Code: r.Code, Diagnostics: r.Diagnostics}
	text := r.Error() + "\n"
	if len(r.Mutations) > 0 {
		text += "It can change files and run programs:\n" + Mutations(r.Mutations, 3) + "\n"
	}
	if fault, ok := errors.AsType[*app.Fault](err); ok {
		worded.RunID = fault.RunID
		text += "What was stored is kept. "
	}
	worded.Message = strings.TrimSuffix(text+spell.Remedies(r.Remedies...), "\n")
	return worded
}

// String returns the message, with the code after the cause.
func (r Refusal) String() string {
	cause, rest, _ := strings.Cut(r.Message+"\n", "\n")
	return fmt.Sprintf("%s [%s]\n%s", cause, r.Code, rest)
}

// Notice words a notice, with no newline at its end.
func (spell Voice) Notice(notice app.Notice) string {
	switch n := notice.(type) {
	case app.Warning:
		return "warning: " + safe.Line(n.Err.Error()) + code(engine.AsFailure(n.Err, ""))
	case app.StaleResults:
		lead := "the new graph goes on from"
		if n.Completed {
			lead = "the graph has changed since the run completed, and this shows"
		}
		text := fmt.Sprintf("warning: %s %s [STALE_RESULTS]\n%s", lead, staleResults(n.Impact), spell.Remedies(n.Fork))
		return strings.TrimSuffix(text, "\n")
	case app.EditNotRead:
		return fmt.Sprintf("warning: no node or route that is still to run reads the new value of %s; "+
			"fork at an earlier step for it to have an effect [EDIT_NOT_READ]", safe.Line(n.Path))
	case app.RoleUnset:
		return fmt.Sprintf("note: the role @%s has no model, so it uses the run's; "+
			"set it with --model-for %[1]s=MODEL, or under modelRoles in Pi's settings [ROLE_UNSET]", safe.Line(n.Role))
	case app.Intent:
		return safe.Brief(n.Text, 500)
	case app.NothingToRetry:
		return "No failure was handled, so there is none to retry."
	case app.RetryingInFork:
		return fmt.Sprintf("Retrying in the fork %s; run %s stays as it is.", n.Fork, safe.Line(n.Source))
	case app.QuestionClosed:
		return safe.Line(n.Why.Message)
	case app.CancelRequested:
		return "Stopping, as asked by " + safe.Line(n.By) + "."
	case app.DetachedSaid:
		return safe.Text(strings.TrimSuffix(n.Text, "\n"))
	case app.WaitingForHolder:
		return fmt.Sprintf("Waiting for process %d, which holds the run.", n.PID)
	case app.IgnoredFilesKept:
		return fmt.Sprintf("warning: %s wrote %s, which Git ignores and so is not published; it is kept in %s "+
			"[IGNORED_FILES]", safe.Line(n.Node), somePaths(n.Paths), safe.Line(n.Archive))
	case app.FilesForceAdded:
		return fmt.Sprintf(`The changes of %s include %s, which Git ignores: a commit needs "git add -f".`,
			safe.Line(n.Node), somePaths(n.Paths))
	case app.UnfinishedWork:
		return fmt.Sprintf("The unfinished work of %s is in %s", safe.Line(n.Node), safe.Line(n.Path))
	}
	return safe.Line(fmt.Sprintf("%T %+[1]v", notice))
}

// somePaths lists the first few of some paths.
func somePaths(paths []string) string {
	const most = 5
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", somePaths(paths[:most]), len(paths)-most)
	}
	return safe.Line(strings.Join(paths, ", "))
}

func staleResults(impact engine.Impact) string {
	if !impact.Stale {
		return "a result that lacks the new graph's last steps"
	}
	if len(impact.Changed) == 0 {
		return fmt.Sprintf("what the old graph did after step %d", impact.Step)
	}
	return "the old results of " + Names(impact.Changed)
}

// Mutations lists at most so many of the nodes that can change things, on indented lines.
func Mutations(mutations []app.Mutation, most int) string {
	var lines []string
	for _, m := range mutations[:min(len(mutations), most)] {
		lines = append(lines, safe.Brief(m.Node, 60)+" "+safe.Brief(describeMutation(m), 200))
	}
	if len(mutations) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(mutations)-most))
	}
	return "  " + strings.Join(lines, "\n  ")
}

func describeMutation(m app.Mutation) string {
	switch {
	case m.Function != "":
		return "calls " + m.Function
	case len(m.Argv) > 0:
		return "runs " + safe.Words(m.Argv)
	case m.Extensions:
		return "has " + Names(slices.Concat(m.Tools, []string{"extensions"}))
	}
	return "has " + Names(m.Tools)
}

// Dialogs are a front end's way to put questions to a person.
type Dialogs interface {
	// Confirm shows the detail and asks a question of yes or no.
	Confirm(ctx context.Context, question, detail string) (bool, error)
	// Ask is that of [app.Person].
	Ask(ctx context.Context, gate engine.Gate) (engine.Answer, error)
}

// Person returns the person who answers a front end's dialogs.
func Person(d Dialogs) app.Person { return person{d} }

type person struct{ Dialogs }

// Confirm implements [app.Person].
func (p person) Confirm(ctx context.Context, confirmation app.Confirmation) (bool, error) {
	switch c := confirmation.(type) {
	case app.ConfirmProjectGraph:
		detail := fmt.Sprintf("The graph %q comes from this project: %s", c.Graph.Graph.Name, safe.Line(c.Graph.File))
		return p.Dialogs.Confirm(ctx, "Run it?", detail)
	case app.ConfirmMutations:
		subject := fmt.Sprintf("The graph %q", c.Graph.Graph.Name)
		if c.Graph.Text != "" {
			subject += ", which the model wrote,"
		}
		detail := fmt.Sprintf("%s can change files and run programs, starting in %s:\n%s",
			subject, safe.Line(c.Dir), Mutations(c.Mutations, 20))
		return p.Dialogs.Confirm(ctx, "Allow this?", detail)
	case app.ConfirmTrust:
		return p.Dialogs.Confirm(ctx, "Trust this project?", describeTrust(c))
	}
	return false, fmt.Errorf("there are no words for the question %T", confirmation)
}

func describeTrust(c app.ConfirmTrust) string {
	var names []string
	for _, file := range c.Files {
		names = append(names, filepath.Base(file))
	}
	detail := fmt.Sprintf("%s holds %s.\n", safe.Line(c.Folder), cmp.Or(Names(names), "no graphs yet")) +
		"A trusted project's graphs run by name, override your own, and can start agents and commands."
	if c.Agents != "" {
		detail += "\nGraphs can also take profiles from " + safe.Line(c.Agents) + "."
	}
	if c.PiConfig != "" {
		detail += "\nTask graphs will also use the Pi configuration in " + safe.Line(c.PiConfig) +
			", which can run commands."
	}
	return detail
}

// Trusted says what has been recorded of a project.
func Trusted(project string, trusted bool) string {
	if trusted {
		return "The graphs of " + safe.Line(project) + " are trusted.\n"
	}
	return "The graphs of " + safe.Line(project) + " are not trusted.\n"
}

// Saved says where a one-off graph has been saved.
func Saved(file string) string { return "Saved " + safe.Line(file) + "\n" }

// Forked says that a fork was made, and how to run it.
func (spell Voice) Forked(fork *engine.Run) string {
	resume := spell(app.Remedy{Action: app.ActionResume, Run: fork.ID})
	title := Title(fork.Graph.Name, fork.Info.Rehearsal())
	return fmt.Sprintf("Forked %s at step %d. Run it: %s\n", title, fork.ParentStep, safe.Line(resume))
}

// Stopped says how a run stands after a cancel, and how to carry on with it.
func (spell Voice) Stopped(s *app.Stopped) (text, hint string) {
	standing := ListedStanding(app.Listing{Status: s.Status, Liveness: s.Liveness})
	text = fmt.Sprintf("run %s is %s\n", safe.Line(s.RunID), standing)
	return text, spell.Remedies(s.Next...)
}
