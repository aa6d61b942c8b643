package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// Each node of a random ready graph records its view, which must be what its
// ancestors wrote, whichever other view it was built on.
func TestReadyViews(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var ids, entry, nodes, edges, from []string
		ancestors, collects := map[string]map[string]bool{}, map[string]bool{}
		for i := range 2 + rng.IntN(12) {
			id := fmt.Sprintf("n%02d", i)
			if len(from) > 0 && rng.IntN(4) == 0 { // a second target of the last edge
				edges[len(edges)-1] = strings.TrimSuffix(edges[len(edges)-1], "]}") + fmt.Sprintf(", %q]}", id)
			} else {
				from = slices.DeleteFunc(slices.Clone(ids), func(string) bool { return rng.IntN(3) > 0 })
				if len(from) > 0 {
					edges = append(edges, fmt.Sprintf(`{"from": %s, "to": [%q]}`, state.Strings(from...), id))
				} else {
					entry = append(entry, id)
				}
			}
			ancestors[id], ids = map[string]bool{}, append(ids, id)
			for _, source := range from {
				ancestors[id][source] = true
				maps.Copy(ancestors[id], ancestors[source])
			}
			writes := fmt.Sprintf(`{"path": "saw.%s.log", "from": "log"}, {"path": "saw.%[1]s.got", "from": "got"},
				{"path": "log", "value": %[1]q}`, id)
			collects[id] = rng.IntN(2) == 0
			if collects[id] {
				writes += fmt.Sprintf(`, {"path": "got", "value": %q}`, id)
			}
			nodes = append(nodes, fmt.Sprintf(`%q: {"type": "set", "assign": [%s]}`, id, writes))
		}
		r := start(t, fmt.Sprintf(`"schedule": "ready", "entry": %s, "nodes": {%s}, "edges": [%s],
			"initialState": {"log": [], "got": []},
			"reducers": {"log": "append", "got": "collect"}`, state.Strings(entry...), strings.Join(nodes, ","),
			strings.Join(edges, ",")), `{}`, engine.Options{})
		r.is("completed")
		for _, id := range ids {
			log := slices.Sorted(maps.Keys(ancestors[id]))
			got := slices.DeleteFunc(slices.Clone(log), func(a string) bool {
				return !collects[a] || slices.ContainsFunc(log, func(b string) bool {
					return collects[b] && ancestors[b][a]
				})
			})
			r.has("saw."+id, fmt.Sprintf(`{"log":%s,"got":%s}`, state.Strings(log...), state.Strings(got...)))
		}
	}
}

// A node that ran before it was given an ancestor hides that ancestor from no later join.
func TestReadyViewAfterNewAncestor(t *testing.T) {
	const graph = `"schedule": "ready", "entry": %s, "reducers": {"log": "append"}, "nodes": {%s
		"old": {"type": "set", "assign": [{"path": "log", "value": "old"}]},
		"ask": {"type": "human", "prompt": "{{log}}"},
		"end": {"type": "set", "assign": [{"path": "saw", "from": "log"}]}},
		"edges": [{"from": "old", "to": "ask"}, %s]`
	r := start(t, fmt.Sprintf(graph, `"old"`, "", `{"from": "ask", "to": "end"}`), `{}`, engine.Options{}).
		is("interrupted")
	revised := fmt.Sprintf(graph, `"new"`, `"new": {"type": "set", "assign": [{"path": "log", "value": "new"}]},`,
		`{"from": "new", "to": "old"}, {"from": ["new", "ask"], "to": "end"}`)
	r.resume(engine.Resumption{Graph: graphOf(t, strings.Replace(revised, "{{log}}", "Now {{log}}", 1))})
	r.answer("ask", "yes").is("completed").has("saw", `["new","old"]`)
}
