package workspace

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

const (
	small    = `mkdir d; echo 1 > a; echo 1 > d/gone; echo 1 > z`
	someWork = `echo 2 >> a; rm -r d; mkdir -p n/e; echo 2 > n/e/w; echo 2 >> z; chmod +x z`
)

// crossDevice stands for a data folder on another file system than the tree.
func crossDevice(string, string) error { return syscall.EXDEV }

// TestKilled is the process that [fixture.closeAndDie] starts.
func TestKilled(t *testing.T) {
	args := strings.Split(os.Getenv("WORKSPACE_KILL"), "\n")
	if len(args) != 4 {
		t.Skip("other tests run it")
	}
	f := &fixture{TB: t, dir: args[0], data: args[1]}
	f.restart()
	left, _ := strconv.Atoi(args[2])
	if strings.Contains(args[3], "cross") {
		f.rename = crossDevice
	}
	steps := 0
	f.point = func(name string) error {
		left--
		if left < 0 {
			fmt.Print(name)
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
		if name == "stepped" && strings.Contains(args[3], "failing") {
			steps++
			if steps == 3 {
				return errors.New("injected")
			}
		}
		return nil
	}
	_, _ = f.Close(t.Context(), f.space("w", ir.Publish), true) // the parent looks at the tree
}

// closeAndDie closes the workspace "w" in a process that is killed at its nth
// point. It returns the name of that, or "" if there were not so many.
func (f *fixture) closeAndDie(n int, how string) string {
	cmd := exec.Command(os.Args[0], "-test.run=^TestKilled$")
	order := fmt.Sprintf("WORKSPACE_KILL=%s\n%s\n%d\n%s", f.dir, f.data, n, how)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", order)
	out, err := cmd.CombinedOutput()
	if err == nil {
		return ""
	}
	if !strings.Contains(err.Error(), "killed") {
		f.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestKilledAtEveryPoint(t *testing.T) {
	t.Parallel()
	want := setUp(t, small+"; "+someWork).contents()
	for _, how := range []string{"plain", "cross", "failing", "cross failing"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			for n := 0; ; n++ {
				f := setUp(t, small)
				w := f.space("w", ir.Publish)
				f.in(f.opened(w), someWork)
				point := f.closeAndDie(n, how)
				equal(t, f.end(w, true).Get("paths").Len(), 4)
				if got := f.contents(); got != want {
					t.Fatalf("killed at %d (%s):\n%s", n, point, got)
				}
				f.sh("echo 1 > a; rm -r n") // the user takes some of it back
				edited := f.contents()
				f.end(w, true)
				equal(t, f.contents(), edited)
				if point == "" {
					equal(t, n > 10, true)
					return
				}
			}
		})
	}
}

// Whatever the user does between the crash and the resume, that stays.
func TestEditedAfterKill(t *testing.T) {
	t.Parallel()
	for _, edit := range []string{"echo 1 > a", "echo user > a", "echo user > z"} {
		t.Run(edit, func(t *testing.T) {
			t.Parallel()
			none, all := setUp(t, small+"; "+edit).contents(), setUp(t, small+"; "+someWork+"; "+edit).contents()
			for n, point := 0, "first"; point != ""; n++ {
				f := setUp(t, small)
				w := f.space("w", ir.Publish)
				f.in(f.opened(w), someWork)
				point = f.closeAndDie(n, "plain")
				file := edit[len(edit)-1:]
				written := f.sh("cat "+file) != "1"
				if !written && edit == "echo 1 > a" {
					continue // no edit at all
				}
				f.sh(edit)
				_, err := f.Close(t.Context(), w, true)
				if written {
					must(t, err)
					equal(t, f.contents(), all)
				} else {
					f.refused(err, engine.CodeWorkspaceConflict, file)
					equal(t, f.contents(), none)
				}
			}
		})
	}
}

func TestFailureRollsBack(t *testing.T) {
	t.Parallel()
	f := setUp(t, small+"; mkdir n; echo 1 > f; mkdir g; echo 1 > g/g")
	before := f.contents()
	w := f.space("w", ir.Publish)
	f.in(f.opened(w), someWork+"; rm -r f g; mkdir f; echo 2 > f/f; echo 2 > g")
	failAt := func(n int, meanwhile string) error {
		f.point = func(name string) error {
			if name == "step" || name == "stepped" {
				n--
				if n == -1 {
					f.sh(meanwhile)
					return syscall.ENOSPC
				}
			}
			return nil
		}
		_, err := f.Close(t.Context(), w, true)
		return err
	}
	for n := range 16 {
		equal(t, exists(f.refused(failAt(n, "true"), CodeUnavailable, "no space left")), true)
		equal(t, f.contents(), before)
	}
	f.refused(failAt(15, "echo user > a"), CodeUnavailable, "no space left")
	equal(t, f.sh("cat a; echo 1 > a"), "user")
	equal(t, f.contents(), before)

	f.rename = func(from, to string) error {
		if strings.HasSuffix(to, "/z") || strings.Contains(from, "old.") && strings.HasSuffix(to, "/a") {
			return syscall.EIO
		}
		return os.Rename(from, to)
	}
	f.refused(failAt(-1, ""), CodeUnavailable, `the rollback is incomplete, and "a" may still hold`)
	f.restart()
	f.end(w, true)
	equal(t, f.sh("cat a g"), "1\n2\n2")
}

func TestRacingPublishers(t *testing.T) {
	t.Parallel()
	f := setUp(t, small)
	errs := make([]error, 4)
	var group sync.WaitGroup
	start := make(chan struct{})
	for i := range errs {
		other, w := New(engine.DirFiles(t.TempDir())), f.space("w", ir.Publish)
		dir, err := other.Open(t.Context(), w)
		must(t, err)
		f.in(dir, fmt.Sprintf("for n in a m%d z; do echo %[1]d > $n; done; echo w >> z", i+2))
		group.Go(func() {
			<-start
			_, errs[i] = other.Close(t.Context(), w, true)
		})
	}
	close(start)
	group.Wait()
	winner := f.sh("cat a")
	equal(t, f.sh("ls; cat z"), "a\nd\nm"+winner+"\nz\n"+winner+"\nw")
	for i, err := range errs {
		if strconv.Itoa(i+2) == winner {
			must(t, err)
		} else {
			f.refused(err, engine.CodeWorkspaceConflict, `"a", "z"`)
		}
	}
}

// crashingStore keeps events until it is told to fail.
type crashingStore struct {
	engine.Store
	events  []engine.Event
	crashed func() bool
}

func (s *crashingStore) Sync() error { return nil }

func (s *crashingStore) Append(events []engine.Event) error {
	if s.crashed() {
		return errors.New("crashed")
	}
	s.events = append(s.events, events...)
	return nil
}

func TestPublishResumesAfterCrash(t *testing.T) {
	t.Parallel()
	f := setUp(t, small)
	keeper := command("echo 2 >> a", `, "workspace": {"mode": "keep", "output": "kept"}`)
	g := graph(`"entry": "a", "edges": [{"from": "a", "to": "p"}], "nodes": {"a": ` + keeper + `,
		"p": {"type": "call", "function": "workspace.publish", "args": {"patch": "kept.patch"}}}`)
	store, o := &crashingStore{crashed: func() bool { return f.sh("cat a") != "1" }}, f.options()
	o.Store = store
	if _, err := engine.Start(t.Context(), g, engine.Launch{Info: engine.Info{Dir: f.dir}}, o); err == nil {
		t.Fatal("it did not crash")
	}
	run := &engine.Run{}
	for i := range store.events {
		must(t, run.Apply(&store.events[i]))
	}
	f.sh("echo user >> a")
	f.restart()
	must(t, engine.Resume(t.Context(), run, engine.Resumption{}, f.options()))
	f.completed(run)
	equal(t, f.sh("cat a"), "1\n2\nuser")
}

func FuzzParsePatch(f *testing.F) {
	made := &patch{
		changes: []change{{path: "a\n\xff", new: version{0o100644, strings.Repeat("a", 40)}}},
		bundles: []bundle{{"b", ""}},
	}
	f.Add(made.header("w", digest("diff")) + "diff")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parsePatch(strings.NewReader(text))
		if err != nil {
			return
		}
		for _, c := range p.changes {
			if _, inside := within("/root", "/root/"+c.path); !inside || strings.Contains("/"+c.path+"/", "/.git/") {
				t.Fatalf("it accepted the path %q", c.path)
			}
		}
	})
}

// A loss of power can keep the log of the steps, and lose the steps themselves.
func TestTheLogIsAheadOfTheTree(t *testing.T) {
	t.Parallel()
	f := setUp(t, small)
	w := f.space("w", ir.Publish)
	f.in(f.opened(w), someWork)
	equal(t, f.closeAndDie(2, "plain"), "step")
	f.in(f.path(stagingFolder), `for log in */begun; do printf .... > "$log"; done`)
	f.end(w, true)
	equal(t, f.contents(), setUp(t, small+"; "+someWork).contents())
}
