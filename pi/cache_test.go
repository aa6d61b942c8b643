package pi_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/dag"
	"github.com/pi-graph/pigraph/pi/pitest"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

var siblings = flag.Int("siblings", 5, "how many agents share a brief in the tests of prompt caches")

// brief has about 20,000 tokens.
var brief = strings.Repeat("Every fünction names its errors, and says 😀 what nil means.\n", 1300)

// share runs a flow, in which ask(id, item) makes an agent that is given the brief.
func (r *rig) share(model, flow string) *engine.Run {
	r.Helper()
	file := filepath.Join(r.TempDir(), "g.star")
	write(r, file, fmt.Sprintf(`
ITEMS = ["part %%d" %% i for i in range(%d)]
def ask(id, item, text = "Follow this:\n%%s\nCheck %%s." %% (INPUT.brief, "@"), **more):
    return agent(id, text.replace("@", str(item)), **more)
main = graph("g", flow = %s)`, *siblings, flow))
	g, findings := starlarkgraph.Load(r.Context(), file, starlarkgraph.Options{})
	if g == nil {
		r.Fatal(findings)
	}
	var items []string
	for i := range *siblings {
		items = append(items, fmt.Sprint("part ", i))
	}
	input := state.Object().With("brief", state.String(brief)).With("items", state.Strings(items...))
	o := r.options()
	o.Workspaces = workspace.New(r.files)
	launch := engine.Launch{Input: input, Info: engine.Info{Dir: r.dir, Model: model}}
	run, err := engine.Start(r.Context(), g, launch, o)
	if err != nil {
		r.Fatal(err)
	}
	return r.ended(run, "")
}

// billed takes a while to begin a reply, so agents that did not wait for one would all pay in full.
var billed = pitest.On("", pitest.Turn{Text: "a reply that is long enough", Billed: true, DelayMs: 100})

// firstPrices has the models whose caches differ, each with the price of a token that is new to it.
var firstPrices = map[string]float64{
	pitest.MessagesModel: pitest.CacheWritePrice,
	pitest.BedrockModel:  pitest.CacheWritePrice,
	pitest.Model:         pitest.InputPrice,
}

// checkCost compares what some requests cost with the least possible: that one is written
// to the cache, and all of the others are read from it.
func (r *rig) checkCost(model string, u engine.Usage, requests int) {
	r.Helper()
	each := float64(u.Tokens()-u.OutputTokens) / float64(requests)
	least := each * (firstPrices[model] + float64(requests-1)*pitest.CacheReadPrice)
	ratio := (u.CostUSD - float64(u.OutputTokens)*pitest.OutputPrice) / least
	r.Logf("%.2f times the least cost", ratio)
	if ratio > 1.5 || u.Turns != requests {
		r.Errorf("the input cost %.2f times the least: %+v", ratio, u)
	}
}

func TestSiblingsReadWhatTheyShareFromTheCache(t *testing.T) {
	const each = `each("all", INPUT.items, lambda item: %s)`
	flows := map[string]string{
		"agents":     `[ask("a", "{{item}}", read_only = True, for_each = for_each(INPUT.items))]`,
		"subgraphs":  fmt.Sprintf(each, `[assign("pick", copy("mine", item)), ask("a", "{{mine}}")]`),
		"workspaces": fmt.Sprintf(each, `ask("a", item, context = thread()), workspace = workspace("discard")`),
		"panel":      `parallel([ask("a%d" % i, item, read_only = True) for i, item in enumerate(ITEMS)])`,
	}
	for model := range firstPrices {
		for name, flow := range flows {
			t.Run(model+"/"+name, func(t *testing.T) {
				r := newRig(t, billed)
				write(t, filepath.Join(r.dir, "AGENTS.md"), "Be kind.")
				gitInit(r)
				run := r.share(model, flow)
				r.checkCost(model, run.Usage, *siblings)
				if len(run.Warnings()) > 0 {
					t.Error(run.Warnings())
				}

				asked := map[string]bool{}
				for _, request := range r.requests(*siblings) {
					rest, whole := strings.CutPrefix(request.Prompt, "Follow this:\n"+brief+"\nCheck part ")
					told := request.System + rest
					lacks := func(text string) bool { return !strings.Contains(told, text) }
					if !whole || lacks("<cwd>\n/") || lacks(`You are the node "a`) || lacks("Be kind.") {
						t.Fatalf("the model was told:\n%s\n%.2000s", request.System, rest)
					}
					number, _, _ := strings.Cut(rest, ".")
					asked[number] = true
				}
				if len(asked) != *siblings {
					t.Errorf("the items were %v", asked)
				}
			})
		}
	}
}

func TestSiblingsReadWhatPiAddsFromTheCache(t *testing.T) {
	const inCopies = `each("all", INPUT.items, lambda item: %s, workspace = workspace("discard"))`
	const skill = ".agents/skills/tidy/SKILL.md"
	cases := []struct{ name, context, flow, told string }{
		{"AGENTS.md", brief, `each("all", INPUT.items, lambda item: ask("a", item, "Check @."))`, brief},
		{"AGENTS.md in workspaces", brief, fmt.Sprintf(inCopies, `ask("a", item, "Check @.")`), brief},
		{"AGENTS.md in a chain", brief, `[ask("a%d" % i, item, "Check @.") for i, item in enumerate(ITEMS)]`, brief},
		{"a skill in workspaces", "Be kind.",
			fmt.Sprintf(inCopies, `ask("a", item, load_skills = True, context = thread())`), "<location>" + skill},
	}
	for _, model := range []string{pitest.MessagesModel, pitest.Model} {
		for _, c := range cases {
			t.Run(model+"/"+c.name, func(t *testing.T) {
				r := newRig(t, billed)
				r.settings(`"defaultProjectTrust": "always"`)
				write(t, filepath.Join(r.dir, "AGENTS.md"), c.context)
				write(t, filepath.Join(r.dir, skill), "---\nname: tidy\ndescription: Tidies up\n---\nTidy up.")
				gitInit(r)
				r.checkCost(model, r.share(model, c.flow).Usage, *siblings)
				for _, request := range r.Requests() {
					told := request.System + request.Prompt
					lacks := func(text string) bool { return !strings.Contains(told, text) }
					if lacks(c.told) || lacks("<cwd>\n/") || lacks(`You are the node "a`) {
						t.Fatalf("the model was told:\n%.4000s", told)
					}
				}
			})
		}
	}
}

// The brief is either written in each prompt, or is the answer of another subtask.
func TestSiblingsReadWhatSubtasksShareFromTheCache(t *testing.T) {
	count := min(*siblings, dag.MaxSubtasks-1)
	for _, model := range []string{pitest.MessagesModel, pitest.Model} {
		for name, start := range map[string]string{"written": brief, "answer": "{{ n1 }}"} {
			t.Run(model+"/"+name, func(t *testing.T) {
				r := newRig(t, pitest.On("Write the brief", pitest.Say(brief)), billed)
				subtask := func(prompt string) state.Value {
					return state.Object().With("title", state.String("Task")).With("prompt", state.String(prompt))
				}
				subtasks := []state.Value{subtask("Write the brief")}
				for i := range count {
					subtasks = append(subtasks, subtask(fmt.Sprintf("Follow {{this}}:\n%s\nCheck part %d.", start, i)))
				}
				settings := dag.SettingsFrom(func(string) string { return "" })
				plan, err := dag.New(state.Object().With("subtasks", state.List(subtasks...)), settings)
				if err != nil {
					t.Fatal(err)
				}
				o := r.options()
				o.Functions = dag.Functions()
				launch := engine.Launch{Input: plan.Input, Info: engine.Info{Dir: r.dir, Model: model}}
				run, err := engine.Start(t.Context(), plan.Graph, launch, o)
				if err != nil {
					t.Fatal(err)
				}
				r.checkCost(model, r.ended(run, "").Usage.Beyond(run.Task("n1").Usage), count)
				whole := regexp.MustCompile(`^Follow {{this}}:\n(\n<<<.*\n)?BRIEF\n(<<<.*\n)?\nCheck part \d+\.`)
				for _, request := range r.requests(count + 1) {
					short := strings.Replace(request.Prompt, strings.TrimSpace(brief), "BRIEF", 1)
					if !whole.MatchString(short) && !strings.HasPrefix(short, "Write the brief") {
						t.Fatalf("the model was told:\n%.2000s", short)
					}
				}
			})
		}
	}
}

func TestLaterTurnsOfASiblingStayCached(t *testing.T) {
	long := strings.Repeat("Let me think. ", 2000)
	r := newRig(t, pitest.Rule{Func: func(request pitest.Request) pitest.Turn {
		turn := pitest.Say(long)
		if request.Place.Replies == 0 {
			turn = pitest.Use("ls", "{}")
			turn.Text = long
		}
		turn.Billed = true
		return turn
	}})
	gitInit(r)
	for _, model := range []string{pitest.MessagesModel, pitest.BedrockModel} {
		run := r.share(model, `each("all", INPUT.items,
			lambda item: loop(ask("a", item, tools = ["ls"], context = thread()), at_most = 2),
			workspace = workspace("discard"))`)
		// Nothing is written twice: the brief once, and for each item three replies and its second prompt.
		most := (len(brief) + *siblings*(3*len(long)+len(brief)+2000) + 10000) / 4
		if u := run.Usage; u.InputTokens+u.CacheWriteTokens > most {
			t.Errorf("%s: %+v has more than %d tokens that were not cached", model, u, most)
		}
	}
}

func TestSiblingsGoOnIfTheFirstFails(t *testing.T) {
	r := newRig(t,
		pitest.Rule{Match: "Check", Times: 1, Turns: []pitest.Turn{{Status: 400, Error: "no"}}},
		pitest.On("Check", pitest.Turn{Text: "fine", Billed: true, DelayMs: 100}))
	run := r.share(pitest.MessagesModel,
		`each("all", INPUT.items, lambda item: ask("a", item, tools = []), on_error = on_error("continue"))`)
	if u := run.Usage; u.Turns < *siblings-1 || u.CacheWriteTokens > len(brief)/2 {
		t.Errorf("%+v", u)
	}
}

func TestABriefAfterTheItemIsWarnedOf(t *testing.T) {
	r := newRig(t, pitest.On("", pitest.Say("fine")))
	run := r.share(pitest.Model, `[agent(id, tools = [], for_each = for_each(INPUT.items), **more) for id, more in {
		"after": {"prompt": "Check {{item}} by: {{input.brief}}"},
		"around": {"prompt": "{{input.brief}}\nCheck {{item}} by:" + " this" * 2000},
		"reads": {"prompt": "Check {{item}}", "reads": [INPUT.brief]},
		"system": {"prompt": "{{input.brief}}", "system_prompt": "Check {{item}}"},
	}.items()]`)
	for id, size := range map[string]string{"after": "81", "around": "9", "reads": "8", "system": "81"} {
		says := func(w engine.Warning) bool { return strings.Contains(w.Message, `"`+id+`" has `+size) }
		if !slices.ContainsFunc(run.Warnings(), says) {
			t.Errorf("nothing is said of %s in %v", id, run.Warnings())
		}
	}
}

// Pi tells a conversation of its new model with a second system message.
func TestSiblingsShareTheCacheOfAFallback(t *testing.T) {
	r := newRig(t,
		pitest.Rule{Model: pitest.Model, Turns: []pitest.Turn{pitest.Use("ls", "{}"), {Status: 401, Error: "bad key"}}},
		pitest.On("", pitest.Turn{Text: "fine", Billed: true}))
	gitInit(r)
	run := r.share(pitest.Model, `each("all", INPUT.items,
		lambda item: ask("a", item, fallback_models = ["messages/poet"]), workspace = workspace("discard"))`)
	if u := run.Usage; u.CacheWriteTokens == 0 || u.CacheWriteTokens > len(brief)/3 {
		t.Errorf("the brief was not written once: %+v", u)
	}
	for _, request := range r.Requests() {
		if strings.Count(request.System+request.Messages[0].Text, "<cwd>\n/") != 1 {
			t.Fatalf("the model was not told its directory once:\n%s", request.System)
		}
	}
}

// A fork, or a rerun, takes a conversation up in another copy.
func TestASiblingIsToldOfItsNewDirectory(t *testing.T) {
	r := newRig(t, pitest.On("", pitest.Say("fine")))
	w := r.work(`"prompt": "Go on."`)
	w.Workspace = &engine.Workspace{Dir: r.dir}
	w.System = "You are the judge."
	w.Shared = &work.Shared{Own: w.System}
	w.System += "\n\n" + brief
	for range 2 {
		w.Dir = t.TempDir()
		if _, err := r.executor.Execute(t.Context(), w, &meter{}); err != nil {
			t.Fatal(err)
		}
		stat, err := os.Stat(w.Conversation)
		if err != nil {
			t.Fatal(err)
		}
		w.Offset = stat.Size()
	}
	all := r.requests(2)
	told := all[1].Messages[0].Text
	if all[1].System != all[0].System || !strings.Contains(told, w.Dir) || !strings.Contains(told, w.Shared.Own) {
		t.Errorf("the model was told:\n%s\n%s", all[1].System, told)
	}
}

func TestNobodyWaitsForACacheThatCannotServeIt(t *testing.T) {
	// No reply begins until both have asked, or until just before the longest hold is over.
	together := func(r *rig, flow string) {
		r.Script(pitest.Rule{Func: func(pitest.Request) pitest.Turn {
			ctx, cancel := context.WithTimeout(r.Context(), 14*time.Second)
			defer cancel()
			if r.Wait(ctx, 2) != nil {
				r.Error("an agent waited for the other's reply")
			}
			return pitest.Say("fine")
		}})
		r.share(pitest.Model, flow)
	}
	t.Run("another directory", func(t *testing.T) {
		r := newRig(t)
		write(t, filepath.Join(r.dir, "sub", "file"), "")
		together(r, `parallel([ask("a", 1, tools = []), ask("b", 2, tools = [], cwd = "sub")])`)
	})
	t.Run("a model with no price for cached input", func(t *testing.T) {
		r := newRig(t)
		models, err := os.ReadFile(filepath.Join(pitest.AgentDir(shared.home), "models.json"))
		if err != nil {
			t.Fatal(err)
		}
		price := regexp.MustCompile(`"cacheRead": ?[\d.]+`)
		r.configure("models.json", price.ReplaceAllString(string(models), `"cacheRead": 0`))
		together(r.apart(pi.Options{}), `parallel([ask("a", 1, tools = []), ask("b", 2, tools = [])])`)
	})
}

func gitInit(r *rig) {
	if out, err := exec.Command("git", "init", "-q", r.dir).CombinedOutput(); err != nil {
		r.Fatal(err, string(out))
	}
}

// With a plan's login, Pi itself sets all four of the marks that Anthropic allows.
func TestSiblingsKeepToFourMarks(t *testing.T) {
	r := newRig(t, pitest.On("", pitest.Turn{Text: "fine", Billed: true}))
	models, err := os.ReadFile(filepath.Join(pitest.AgentDir(shared.home), "models.json"))
	if err != nil {
		t.Fatal(err)
	}
	r.configure("models.json", strings.ReplaceAll(string(models), `"scripted"`, `"sk-ant-oat-scripted"`))
	run := r.apart(pi.Options{}).share(pitest.MessagesModel, `each("all", INPUT.items, lambda item: ask("a", item))`)
	if !strings.Contains(r.Requests()[0].System, "Claude Code") || run.Usage.CacheWriteTokens > len(brief)/2 {
		t.Errorf("%+v after %.100s", run.Usage, r.Requests()[0].System)
	}
}
