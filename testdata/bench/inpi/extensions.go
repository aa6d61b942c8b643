//go:build linux

package main

// This file says how each extension is installed, and how a model asks it for a workload.

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pi-graph/pigraph/pi/pitest"
)

// An extension is one that runs agents. The zero value is none.
type extension struct {
	name    string
	install []string
	env     []string
	// ask returns the turns in which the user's model writes a workflow and starts it.
	ask func(workload) []pitest.Turn
}

func use(tool string, args map[string]any) pitest.Turn {
	encoded, _ := json.Marshal(args) // strings and booleans always encode
	return pitest.Use(tool, string(encoded))
}

func piGraph(program string) extension {
	ask := func(w workload) []pitest.Turn {
		flow := fmt.Sprintf(`[agent("a%%d" %% i, %q, read_only = True) for i in range(%d)]`, task, w.agents)
		if w.atOnce {
			flow = fmt.Sprintf("[parallel(*%s)], limits = limits(max_concurrency = %d)", flow, w.agents)
		}
		source := fmt.Sprintf(`main = graph("bench", flow = %s)`, flow)
		return []pitest.Turn{use("pi_graph_run", map[string]any{"source": source})}
	}
	return extension{name: "pi-graph", install: []string{program, "install"}, ask: ask}
}

// script returns JavaScript that does a workload, given an expression that runs agent number i.
func script(w workload, agent string) string {
	if w.atOnce {
		return fmt.Sprintf("return Promise.all([...Array(%d).keys()].map((i) => %s));", w.agents, agent)
	}
	return fmt.Sprintf("let last; for (let i = 0; i < %d; i++) last = await %s; return last;", w.agents, agent)
}

func tintinweb(folder string) extension {
	const name = "@tintinweb/pi-subagents"
	return extension{
		name:    name,
		install: []string{"pi", "install", filepath.Join(folder, "node_modules", name)},
		env:     []string{fmt.Sprintf("NODE_OPTIONS=--require %q", filepath.Join(folder, "cores.cjs"))},
		ask: func(w workload) []pitest.Turn {
			const meta = `export const meta = { name: "bench", description: "bench" };` + "\n"
			text := meta + script(w, fmt.Sprintf("agent(%q)", task))
			return []pitest.Turn{use("SubagentWorkflow", map[string]any{"script": text})}
		},
	}
}

// subagents works in the foreground, its cheapest way: in the background each agent has a process.
func subagents(folder string) extension {
	const name = "pi-subagents"
	return extension{
		name:    name,
		install: []string{"pi", "install", filepath.Join(folder, "node_modules", name)},
		ask: func(w workload) []pitest.Turn {
			start := use("subagent", map[string]any{"workflow": true, "async": false})
			agent := fmt.Sprintf(`runs.run("a" + i, { agent: "delegate", task: %q, async: false })`, task)
			start.Text = strings.Join([]string{"```js workflow", script(w, agent), "```"}, "\n")
			return []pitest.Turn{use("subagents_enable", map[string]any{}), start}
		},
	}
}
