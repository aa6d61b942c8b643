package main

import (
	"fmt"

	"github.com/pi-graph/pigraph/testdata/bench/internal/spec"
)

func workloads(p programs) []workload {
	const kib, mib = 1 << 10, 1 << 20
	langGraph := func(name string, j spec.Job, durability string) entry {
		return entry{name, peer(j, "node", p.langGraph, durability)}
	}
	synced := func(name string, j spec.Job) workload {
		return workload{name, j.Count, []entry{
			{"pi-graph", durable(j, effectNode)},
			{"floor", floor(j, false)},
			{"floor, pre-zeroed", floor(j, true)},
			{"DBOS, synced", peer(j, p.dbos)},
			langGraph("LangGraph, synced", j, "synced"),
		}}
	}
	loop := spec.Job{Count: 2000}
	long := spec.Job{Count: 10000}
	fanOut := spec.Job{Count: 1000, FanOut: true}
	all := []workload{
		synced("Loop of 2,000 calls with effects, each synced", loop),
		{"Durable loop of 10,000 `set` nodes", long.Count, []entry{
			{"pi-graph", durable(long, setNode)},
			langGraph("LangGraph, as shipped", long, "shipped"),
		}},
		{"Loop of 10,000 calls in memory", long.Count, []entry{
			{"pi-graph", inMemory(long, pureNode)},
			{"pi-graph, `set` nodes", inMemory(long, setNode)},
			{"eino", einoLoop(long)},
			langGraph("LangGraph", long, "none"),
		}},
		{"Durable fan-out of 1,000 calls with effects", 0, []entry{
			{"pi-graph", durable(fanOut, effectNode)},
			{"DBOS, synced", peer(fanOut, p.dbos)},
			langGraph("LangGraph, synced", fanOut, "synced"),
		}},
		synced("200 synced steps beside 1 MiB of untouched state", spec.Job{Count: 200, Ballast: mib}),
		synced("1,000 synced steps, each appending 1 KiB", spec.Job{Count: 1000, Append: kib}),
	}
	three := spec.Job{Count: 3, Cold: true}
	dbosArgv := func(dir string) []string { return peerArgv(three, dir, p.dbos) }
	langGraphArgv := func(dir string) []string { return peerArgv(three, dir, "node", p.langGraph, "synced") }
	for _, file := range []string{"three.json", "three.star"} {
		ourArgv := func(dir string) []string { return []string{p.piGraph, "run", "graphs/" + file, "--data-dir", dir} }
		for i, store := range []string{"empty store", "existing store"} {
			all = append(all, workload{fmt.Sprintf("Whole process, durable `%s`, %s", file, store), 0, []entry{
				{"pi-graph", wholeProcess(i+1, ourArgv)},
				{"DBOS, synced", wholeProcess(i+1, dbosArgv)},
				{"LangGraph, synced", wholeProcess(i+1, langGraphArgv)},
			}})
		}
	}
	return append(all,
		workload{"12 agents at once, from cold", 0, []entry{
			{"pi-graph", p.agents(12, true)},
			{"a Pi per node", piPerNode(12, true)},
		}},
		workload{"40 agents in a chain", 0, []entry{
			{"pi-graph", p.agents(40, false)},
			{"a Pi per node", piPerNode(40, false)},
		}},
	)
}
