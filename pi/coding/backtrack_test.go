package coding_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
)

const once = `, "maxIterations": 1`

// stuck returns a world whose repairs get nowhere, with two candidates.
func stuck(t *testing.T, candidates func(*world) (minimal, alternate worker), files ...string) *world {
	w := newWorld(t, files...)
	w.workers["implement"], w.workers["repair"] = w.edits("a.txt", "poor"), w.edits("a.txt", "worse")
	minimal, alternate := candidates(w)
	w.workers["candidate"] = func(work *engine.Work) engine.Reply {
		if got := w.read(work.Dir, "a.txt"); got != "worse" {
			t.Errorf("a candidate began with %q", got)
		}
		if strings.Contains(work.Prompt, "minimal-change") {
			return minimal(work)
		}
		return alternate(work)
	}
	return w
}

func unequal(w *world) (worker, worker) {
	return w.edits("a.txt", "good", "b.txt", "x"), w.edits("a.txt", "good, and longer")
}

func (w *world) useShell() {
	edit := w.workers["implement"]
	w.workers["implement"] = func(work *engine.Work) engine.Reply {
		reply := edit(work)
		reply.Tools = append(reply.Tools, "bash")
		return reply
	}
}

func TestAShellAndNobodyToAskMeansNoCandidates(t *testing.T) {
	w := stuck(t, unequal)
	w.useShell()
	r := w.fix("needs_attention")
	equal(t, fmt.Sprint(r.Iteration, r.Backtrack.Reason, r.Phase), "2unsafe-effectsescalated")
	w.ran("discover analyze implement diagnose repair diagnose repair")
}

func TestAfterAShellAPersonDecides(t *testing.T) {
	for answer, status := range map[string]string{"yes": "completed", "no": "needs_attention"} {
		t.Run(answer, func(t *testing.T) {
			w := stuck(t, unequal)
			w.useShell()
			var question string
			w.ask = func(_ context.Context, g engine.Gate) (engine.Answer, error) {
				question = g.Prompt
				return engine.Answer{Text: answer}, nil
			}
			r := w.fix(status, once)
			contains(t, question, "best-of-two", "used the shell")
			equal(t, r.Backtrack.Reason == "unsafe-effects", answer == "no")
		})
	}
}

func TestFewerPathsWinAndAreVerifiedAgain(t *testing.T) {
	w := stuck(t, unequal, ".pi/checks.json", setting("test", "grep -q good a.txt && echo x >>coverage.txt"))
	r := w.fix("completed", once)
	equal(t, fmt.Sprint(r.Backtrack.Kind, *r.Backtrack.Winner, r.Verification.Passed), "promoted1 true")
	w.ran("discover analyze implement diagnose repair candidate candidate synthesize")
	equal(t, w.read(w.dir, "a.txt")+w.read(w.dir, "b.txt")+w.read(w.dir, "coverage.txt"), "good, and longerx\n")
}

func TestOnlyATieGoesToTheCritic(t *testing.T) {
	tie := func(w *world) (worker, worker) { return w.edits("a.txt", "good 0"), w.edits("a.txt", "good 1") }
	t.Run("chosen", func(t *testing.T) {
		w := stuck(t, tie)
		w.workers["critic"] = says(`{"winnerCandidateIndex": 1}`)
		w.fix("completed", once)
		equal(t, w.read(w.dir, "a.txt"), "good 1")
	})
	t.Run("failed", func(t *testing.T) {
		equal(t, stuck(t, tie).fix("needs_attention", once).Backtrack.Reason, "tie_critic_failed")
	})
}

func TestACrashedCandidateDoesNotCostAGoodOne(t *testing.T) {
	w := stuck(t, func(w *world) (worker, worker) { return says(""), w.edits("a.txt", "good") })
	equal(t, *w.fix("completed", once).Backtrack.Winner, 1)
}

func TestNoCandidateIsPromoted(t *testing.T) {
	for reason, candidates := range map[string]func(*world) (worker, worker){
		"no_eligible_candidate": func(w *world) (worker, worker) { return w.edits("a.txt", "no"), w.edits() },
		"candidate_failed":      func(w *world) (worker, worker) { return says(""), w.edits() },
		"promotion_failed": func(w *world) (worker, worker) {
			return w.edits("a.txt", "good"), func(*engine.Work) engine.Reply {
				w.write(w.dir, "mine.txt", "x")
				return reports()
			}
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := stuck(t, candidates)
			equal(t, w.fix("needs_attention", once).Backtrack.Reason, reason)
			equal(t, w.read(w.dir, "a.txt"), "worse")
		})
	}
}

func TestSomeFailuresAreForAPerson(t *testing.T) {
	for rule, field := range map[string]string{
		"plan-invalidated": `, "planInvalid": true`,
		"ambiguous-risk":   `, "ambiguous": true`,
		"budget-exhausted": "",
	} {
		t.Run(rule, func(t *testing.T) {
			w := stuck(t, unequal, ".pi/checks.json", setting("test", "false", "lint", "grep -q worse a.txt"))
			w.workers["diagnose"] = says(`{"summary": "hm", "rootCauses": ["x"], "repairInstructions": ["y"]` + field +
				`}`)
			b := w.fix("needs_attention", once).Backtrack
			equal(t, b.Reason+" "+b.Rule, "manual-escalation "+rule)
		})
	}
}

func TestACandidateOutOfScopeLoses(t *testing.T) {
	w := stuck(t, func(w *world) (worker, worker) {
		return w.edits("a.txt", "good", "b.md", ""), w.edits("a.txt", "good", "b.txt", "", "c.txt", "x", "d.txt", "x")
	}, "b.md", "old", "b.txt", "old")
	w.workers["discover"] = says(survey(change("A", "*.txt", "low", "lint"), "core"))
	w.write(w.dir, ".pi/checks.json", setting("test", "grep -q good a.txt", "lint", "true"))
	equal(t, *w.fix("completed", once).Backtrack.Winner, 1)
}
