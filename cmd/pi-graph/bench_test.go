package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// BenchmarkProcess times whole processes of the built program.
func BenchmarkProcess(b *testing.B) {
	const loop = `{"schemaVersion": 2, "name": "loop", "entry": "tick", "reducers": {"n": "sum"}, "initialState": {"ballast": "BALLAST"},
		"nodes": {"tick": {"type": "set", "assign": [{"path": "n", "value": 1}]}},
		"routes": [{"from": "tick", "cases": [{"when": {"path": "n", "op": "lt", "value": 50000}, "to": "tick"}]}],
		"limits": {"maxSteps": 50000, "maxNodeRuns": 50000}, "policy": {"allowNonInteractive": true}}`
	dir := b.TempDir()
	program := filepath.Join(dir, "pi-graph")
	if out, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, c := range []struct {
		name, verb string
		ballast    int
	}{{"validate", "validate", 0}, {"loop", "run", 0}, {"loop-1MB", "run", 1 << 20}} {
		b.Run(c.name, func(b *testing.B) {
			graph := filepath.Join(dir, c.name+".json")
			if err := os.WriteFile(graph, []byte(strings.Replace(loop, "BALLAST", strings.Repeat("x", c.ballast), 1)), 0o600); err != nil {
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
