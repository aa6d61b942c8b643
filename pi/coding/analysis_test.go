package coding_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/pi/coding"
)

const audit = `{"objective": "Audit auth"}`

func TestActivate(t *testing.T) {
	for text, want := range map[string]string{
		"Fix login ULW":          "Fix login",
		" ulw\tFix":              "Fix",
		"Fix ulw login":          "Fix login",
		"ulw 直す":                 "直す",
		"bulwark ulw it":         "bulwark it",
		"ulw Fix:\n  - a\n  - b": "Fix:\n  - a\n  - b",
		"Fix ulw\nthis":          "Fix\nthis",
		"":                       "",
		"ulw":                    "",
		"ulw ?!":                 "",
		"ulw ulw x":              "",
		"ulw: x":                 "",
		"ulwfoo x":               "",
		"bulkwork x":             "",
	} {
		if got, ok := coding.Activate(text); got != want || ok != (want != "") {
			t.Errorf("Activate(%q) = %q, %v; want %q", text, got, ok, want)
		}
	}
}

func TestActivateKeepsEveryOtherWord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		side := rapid.StringMatching(`([a-c]{1,3}[ \n\t]{1,2}){0,4}`)
		before := side.Draw(t, "before")
		after := side.Draw(t, "after")
		got, _ := coding.Activate(before + "uLw " + after)
		if fmt.Sprint(strings.Fields(got)) != fmt.Sprint(strings.Fields(before+after)) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestClassification(t *testing.T) {
	for objective, want := range map[string]string{
		"Audit auth":          "review",
		"EXPLAIN the prefix":  "review",
		"Review and fix auth": "delivery",
		"Reviewers are slow":  "delivery",
	} {
		input, err := coding.Request{Objective: objective}.Input()
		equal(t, err, nil)
		equal(t, input.Get("workflow").Text(), want)
	}
}

func TestTuningSetsLimits(t *testing.T) {
	g, err := coding.Tuning{Limits: state.MustParse(`{"maxCostUsd": 2}`)}.Apply(coding.Graph())
	equal(t, err, nil)
	equal(t, g.Limits.MaxCostUSD, 2)
}

func TestTheGraphHasNoWarnings(t *testing.T) {
	_, findings := ir.Compile(coding.Graph().Doc, nil)
	equal(t, fmt.Sprint(findings), "")
}

func TestAReviewChangesNothingAndIsCached(t *testing.T) {
	w := newWorld(t)
	w.workers["analyze"] = says(finding("leak leak"))
	r := w.expect("completed", `{"objective": "Audit auth", "approval": "before_changes"}`)
	equal(t, r.Text(), "All is well.\n\ncompleted: 1 finding, 0 change sets, 0 checks\nRisk: leak\n")
	w.ran("discover analyze synthesize")
	w.changed("")

	w.expect("completed", audit)
	w.ran("synthesize")
	w.expect("completed", `{"objective": "Audit the rest"}`)
	contains(t, w.ran("discover analyze synthesize")[0].Prompt, "untrusted", "All is well.")

	w.write(w.dir, "a.txt", "other")
	w.expect("completed", audit)
	equal(t, strings.Contains(w.ran("discover analyze synthesize")[0].Prompt, "All is well."), false)
	w.model = "test/large"
	w.expect("completed", audit)
	w.ran("discover analyze synthesize")
}

func TestBadCallsStartNoWorker(t *testing.T) {
	w := newWorld(t)
	for _, args := range []string{
		`{"objective": "x", "maxIterations": 6}`, `{"objective": "x", "nodes": []}`, `{"objective": " "}`, `{}`,
		`{"objective": "x", "threadId": "../x"}`,
		`{"objective": "x", "resumeThreadId": "t"}`, `{"action": "history"}`, `{"action": "list", "objective": "x"}`,
		`{"resumeThreadId": "t", "decision": true}`,
	} {
		w.refuses(engine.CodeInvalidInput, "%s", args)
	}
	w.write(w.dir, ".git/MERGE_HEAD", w.git("rev-parse", "HEAD"))
	contains(t, w.refuses(workspace.CodeUnavailable, fix, ""), "merge is in progress")
	w.must(os.Remove(filepath.Join(w.dir, ".git/MERGE_HEAD")))
	w.git("rm", "-qr", ".pi")
	contains(t, w.refuses(coding.CodeNoChecks, fix, ""), ".pi/checks.json")
	w.dir = t.TempDir()
	contains(t, w.refuses(workspace.CodeUnavailable, fix, ""), "Git repository")
	w.ran("")
	reply, err := w.call(`{"action": "list"}`)
	w.must(err)
	equal(t, reply.Text, "Threads: nothing")
}

func TestFindingsKeepTheOrderOfTheirItems(t *testing.T) {
	w := newWorld(t)
	w.workers["discover"] = says(survey("", "a", "b", "c"))
	turns := []chan bool{make(chan bool), make(chan bool), make(chan bool), make(chan bool)}
	close(turns[3])
	w.workers["analyze"] = func(work *engine.Work) engine.Reply {
		i := work.Instance.Segments()[0].Index
		<-turns[i+1]
		defer close(turns[i])
		return engine.Reply{Text: finding(fmt.Sprint("risk", i))}
	}
	var got []string
	for _, f := range w.expect("completed", audit).Findings {
		got = append(got, f.WorkItemID+f.Risks[0])
	}
	equal(t, fmt.Sprint(got), "[arisk0 brisk1 crisk2]")
}

func TestReplanningStopsAtSixteenItems(t *testing.T) {
	w := newWorld(t)
	w.workers["discover"] = says(survey("", strings.Split("abcdefghijklmno", "")...))
	w.workers["analyze"] = says(finding("", "a", "x", "y", "z"))
	r := w.expect("completed", audit)
	equal(t, len(r.WorkItems), 16)
	equal(t, r.Findings[15].WorkItemID, "x")
	w.ran("discover" + strings.Repeat(" analyze", 16) + " synthesize")
}

func TestAThirdExpansionIsAnError(t *testing.T) {
	w := newWorld(t)
	w.workers["analyze"] = func(work *engine.Work) engine.Reply {
		return engine.Reply{Text: finding("", fmt.Sprint("more", work.Try))}
	}
	contains(t, w.fix("failed").Summary, `"more3" after 2 rounds`)
	w.ran("discover analyze analyze analyze")
	w.workers["analyze"] = says(finding(""))
	equal(t, len(w.expect("completed", resume).Findings), 3)
	w.ran("analyze implement synthesize")
}

func TestABadPlanIsReformattedOnce(t *testing.T) {
	w := newWorld(t)
	cycle := survey(change("A", "a.txt", "low", "test", "B")+","+change("B", "a.txt", "low", "test", "A"), "core")
	w.workers["discover"], w.workers["reformat"] = says(cycle), says(survey(change("A", "../x", "low", "test"), "core"))
	contains(t, w.fix("failed").Summary, `"../x" is out of bounds`, "no file was changed")
	contains(t, w.ran("discover reformat")[1].Prompt, "cycle", `"changeId": "B"`)
	w.changed("")

	// Neither answer was cached, and a resume asks again.
	w.workers["reformat"] = says(survey(change("A", "a.txt", "low", "test"), "core"))
	w.expect("completed", resume)
	w.ran("discover reformat analyze implement synthesize")
}

func TestAMalformedAnswerIsNotCached(t *testing.T) {
	w := newWorld(t)
	w.workers["discover"] = says(`{"workItems": [], "nodes": 1}`)
	contains(t, w.expect("failed", audit).Summary, "schema")
	w.expect("failed", audit)
	w.ran("discover discover discover discover")
}

func TestACrashInAnalysisRerunsOnlyUnfinishedSpecialists(t *testing.T) {
	w := newWorld(t)
	w.workers["discover"] = says(survey("", "a", "b"))
	saved := make(chan bool)
	w.workers["analyze"] = func(work *engine.Work) engine.Reply {
		if work.Instance == "analyze[1]" {
			<-saved
		}
		return engine.Reply{Text: finding("")}
	}
	w.crashAt = func(e *engine.Event) bool {
		if e.Type == engine.NodeFinished && e.Instance == "analyze[0]" {
			close(saved)
		}
		return e.Type == engine.NodeHeld && e.Instance == "analyze[1]"
	}
	_, err := w.call(fix, "")
	contains(t, fmt.Sprint(err), "crash")
	w.ran("discover analyze analyze")
	w.expect("completed", resume)
	equal(t, w.ran("analyze implement synthesize")[0].Instance, "analyze[1]")
}

func TestAReaderSeesTheTreeAsItIsAndMayNotWrite(t *testing.T) {
	w := newWorld(t)
	w.write(w.dir, "a.txt", "uncommitted ", "build.log", "ignored")
	var seen string
	w.workers["discover"] = func(work *engine.Work) engine.Reply {
		seen = w.read(work.Dir, "a.txt") + w.read(work.Dir, "build.log")
		w.write(work.Dir, "stray.txt", "x")
		return engine.Reply{Text: survey("", "core")}
	}
	contains(t, w.expect("failed", audit).Summary, "read-only", "stray.txt")
	equal(t, seen, "uncommitted ignored")
	w.ran("discover")
	w.expect("failed", audit)
	w.ran("discover")
	w.changed("a.txt")
}
