package report

// This file words the service's actions: what each is for, and how a command line asks for it.

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

// A wording is what the front ends share of an action.
type wording struct {
	// verb and flag are those of the command, which /pi-graph has too. The value stands in for what the user adds.
	verb, flag, value string
	// purpose introduces the action as a remedy. It is empty for one that never is.
	purpose string
}

var wordings = map[app.Action]wording{
	app.ActionListGraphs: {verb: "list"},
	app.ActionOpenFile:   {purpose: "For the file, say"},
	app.ActionValidate:   {verb: "validate"},
	app.ActionVisualize:  {verb: "visualize"},
	app.ActionTrust:      {verb: "trust", purpose: "To use what the project has, trust it"},
	app.ActionDistrust:   {verb: "trust", flag: "revoke", purpose: "To use only what is your own"},
	app.ActionSave:       {verb: "save", purpose: "To keep this graph"},
	app.ActionEditPolicy: {purpose: "To allow it"},

	app.ActionStart:    {verb: "run"},
	app.ActionRehearse: {verb: "run", flag: "replies", value: "FILE"},
	app.ActionNameRun:  {verb: "run", flag: "run-id", value: "ID", purpose: "For a new run, choose another id"},

	app.ActionRerun:   {verb: "rerun", purpose: "To run the graph as it is now, and pay only for what changed"},
	app.ActionPreview: {verb: "rerun", flag: "dry-run"},
	app.ActionRedo:    {verb: "rerun", flag: "redo", value: "NODE"},
	app.ActionUntil:   {verb: "rerun", flag: "until", value: "NODE"},

	app.ActionResume:      {verb: "resume", purpose: "Carry on"},
	app.ActionAnswer:      {verb: "resume", value: "ANSWER", purpose: "Answer"},
	app.ActionGuide:       {verb: "resume", value: "GUIDANCE", purpose: "Or say what to do next"},
	app.ActionRetryFailed: {verb: "resume", flag: "retry-failed", purpose: "Run what failed again"},
	app.ActionRaiseLimit:  {verb: "resume", flag: "limit", value: "N", purpose: "Raise the limit and carry on"},
	app.ActionForceGraph: {
		verb: "resume", flag: "force-graph-version",
		purpose: "To carry on with the new graph, keeping the results so far",
	},
	app.ActionStoredGraph: {verb: "resume", flag: "stored-graph", purpose: "To carry on with the graph as it was"},
	app.ActionLocateGraph: {
		verb: "resume", flag: "graph", value: "GRAPH", purpose: "Name the graph that it began with",
	},
	app.ActionAcceptDrift: {
		verb: "resume", flag: "accept-drift", purpose: "Undo that, or carry on regardless",
	},
	app.ActionChangeModel: {verb: "resume", flag: "model", value: "MODEL"},
	app.ActionChangeDir:   {verb: "resume", flag: "dir", value: "FOLDER", purpose: "Or say where that one goes on"},
	app.ActionModelFor:    {verb: "resume", flag: "model-for", value: "NAME=MODEL"},
	app.ActionFallback:    {verb: "resume", flag: "fallback-model", value: "MODEL", purpose: "Or use another model"},
	app.ActionMaxWait:     {verb: "resume", flag: "max-wait", value: "DURATION", purpose: "Or let it wait"},

	app.ActionResumeOnWorkers: {verb: "resume", purpose: "Carry on there"},
	app.ActionResumeLocally:   {verb: "resume", flag: "local", purpose: "Move it to this machine"},

	app.ActionDetach:     {verb: "run", flag: "detach"},
	app.ActionNotify:     {verb: "run", flag: "notify", value: "COMMAND"},
	app.ActionHandOver:   {},
	app.ActionWatch:      {verb: "watch", purpose: "Follow it"},
	app.ActionSteer:      {verb: "steer", value: "TEXT"},
	app.ActionCancelNode: {verb: "cancel", flag: "node", value: "NODE"},

	app.ActionInspect:     {verb: "inspect", purpose: "The graph gives no result. See its state"},
	app.ActionHistory:     {verb: "inspect", flag: "history", purpose: "What the run has changed stays. See each step"},
	app.ActionTranscript:  {verb: "inspect", flag: "transcript", value: "NODE"},
	app.ActionCancel:      {verb: "cancel", purpose: "Stop the run, and then try again"},
	app.ActionFork:        {verb: "fork", purpose: "To start a new run from the last sound step"},
	app.ActionDelete:      {verb: "delete", purpose: "Remove the run"},
	app.ActionForceDelete: {verb: "delete", flag: "force", purpose: "Or delete it as it runs"},
}

// Syntax returns the verb, and the flag without its dashes, with which a command line asks
// for an action. The verb is empty if it is no command's, and the flag if it needs none.
func Syntax(action app.Action) (verb, flag string) {
	return wordings[action].verb, wordings[action].flag
}

// Purpose says what a remedy is for, as the label of its command or its button.
func Purpose(r app.Remedy) string {
	switch {
	case r.Stale != nil:
		return "This run would keep " + staleResults(*r.Stale) + " if it carried on with"
	case r.After != 0:
		return "Carry on after " + Clock(r.After, time.Now())
	case r.Action == app.ActionFork && r.Graph != "":
		return "To run all that changed, make a fork from the last step that still holds, and resume it"
	}
	return wordings[r.Action].purpose
}

// Command spells a remedy as a command line of a program, quoted for a POSIX shell. An option that
// names no run is spelt alone, to be added to what the user typed.
func Command(program string, r app.Remedy) string {
	w := wordings[r.Action]
	var words []string
	isOption := w.verb == "run" || w.verb == "resume"
	switch {
	case r.Action == app.ActionOpenFile:
		return safe.Word(r.Graph)
	case r.Run != "":
		words = []string{program, w.verb, safe.Word(r.Run)}
	case !isOption:
		words = []string{program, w.verb}
	}
	if r.Gate != "" {
		words = append(words, "--gate", safe.Word(r.Gate))
	}
	if r.Action == app.ActionFork {
		words = append(words, "--step", strconv.Itoa(r.Step))
	}
	if w.flag != "" {
		words = append(words, "--"+w.flag)
	}
	if r.Limit != "" {
		words = append(words, r.Limit+"="+w.value)
	} else if w.value != "" {
		words = append(words, w.value)
	}
	if r.Graph != "" {
		words = append(words, "--graph", safe.Word(r.Graph))
	}
	if r.RetryFailed {
		words = append(words, "--retry-failed")
	}
	return strings.Join(words, " ")
}

// A Shell spells remedies as commands that can be pasted into one.
type Shell struct {
	// Program is the name by which the user calls us. The default is pi-graph.
	Program string
	// DataDir is the data folder as the user gave it, if they did.
	DataDir string
}

// Spell is a [Voice].
func (s Shell) Spell(r app.Remedy) string {
	program := cmp.Or(s.Program, "pi-graph")
	if r.Action == app.ActionResumeOnWorkers || r.Action == app.ActionResumeLocally {
		program = "pi-graph-temporal"
	}
	command := Command(program, r)
	if r.Run != "" && s.DataDir != "" {
		command += " --data-dir " + safe.Word(s.DataDir)
	}
	return command
}

// A Voice spells a remedy as one front end takes it, such as a command or a call of a tool.
// It returns "" for one that the front end leaves unsaid. Its methods word what is around that.
type Voice func(app.Remedy) string

// Remedies words each remedy, with its purpose, on lines of its own.
func (spell Voice) Remedies(remedies ...app.Remedy) string {
	var text strings.Builder
	for _, r := range remedies {
		purpose := Purpose(r)
		if r.Action == app.ActionEditPolicy {
			text.WriteString(purpose + ", " + policyEdit(r))
			continue
		}
		if r.Stale != nil { // only the option is named, so that nobody pastes the way to an old result
			r = app.Remedy{Action: r.Action}
		}
		spelt := spell(r)
		switch {
		case spelt == "":
		case r.Run != "" && strings.HasPrefix(purpose, "To "): // these are long, and so are their commands
			text.WriteString(purpose + ":\n    " + spelt + "\n")
		default:
			text.WriteString(purpose + ": " + spelt + "\n")
		}
	}
	return safe.Text(text.String())
}

// policyEdit says which line a graph needs. It spells the policy, whose members are
// all booleans, in the graph's own language.
func policyEdit(r app.Remedy) string {
	var members []string
	for key, value := range r.Policy.Members() {
		switch {
		case !discover.IsStarlark(r.Graph):
			members = append(members, fmt.Sprintf("%q: %s", key, value))
		case value.Bool():
			members = append(members, starlarkgraph.Keyword(key)+" = True")
		default:
			members = append(members, starlarkgraph.Keyword(key)+" = False")
		}
	}
	line := `"policy": {` + strings.Join(members, ", ") + "},"
	if discover.IsStarlark(r.Graph) {
		line = "policy = policy(" + strings.Join(members, ", ") + "),"
	}
	edit := "add this line to"
	if r.HasPolicy {
		edit = "make this the policy in"
	}
	return fmt.Sprintf("%s %s:\n    %s\n", edit, cmp.Or(r.Graph, "the graph"), line)
}
