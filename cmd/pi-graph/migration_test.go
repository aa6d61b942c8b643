package main

// This file migrates many files with the real Pi, in workspaces that all edit one shared file too.

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

var interrupts = flag.Int("interrupts", 4, "how often to send SIGINT to a run with workspaces")

const migrationGraph = `{"schemaVersion": 2, "name": "migrate", "entry": "each", "limits": {"maxConcurrency": 4},
 "nodes": {"each": {"type": "agent", "prompt": "Migrate {{item}}", "tools": ["edit", "write"],
   "forEach": {"path": "input.files"}, "workspace": {"mode": "publish", "output": "result"}}},
 "policy": {"allowNonInteractive": true, "allowNonInteractiveMutations": true}}`

// A migration is one run in a repository of its own.
type migration struct {
	*testing.T
	model      *pitest.Server
	env, files []string
	home, dir  string
	// answered has the files whose agents have been seen to answer, with the number of requests by then.
	answered map[string]int
}

// migrator adds a file's line to the shared file, and rewrites the file. It repeats what was interrupted.
func migrator(r pitest.Request) pitest.Turn {
	done := func(m pitest.Message) bool {
		return m.Role == "tool" && (strings.Contains(m.Text, "Successfully") || strings.Contains(m.Text, "not find"))
	}
	if n := len(r.Messages); n > 2 && done(r.Messages[n-1]) && done(r.Messages[n-2]) {
		return pitest.Say("done")
	}
	file := strings.Fields(r.Prompt)[1]
	turn := pitest.Use("edit", fmt.Sprintf(`{"path": "shared",
		"edits": [{"oldText": "begin %[1]s\nend", "newText": "begin %[1]s\nuse %[1]s\nend"}]}`, file))
	write := pitest.Use("write", fmt.Sprintf(`{"path": %q, "content": "new"}`, file))
	turn.Calls = append(turn.Calls, write.Calls...)
	return turn
}

func newMigration(t *testing.T, files int) *migration {
	pitest.Require(t)
	m := &migration{T: t, home: t.TempDir(), dir: t.TempDir(), answered: map[string]int{}}
	m.model = pitest.NewServer(pitest.Rule{Func: migrator})
	t.Cleanup(m.model.Close)
	env, err := m.model.Env(m.home)
	m.must(err)
	m.env = append(clearedEnv(m.home), env...)
	var shared strings.Builder
	for i := range files {
		file := fmt.Sprintf("f%02d", i)
		m.files = append(m.files, file)
		fmt.Fprintf(&shared, "begin %s\nend\n", file)
		m.must(os.WriteFile(filepath.Join(m.dir, file), []byte("old"), 0o644))
	}
	m.must(os.WriteFile(filepath.Join(m.dir, "shared"), []byte(shared.String()), 0o644))
	m.must(os.WriteFile(filepath.Join(m.home, "graph.json"), []byte(migrationGraph), 0o644))
	m.must(m.command("git", "init", "-q").Run())
	return m
}

func (m *migration) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *migration) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.Context(), program, args...)
	cmd.Dir, cmd.Env = m.dir, m.env
	return cmd
}

// execute starts the run or resumes it, in a process group of its own, and returns its summary. Unless fuse
// is negative, the group gets SIGINT a pause after that many ends of attempts, or after the first event for 0.
func (m *migration) execute(resume bool, fuse int, pause time.Duration) (summary state.Value) {
	input := state.Object().With("files", state.Strings(m.files...)).Indented()
	args := []string{"run", filepath.Join(m.home, "graph.json"), "--run-id", "r", input}
	if resume {
		args = []string{"resume", "r"}
	}
	var stderr strings.Builder
	cmd := m.command("pi-graph", append(args, "--events", "--quiet")...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	m.must(err)
	m.must(cmd.Start())
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		var e engine.Event
		if line, _ := state.Parse(lines.Bytes()); !line.Get("type").Exists() {
			summary = line
			continue
		}
		m.must(engine.DecodeEvent(lines.Bytes(), &e))
		if e.Type == engine.NodeFailed || e.Type == engine.NodeSentBack {
			m.Errorf("%s", lines.Bytes())
		}
		if e.Type == engine.NodeHeld {
			level, _ := e.Instance.Cut()
			m.answered[m.files[level.Index]] = len(m.model.Requests())
		}
		if e.Type == engine.NodeHeld || e.Type == engine.NodeFinished {
			fuse--
		}
		if fuse == 0 {
			fuse--
			time.Sleep(pause)
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) // it has not been waited for, so the id is still its own
		}
	}
	_ = cmd.Wait() // the summary tells all
	if status := summary.Get("status").Text(); status != "completed" && status != "cancelled" {
		m.Fatalf("the run is %q: %s\n%s", status, summary, stderr.String())
	}
	return summary
}

// check checks the tree, that no conversation lost a turn or went on after its answer, and that no copy is left.
func (m *migration) check() {
	var want strings.Builder
	for _, file := range m.files {
		fmt.Fprintf(&want, "%s:new\n", file)
	}
	for _, file := range m.files {
		fmt.Fprintf(&want, "shared:begin %[1]s\nshared:use %[1]s\nshared:end\n", file)
	}
	got, err := m.command("sh", "-c", `grep '' $(ls -A | grep -vx .git)`).Output()
	if err != nil || string(got) != want.String() {
		m.Fatalf("the tree has (%v):\n%s", err, got)
	}
	longest := map[string]int{}
	for i, r := range m.model.Requests() {
		file := strings.Fields(r.Prompt)[1]
		if by, seen := m.answered[file]; len(r.Messages) < longest[file] || seen && i >= by {
			m.Fatalf("request %d repeats a finished turn for %s", i, file)
		}
		longest[file] = len(r.Messages)
	}
	scratch := filepath.Join(pitest.AgentDir(m.home), "pi-graph", "scratch", "r")
	_, err = os.Stat(scratch)
	m.must(err)
	if left, _ := filepath.Glob(filepath.Join(scratch, "copies", "*")); len(left) > 0 {
		m.Fatalf("copies are left: %q", left)
	}
}

func TestMigrationOfASharedFile(t *testing.T) {
	t.Parallel()
	const files = 40
	m := newMigration(t, files)
	summary := m.execute(false, -1, 0)
	m.check()
	merged := strings.Count(summary.Indented(), `"merged"`)
	t.Logf("%d requests; %d publications were merged", len(m.model.Requests()), merged)
	if len(m.model.Requests()) != 2*files || merged == 0 {
		t.Fatal("want two requests for each file, and some merges")
	}
}

// A terminal sends the SIGINT of Ctrl-C to every process in the group, our own Git included if it is there.
func TestInterruptedAtATerminal(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, uint64(*interrupts)))
	runs, cancelled := 0, 0
	for sent := 0; sent < *interrupts; runs++ {
		m := newMigration(t, 6)
		for resume, status := false, ""; status != "completed"; resume = true {
			fuse := -1
			if sent < *interrupts {
				fuse = random.IntN(4)
				sent++
			}
			longest := 60 * time.Millisecond
			if fuse == 0 {
				longest *= 10 // to reach the copying and the turns
			}
			status = m.execute(resume, fuse, time.Duration(random.Int64N(int64(longest)))).Get("status").Text()
			if status == "cancelled" {
				cancelled++
			}
		}
		m.check()
	}
	t.Logf("%d runs were cancelled %d times", runs, cancelled)
	if cancelled == 0 {
		t.Fatal("no signal came in time")
	}
}
