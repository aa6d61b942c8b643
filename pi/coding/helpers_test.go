package coding_test

// This file sets up a repository, the real Pi and a scripted model, whose reviewer approves of everything.

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/pi/pitest"
)

var showPrompts = flag.Bool("prompts", false, "log what each agent is told")

// The first words of each role's prompt.
const (
	surveyor    = "Survey this repository"
	specialist  = "Study one part"
	writer      = "Write the "
	implementer = "Implement the change"
	repairer    = "The work is not finished"
	candidate   = "Finish a change"
	reviewer    = "Review this change"
)

const thread = "t"

type world struct {
	*testing.T
	dir   string
	app   *app.App
	model *pitest.Server
	// request is that of [world.start].
	request coding.Request
	// announced is what the run said that it would do, and whether any agent had been told to edit by then.
	announced string
	late      bool
}

// newWorld commits some files, given as names and contents.
func newWorld(t *testing.T, files ...string) *world {
	pitest.Require(t)
	t.Parallel()
	home := t.TempDir()
	w := &world{T: t, dir: filepath.Join(home, "my repo"), model: pitest.NewServer()}
	t.Cleanup(w.model.Close)
	w.request.Objective = "Fix add"
	w.write(files...)
	w.sh("git init -q --template= && git add -A && " + commit)
	env, err := w.model.Env(home)
	w.must(err)
	site := discover.Site{Dir: w.dir, AgentDir: pitest.AgentDir(home)}
	w.app, err = app.New(app.Options{Site: site, DataDir: filepath.Join(home, "data"), Pi: pi.Options{Env: env}})
	w.must(err)
	t.Cleanup(w.app.Close)
	return w
}

const commit = "git -c user.name=Test -c user.email=test@example.com -c commit.gpgsign=false commit -qam change"

// plain is a repository whose one check passes once a.txt holds "good". It costs little to run.
var plain = []string{"a.txt", "bad\n", ".pi/checks.json", setting("grep -q good a.txt")}

func setting(script string) string {
	return fmt.Sprintf(`{"checks": [{"name": "test", "argv": ["sh", "-c", %q]}]}`, script)
}

func with(files []string, more ...string) []string { return slices.Concat(files, more) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) write(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		file := filepath.Join(w.dir, pair[0])
		w.must(errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(pair[1]), 0o666)))
	}
}

func (w *world) sh(script string) string {
	w.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = w.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// changed checks which files differ from HEAD.
func (w *world) changed(want string) {
	w.Helper()
	files := strings.Fields(w.sh("git ls-files --modified --others --exclude-standard"))
	slices.Sort(files)
	equal(w.T, strings.Join(files, " "), want)
}

func submit(value string) pitest.Turn { return pitest.Use("submit_result", value) }

// surveys is a survey with an intent, and any further members.
func surveys(intent string, members ...string) pitest.Rule {
	members = append(members, `"intent": "`+intent+`", "reason": "As asked.", "acceptanceCriteria": ["add adds"]`)
	return pitest.On(surveyor, submit("{"+strings.Join(members, ", ")+"}"))
}

var (
	done    = submit(`{"status": "done", "summary": "All is well, and every test passes."}`)
	blocked = submit(`{"status": "blocked", "summary": "I could not do this."}`)
)

// runs is a worker that runs a script, and says that all is well.
func runs(role, script string) pitest.Rule { return pitest.On(role, pitest.Bash(script), done) }

// script sets the model's rules. Where they have none, it wants a change, does nothing, and approves.
func (w *world) script(rules ...pitest.Rule) {
	w.model.Script(append(rules,
		surveys("change", `"mustPass": ["*"]`),
		pitest.On(implementer, done), pitest.On(repairer, done), pitest.On(candidate, done),
		pitest.On(writer, submit(`{"summary": "It subtracts."}`)),
		pitest.On(reviewer, submit(`{"approved": true, "issues": [], "summary": "It adds now."}`)),
	)...)
}

// An ending is how an execution stopped.
type ending struct {
	*coding.Result
	w       *world
	outcome *app.Outcome
}

func (w *world) audience() app.Audience {
	return app.Audience{Notify: func(n app.Notice) {
		if said, ok := n.(app.Intent); ok {
			w.announced = said.Text
			w.late = w.prompt(implementer) != ""
		}
	}}
}

func (w *world) start(rules ...pitest.Rule) ending {
	w.Helper()
	return w.startAs(thread, rules...)
}

func (w *world) startAs(id string, rules ...pitest.Rule) ending {
	w.Helper()
	w.script(rules...)
	input, err := w.request.Input()
	w.must(err)
	return w.end(w.app.StartCode(w.Context(), app.Launch{RunID: id, Input: input}, w.audience()))
}

// resume carries on, with an answer or guidance unless that is "".
func (w *world) resume(text string, rules ...pitest.Rule) ending {
	w.Helper()
	w.script(rules...)
	r := app.Resumption{Run: thread}
	if text != "" {
		r.Answers = []engine.Answer{{Text: text}}
	}
	return w.end(w.app.Resume(w.Context(), r, w.audience()))
}

func (w *world) end(run *engine.Run, err error) ending {
	w.Helper()
	w.must(err)
	o, err := app.OutcomeOf(run)
	w.must(err)
	r := o.Account.Details.(*coding.Result)
	if *showPrompts {
		for _, request := range w.firstRequests() {
			_, system, _ := strings.Cut(request.System, "You are the node")
			w.Logf("\n==== You are the node%s\n----\n%s", system, request.Prompt)
		}
		w.Log("\n====\n" + r.Text())
	}
	return ending{r, w, o}
}

// verdicts gives the verdict, and so the exit code, that must go with each status.
var verdicts = map[string]app.Verdict{
	coding.Completed: app.Succeeded, coding.CompletedWithGaps: app.HasGaps,
	coding.NeedsAttention: app.Failed, coding.AwaitingApproval: app.Paused, "failed": app.Failed,
}

// is checks the status, and that the result's text has some parts.
func (e ending) is(status string, parts ...string) ending {
	e.w.Helper()
	if e.Status != status || e.outcome.Verdict != verdicts[status] {
		e.w.Fatalf("got %s (%s); want %s:\n%s\n%s", e.Status, e.outcome.Verdict, status, e.Text(), e.Trace)
	}
	contains(e.w.T, e.Text(), parts...)
	return e
}

// firstRequests returns those that open a turn of an agent.
func (w *world) firstRequests() []pitest.Request {
	return slices.DeleteFunc(w.model.Requests(), func(r pitest.Request) bool {
		return r.Messages[len(r.Messages)-1].Role != "user"
	})
}

// asked checks which agents have had a turn since the last start or resume.
func (w *world) asked(roles ...string) {
	w.Helper()
	var got []string
	for _, r := range w.firstRequests() {
		all := []string{surveyor, specialist, writer, implementer, repairer, candidate, reviewer}
		if i := slices.IndexFunc(all, func(role string) bool { return strings.HasPrefix(r.Prompt, role) }); i >= 0 {
			got = append(got, all[i])
		}
	}
	equal(w.T, state.Strings(got...).String(), state.Strings(roles...).String())
}

// lastRequest returns the newest that opened a turn of a role.
func (w *world) lastRequest(role string) (last pitest.Request) {
	for _, r := range w.firstRequests() {
		if strings.HasPrefix(r.Prompt, role) {
			last = r
		}
	}
	return last
}

func (w *world) prompt(role string) string { return w.lastRequest(role).Prompt }

func refused(t *testing.T, err error, code string) {
	t.Helper()
	if err == nil || app.AsRefusal(err).Code != code {
		t.Fatalf("got %v; want the refusal %s", err, code)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v; want %v", got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Fatalf("%q is in:\n%s", part, text)
	}
}
