package dag_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/rehearsal"
	"github.com/pi-graph/pigraph/engine/reuse"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/dag"
	"github.com/pi-graph/pigraph/pi/pitest"
)

const long = "an answer that is long enough"

func rehearse(t testing.TB, p *dag.Plan, script string, observe func(*engine.Event, *engine.Run)) *engine.Run {
	t.Helper()
	replies := state.MustParse(script)
	x, err := rehearsal.New(replies, nil)
	if err != nil {
		t.Fatal(err)
	}
	launch := engine.Launch{RunID: "r1", Input: p.Input, Info: engine.Info{Replies: replies}}
	run, err := engine.Start(t.Context(), p.Graph, launch, engine.Options{
		Executor:  x,
		Functions: dag.Functions(),
		Observe:   observe,
	})
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// statuses spells each subtask as "id:status", with a + if it was retried.
func statuses(r dag.Result) string {
	var all []string
	for _, o := range r.Details.Nodes {
		all = append(all, o.ID+":"+o.Status+map[bool]string{true: "+"}[o.Retried])
	}
	return strings.Join(all, " ")
}

func TestResultText(t *testing.T) {
	p := plan(t, settings(),
		`"prompt": "p", "outputCap": 3`, `"prompt": "p"`, `"prompt": "{{n1}} {{n2}}"`, `"prompt": "{{n1}}"`)
	result := p.Result(rehearse(t, p, `{"n1/attempt": {"text": " ééééé ", "costUsd": 0.5}, "n1/retry": "abcd",
		"n2/attempt": "", "n2/retry": {"error": "no\nluck"}, "n4/attempt": "`+long+`"}`, nil))
	equal(t, "text", regexp.MustCompile(`\d+\.\ds`).ReplaceAllString(result.Text, "Ns"),
		`2/4 subtasks succeeded in 2 waves, Ns, 2 retried, 1 skipped, 1 failed, $0.5000 (rehearsal)

── Wave 1 ──

### Task 1 (retried)
ééé
[truncated: the first 3 of 5 characters; inspect run r1 at subtasks.n1.answer.text for all]

### Task 2 (failed: no answer in two attempts; in the second, the attempt failed: no luck)

── Wave 2 ──

### Task 3 (skipped: it depends on n2, which did not succeed)

### Task 4
`+long+"\n")
	equal(t, "violations", result.Details.Violations, []dag.Violation{
		{ID: "n1", Title: "Task 1", Reason: "the answer is too short: 5 characters, and it must be over 20"},
		{ID: "n2", Title: "Task 2", Reason: "the answer is empty"},
	})
}

func TestCostThatASubscriptionPartlyCovers(t *testing.T) {
	p := plan(t, settings(), `"prompt": "p"`)
	run := rehearse(t, p, `{"attempt": {"text": "`+long+`", "costUsd": 0.5}}`, nil)
	run.Usage.SubscriptionUSD = 0.2
	if text := p.Result(run).Text; !strings.Contains(text, "$0.3000 + $0.2000 (sub)") {
		t.Error(text)
	}
}

// However prompts are cut for the cache, and whatever a rerun puts in their place, agents get them whole.
func TestPromptsThatBeginAlikeArriveWhole(t *testing.T) {
	brief := strings.Repeat("é", 5000)
	prompts := []string{
		"p", brief, brief, brief + "é", brief + "è", brief + "{{n1}}", brief + "{{n1 }} {{x}}", "{{n1}}a", "{{n1}}b",
	}
	var members []string
	for _, prompt := range prompts {
		members = append(members, fmt.Sprintf(`"prompt": %q`, prompt))
	}
	p := plan(t, settings(), members...)
	answer := "\n<<< Answer of \"Task 1\" (n1) >>>\n" + long + "\n<<< End of the answer of n1 >>>\n"
	fill := strings.NewReplacer("{{n1}}", answer, "{{n1 }}", answer)
	for _, changed := range []string{prompts[3], "short", brief, "a" + brief + brief} {
		prompts[3] = changed
		p.Input = plan(t, settings(), slices.Replace(members, 3, 4, fmt.Sprintf(`"prompt": %q`, changed))...).Input
		asked := map[engine.Instance]string{}
		rehearse(t, p, `{"attempt": "`+long+`"}`, func(e *engine.Event, _ *engine.Run) {
			if e.Request != nil {
				asked[e.Instance] = e.Request.Prompt
			}
		})
		for i, prompt := range prompts {
			equal(t, "prompt", asked[engine.Instance(fmt.Sprintf("n%d/attempt", i+1))], fill.Replace(prompt))
		}
	}
}

func TestCrossedBudgetIsNoSuccess(t *testing.T) {
	p := plan(t, settings(), `"prompt": "p"`, `"prompt": "{{n1}}"`)
	result := p.Result(rehearse(t, p, `{"attempt": {"text": "`+long+`", "costUsd": 11}}`, nil))
	if result.Succeeded() || !strings.Contains(result.Details.Nodes[1].SkipReason, "maxCostUsd") {
		t.Error(result.Text)
	}
}

// A rig runs plans on the real Pi.
type rig struct {
	*pitest.Server
	dir     string
	options engine.Options
}

func (r *rig) start(ctx context.Context, t *testing.T, p *dag.Plan) *engine.Run {
	t.Helper()
	run, err := engine.Start(ctx, p.Graph, engine.Launch{Input: p.Input, Info: engine.Info{Dir: r.dir}}, r.options)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func (r *rig) run(t *testing.T, s dag.Settings, subtasks ...string) dag.Result {
	t.Helper()
	run := r.start(t.Context(), t, plan(t, s, subtasks...))
	return dag.Of(run).Result(run)
}

// prompts returns the prompts that began with start.
func (r *rig) prompts(start string) (all []string) {
	for _, request := range r.Requests() {
		if strings.HasPrefix(request.Prompt, start) {
			all = append(all, request.Prompt)
		}
	}
	return all
}

func once(match string, turn pitest.Turn) pitest.Rule {
	return pitest.Rule{Match: match, Times: 1, Turns: []pitest.Turn{turn}}
}

func says(match, text string) pitest.Rule { return pitest.On(match, pitest.Say(text)) }

func TestOnPi(t *testing.T) {
	pitest.Require(t)
	r := &rig{Server: pitest.NewServer(), dir: t.TempDir()}
	defer r.Close()
	env, err := r.Env(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	agents := pi.New(pi.Options{Env: env})
	defer agents.Close()
	for _, scenario := range []struct {
		name string
		run  func(*testing.T, *rig)
	}{
		{"fan in", fanIn},
		{"no wave barrier", noWaveBarrier},
		{"salvage", salvage},
		{"cascade and retry-failed", cascade},
		{"timeouts", timeouts},
		{"truncation", truncation},
		{"abort", abort},
		{"tools and trace", toolsAndTrace},
	} {
		r.options = engine.Options{Executor: agents, Functions: dag.Functions()}
		t.Run(scenario.name, func(t *testing.T) { scenario.run(t, r) })
	}
}

func fanIn(t *testing.T, r *rig) {
	// No reply comes until all three have asked.
	r.Script(says("Join", long), pitest.Rule{Match: "Part", Func: func(request pitest.Request) pitest.Turn {
		_ = r.Wait(t.Context(), 3)
		return pitest.Say("This answers " + request.Prompt + ", with {{n1}} in it")
	}})
	result := r.run(t, settings(), `"prompt": "Part A"`, `"prompt": "Part B"`, `"prompt": "Part C"`,
		`"prompt": "Join {{ghost}} {{n4}} {{input.task}}{{n1}}{{ n2 }}{{n3}}"`)
	equal(t, "statuses", statuses(result), "n1:ok n2:ok n3:ok n4:ok")
	equal(t, "waves and edges", []int{len(result.Details.Waves), len(result.Details.Edges)}, []int{2, 3})
	want := []byte("Join {{ghost}} {{n4}} {{input.task}}")
	for i, part := range "ABC" {
		want = fmt.Appendf(want,
			"\n<<< Answer of \"Task %d\" (n%[1]d) >>>\nThis answers Part %c, with {{n1}} in it\n"+
				"<<< End of the answer of n%[1]d >>>\n", i+1, part)
	}
	equal(t, "prompt", strings.TrimSpace(r.prompts("Join")[0]), strings.TrimSpace(string(want)))
	equal(t, "tools", len(r.Requests()[0].Tools), 0)
}

func noWaveBarrier(t *testing.T, r *rig) {
	r.Script(pitest.On("Slow", pitest.Turn{Text: long, Hold: "slow"}), says("Quick", long),
		pitest.Rule{Match: "Next", Func: func(pitest.Request) pitest.Turn {
			r.Release("slow")
			return pitest.Say(long)
		}})
	equal(t, "statuses",
		statuses(r.run(t, settings(), `"prompt": "Slow"`, `"prompt": "Quick"`,
			`"prompt": "Next", "dependsOn": ["n2"]`)), "n1:ok n2:ok n3:ok")
	equal(t, "prompt", r.prompts("Next"), []string{"Next"})
}

func salvage(t *testing.T, r *rig) {
	crash := pitest.Turn{Status: 500, Error: "overloaded"}
	r.Script(
		once("Empty", pitest.Say("")), says("Empty", long), once("Crash", crash), says("Crash", "ok"),
		once("Twenty.", pitest.Say(strings.Repeat("é", 20))), says("Twenty.", strings.Repeat("e", 20)),
		says("Twenty-one", strings.Repeat("x", 21)),
		says("Terse", "yes"), once("Blank", pitest.Say("yes")), says("Blank", " "), once("Keep", pitest.Say("kept")),
		pitest.On("Keep", crash))
	result := r.run(t, settings(), `"prompt": "Empty"`, `"prompt": "Crash"`, `"prompt": "Twenty."`,
		`"prompt": "Twenty-one"`,
		`"prompt": "Terse", "minOutputChars": 0`, `"prompt": "Blank"`, `"prompt": "Keep"`)
	equal(t, "statuses", statuses(result), "n1:ok+ n2:ok+ n3:ok+ n4:ok n5:ok n6:ok+ n7:ok+")
	for _, first := range []string{"Empty", "Crash"} {
		equal(t, "prompts", r.prompts(first), []string{
			first, first + "\n\nGive your final answer as text in your reply.",
		})
	}
	equal(t, "prompts", r.prompts("Twenty."), []string{"Twenty.", "Twenty."})
	for _, want := range []string{"Task 3 (retried)\neeee", "Task 6 (retried)\nyes\n", "Task 7 (retried)\nkept\n"} {
		if !strings.Contains(result.Text, want) {
			t.Errorf("no %q in\n%s", want, result.Text)
		}
	}
	if slices.ContainsFunc(r.Requests(), func(request pitest.Request) bool { return len(request.Messages) > 1 }) {
		t.Error("a retry saw the first attempt")
	}
}

func cascade(t *testing.T, r *rig) {
	r.Script(says("Mute", ""), once("Shaky", pitest.Say("")), says("", long))
	run := r.start(t.Context(), t, plan(t, settings(),
		`"prompt": "Mute"`, `"prompt": "Child {{n1}} {{n4}}"`,
		`"prompt": "Grandchild {{n2}}"`, `"prompt": "Shaky"`, `"prompt": "Other {{n4}}"`))
	result := dag.Of(run).Result(run)
	equal(t, "statuses", statuses(result), "n1:failed+ n2:skipped n3:skipped n4:ok+ n5:ok")
	equal(t, "reason", result.Details.Nodes[2].SkipReason, "it depends on n2, which did not succeed")
	equal(t, "requests", len(r.Requests()), 5)

	r.Script(says("", long))
	retry := &event.Rerun{Retry: true, Failures: run.Retry().Failures}
	r.options.Files = engine.DirFiles(t.TempDir())
	reuse.Attach(&r.options, reuse.Surroundings{Graph: run.Graph, Info: run.Info})
	if err := engine.Resume(t.Context(), run, engine.Resumption{Retry: retry}, r.options); err != nil {
		t.Fatal(err)
	}
	equal(t, "statuses", statuses(dag.Of(run).Result(run)), "n1:ok n2:ok n3:ok n4:ok+ n5:ok")
	equal(t, "requests", len(r.Requests()), 3)
	equal(t, "nothing is left to retry", run.Retry() == nil, true)
}

func timeouts(t *testing.T, r *rig) {
	r.Script(pitest.On("", pitest.Turn{Text: long + ", and never finished", Hold: "never"}))
	result := r.run(t, settings("PI_GRAPH_NODE_TIMEOUT_MS=300"), `"prompt": "Stall"`, `"prompt": "{{n1}}"`)
	equal(t, "statuses", statuses(result), "n1:failed+ n2:skipped")
	if !strings.Contains(result.Details.Nodes[0].Failure, "timed out") {
		t.Error(result.Text)
	}
}

func truncation(t *testing.T, r *rig) {
	big := strings.Repeat("字", 110_000)
	r.Script(says("Child", long), says("Big", big))
	subtasks := []string{`"prompt": "Big"`, `"prompt": "Child {{n1}}"`}
	result := r.run(t, settings(), subtasks...)
	equal(t, "shown", strings.Count(result.Text, "字"), 6000)
	equal(t, "chars", result.Details.Nodes[0].Chars, 110_000)
	equal(t, "shown with no cap",
		strings.Count(r.run(t, settings("PI_GRAPH_ROUTE_CAP=70"), `"prompt": "Big", "outputCap": 0`, subtasks[1]).Text,
			"字"), 110_000)
	children := r.prompts("Child")
	equal(t, "passed on", []int{strings.Count(children[0], "字"), strings.Count(children[1], "字")}, []int{110_000, 70})
	if !strings.Contains(children[1], "of 110000 characters") {
		t.Error(children[1])
	}
}

func abort(t *testing.T, r *rig) {
	p := plan(t, settings(), `"prompt": "Quick"`, `"prompt": "Stall {{n1}}"`, `"prompt": "{{n2}}"`)
	before := p.Result(nil)
	equal(t, "statuses", statuses(before), "n1:skipped n2:skipped n3:skipped")
	equal(t, "waves and edges", []int{len(before.Details.Waves), len(before.Details.Edges)}, []int{3, 2})

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.Script(pitest.Rule{Match: "Stall", Func: func(pitest.Request) pitest.Turn {
		cancel()
		return pitest.Turn{Hold: "never"}
	}}, says("Quick", long))
	result := p.Result(r.start(ctx, t, p))
	equal(t, "statuses", statuses(result), "n1:ok n2:skipped n3:skipped")
	equal(t, "reason", result.Details.Nodes[1].SkipReason, "aborted by the user")
	equal(t, "requests", len(r.Requests()), 2)
}

func toolsAndTrace(t *testing.T, r *rig) {
	traces := filepath.Join(t.TempDir(), "new")
	w := &dag.Watcher{TraceDir: traces}
	r.options.Observe = w.Observe
	r.options.Progress = w.Progress
	r.Script(once("Look", pitest.Say("hm")),
		pitest.On("Look", pitest.Use("read", `{"path": "absent.txt"}`), pitest.Say(long)), says("", ""))
	subtasks := []string{
		`"prompt": "Look", "tools": ["read", "graph_run"], "workdir": "made/here"`,
		`"prompt": "Mute", "dependsOn": ["n1"]`,
		`"prompt": "{{n2}}"`,
	}
	result := r.run(t, settings(), subtasks...)
	equal(t, "tools", r.Requests()[0].Tools, []string{"read"})
	if !r.Requests()[2].Contains(filepath.Join("made", "here", "absent.txt")) {
		t.Errorf("the agent is not in its workdir: %+v", r.Requests()[2].Messages)
	}

	path := filepath.Join(traces, result.Details.RunID+".jsonl")
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(string(data)) {
		n := state.MustParse(line)
		got = append(got, strings.TrimSpace(n.Get("t").Text()+" "+n.Get("text").Text()+n.Get("tool").Text()))
		equal(t, "run", n.Get("run").Text(), result.Details.RunID)
	}
	equal(t, "trace", got, []string{
		"plan", "wave_start", "node_delta hm", "violation", "retry_start", "node_delta read", "node_delta " + long,
		"node_ok " + long, "wave_end",
		"wave_start", "violation", "retry_start", "node_failed", "wave_end", "wave_start", "skip", "wave_end", "done",
	})

	w.TraceDir = path // no folder can be made there
	r.Script(says("", long))
	equal(t, "untraceable", statuses(r.run(t, settings(), subtasks...)), "n1:ok n2:ok n3:ok")
}

// BenchmarkUneven runs three chains whose slow subtasks lie in different waves.
// The critical path takes 1,000 ms; with a barrier after each wave it would take 2,600.
func BenchmarkUneven(b *testing.B) {
	var subtasks, replies []string
	for chain := range 3 {
		for wave := range 4 {
			id := fmt.Sprint("c", chain, "w", wave)
			prompt := "Go"
			delay := 50
			if wave > 0 {
				prompt = fmt.Sprint("{{c", chain, "w", wave-1, "}}")
			}
			if wave == chain {
				delay = 850
			}
			subtasks = append(subtasks, fmt.Sprintf(`"id": %q, "prompt": %q`, id, prompt))
			replies = append(replies, fmt.Sprintf(`"%s/attempt": {"text": %q, "delayMs": %d}`, id, long, delay))
		}
	}
	for b.Loop() {
		p := plan(b, settings(), subtasks...)
		if result := p.Result(rehearse(b, p, "{"+strings.Join(replies, ",")+"}", nil)); !result.Succeeded() {
			b.Fatal(result.Text)
		}
	}
	b.ReportMetric(100*(b.Elapsed().Seconds()/float64(b.N)-1), "%-over-critical-path")
}
