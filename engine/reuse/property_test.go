package reuse_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/state"
)

var seeds = flag.Int("seeds", 25, "how many random graphs to edit and rerun")

// A design is a random graph with its input and its model. Each of its stages has an output named by its id.
type design struct {
	*rand.Rand
	name, task, model string
	items             []string
	ready             bool
	stages            []stage
	made              int
}

type stage struct {
	id, shape string
	// words are in its prompt, and uses is the id of an earlier stage whose output is too.
	words, uses string
	// settings are further members of an agent.
	settings string
	// joins is true if it runs beside the stage before it, where that is possible.
	joins bool
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (d *design) words() string {
	return pick(d.Rand, "think", "muse", "{{input.task}}", "see f0", "see f1 and f2", "see f3", "see f4")
}

func (d *design) settings() string {
	return pick(d.Rand, "", "", `"thinking": "high",`, `"model": "own",`, `"includeContextFiles": false,`,
		`"limits": {"maxTurns": 9},`, `"title": "A title",`, `"tools": ["read"],`)
}

func (d *design) insert() {
	d.made++
	at := d.IntN(len(d.stages) + 1)
	s := stage{id: fmt.Sprint("n", d.made), words: d.words(), settings: d.settings(), joins: d.IntN(4) == 0}
	s.shape = pick(d.Rand, "agent", "agent", "json", "artifact", "thread", "thread", "shared", "items", "voters",
		"subgraph", "loop", "command")
	if at > 0 {
		s.uses = d.stages[d.IntN(at)].id
	}
	d.stages = slices.Insert(d.stages, at, s)
}

// edit changes one thing about the graph, its input, its model or the files.
func (d *design) edit(w *world) {
	s := &d.stages[d.IntN(len(d.stages))]
	switch d.IntN(13) {
	case 0, 1:
		s.words = d.words()
	case 2:
		s.settings = d.settings()
	case 3:
		d.insert()
	case 4:
		if gone := s.id; len(d.stages) > 1 {
			d.stages = slices.DeleteFunc(d.stages, func(s stage) bool { return s.id == gone })
		}
	case 5:
		d.Shuffle(len(d.items), func(i, j int) { d.items[i], d.items[j] = d.items[j], d.items[i] })
	case 6:
		d.items = append(d.items[d.IntN(2):], fmt.Sprint("f", d.IntN(6)))
	case 7:
		d.task = pick(d.Rand, "tidy", "f5", "mend f1")
	case 8:
		d.name += "x"
		d.ready = !d.ready
	case 9:
		d.model = pick(d.Rand, "", "other")
	case 10:
		w.write("context", pick(d.Rand, "", "be brief"))
	default:
		w.write(fmt.Sprint("f", d.IntN(6)), pick(d.Rand, "one", "two", "go to f0", "go to f5"))
	}
}

// node returns the JSON of a stage. before are the ids whose outputs it can see.
func (s stage) node(before []string) string {
	prompt := s.words
	if slices.Contains(before, s.uses) {
		prompt += " after {{outputs." + s.uses + "}}"
	}
	agent := func(prompt, more string) string {
		return fmt.Sprintf(`{%s %s "type": "agent", "readOnly": true, "prompt": %q}`, s.settings, more, prompt)
	}
	const each = `"forEach": {"path": "input.items"},`
	switch s.shape {
	case "json":
		return agent(prompt, `"response": {"format": "json"},`)
	case "artifact":
		return agent(prompt, `"response": {"storage": "artifact"},`)
	case "thread":
		return agent(prompt, `"context": {"mode": "thread", "threadKey": "talk"},`)
	case "shared":
		return agent(prompt, `"context": {"mode": "shared", "capture": "full"},`)
	case "items":
		return agent(prompt+" on {{item}}", each)
	case "voters":
		return agent(prompt, each)
	case "command":
		return fmt.Sprintf(`{"type": "command", "readOnly": true, "argv": ["cat", "f%d"]}`, len(s.words)%6)
	case "subgraph":
		const thread = `"context": {"mode": "thread", "threadKey": "inner"},`
		return fmt.Sprintf(`{"type": "graph", %s "input": {"task": "item"}, "graph": {"schemaVersion": 2,
			"name": "inner", "entry": "a", "edges": [{"from": "a", "to": "b"}], "result": {"paths": ["outputs"]},
			"nodes": {"a": %s, "b": %s}}}`, each, agent(s.words, thread), agent("then {{outputs.a}}", thread))
	case "loop":
		return fmt.Sprintf(`{"type": "graph", "input": {"task": "input.task"}, "graph": {"schemaVersion": 2,
			"name": "loop", "entry": "a", "limits": {"maxSteps": 9}, "reducers": {"passes": "sum", "all": "append"},
			"result": {"paths": ["all"]}, "edges": [{"from": "a", "to": "count"}],
			"nodes": {"a": %s, "count": {"type": "set", "assign": [{"path": "passes", "value": 1}]}},
			"routes": [{"from": "count",
				"cases": [{"when": {"path": "passes", "op": "lt", "value": 3}, "to": "a"}]}]}}`,
			agent(s.words, `"output": "all",`))
	}
	return agent(prompt, "")
}

func (d *design) launch(t *testing.T) launch {
	var nodes, edges, before []string
	var steps [][]string
	for _, s := range d.stages {
		if !s.joins || steps == nil || s.shape == "thread" || s.shape == "shared" {
			before = slices.Concat(steps...)
			steps = append(steps, nil)
		}
		steps[len(steps)-1] = append(steps[len(steps)-1], s.id)
		nodes = append(nodes, fmt.Sprintf("%q: %s", s.id, s.node(before)))
	}
	for i := 1; i < len(steps); i++ {
		from, to := state.Strings(steps[i-1]...), state.Strings(steps[i]...)
		edges = append(edges, fmt.Sprintf(`{"from": %s, "to": %s}`, from, to))
	}
	schedule := map[bool]string{true: `"schedule": "ready",`}[d.ready]
	g := compile(t, fmt.Sprintf(`%s "name": %q, "entry": %s, "nodes": {%s}, "edges": [%s]`,
		schedule, d.name, state.Strings(steps[0]...), strings.Join(nodes, ","), strings.Join(edges, ",")))
	input := state.Object().With("task", state.String(d.task)).With("items", state.Strings(d.items...))
	return launch{graph: g, input: input, model: d.model}
}

// comparable returns a run's state without what must differ between runs: the folder of its artifacts, and times.
func comparable(s *stored) string {
	v := s.State().MapText(func(text string) string { return artifactPath.ReplaceAllString(text, "") })
	messages := state.List()
	for _, message := range v.Get("messages").Items() {
		messages = messages.Append(message.With("createdAt", state.Value{}))
	}
	return v.With("messages", messages).Hash()
}

// Each rerun is of the one before, so results are also passed on from run to run.
func TestARerunEndsLikeAFreshRunAndRepeatsNoRequest(t *testing.T) {
	made, spared := 0, 0
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t)
			d := &design{Rand: rand.New(rand.NewPCG(uint64(seed), 16)), name: "g", task: "tidy"}
			d.items = []string{"f0", "f1", "f1"}
			for range 2 + d.IntN(5) {
				d.insert()
			}
			earlier := w.run(d.launch(t))
			known := w.take()
			for round := range 3 {
				for range d.IntN(4) {
					d.edit(w)
				}
				l := d.launch(t)
				fresh := w.run(l)
				needed := w.take()
				l.earlier = earlier
				rerun := w.run(l)
				if comparable(rerun) != comparable(fresh) {
					t.Fatalf("round %d: the rerun ends in\n%s\nand a fresh run in\n%s",
						round, rerun.State(), fresh.State())
				}
				// A request holds all that the agent read, so one that is equal still held. Each result serves once.
				paid := w.take()
				for request, count := range needed {
					if want := max(0, count-known[request]); paid[request] != want {
						t.Fatalf("round %d: the rerun made this request %d times, not %d:\n%s",
							round, paid[request], want, request)
					}
				}
				if rerun.Usage.Turns != total(paid) || rerun.Reuse().Reused != total(needed)-total(paid) {
					t.Fatalf("round %d: %+v and %+v, for %d of %d requests",
						round, rerun.Usage, rerun.Reuse(), total(paid), total(needed))
				}
				made += total(paid)
				spared += total(needed) - total(paid)
				earlier, known = rerun, needed
			}
		})
	}
	t.Logf("the reruns made %d requests, and spared %d", made, spared)
	if made == 0 || spared == 0 {
		t.Error("the edits must leave some results standing, and not all")
	}
}
