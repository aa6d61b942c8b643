package workspace

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/state"
)

const countUp = `echo $(($(cat n) + 1)) > n`

// rivals is an executor whose agents count up the file n. While one does, a rival in the same run
// does the same and publishes first, until there are none left. Commands run as usual.
type rivals struct {
	executor
	left int
	log  []string // of each attempt
	told []string
}

func (r *rivals) Execute(ctx context.Context, w *engine.Work, p engine.Reporter) (engine.Reply, error) {
	r.log = append(r.log, w.Instance.Node()+strings.Repeat("+", len(w.FollowUps)))
	if w.Prompt == "" {
		return r.executor.Execute(ctx, w, p)
	}
	if w.Prompt == "Look" {
		return engine.Reply{Text: "fine", Tools: []string{"bash"}}, nil
	}
	r.told = w.FollowUps
	script := countUp
	if len(w.FollowUps) == 0 {
		script += "; echo once >> mine"
	}
	r.in(w.Dir, script)
	if r.left > 0 {
		r.left--
		r.end(r.edited(fmt.Sprint("rival ", r.left), countUp), true)
	}
	return engine.Reply{Text: "done", Tools: []string{"edit"}}, nil
}

// keptEvents is a store that crashes once, instead of storing an event of some type.
type keptEvents struct {
	engine.Store
	events  []engine.Event
	crashAt engine.EventType
}

func (s *keptEvents) Sync() error { return nil }

func (s *keptEvents) Append(events []engine.Event) error {
	if slices.ContainsFunc(events, func(e engine.Event) bool { return e.Type == s.crashAt }) {
		s.crashAt = ""
		return os.ErrClosed
	}
	s.events = append(s.events, events...)
	return nil
}

func (s *keptEvents) all(yield func(*engine.Event, error) bool) {
	for i := range s.events {
		yield(&s.events[i], nil)
	}
}

func TestClashGoesBackToTheAgent(t *testing.T) {
	t.Parallel()
	const agent = `{"type": "agent", "prompt": "Count"`
	// chain is a subgraph that installs something ignored, edits, is reviewed, and tests.
	chain := func(edit, members string) string {
		return `{"type": "graph", "graph": {"schemaVersion": 2, "name": "inner", "entry": "install", "nodes": {
			"install": ` + command("mkdir lib; echo 1 > lib/x.o; echo 1 > lib/x.c", "") + `, "edit": ` + edit + `,
			"look": {"type": "agent", "prompt": "Look"}, "test": ` + command("cat lib/x.o lib/x.c", "") + `},
			"edges": [{"from": "install", "to": "edit"}, {"from": "edit", "to": "look"}, {"from": "look", "to": "test"}]
			` + members + `}` + publishing + `}`
	}
	const twice = "install edit look test edit+ look test edit++ look test"
	inner := subgraph(`"a": `+agent+`}, "b": `+command("true", ""), publishing)
	for name, c := range map[string]struct {
		node    string
		rivals  int
		crashAt engine.EventType
		log     string
	}{
		"agent":    {agent + publishing + "}", 2, "", "w w+ w++"},
		"crash":    {agent + publishing + "}", 1, engine.NodeSentBack, "w w+"},
		"subgraph": {chain(agent+"}", ""), 2, "", twice},
		"ready":    {chain(agent+"}", `, "schedule": "ready"`), 2, engine.NodeSentBack, twice},
		"item": {
			chain(agent+`, "forEach": {"path": "one"}`+publishing+"}", `, "initialState": {"one": [1]}`), 2, "", twice,
		},
		"nested": {chain(inner, ""), 1, "", "install a b look test a+ b look test"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, "echo 5 > n; echo '*.o' > .gitignore")
			r, store, o := &rivals{executor: executor{f}, left: c.rivals}, &keptEvents{crashAt: c.crashAt}, f.options()
			o.Executor, o.Store = r, store
			g := graph(`"entry": "w", "nodes": {"w": ` + c.node + `}`)
			run, err := engine.Start(t.Context(), g, engine.Launch{Info: engine.Info{Dir: f.dir}}, o)
			equal(t, err != nil, c.crashAt != "")
			if err != nil {
				run = &engine.Run{}
				for e := range store.all {
					must(t, run.Apply(e))
				}
				must(t, engine.Resume(t.Context(), run, engine.Resumption{}, o))
			}
			f.completed(run)
			equal(t, strings.Join(r.log, " "), c.log)
			equal(t, f.sh("echo $(cat n mine)"), fmt.Sprint(6+c.rivals, " once"))
			equal(t, strings.Contains(r.told[0], "\"n\": you had changed it.\n@@ -1 +1 @@\n-5\n+6\n"), true)
			attempts, err := history.Attempts(store.all, nil)
			must(t, err)
			for _, a := range attempts {
				equal(t, a.Status, engine.Completed)
			}
		})
	}
}

func TestThirdClashFails(t *testing.T) {
	t.Parallel()
	f := setUp(t, "echo 5 > n")
	r, o := &rivals{executor: executor{f}, left: 3}, f.options()
	o.Executor = r
	node := subgraph(`"a": {"type": "agent", "prompt": "Count"}, "b": `+command("true", ""), publishing)
	launch := engine.Launch{Info: engine.Info{Dir: f.dir}, Input: state.Object()}
	run, err := engine.Start(t.Context(), graph(`"entry": "w", "nodes": {"w": `+node+`}`), launch, o)
	must(t, err)
	equal(t, exists(f.failure(run.Failure, engine.CodeWorkspaceConflict, "overlap")), true)
	equal(t, f.sh("echo $(cat n; ls)"), "8 n")

	// A resume is a new attempt, which may be sent back anew.
	must(t, engine.Resume(t.Context(), run, engine.Resumption{}, o))
	f.completed(run)
	equal(t, strings.Join(r.log, " "), "a b a+ b a++ b a+++ b")
	equal(t, f.sh("echo $(cat n mine)"), "9 once")
}

// Whatever goes wrong while a copy is brought up to date, the work that clashed is not lost.
func TestFaultWhileSendingBack(t *testing.T) {
	t.Parallel()
	for _, point := range []string{"copied", "stepped", "rebased"} {
		f := setUp(t, "echo 5 > n")
		w := f.edited("w", countUp+"; echo 1 > mine")
		w.MaySendBack = true
		f.end(f.edited("rival", countUp), true)
		f.point = func(name string) error {
			if name == point {
				return os.ErrInvalid
			}
			return nil
		}
		_, err := f.Close(t.Context(), w, true)
		f.refused(err, CodeUnavailable, "")
		f.restart()
		_, err = f.Close(t.Context(), w, true)
		f.refused(err, engine.CodeWorkspaceConflict, "overlap")
		f.in(f.opened(w), countUp)
		f.end(w, true)
		equal(t, f.sh("echo $(cat n mine)"), "7 1")
	}
}

// A failed subgraph may lose its copy, and get a new one of a tree with which its work clashes by then.
func TestClashOutlastsTheCopy(t *testing.T) {
	t.Parallel()
	for _, rival := range []string{countUp, "echo 9 > n"} {
		f := setUp(t, "echo 5 > n")
		w := f.edited("w", countUp+"; echo 1 > mine")
		w.MaySendBack = true
		f.end(w, false) // a command's copy is given up at once
		f.end(f.edited("rival", rival), true)
		equal(t, f.in(f.opened(w), "echo $(cat n mine)"), "6 1")
		before := f.contents()
		_, err := f.Close(t.Context(), w, true)
		f.refused(err, engine.CodeWorkspaceConflict, "overlap")
		equal(t, f.contents(), before)
		f.in(f.opened(w), "echo again >> n")
		f.end(w, true)
		equal(t, f.sh("echo $(tail -1 n; cat mine)"), "again 1")
	}
}
