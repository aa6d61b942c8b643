package coding_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/coding"
)

// twoChanges plans B, which mends b.txt, after A, which mends a.txt.
func twoChanges(t *testing.T, riskOfB string) *world {
	w := newWorld(t, ".pi/checks.json",
		setting("a", "grep -q good a.txt", "b", "grep -q good b.txt || { echo b is off; exit 1; }"))
	w.workers["discover"] = says(survey(change("B", "b.txt", riskOfB, "b", "A")+","+change("A", "a.txt", "medium", "a"),
		"core"))
	w.workers["implement"] = inTurn(w.edits("a.txt", "good"), w.edits("b.txt", "good"))
	return w
}

func outcomes(r *coding.Result) (text string) {
	for _, e := range r.ChangeResults {
		text += fmt.Sprint(e.ChangeID, e.Attempt, ":", e.Status, " ")
	}
	return strings.TrimSpace(text)
}

func TestOnlyTheFailedChangeIsRetriedAfterARestart(t *testing.T) {
	w := twoChanges(t, "low")
	w.workers["implement"] = inTurn(w.edits("a.txt", "good"), w.edits("b.txt", "off"), w.edits("b.txt", "good"))
	w.crash(engine.NodeStarted, "pick", 3)
	w.ran("discover analyze implement implement")
	equal(t, outcomes(w.expect("completed", resume)), "A1:passed B1:failed B2:passed")
	contains(t, w.ran("implement synthesize")[0].Prompt, "change B (attempt 2)", "b is off")
}

func TestAChangeThatKeepsFailingEscalates(t *testing.T) {
	w := twoChanges(t, "low")
	w.workers["implement"] = w.edits("a.txt", "worse")
	r := w.fix("needs_attention", `, "maxIterations": 1`)
	equal(t, r.Summary, "The change A still fails a after 2 attempts.")
	equal(t, r.Plan.Changes[0].Status+" "+r.Plan.Changes[1].Status, "pending failed")
	w.ran("discover analyze implement implement")
	equal(t, w.expect("needs_attention", resume).Summary, r.Summary)
	w.ran("")
}

func TestASharedCheckWaitsForTheLastChange(t *testing.T) {
	w := twoChanges(t, "low")
	w.workers["discover"] = says(survey(change("A", "a.txt", "low", "b")+","+change("B", "b.txt", "low", "b"), "core"))
	equal(t, outcomes(w.fix("completed")), "A1:integration-deferred B1:passed")
}

func TestOnlyTheExactDecisionApprovesARiskyChange(t *testing.T) {
	w := twoChanges(t, "high")
	paused := w.fix("awaiting_approval")
	w.ran("discover analyze implement")
	contains(t, paused.Summary, "Allow B, attempt 1", `May edit: "b.txt"`, "the risk is high")
	for _, alter := range []func(*coding.Binding){
		func(b *coding.Binding) { b.Scope.Files = []string{"."} }, func(b *coding.Binding) { b.Attempt = 2 },
		func(b *coding.Binding) { b.ThreadID = "u" }, func(b *coding.Binding) { b.AllowedScripts = nil },
	} {
		b := paused.Interrupt.Binding
		alter(&b)
		w.refuses(coding.CodeBadDecision, "%s", decision(thread, b, "approve"))
	}
	unattended := w.service()
	unattended.Confirm = nil
	_, err := unattended.Resume(t.Context(), thread,
		&coding.Decision{Binding: paused.Interrupt.Binding, Action: "approve"})
	refused(t, err, coding.CodeBadDecision)
	equal(t, w.expect("awaiting_approval", resume).Interrupt.InterruptID, paused.Interrupt.InterruptID)
	w.ran("")

	w.decide("completed", paused, "approve")
	w.changed("b.txt a.txt")
	w.refuses(coding.CodeBadDecision, "%s", decision(thread, paused.Interrupt.Binding, "approve"))
}

func TestRejectingTheSecondChangeKeepsTheFirst(t *testing.T) {
	w := twoChanges(t, "low")
	first := w.fix("awaiting_approval", `, "approval": "before_changes"`)
	w.changed("")
	second := w.decide("awaiting_approval", first, "approve")
	w.refuses(coding.CodeBadDecision, "%s", decision(thread, first.Interrupt.Binding, "approve"))
	contains(t, w.decide("needs_attention", second, "reject").Summary, "Attempt 1 of B was rejected")
	w.ran("discover analyze implement")
	w.changed("a.txt")
}

func TestARepairNeedsApprovalAndKeepsToThePlansScope(t *testing.T) {
	w := twoChanges(t, "low")
	w.workers["discover"] = says(survey(change("A", "a.txt", "high", "a"), "core"))
	w.workers["repair"] = w.edits("b.txt", "good")
	paused := w.decide("awaiting_approval", w.fix("awaiting_approval"), "approve")
	equal(t, paused.Phase+" "+paused.Interrupt.ChangeID, "diagnosed repair")
	contains(t, w.decide("failed", paused, "approve").Summary, "outside its scope")
	w.changed("a.txt")
}

func TestABreachPublishesNothing(t *testing.T) {
	for want, breach := range map[string]struct{ writes, alsoReports string }{
		"did not report changing": {"src/b.txt", ""},
		"outside its scope":       {"b.txt", "b.txt"},
		"ignored by Git":          {"src/x.log", "src/x.log"},
		"listed twice":            {"src/a.txt", "src/a.txt"},
		"Git's own files":         {".git/hooks/pre-commit", ""},
		"leads out":               {"src/link", "src/link"},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			w.workers["discover"] = says(survey(change("A", "src", "low", "test"), "core"))
			w.workers["implement"] = func(work *engine.Work) engine.Reply {
				w.write(work.Dir, "src/a.txt", "good")
				if breach.writes != "src/link" {
					w.write(work.Dir, breach.writes, "x")
				} else if err := os.Symlink("../../x", filepath.Join(work.Dir, breach.writes)); err != nil {
					t.Error(err)
				}
				return reports(strings.Fields(breach.alsoReports + " src/a.txt")...)
			}
			contains(t, w.fix("failed").Summary, want, "its work is kept in")
			w.ran("discover analyze implement")
			equal(t, w.git("status", "--porcelain", "--ignored"), "")
		})
	}
}

func TestTheUsersBytesWinAndTheRunCanGoOn(t *testing.T) {
	w := newWorld(t)
	w.workers["implement"] = inTurn(func(work *engine.Work) engine.Reply {
		w.write(w.dir, "a.txt", "mine")
		return w.edits("a.txt", "good", "0.txt", "new")(work)
	}, func(work *engine.Work) engine.Reply {
		w.write(w.dir, "unrelated.txt", "mine")
		w.write(work.Dir, "cache.log", "no violation")
		return w.edits("a.txt", "mine, good")(work)
	})
	contains(t, w.fix("failed", `, "maxIterations": 0`).Summary, `"a.txt" also changed`)
	equal(t, w.read(w.dir, "a.txt"), "mine")
	w.changed("a.txt")
	equal(t, outcomes(w.expect("completed", resume)), "aggregate1:refused aggregate2:integration-deferred")
	equal(t, w.read(w.dir, "unrelated.txt")+w.read(w.dir, "cache.log"), "mine")
}

func TestOfTwoRacingRunsTheLaterIsRefused(t *testing.T) {
	w := newWorld(t)
	w.workers["implement"] = func(work *engine.Work) engine.Reply {
		if work.RunID == thread {
			_, err := w.call(`{"objective": "Fix it first"}`)
			if err != nil {
				t.Error(err)
			}
		}
		return w.edits("a.txt", "good "+fmt.Sprint(work.RunID == thread))(work)
	}
	contains(t, w.fix("failed").Summary, "also changed")
	equal(t, w.read(w.dir, "a.txt"), "good false")
}

func TestACrashAroundAnEditAppliesItOnce(t *testing.T) {
	for _, at := range []struct {
		kind engine.EventType
		node engine.Instance
		then string
	}{
		{engine.NodeHeld, "implement", "implement synthesize"},

		{engine.NodeFinished, "implement", "synthesize"},

		{engine.NodeFinished, "publish", "synthesize"},
		{engine.NodeFinished, "check", "synthesize"},

		{engine.NodeFinished, "verify", "synthesize"},

		{engine.NodeFinished, "conclude", ""},
	} {
		t.Run(fmt.Sprint(at.kind, at.node), func(t *testing.T) {
			w := newWorld(t, ".pi/checks.json", setting("test", "echo made >by-check.txt; grep -q good a.txt"))
			w.workers["implement"] = func(work *engine.Work) engine.Reply {
				if !work.Continued {
					w.write(work.Dir, "a.txt", w.read(work.Dir, "a.txt")+" good")
				}
				return reports("a.txt")
			}
			w.crash(at.kind, at.node, 1)
			w.calls = nil
			w.expect("completed", resume)
			w.ran(at.then)
			equal(t, w.read(w.dir, "a.txt"), "bad good")
		})
	}
}

func TestAWorkersWordDecidesNothing(t *testing.T) {
	w := newWorld(t)
	w.workers["implement"] = w.edits(".pi/checks.json", setting("test", "true"))
	r := w.fix("needs_attention", `, "maxIterations": 0`)
	equal(t, *r.Verification.Checks[0].ExitCode, 1)
	equal(t, r.Backtrack.Reason, "not-a-failed-delivery")
	w.ran("discover analyze implement")
}

func TestTheRepairerSeesTheRedactedEndOfTheOutput(t *testing.T) {
	const flood = `grep -q good a.txt && exit; yes "noise ghp_$((6*7))secretsecret" | head -c 1048576; echo; ` +
		`echo the real cause; exit 1`
	w := newWorld(t, ".pi/checks.json", setting("test", flood))
	w.workers["implement"] = w.edits()
	r := w.fix("completed")
	equal(t, r.Iteration, 1)
	contains(t, w.ran("discover analyze implement diagnose repair synthesize")[4].Prompt, "noise [REDACTED]",
		"the real cause", "mend it")
	files, err := w.journal.Files(thread)
	w.must(err)
	ref := r.EvidenceRefs[0]
	equal(t, len(w.read(files.Dir(engine.Artifacts), ref.Digest+".txt")), ref.ByteCount)
	equal(t, ref.Truncated && ref.ByteCount <= 64<<10 && ref.ByteCount > 0, true)
	equal(t, w.stores("42secret"), false)
}

func TestAScopeTakesGlobsAndARefusalNeedsANewApproval(t *testing.T) {
	w := newWorld(t)
	w.workers["discover"] = says(survey(change("A", "**/*.txt", "high", "test"), "core"))
	w.workers["implement"] = inTurn(w.edits("a.txt", "good", "d/b.md", "x"), w.edits("a.txt", "good", "d/b.txt", "x"))
	contains(t, w.decide("failed", w.fix("awaiting_approval"), "approve").Summary, `"d/b.md", outside its scope`)
	w.ran("discover analyze implement")
	again := w.expect("awaiting_approval", resume)
	equal(t, again.Interrupt.Attempt, 2)
	w.decide("completed", again, "approve")
	contains(t, w.ran("implement synthesize")[0].Prompt, `"d/b.md", outside its scope`)
	w.changed("d/b.txt a.txt")
}

func TestATreeThatIsNoLongerTheOneThatPassedIsVerifiedAgain(t *testing.T) {
	for name, c := range map[string]struct{ lastCheck, meanwhile, status string }{
		"broken afterwards": {"true", "bad again", "needs_attention"},
		"broken meanwhile":  {"echo bad >a.txt", "", "needs_attention"},
		"still good":        {"echo $$ >>.gitignore", "good still", "completed"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, ".pi/checks.json", setting("test", "grep -q good a.txt", "last", c.lastCheck))
			w.workers["synthesize"] = func(*engine.Work) engine.Reply {
				if c.meanwhile != "" {
					w.write(w.dir, "a.txt", c.meanwhile)
				}
				return engine.Reply{Text: `{"summary": "All is well."}`}
			}
			equal(t, strings.Count(fmt.Sprint(w.fix(c.status, `, "maxIterations": 0`).Trace), "verify"), 2)
			w.ran("discover analyze implement synthesize")
		})
	}
}

func TestWorkersAreToldWhereTheyStart(t *testing.T) {
	w := newWorld(t, "pkg/b.txt", "")
	w.dir = filepath.Join(w.dir, "pkg")
	w.workers["implement"] = func(work *engine.Work) engine.Reply {
		w.write(work.Dir, "../a.txt", "good")
		return reports("a.txt")
	}
	w.fix("completed")
	calls := w.ran("discover analyze implement synthesize")
	contains(t, calls[0].Prompt, "from the repository root: pkg\n")
	contains(t, calls[2].Prompt, "from the repository root: pkg\n")
}
