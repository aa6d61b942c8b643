package app

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// BenchmarkRerun reruns unchanged agents that each read a file, on the real Pi and the real journal.
// A read of a whole file is checked without Pi, and one of a part is made again by Pi.
func BenchmarkRerun(b *testing.B) {
	for _, c := range []struct {
		name, args string
		agents     int
	}{
		{"whole/1000", `{"path": "f00000"}`, 1000},
		{"whole/10000", `{"path": "f00000"}`, 10_000},
		{"part/1000", `{"path": "f00000", "limit": 5}`, 1000},
		{"part/10000", `{"path": "f00000", "limit": 5}`, 10_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			pitest.Require(b)
			model := pitest.NewServer(pitest.On("", pitest.Use("read", c.args), pitest.Say("f00000 is fine")))
			defer model.Close()
			a := readingApp(b, model, c.agents)
			before := cpuTime()
			for b.Loop() {
				run, err := a.Rerun(b.Context(), "first", Launch{}, Audience{})
				if err != nil || !run.Succeeded() || run.Reuse().Reused != c.agents || len(model.Requests()) != 2 {
					b.Fatalf("%v, after %d requests", err, len(model.Requests()))
				}
			}
			b.ReportMetric((cpuTime()-before).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}

// cpuTime returns what this process has used, with the children that have ended, such as Pi.
func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // it fails only for another argument
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// readingApp returns a service with the run "first", in which so many agents have each read a file.
func readingApp(b *testing.B, model *pitest.Server, agents int) *App {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	home, dir := b.TempDir(), b.TempDir()
	var files []string
	for i := range agents {
		name := fmt.Sprintf("f%05d", i)
		files = append(files, name)
		must(os.WriteFile(filepath.Join(dir, name), []byte(strings.Repeat("a line of "+name+"\n", 100)), 0o600))
	}
	must(os.WriteFile(filepath.Join(dir, "g.json"), []byte(`{"schemaVersion": 2, "name": "g", "entry": "each",
		"policy": {"allowNonInteractive": true}, "limits": {"maxStateBytes": 100000000},
		"nodes": {"each": {"type": "agent", "readOnly": true, "prompt": "Read {{item}}",
			"forEach": {"path": "input.files", "maxItems": 10000}}}}`), 0o600))
	env, err := model.Env(home)
	must(err)
	a, err := New(Options{Site: discover.Site{Dir: dir, AgentDir: pitest.AgentDir(home)}, Pi: pi.Options{Env: env}})
	must(err)
	b.Cleanup(a.Close)

	first := *a
	first.Adapters = append(first.Adapters, func(_ context.Context, x *Execution) error {
		x.Options.Executor = &stencil{Executor: x.Options.Executor}
		return nil
	})
	input := state.Object().With("files", state.Strings(files...))
	_, err = first.Run(b.Context(), "g.json", Launch{RunID: "first", Input: input})
	must(err)
	return a
}

// A stencil has Pi hold one conversation, and gives each agent that one with the name of its own file.
// It saves the minutes that a first run of 10,000 would take.
type stencil struct {
	engine.Executor
	once         sync.Once
	reply        engine.Reply
	conversation []byte
	err          error
}

func (s *stencil) Execute(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
	s.once.Do(func() {
		s.reply, s.err = s.Executor.Execute(ctx, w, r)
		s.conversation, _ = os.ReadFile(w.Conversation)
	})
	if s.err != nil {
		return s.reply, s.err
	}
	own := strings.NewReplacer("f00000", strings.TrimPrefix(w.Prompt, "Read ")).Replace
	reply := s.reply
	reply.Text = own(reply.Text)
	reply.Basis = new(*reply.Basis)
	return reply, os.WriteFile(w.Conversation, []byte(own(string(s.conversation))), 0o600)
}
