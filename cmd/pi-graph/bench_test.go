package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// build returns a scratch folder, and the program built in it.
func build(b *testing.B) (dir, program string) {
	b.Helper()
	dir = b.TempDir()
	program = filepath.Join(dir, "pi-graph")
	if out, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return dir, program
}

// BenchmarkProcess times whole processes of the built program.
func BenchmarkProcess(b *testing.B) {
	const loop = `{"schemaVersion": 2, "name": "loop", "entry": "tick", "reducers": {"n": "sum"},
		"initialState": {"ballast": "BALLAST"},
		"nodes": {"tick": {"type": "set", "assign": [{"path": "n", "value": 1}]}},
		"routes": [{"from": "tick", "cases": [{"when": {"path": "n", "op": "lt", "value": 50000}, "to": "tick"}]}],
		"limits": {"maxSteps": 50000, "maxNodeRuns": 50000}, "policy": {"allowNonInteractive": true}}`
	dir, program := build(b)
	for _, c := range []struct {
		name, verb string
		ballast    int
	}{{"validate", "validate", 0}, {"loop", "run", 0}, {"loop-1MB", "run", 1 << 20}} {
		b.Run(c.name, func(b *testing.B) {
			graph := filepath.Join(dir, c.name+".json")
			text := strings.Replace(loop, "BALLAST", strings.Repeat("x", c.ballast), 1)
			if err := os.WriteFile(graph, []byte(text), 0o600); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				cmd := exec.Command(program, c.verb, graph)
				cmd.Env = clearedEnv(dir)
				if out, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, out)
				}
			}
		})
	}
}

// BenchmarkForEach runs a Starlark function durably for each item of a list.
// Neither figure for an item should grow with the count.
func BenchmarkForEach(b *testing.B) {
	const each = `
def items():
    return list(range(%d))

def twice(n):
    return 2 * n

main = graph("each", entry = "items", result = result(paths = ["out.%d"]), edges = [edge(
    call("items", items, output = "items"),
    call("twice", twice, args = {"n": "item"}, for_each = for_each("items", max_items = 100000), output = "out"),
)], limits = limits(max_state_bytes = 100000000), policy = policy(allow_non_interactive = True))`
	dir, program := build(b)
	for _, count := range []int{1000, 10000, 100000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			graph := filepath.Join(dir, "each.star")
			if err := os.WriteFile(graph, fmt.Appendf(nil, each, count, count-1), 0o600); err != nil {
				b.Fatal(err)
			}
			var peak int64
			for b.Loop() {
				cmd := exec.Command(program, "run", graph)
				cmd.Env = clearedEnv(dir)
				if out, err := cmd.Output(); err != nil || !strings.Contains(string(out), strconv.Itoa(2*(count-1))) {
					b.Fatalf("%v\n%s", err, out)
				}
				peak = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/item")
			b.ReportMetric(float64(peak)/float64(count), "maxrss/item") // KiB on Linux, bytes on macOS
		})
	}
}
