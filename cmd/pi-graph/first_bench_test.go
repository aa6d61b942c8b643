package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/pi/pitest"
)

// BenchmarkFirstRequest times the way from starting the command to the first request to a model, in a repository
// of 1,000 tracked and 50,000 ignored files. A plain agent and the coding workflow take turns, and medians count.
func BenchmarkFirstRequest(b *testing.B) {
	pitest.Require(b)
	home, program := build(b)
	model := pitest.NewServer()
	defer model.Close()
	env, err := model.Env(home)
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	must(err)
	root := filepath.Join(home, "project")
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.Dir, cmd.Env = root, env
		return cmd
	}
	files := map[string]string{
		".gitignore":   "node_modules\n",
		"package.json": `{"scripts": {"test": "node --test"}}`,
		"plain.json": `{"schemaVersion": 2, "name": "plain", "entry": "a", "policy": {"allowNonInteractive": true},
			"nodes": {"a": {"type": "agent", "prompt": "Mend the bug", "readOnly": true}}}`,
	}
	for i := range 51_000 {
		folder := "node_modules"
		if i < 1000 {
			folder = "src"
		}
		files[fmt.Sprintf("%s/%d/%d.js", folder, i/25, i)] = strings.Repeat(fmt.Sprintln("// file", i), 50)
	}
	for name, text := range files {
		must(os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		must(os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	const commit = "git init -q && git add -A && git -c user.name=bench -c user.email=bench@example.com commit -qm all"
	must(command("sh", "-c", commit).Run())

	untilRequest := func(args ...string) time.Duration {
		model.Script(pitest.On("", pitest.Turn{Text: "So far", Hold: "for good"}))
		must(command("sync").Run()) // what the last run wrote is not this one's to wait for
		cmd := command(program, args...)
		ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		must(cmd.Start())
		err := model.Wait(ctx, 1)
		must(cmd.Process.Signal(os.Interrupt))
		_ = cmd.Wait() // the run is cancelled
		must(err)
		return model.Requests()[0].Time.Sub(start)
	}
	untilRequest("run", "plain.json") // Pi compiles our host script once
	var plain, code []time.Duration
	for b.Loop() {
		plain = append(plain, untilRequest("run", "plain.json"))
		code = append(code, untilRequest("code", "Mend the bug"))
	}
	median := func(all []time.Duration) float64 {
		slices.Sort(all)
		return float64(all[len(all)/2].Milliseconds())
	}
	b.ReportMetric(median(plain), "plain-ms")
	b.ReportMetric(median(code), "code-ms")
	b.ReportMetric(median(code)-median(plain), "more-ms")
	b.ReportMetric(0, "ns/op")
}
