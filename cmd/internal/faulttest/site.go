// Package faulttest holds runs on the real Pi to their promises about providers' faults.
// The tests of both commands call it, so the same holds on one machine and on Temporal.
package faulttest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// patience bounds an execution. Only a failing test uses it up.
const patience = 3 * time.Minute

// A Setup changes where a site's agents work, by adding adapters to its options. Nil leaves them on this machine.
type Setup func(t *testing.T, o *app.Options)

// A site is a Git repository with a service and a scripted model of its own.
type site struct {
	*app.App
	t     *testing.T
	model *pitest.Server
	home  string
}

func newSite(t *testing.T, setup Setup) *site {
	pitest.Require(t)
	s := &site{t: t, model: pitest.NewServer(), home: t.TempDir()}
	t.Cleanup(s.model.Close)
	o := app.Options{
		Site:    discover.Site{Dir: t.TempDir(), AgentDir: pitest.AgentDir(s.home)},
		DataDir: filepath.Join(s.home, "data"),
	}
	var err error
	o.Pi.Env, err = s.model.Env(s.home)
	s.must(err)
	git := exec.Command("sh", "-ec",
		"git init -q; git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty")
	git.Dir, git.Env = o.Site.Dir, o.Pi.Env
	s.must(git.Run())
	if setup != nil {
		setup(t, &o)
	}
	s.App, err = app.New(o)
	s.must(err)
	t.Cleanup(s.Close)
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// graph loads a graph that may run unattended, and has the given members.
func (s *site) graph(members string) *app.Source {
	file := filepath.Join(s.home, "graph.json")
	s.must(os.WriteFile(file, []byte(`{"schemaVersion": 2, "name": "faults", `+members+`,
		"policy": {"allowNonInteractive": true, "allowNonInteractiveMutations": true}}`), 0o600))
	source, err := s.Graph(s.t.Context(), file)
	s.must(err)
	return source
}

// RateLimit runs so many items against a provider that takes perSecond requests in a second.
// All must finish, with fewer than 1.5 requests each.
func RateLimit(t *testing.T, setup Setup, items, perSecond int) {
	s := newSite(t, setup)
	s.model.Script(pitest.Rule{PerSecond: perSecond, Turns: []pitest.Turn{{Echo: true}}})
	var list []string
	for i := range items {
		list = append(list, fmt.Sprint(i))
	}
	graph := s.graph(`"entry": "ask", "limits": {"maxConcurrency": 32, "maxNodeRuns": 1000}, "nodes": {
		"ask": {"type": "agent", "prompt": "Item {{item}}.", "tools": [], "forEach": {"path": "input.items"}}}`)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	began := time.Now()
	input := state.Object().With("items", state.Strings(list...))
	run, err := s.Start(ctx, app.Launch{Graph: graph, Input: input}, app.Audience{})
	s.must(err)
	requests := len(s.model.Requests())
	t.Logf("%d items at %d a second took %d requests and %v", items, perSecond, requests, time.Since(began))
	if run.Status != engine.Completed || run.Usage.Turns != items || 2*requests >= 3*items {
		t.Errorf("%s (%v) after %d turns and %d requests", run.Status, run.Failure, run.Usage.Turns, requests)
	}
}
