package faulttest

// This file stops a run at random turns, and compares how it ends with a run that nothing has stopped.

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// Continuation runs a graph with a thread, a fan-out and a workspace once for each seed. The model is unruly
// throughout, and cancels, limits and lasting faults stop the run at random turns. After resumes it must end as an
// unbroken run does, with no answered turn asked again and no finished tool call repeated.
func Continuation(t *testing.T, setup Setup, seeds int) {
	want := play(t, setup, 0)
	for seed := 1; seed <= seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			if got := play(t, setup, seed); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

// chain is the graph. It lacks how many turns the edit may take before a resume, three models, and the workspace.
const chain = `"entry": "plan", "initialState": {"parts": ["a", "b", "c"]}, "nodes": {
	"plan": {"type": "agent", "prompt": "Plan it.", "model": %[2]q, "context": {"mode": "thread", "threadKey": "lead"},
		"retry": {"maxAttempts": 9}},
	"study": {"type": "agent", "prompt": "Study {{item}}.", "model": %[3]q, "forEach": {"path": "parts"},
		"retry": {"maxAttempts": 9}, "response": {"schema": {"type": "object", "required": ["found"], "properties": {
			"found": {"type": "array", "items": {"type": "string"}}, "doubt": {"type": "string"}}}}},
	"edit": {"type": "agent", "prompt": "Edit it.", "model": %[4]q, %[5]s
		"retry": {"maxAttempts": 9}, "limits": {"maxTurns": %[1]d}},
	"sum": {"type": "agent", "prompt": "Sum up.", "model": %[2]q, "context": {"mode": "thread", "threadKey": "lead"},
		"retry": {"maxAttempts": 9}}},
	"edges": [{"from": "plan", "to": "study"}, {"from": "study", "to": "edit"}, {"from": "edit", "to": "sum"}],
	"limits": {"maxSteps": 100, "maxNodeRuns": 1000}`

// conversations returns the turns that follow each prompt. Every tool call adds a line to the file effects.
func conversations(effects string) map[string][]pitest.Turn {
	do := func(name, command string) pitest.Turn {
		turn := pitest.Bash(fmt.Sprintf("echo %s | tee -a '%s'; %s", name, effects, command))
		turn.Thinking, turn.Text, turn.CacheRead = "Next is "+name, "Working.", 100
		return turn
	}
	all := map[string][]pitest.Turn{
		"Plan it.": {do("plan1", ""), do("plan2", ""), pitest.Say("planned")},
		"Edit it.": {do("edit1", "echo one >> notes"), do("edit2", "echo two >> notes"), pitest.Say("edited")},
		"Sum up.":  {do("sum", "cat notes"), pitest.Say("summed")},
	}
	for _, part := range []string{"a", "b", "c"} {
		all["Study "+part+"."] = []pitest.Turn{do(part, ""), pitest.Use("submit_result", `{"found": ["`+part+`"]}`)}
	}
	return all
}

// play takes one run to its end, and describes all that came of it. Seed 0 has no trouble.
func play(t *testing.T, setup Setup, seed int) string {
	s := newSite(t, setup)
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	models := []string{pitest.MessagesModel, pitest.ResponsesModel, pitest.LargeModel}
	random.Shuffle(len(models), func(i, j int) { models[i], models[j] = models[j], models[i] })
	var unruly pitest.Unruly
	maxTurns, stops := 9, 0
	if seed != 0 {
		unruly = pitest.Unruly{Seed: seed, Faults: 0.1, WaitMs: 20, Drops: 0.1, Stalls: 0.1, StallMs: 50, Sloppy: 0.4}
		maxTurns, stops = 2+random.IntN(2), 4
	}
	workspace := `"workspace": {"mode": "publish"},`
	if setup != nil {
		workspace = "" // a graph with one is refused if agents on workers can change files
	}
	graph := s.graph(fmt.Sprintf(chain, maxTurns, models[0], models[1], models[2], workspace))

	effects := filepath.Join(s.home, "effects")
	stop := newStopper()
	var rules []pitest.Rule
	for prompt, turns := range conversations(effects) {
		answer := func(r pitest.Request) pitest.Turn { return stop.answer(turns[min(r.Place.Replies, len(turns)-1)]) }
		rules = append(rules, pitest.Rule{Match: prompt, Turns: turns, Func: answer, Unruly: unruly})
	}
	s.model.Script(rules...)

	var run *engine.Run
	for round := 0; run == nil || run.Status != engine.Completed; round++ {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		how := noStop
		if round < stops {
			how = causes[random.IntN(len(causes))]
		}
		stop.arm(how, random.IntN(6), cancel)
		spent := 0
		if run != nil {
			spent = run.Usage.Tokens()
		}
		// A start that is repeated resumes its run.
		launch := app.Launch{Graph: graph, RunID: "run"}
		launch.Limits = state.Object().With("maxTokens", state.Int(spent+allowance))
		var err error
		run, err = s.Start(ctx, launch, app.Audience{Observe: stop.observe})
		stop.release()
		timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
		cancel()
		s.must(err)
		t.Logf("with %s: %s after %d turns (%v)", how, run.Status, run.Usage.Turns, run.Failure)
		if timedOut || round > stops+3 || !how.explains(run) {
			t.Fatal("the run has stopped for no cause that it was given")
		}
	}
	return s.describe(run, effects)
}

func (s *site) describe(run *engine.Run, effects string) string {
	read := func(file string) []string {
		data, err := os.ReadFile(file)
		s.must(err)
		return strings.Fields(string(data))
	}
	var lead []string // what the thread holds in the end
	for _, r := range s.model.Requests() {
		if r.Rejected != "" {
			s.t.Errorf("a provider would refuse the request for %v: %s", r.Place, r.Rejected)
		}
		lead = nil
		for _, m := range r.Messages {
			if m.Role == "tool" {
				lead = append(lead, m.Text)
			} else {
				lead = append(lead, m.Role)
			}
		}
	}
	notes := read(filepath.Join(s.Site.Dir, "notes"))
	calls := slices.Sorted(slices.Values(read(effects)))
	return fmt.Sprintf("outputs: %s\nnotes: %s\neffects: %s\nthread: %q\nturns: %d\nasked again: %v",
		run.State().Get("outputs"), notes, calls, lead, run.Usage.Turns, s.model.Repeated())
}
