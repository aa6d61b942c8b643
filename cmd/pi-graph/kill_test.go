package main

// This file kills the real program at random moments, and checks that a run
// loses nothing by it, pays for nothing twice and leaves no process behind.

import (
	"bufio"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// Each piece of work logs its name and the id of its process.
const (
	loopGraph = `{"schemaVersion": 2, "name": "loop", "entry": "tick",
 "nodes": {
  "tick": {"type": "set", "assign": [{"path": "round", "value": 1}]},
  "left": {"type": "command", "idempotent": true,
    "argv": ["sh", "-c", "echo \"$1 $$\" >>log; printf %s \"$1\"", "sh", "left-{{round}}"]},
  "right": {"type": "command", "idempotent": true,
    "argv": ["sh", "-c", "echo \"$1 $$\" >>log; printf %s \"$1\"", "sh", "right-{{round}}"]},
  "note": {"type": "set", "assign": [
    {"path": "trail", "from": "outputs.left.stdout"}, {"path": "trail", "from": "outputs.right.stdout"}]}},
 "edges": [{"from": "tick", "to": ["left", "right"]}, {"from": ["left", "right"], "to": "note"}],
 "routes": [{"from": "note", "cases": [{"when": {"path": "round", "op": "lt", "value": 12}, "to": "tick"}]}],
 "reducers": {"round": "sum", "trail": "append"},
 "limits": {"maxSteps": 99},
 "policy": {"allowNonInteractive": true, "allowNonInteractiveMutations": true}}`
	nestedGraph = `{"schemaVersion": 2, "name": "nested", "entry": "each",
 "nodes": {
  "each": {"type": "graph", "input": {"name": "item"}, "forEach": {"path": "names"}, "graph": {
    "schemaVersion": 2, "name": "item", "entry": "before", "result": {"paths": ["outputs"]},
    "edges": [{"from": "before", "to": "ok"}, {"from": "ok", "to": "after"}],
    "nodes": {
      "before": {"type": "command", "idempotent": true,
        "argv": ["sh", "-c", "echo \"$1 $$\" >>log; printf %s \"$1\"", "sh", "before-{{input.name}}"]},
      "ok": {"type": "human", "prompt": "{{input.name}}"},
      "after": {"type": "command", "idempotent": true, "argv": [
        "sh", "-c", "echo \"$1 $$\" >>log; printf %s \"$1\"", "sh", "after-{{input.name}}-{{outputs.ok}}"]}}}}},
 "initialState": {"names": ["a", "b", "c", "d", "e"]},
 "policy": {"allowNonInteractive": true, "allowNonInteractiveMutations": true}}`
	agentGraph = `{"schemaVersion": 2, "name": "agents", "entry": ["a0", "a1", "a2"],
 "nodes": {
  "a0": {"type": "agent", "prompt": "Task a0"},
  "a1": {"type": "agent", "prompt": "Task a1"},
  "a2": {"type": "agent", "prompt": "Task a2"},
  "last": {"type": "agent", "prompt": "Task last"}},
 "edges": [{"from": ["a0", "a1", "a2"], "to": "last"}],
 "policy": {"allowNonInteractive": true, "allowNonInteractiveMutations": true}}`
)

func TestKills(t *testing.T) {
	for _, c := range []struct {
		name, graph string
		kills       int
	}{{"loop", loopGraph, 110}, {"nested", nestedGraph, 84}, {"agents", agentGraph, 6}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if testing.Short() {
				c.kills = c.kills/10 + 1
			}
			v := &victim{t: t, random: rand.New(rand.NewPCG(1, uint64(c.kills))), env: clearedEnv(t.TempDir())}
			if c.name == "agents" {
				v.useModel()
			}
			v.graph = filepath.Join(t.TempDir(), "graph.json")
			if err := os.WriteFile(v.graph, []byte(c.graph), 0o600); err != nil {
				t.Fatal(err)
			}
			want := v.finish(0)
			for v.kills < c.kills {
				got := v.finish(c.kills)
				for _, key := range []string{"state", "step", "nodeRuns"} {
					if !state.Equal(got.Get(key), want.Get(key)) {
						t.Fatalf("after kills, %s is %s; an unbroken run has %s", key, got.Get(key), want.Get(key))
					}
				}
			}
		})
	}
}

// A victim takes runs of one graph to their end, however often they are killed.
type victim struct {
	t           *testing.T
	random      *rand.Rand
	env         []string
	graph, dir  string
	model       *pitest.Server
	runs, kills int
	// paid holds, for the work reported as finished, how often it had run by then.
	paid map[string]int
}

func (v *victim) useModel() {
	pitest.Require(v.t)
	var rules []pitest.Rule
	for _, name := range []string{"a0", "a1", "a2", "last"} {
		// The second command would outlast the test, were it left behind.
		rules = append(rules, pitest.On("Task "+name, pitest.Bash(`echo "`+name+` $$" >>log`),
			pitest.Bash(`echo "shell $$" >>log; echo "pi $PPID" >>log; if test -f hurdle; then exec sleep 600; fi`),
			pitest.Say(name)))
	}
	v.model = pitest.NewServer(rules...)
	v.t.Cleanup(v.model.Close)
	env, err := v.model.Env(v.t.TempDir())
	if err != nil {
		v.t.Fatal(err)
	}
	v.env = append(v.env, env...)
}

func (v *victim) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(v.t.Context(), "pi-graph", args...)
	cmd.Dir, cmd.Env = v.dir, v.env
	return cmd
}

// finish makes a new run and returns its last summary. It kills until there have been enough kills.
func (v *victim) finish(enough int) state.Value {
	v.runs++
	v.dir, v.paid = v.t.TempDir(), map[string]int{}
	id := strconv.Itoa(v.runs)
	again := []string{"run", v.graph, "--run-id", id}
	for args := again; ; {
		summary := v.execute(args, v.kills < enough)
		v.audit()
		gate := summary.Get("interrupts").Index(0)
		switch summary.Get("status").Text() {
		case "completed":
			return summary
		case "interrupted":
			args = []string{"resume", id, "--gate", gate.Get("id").Text(), "yes to " + gate.Get("prompt").Text()}
		case "":
			args = again
		default:
			v.t.Fatalf("the run stopped: %s", summary)
		}
	}
}

// execute runs the program once, and returns its summary unless it died first.
// A kill comes a random pause after a random number of events.
func (v *victim) execute(args []string, kill bool) (summary state.Value) {
	var stderr strings.Builder
	cmd := v.command(append(args, "--events", "--state", "--quiet")...)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		v.t.Fatal(err)
	}
	fuse := v.random.IntN(24)
	pause := time.Duration(v.random.IntN(4000)) * time.Microsecond
	// Every other kill of Pi waits for a shell command that would not end by itself.
	shells := len(v.log()["shell"])
	hurdle := kill && v.model != nil && v.kills%2 == 0 && shells < 4
	if hurdle {
		fuse = -1
		if err := os.WriteFile(filepath.Join(v.dir, "hurdle"), nil, 0o600); err != nil {
			v.t.Fatal(err)
		}
		defer os.Remove(filepath.Join(v.dir, "hurdle"))
	}
	if err := cmd.Start(); err != nil {
		v.t.Fatal(err)
	}
	over, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		if hurdle && eventually(func() bool { return len(v.log()["shell"]) > shells || closed(over) }) {
			_ = cmd.Process.Kill() // it may have ended
		}
	}()
	var finished []string
	for lines := bufio.NewScanner(stdout); ; fuse-- {
		if kill && fuse == 0 {
			defer time.AfterFunc(pause, func() { _ = cmd.Process.Kill() }).Stop() // likewise
		}
		if !lines.Scan() {
			break
		}
		var e engine.Event
		if line, _ := state.Parse(lines.Bytes()); line.Get("runId").Exists() { // the last line may be cut
			summary = line
		} else if engine.DecodeEvent(lines.Bytes(), &e) == nil &&
			e.Type == engine.NodeFinished && e.Instance != "note" {
			finished = append(finished, e.Result().Get("stdout").Or(e.Result()).Text())
		}
	}
	_ = cmd.Wait() // the code tells all
	close(over)
	<-watched
	if code := cmd.ProcessState.ExitCode(); code == -1 {
		v.kills++
	} else if code != 0 && code != 3 {
		v.t.Fatalf("%v: exit code %d\n%s", args, code, stderr.String())
	}
	for _, name := range finished {
		if _, twice := v.paid[name]; twice && name != "" {
			v.t.Fatalf("%s finished twice", name)
		}
		v.paid[name] = len(v.log()[name])
	}
	return summary
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// log returns the processes that have done each piece of work.
func (v *victim) log() map[string][]int {
	data, _ := os.ReadFile(filepath.Join(v.dir, "log")) // there is none at first
	pids := map[string][]int{}
	for line := range strings.Lines(string(data)) {
		at := strings.LastIndexByte(line, ' ')
		if pid, err := strconv.Atoi(strings.TrimSpace(line[at+1:])); err == nil && at > 0 {
			pids[line[:at]] = append(pids[line[:at]], pid)
		}
	}
	return pids
}

func (v *victim) audit() {
	for name, pids := range v.log() {
		if times, finished := v.paid[name]; finished && len(pids) != times {
			v.t.Fatalf("%s ran again after it was reported as finished", name)
		}
		if last := pids[len(pids)-1]; !eventually(func() bool { return !alive(last) }) {
			v.t.Fatalf("process %d of %s was left behind", last, name)
		}
	}
}
