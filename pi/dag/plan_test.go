package dag_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/dag"
)

func settings(pairs ...string) dag.Settings {
	return dag.SettingsFrom(func(name string) string {
		for _, pair := range pairs {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	})
}

// params makes parameters of subtasks in JSON, and titles those that have no title.
func params(subtasks ...string) state.Value {
	list := state.List()
	for i, text := range subtasks {
		t := state.MustParse("{" + text + "}")
		list = list.Append(t.With("title", t.Get("title").Or(state.String(fmt.Sprint("Task ", i+1)))))
	}
	return state.Object().With("subtasks", list)
}

func plan(t testing.TB, s dag.Settings, subtasks ...string) *dag.Plan {
	t.Helper()
	p, err := dag.New(params(subtasks...), s)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func TestPlanning(t *testing.T) {
	p := plan(t, settings(),
		`"prompt": "{{ z }} {{n1}} {{ghost}}"`,
		`"id": " ", "prompt": "{{z}}", "dependsOn": [" z", "", "z", "n1"], "workdir": "../unused"`,
		`"id": " z ", "prompt": "p", "tools": ["read", " read", "graph_run"], "workdir": "a/b"`,
		`"id": "Z", "prompt": "p"`)
	equal(t, "waves", p.Waves, [][]string{{"z", "Z"}, {"n1"}, {"n2"}})
	equal(t, "edges", p.Edges, []dag.Edge{
		{From: "z", To: "n1", Implicit: true},
		{From: "z", To: "n2"},
		{From: "n1", To: "n2"},
	})
	equal(t, "tools", p.Subtasks[2].Tools, []string{"read"})
}

func TestRefusals(t *testing.T) {
	for want, doc := range map[string]state.Value{
		"the parameters are a list":           state.List(),
		"there are no subtasks":               params(),
		"13 subtasks, over the limit of 12":   params(strings.Split(strings.Repeat(",", 12), ",")...),
		"subtasks.0: missing property":        params(`"id": "a"`),
		"subtasks.0.outputCap":                params(`"prompt": "p", "outputCap": -1`),
		"depends_on":                          params(`"prompt": "p", "depends_on": []`),
		`duplicate id "n2": subtasks 1 and 2`: params(`"id": "n2", "prompt": ""`, `"prompt": "p"`),
		`"n2" has a blank prompt`:             params(`"prompt": "p", "dependsOn": ["x"]`, `"prompt": " \n"`),
		`unknown id "x"; the ids are n1, b`:   params(`"prompt": "p", "dependsOn": ["x"]`, `"id": "b", "prompt": "p"`),
		`"n1" depends on itself`:              params(`"prompt": "p", "dependsOn": ["n1"]`),
		"cannot be placed: n1, n2, n4;": params(`"prompt": "{{n2}}"`, `"prompt": "{{n1}}"`, `"prompt": "p"`,
			`"prompt": "{{n1}}"`),
		`the workdir "../up"`: params(`"prompt": "p", "tools": ["ls"], "workdir": "../up"`),
		`the workdir "/abs"`:  params(`"prompt": "p", "tools": ["ls"], "workdir": "/abs"`),
	} {
		_, err := dag.New(doc, settings())
		if err == nil || engine.AsFailure(err, "").Code != dag.CodeInvalidPlan {
			t.Fatalf("%s: got %v", doc, err)
		}
		if result := dag.Refusal(err); !strings.Contains(result.Text, want) || !result.Details.Error ||
			result.Succeeded() {
			t.Errorf("%s: got %+v, want %s", doc, result, want)
		}
	}
}

func TestWorkdirStaysInside(t *testing.T) {
	dir := t.TempDir()
	outside := t.TempDir()
	if err := os.Symlink(outside, filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	p := plan(t, settings(), `"prompt": "p", "tools": ["ls"], "workdir": "link/made"`)
	launch := engine.Launch{Input: p.Input, Info: engine.Info{Dir: dir}}
	_, err := engine.Start(t.Context(), p.Graph, launch, engine.Options{Functions: dag.Functions()})
	if made, _ := os.ReadDir(outside); !engine.HasCode(err, dag.CodeInvalidPlan) || len(made) > 0 {
		t.Errorf("got %v, and made %v", err, made)
	}
}

func TestSettings(t *testing.T) {
	defaults := dag.Settings{NodeTimeout: 5 * time.Minute, OutputCap: 6000, MinOutputChars: 20}
	equal(t, "nonsense",
		settings("PI_GRAPH_ROUTE_CAP=-1", "PI_GRAPH_OUTPUT_CAP=lots", "PI_GRAPH_MIN_OUTPUT_CHARS=NaN",
			"PI_GRAPH_MODEL_JSON={"), defaults)
	s := settings("PI_GRAPH_NODE_TIMEOUT_MS=0", "PI_GRAPH_OUTPUT_CAP=7", "PI_GRAPH_MIN_OUTPUT_CHARS= 3",
		`PI_GRAPH_MODEL_JSON={"id": "m"}`)
	p := plan(t, s, `"prompt": "p", "outputCap": 0`)
	equal(t, "caps", []int{p.Subtasks[0].OutputCap, p.Subtasks[0].MinOutputChars}, []int{0, 3})

	dir := t.TempDir()
	equal(t, "with no folder", defaults.AgentDir(dir), "")
	if err := os.Mkdir(filepath.Join(dir, ".pi-agent"), 0o700); err != nil {
		t.Fatal(err)
	}
	equal(t, "with the folder", defaults.AgentDir(dir), filepath.Join(dir, ".pi-agent"))
	equal(t, "with a model", s.AgentDir(dir), "")
}

// Whatever the ids are, an acyclic plan runs, and each prompt gets the answers that it names.
func TestAnyAcyclicPlanRuns(t *testing.T) {
	id := rapid.OneOf(rapid.SampledFrom([]string{
		"n1", "n2", "a.b", "__end__", "__proto__", "a/b", "a[0]", "0", "attempt", "研究",
	}), rapid.StringMatching(`[!-z]{1,4}`))
	rapid.Check(t, func(rt *rapid.T) {
		ids := rapid.SliceOfNDistinct(id, 1, dag.MaxSubtasks, rapid.ID).Draw(rt, "ids")
		var subtasks []string
		wants := map[string]int{}
		for i, id := range ids {
			prompt := []string{"Go"}
			for _, earlier := range ids[:i] {
				if rapid.Bool().Draw(rt, "uses") {
					prompt = append(prompt, "{{"+earlier+"}}")
					wants[id]++
				}
			}
			subtasks = append(subtasks,
				fmt.Sprintf(`"id": %s, "prompt": %s`, state.String(id), state.String(strings.Join(prompt, " "))))
		}
		p, err := dag.New(params(subtasks...), settings())
		if err != nil {
			rt.Fatal(err)
		}
		got := map[string]int{}
		run := rehearse(t, p, `{"attempt": "`+long+`"}`, func(e *engine.Event, _ *engine.Run) {
			if e.Request != nil {
				got[e.Instance.Segments()[0].ID] = strings.Count(e.Request.Prompt, long)
			}
		})
		for _, subtask := range p.Subtasks {
			if got[subtask.Node] != wants[subtask.ID] {
				rt.Fatalf("%s got %d answers, want %d", subtask.ID, got[subtask.Node], wants[subtask.ID])
			}
		}
		if result := dag.Of(run).Result(run); !result.Succeeded() {
			rt.Fatal(result.Text)
		}
	})
}

func FuzzNew(f *testing.F) {
	f.Add(params(`"prompt": "{{b}}"`, `"id": "b", "prompt": "p", "tools": ["read"], "workdir": "w"`).String())
	f.Fuzz(func(t *testing.T, text string) {
		doc, _ := state.Parse([]byte(text))
		if _, err := dag.New(doc, settings()); err != nil && engine.AsFailure(err, "").Code != dag.CodeInvalidPlan {
			t.Fatal(err)
		}
	})
}
