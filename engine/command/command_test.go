package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// family prints the ids of a shell and its child, neither of which SIGTERM ends.
const family = `trap '' TERM; sleep 600 & echo $$ $!; wait`

func TestMain(m *testing.M) {
	if os.Getenv("VICTIM") != "" {
		echo := live(func(text string) { fmt.Print(text) })
		_, _ = Executor{}.Execute(context.Background(), work("sh", "-c", family), echo)
		return
	}
	m.Run()
}

// live is a reporter that passes output to a function.
type live func(string)

func (live) Spend(engine.Usage) error     { return nil }
func (l live) Progress(p engine.Progress) { l(p.Text) }

var quiet = live(func(string) {})

func work(argv ...string) *engine.Work {
	return &engine.Work{Node: &ir.Node{Response: ir.Response{MaxBytes: 2 << 20}}, Argv: argv}
}

func gone(t *testing.T, ids string) {
	t.Helper()
	if len(strings.Fields(ids)) == 0 {
		t.Fatal("the command did not start")
	}
	for id := range strings.FieldsSeq(ids) {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			if status, _ := exec.Command("ps", "-o", "stat=", "-p", id).Output(); len(status) == 0 || status[0] == 'Z' {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("process %s is alive", id)
			}
		}
	}
}

func TestTextArrivesUnchanged(t *testing.T) {
	const awkward = "-n \"'`id` $(id) {{x}} * é\n"
	w := work("sh", "-c", `printf %s "$1$V"; cat; basename "$(pwd -P)" >&2; exit 3`, "sh", awkward)
	w.Dir = t.TempDir()
	w.Env = []string{"V=" + awkward}
	w.Stdin = strings.Repeat(awkward, 40_000)
	got, err := Executor{}.Execute(t.Context(), w, quiet)
	whole := got.Text == awkward+awkward+w.Stdin && got.Stderr == filepath.Base(w.Dir)+"\n" && !got.Truncated
	if err != nil || !whole || got.ExitCode != 3 {
		t.Errorf("got %.200q, %q, exit code %d, %v", got.Text, got.Stderr, got.ExitCode, err)
	}
}

func TestFailures(t *testing.T) {
	crlf := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(crlf, []byte("#!/bin/sh\r\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		argv        []string
		code, words string
	}{
		{[]string{"sh", "-c", "kill -9 $$"}, engine.CodeProcessError, "killed"},
		{[]string{"sh", "-c", "sleep 0.5; kill -TTIN 0; sleep 600"}, engine.CodeProcessError, "terminal"},
		{[]string{"echo hi"}, CodeProgramNotFound, "no shell"},
		{[]string{crlf}, CodeProgramNotFound, "line endings"},
		{[]string{"true", strings.Repeat("x", 8<<20)}, CodeBadArguments, "stdin"},
		{[]string{"true", "a\x00b"}, CodeBadArguments, "NUL"},
		{nil, CodeProgramNotFound, "empty"},
	} {
		_, err := Executor{}.Execute(t.Context(), work(c.argv...), quiet)
		if err == nil || engine.AsFailure(err, "").Code != c.code || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%.40q: got %v, want %s with %q", c.argv, err, c.code, c.words)
		}
	}
}

func TestFloodIsClipped(t *testing.T) {
	w := work("sh", "-c", "echo first; yes | head -c 100000000; echo last")
	w.Node.Response.MaxBytes = 1000
	var peak uint64
	calls := 0
	got, err := Executor{}.Execute(t.Context(), w, live(func(string) {
		calls++
		if calls%500 == 0 {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			peak = max(peak, m.HeapAlloc)
		}
	}))
	hasBothEnds := strings.HasPrefix(got.Text, "first") && strings.HasSuffix(got.Text, "last\n")
	if err != nil || !got.Truncated || len(got.Text) > 1000 || !hasBothEnds {
		t.Errorf("got %+v, %v", got, err)
	}
	if peak == 0 || peak > 30<<20 {
		t.Errorf("the heap reached %d bytes", peak)
	}
}

func TestLingeringChildIsEnded(t *testing.T) {
	w := work("sh", "-c", "exec 3<&0; sleep 600 <&3 & echo $!")
	w.Stdin = strings.Repeat("unread", 1<<20)
	got, err := Executor{}.Execute(t.Context(), w, quiet)
	if err != nil {
		t.Fatal(err)
	}
	gone(t, got.Text)
}

func TestSlowListenerLosesNoOutput(t *testing.T) {
	first := true
	got, err := Executor{}.Execute(t.Context(), work("sh", "-c", "echo a; sleep 0.1; echo b"), live(func(string) {
		if first {
			first = false
			time.Sleep(grace * 3 / 2)
		}
	}))
	if err != nil || got.Text != "a\nb\n" {
		t.Errorf("got %q, %v", got.Text, err)
	}
}

func TestCancelEndsTheGroup(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	got, err := Executor{}.Execute(ctx, work("sh", "-c", family), live(func(string) { cancel() }))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	gone(t, got.Text)
}

func TestKillLeavesNoProcess(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "VICTIM=1")
	out, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	var shell, child string
	if _, err := fmt.Fscan(out, &shell, &child); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	gone(t, shell+" "+child)
}

func TestCheck(t *testing.T) {
	const maker = `, "b": {"type": "command", "argv": ["true"]}`
	for _, c := range [][3]string{
		{`"argv": ["sh"]`, "", ""},
		{`"argv": ["no-such-program"]`, maker, CodeProgramNotFound},
		{`"argv": ["{{input.program}}"]`, "", ""},
		{`"argv": ["no-such-program"], "env": {"PATH": "bin"}`, "", ""},
		{`"argv": ["./built"]`, "", CodeProgramNotFound},
		{`"argv": ["./built"]`, maker, ""},
		{`"argv": ["sh"], "cwd": "clone"`, "", CodeCwdNotFound},
		{`"argv": ["sh"], "cwd": "clone"`, maker, ""},
		{`"argv": ["./built"], "cwd": "{{input.dir}}"`, "", ""},
	} {
		g := ir.Decode(state.MustParse(`{"schemaVersion": 2, "name": "g", "entry": "a",
			"nodes": {"a": {"type": "command", ` + c[0] + `}` + c[1] + `}}`))
		code := ""
		if err := (Executor{}).Check(t.Context(), g, engine.Info{Dir: t.TempDir()}); err != nil {
			code = engine.AsFailure(err, "").Code
		}
		if code != c[2] {
			t.Errorf("%s%s: got %q, want %q", c[0], c[1], code, c[2])
		}
	}
}

func BenchmarkCommand(b *testing.B) {
	for b.Loop() {
		if _, err := (Executor{}).Execute(b.Context(), work("true"), quiet); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAStreamIsWholeUnlessTheNodeBoundsIt(t *testing.T) {
	w := work("sh", "-c", `cat; printf '\377' >&2`)
	w.Node.Response.MaxBytes = 0
	w.Stdin = strings.Repeat("caf\xe9 \x00\n", memoryBytes/3)
	got, err := Executor{}.Execute(t.Context(), w, quiet)
	if err != nil || got.Text != w.Stdin || got.Stderr != "\xff" || got.Truncated {
		t.Errorf("got %d bytes, %q, truncated %v, %v", len(got.Text), got.Stderr, got.Truncated, err)
	}
}

func TestNoiseOnStderrDoesNotSpoilJSON(t *testing.T) {
	w := work("sh", "-c", "echo '{}'; yes | head -c 1000 >&2")
	w.Node.Response = ir.Response{JSON: true, MaxBytes: 10}
	if got, err := (Executor{}).Execute(t.Context(), w, quiet); err != nil || got.Text != "{}\n" || got.Truncated {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestASpoolThatCannotKeepAllSaysSo(t *testing.T) {
	const size = 3 * memoryBytes
	for _, c := range []struct {
		limit int
		temp  string
		cut   bool
	}{{size, t.TempDir(), false}, {size - 1, t.TempDir(), true}, {size, "/no/such/folder", true}} {
		t.Setenv("TMPDIR", c.temp)
		s := newSpool(c.limit)
		for _, piece := range []string{"a", "b", "c"} {
			_, _ = s.Write([]byte(strings.Repeat(piece, memoryBytes)))
		}
		named, _ := os.ReadDir(c.temp)
		text, cut := s.Text()
		if cut != c.cut || cut == (len(text) == size) || text[0] != 'a' || text[len(text)-1] != 'c' || len(named) > 0 {
			t.Errorf("%+v: got %d bytes, cut %v, and the files %v", c, len(text), cut, named)
		}
	}
}
