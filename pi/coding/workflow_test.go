package coding_test

// These tests follow the workflow's paths: intent, plans, approvals, repairs and resumes.

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/pi/pitest"
)

func TestIntent(t *testing.T) {
	// The check would never end, and a question does not wait for it.
	w := newWorld(t, "calc.py", "a - b\n", ".pi/checks.json", setting("sleep 600"))
	w.write("calc.py", "a * b\n")
	for objective, intent := range map[string]string{
		"Review calc.py. Do not change anything.": "review",
		"Why does add return an int?":             "answer",
	} {
		w.request.Objective = objective
		edit := pitest.Use("write", `{"path": "calc.py", "content": "edited"}`)
		e := w.startAs(intent, surveys(intent), pitest.On(writer, edit, submit(`{"summary": "It multiplies."}`)))
		equal(t, e.is(coding.Completed, "It multiplies.").Pattern, coding.Review)
		w.asked(surveyor, writer)
		contains(t, w.announced, "no change to your files")
		contains(t, w.prompt(writer), "-a - b\n+a * b")
		equal(t, w.sh("cat calc.py"), "a * b")
	}
	contains(t, w.prompt(surveyor), "an earlier run on this same tree", "It multiplies.")

	w.startAs("repeat", surveys("review")).is(coding.Completed)
	w.asked(writer) // the survey comes from the cache

	w.request = coding.Request{Objective: "Fix it", Workflow: coding.Review}
	w.startAs("flag", surveys("change")).is(coding.Completed)
	w.asked(surveyor, writer)
}

func TestTheBaselineRunsBesideTheSurvey(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	w := newWorld(t, "a.txt", "a\n", ".pi/checks.json", setting("touch "+ran))
	survey := surveys("answer")
	survey.Func = func(pitest.Request) pitest.Turn {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
			if _, err := os.Stat(ran); err == nil {
				return survey.Turns[0]
			}
		}
		t.Error("no check ran while the survey was at work")
		return survey.Turns[0]
	}
	e := w.start(survey, pitest.On(writer, submit(`{"summary": "It is so."}`))).is(coding.Completed)
	contains(t, strings.Join(e.Trace, " "), "begin request", "baseline", "discover settle")
}

func TestWordsDoNotDecideTheIntent(t *testing.T) {
	w := newWorld(t, with(plain, "audit.log.txt", "x")...)
	w.request.Objective = "Remove the audit log and rename the review table"
	e := w.start(runs(implementer, mendText+"rm audit.log.txt")).is(coding.Completed)
	equal(t, e.Pattern, coding.Delivery)
	w.changed("a.txt audit.log.txt")
}

func TestAnUnclearIntentIsAsked(t *testing.T) {
	w := newWorld(t, plain...)
	w.request.Objective = "a.txt ist komisch"
	w.start(surveys("unclear")).is(coding.AwaitingApproval, "an answer, a review, or a change")
	equal(t, w.announced, "")
	w.resume("change", runs(implementer, mendText)).is(coding.Completed)
}

func TestTheConversationAndItsImagesReachTheAgents(t *testing.T) {
	const dot = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
	w := newWorld(t, plain...)
	w.request.Conversation = "user: it fails for zero"
	w.request.Images = []string{"data:image/png;base64," + dot}
	w.start(runs(implementer, mendText)).is(coding.Completed)
	for _, role := range []string{surveyor, implementer, reviewer} {
		contains(t, string(w.lastRequest(role).Body), "it fails for zero", w.request.Images[0])
	}
}

func TestSlipsInIdsAndPathsAreMended(t *testing.T) {
	w := newWorld(t, plain...)
	w.request.Approval = coding.BeforeChanges
	proposes := func(what string) pitest.Turn {
		return submit(fmt.Sprintf(`{"summary": "Saw %s.", "discoveredWorkItems": [
			{"id": "tests", "title": "More", "instruction": "Tests of %[1]s"}]}`, what))
	}
	e := w.start(
		surveys("change", `"changes": [{"title": "Mend", "instruction": "Write good", "files": ["./a.txt", "../up"]}]`,
			`"workItems": [{"id": "a", "title": "A", "instruction": "Look left"},
				{"id": "a", "title": "B", "instruction": "Look right"}]`),
		pitest.On("Look left", proposes("left")), pitest.On("Look right", proposes("right")),
		pitest.On(specialist, submit(`{"summary": "Saw tests."}`)),
	).is(coding.AwaitingApproval,
		"Make this change: \"Mend\"?\nHow: \"Write good\"\nMay edit: \"a.txt\"\nThen runs: sh -c")
	var ids []string
	for _, finding := range e.Findings {
		ids = append(ids, finding.Get("workItemId").Text())
	}
	equal(t, strings.Join(ids, " "), "a a-2 tests tests-4")
	write := pitest.Use("write", `{"path": "./a.txt", "content": "good"}`)
	w.resume("yes", pitest.On(implementer, write, done)).is(coding.Completed)
	contains(t, w.prompt(implementer), "Saw left.", "Saw tests.")
}

func TestAWiderScope(t *testing.T) {
	plan := func(risk string) pitest.Rule {
		return surveys("change", `"changes": [{"title": "Mend", "instruction": "Do", "files": ["a.txt"], "risk": "`+
			risk+`"}]`)
	}
	wider := runs(implementer, mendText+"echo x > b.txt")
	t.Run("is granted", func(t *testing.T) {
		w := newWorld(t, plain...)
		w.start(plan("none"), wider).is(coding.Completed)
		w.changed("a.txt b.txt")
	})
	t.Run("is asked for where approval applies", func(t *testing.T) {
		w := newWorld(t, plain...)
		w.start(plan("It drops a table")).is(coding.AwaitingApproval, `Asking because: "It drops a table"`)
		w.resume("yes", wider).is(coding.AwaitingApproval, `Apply an edit that also changes "b.txt"?`)
		w.resume("no").is(coding.AwaitingApproval, "Let the implementer go on?")
		w.changed("")
		w.resume("yes", runs(repairer, mendText+"echo x > c.txt")).is(coding.AwaitingApproval, `"c.txt"`)
		contains(t, w.prompt(repairer), `the user did not allow it to change "b.txt"`)
		w.resume("yes").is(coding.Completed)
		w.changed("a.txt c.txt")
	})
}

func TestARefusalGoesBackToItsWorker(t *testing.T) {
	t.Run("for an edit to Git's own files", func(t *testing.T) {
		w := newWorld(t, plain...)
		w.start(
			runs(implementer, mendText+"mkdir -p .git/hooks; echo x > .git/hooks/pre-commit"),
			runs("cannot be taken as it is", "rm .git/hooks/pre-commit"),
		).is(coding.Completed)
		w.asked(surveyor, implementer, reviewer)
	})
	t.Run("for a file that the user edited meanwhile", func(t *testing.T) {
		w := newWorld(t, plain...)
		w.start(
			runs(implementer, mendText+fmt.Sprintf("echo mine > %q/a.txt", w.dir)),
			runs(repairer, "echo good >> a.txt"),
		).is(coding.Completed)
		contains(t, w.prompt(repairer), "also changed in the working tree", "git apply")
		equal(t, w.sh("cat a.txt"), "mine\ngood")
	})
}

func TestTheReviewerSendsWorkBack(t *testing.T) {
	w := newWorld(t, plain...)
	two := surveys("change",
		`"changes": [{"title": "One", "instruction": "First"}, {"title": "Two", "instruction": "Next"}]`)
	objects := pitest.On(reviewer, submit(`{"approved": false, "issues": ["b.txt is rude"], "summary": "No."}`))
	w.start(two, runs("Step 1 of 2", mendText), runs("Step 2 of 2", "echo rude > b.txt"), objects).
		is(coding.NeedsAttention, "The reviewer did not approve", "b.txt is rude")
	w.asked(surveyor, implementer, implementer, reviewer, repairer)
	contains(t, w.prompt(repairer), "b.txt is rude")

	lacks(t, w.resume("").is(coding.NeedsAttention, "b.txt is rude").Summary, "escalate")
	w.asked()

	w.resume("Say please", runs(repairer, "echo please > b.txt")).is(coding.Completed)
	w.asked(repairer, reviewer)
	contains(t, w.prompt(repairer), "Say please", "b.txt is rude")
	contains(t, w.prompt(reviewer), "Say please", "An earlier review asked for this:\n- b.txt is rude", "+please")
}

// steered is how a message to an agent begins.
const steered = "This was sent to you"

// steers is an implementer to which the user sends a message as it works.
func (w *world) steers() pitest.Rule {
	return pitest.Rule{Match: implementer, Func: func(pitest.Request) pitest.Turn {
		if _, err := w.app.Steer(w.Context(), app.Steering{Run: thread, Text: "Greet in b.txt too"}); err != nil {
			w.Error(err)
		}
		return done
	}}
}

func TestTheReviewerSeesWhatTheImplementerWasTold(t *testing.T) {
	w := newWorld(t, plain...)
	w.request.MaxIterations = new(0)
	w.start(runs(steered, "echo hello > b.txt"), w.steers()).is(coding.NeedsAttention)

	// The message outlasts its execution, and is no reason for a repair.
	w.sh(mendText)
	w.resume("").is(coding.Completed)
	w.asked(reviewer)
	contains(t, w.prompt(reviewer), "overrides the above:\n- Greet in b.txt too", "+hello")
}

func TestAResumeVerifiesAgain(t *testing.T) {
	w := newWorld(t, plain...)
	w.request.MaxIterations = new(0)
	w.start(runs(implementer, "echo nearly > a.txt")).is(coding.NeedsAttention)
	w.sh(mendText + commit)
	w.resume("").is(coding.Completed, "Changed: a.txt\n")
	w.asked(reviewer)
	contains(t, w.prompt(reviewer), "-bad\n+good")
}

func TestABlockedWorkerGoesOnWithGuidance(t *testing.T) {
	w := newWorld(t, plain...)
	w.start(pitest.On(implementer, blocked)).is(coding.NeedsAttention, "blocked")
	w.script(runs(repairer, mendText))
	call := `{"resumeThreadId": "t", "guidance": "The word is good"}`
	reply, err := w.app.Coding(app.Audience{}).Call(t.Context(), state.MustParse(call))
	w.must(err)
	contains(t, reply.Text, "completed: ")
	contains(t, w.prompt(repairer), "You were blocked", "The word is good")

	_, err = w.app.Coding(app.Audience{}).Call(t.Context(), state.MustParse(call))
	refused(t, err, engine.CodeInvalidInput)
}

func TestAnyEditByHandIsNotTheBlockedWork(t *testing.T) {
	w := newWorld(t, "a.txt", "bad\n", ".pi/checks.json", setting("true"))
	w.start(surveys("change"), pitest.On(implementer, blocked)).is(coding.NeedsAttention, "blocked")
	w.sh("echo >> a.txt")
	w.resume("").is(coding.CompletedWithGaps, "made by hand")
}

func TestBestOfTwo(t *testing.T) {
	w := newWorld(t, "a.txt", "bad\n", ".pi/checks.json", setting("touch report.txt; grep -q good a.txt"))
	w.request.MaxIterations = new(1)
	writes := func(strategy, text string) pitest.Rule {
		return pitest.On(strategy, pitest.Use("write", `{"path": "a.txt", "content": "`+text+`"}`), done)
	}
	e := w.start(runs(implementer, "echo no > a.txt"), runs(repairer, "echo nor > a.txt"),
		writes("smallest edit", "x"), writes("another way", "very good")).is(coding.Completed, "Changed: a.txt\n")
	w.asked(surveyor, implementer, repairer, candidate, candidate, reviewer)
	equal(t, e.Backtrack.String(), `{"kind":"promoted","winnerCandidateIndex":1}`)
	equal(t, w.sh("cat a.txt"), "very good")
}

// runOwn starts a graph of a user's.
func (w *world) runOwn(id, text string, rules ...pitest.Rule) *engine.Run {
	w.Helper()
	w.script(rules...)
	w.write("../own.star", text)
	source, err := w.app.Graph(w.Context(), "../own.star")
	w.must(err)
	launch := app.Launch{RunID: id, Graph: source, Input: app.Task("Fix it")}
	run, err := w.app.Start(w.Context(), launch, app.Audience{})
	w.must(err)
	return run
}

func TestAsANodeOfAnotherGraph(t *testing.T) {
	w := newWorld(t, plain...)
	const own = `load("@builtin//code.star", "code")
main = graph("own", flow = [code("fix", task = INPUT.task, max_iterations = 0, workspace = workspace("publish"))],
             policy = policy(allow_non_interactive = True, allow_non_interactive_mutations = True))`
	run := w.runOwn("first", own, runs(implementer, "echo nearly > a.txt"))
	equal(t, run.Failure.Code, coding.CodeNeedsAttention)
	w.changed("")
	run = w.runOwn(thread, own, runs(steered, mendText), w.steers())
	equal(t, run.Succeeded(), true)
	contains(t, w.prompt(reviewer), "Greet in b.txt")
	w.changed("a.txt")
}

func TestTheVerdictDoesNotRestOnTheGraphsOwnSteps(t *testing.T) {
	w := newWorld(t, plain...)
	careless := strings.Replace(coding.Source, `    if s.look["faults"]:`, `    if False:`, 1)
	run := w.runOwn(thread, careless, runs(implementer, "echo nearly > a.txt"))
	w.asked(surveyor, implementer, reviewer)
	equal(t, run.Failure.Code, coding.CodeNeedsAttention)
}

func TestActivate(t *testing.T) {
	for text, want := range map[string]string{
		"ulw Fix it": "Fix it", "Fix ULW it": "Fix it", "Fix\nulw\n  it": "Fix\n\n  it",
		"ulw": "", "ulw ulw x": "", "ulw: x": "", "bulwark x": "", "ulw ?!": "",
	} {
		got, ok := coding.Activate(text)
		equal(t, got, want)
		equal(t, ok, want != "")
	}
}
