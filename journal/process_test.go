package journal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
)

const childVariable = "JOURNAL_TEST_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(childVariable); dir != "" {
		if err := executeAsChild(dir, must(time.ParseDuration(os.Args[1]))); err != nil {
			fmt.Println(engine.AsFailure(err, "").Code)
		}
		syscall.Exit(0) // the race detector would otherwise wait for a second
	}
	os.Exit(m.Run())
}

// executeAsChild resumes run "r". It says what it is about to do, and waits for a line before it does.
func executeAsChild(dir string, lease time.Duration) error {
	input := make(chan struct{})
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			input <- struct{}{}
		}
		close(input)
	}()
	fmt.Println("claim")
	<-input
	w, run, err := Open(dir, Options{Lease: lease}).Claim("r")
	if err != nil {
		return err
	}
	o := calling(func(ctx context.Context) {
		fmt.Println("call")
		select {
		case <-input:
		case <-ctx.Done():
		}
	})
	o.Store = w
	err = engine.Resume(w.Context(context.Background()), run, engine.Resumption{}, o)
	if err := errors.Join(err, w.Close(run)); err != nil {
		return err
	}
	fmt.Println(run.Status)
	return nil
}

type child struct {
	*exec.Cmd
	t      *testing.T
	input  io.WriteCloser
	output *bufio.Scanner
}

func spawn(t *testing.T, j *Journal, lease time.Duration) *child {
	c := &child{Cmd: exec.Command(must(os.Executable()), lease.String()), t: t}
	c.Env, c.Stderr = append(os.Environ(), childVariable+"="+j.Dir()), os.Stderr
	c.input, c.output = must(c.StdinPipe()), bufio.NewScanner(must(c.StdoutPipe()))
	check(t, c.Start())
	t.Cleanup(c.kill)
	c.expect("claim")
	return c
}

func (c *child) kill() {
	_ = c.Process.Kill() // it may have ended
	_ = c.Wait()
}

func (c *child) proceed() { must(fmt.Fprintln(c.input)) }

func (c *child) next() string {
	c.output.Scan()
	return c.output.Text()
}

func (c *child) expect(want string) {
	c.t.Helper()
	if got := c.next(); got != want {
		c.t.Fatalf("the child says %q, want %q", got, want)
	}
}

// unstarted returns a journal whose run "r" has three calls to make.
func unstarted(t *testing.T) *Journal {
	j := onDisk(t)
	w, o := must(j.Create("r")), calling(func(context.Context) {})
	o.Store = w
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	check(t, w.Close(must(engine.Start(ctx, loopGraph(t, callNode, "3"), engine.Launch{RunID: "r"}, o))))
	return j
}

// midway returns a child that is in the second call of the run.
func midway(t *testing.T, j *Journal, lease time.Duration) *child {
	c := spawn(t, j, lease)
	for range 2 {
		c.proceed()
		c.expect("call")
	}
	return c
}

// finishMidway resumes such a run, of which only the first call must not be made again.
func finishMidway(t *testing.T, j *Journal) {
	t.Helper()
	calls := 0
	run := resume(t, j, "r", engine.Resumption{}, calling(func(context.Context) { calls++ }))
	wantState(t, run, engine.Completed, "n", "3")
	if calls != 2 {
		t.Errorf("%d calls, want 2", calls)
	}
}

func wantLiveness(t *testing.T, j *Journal, want Liveness) {
	t.Helper()
	if e := must(j.Stat("r")); e.Liveness != want {
		t.Fatalf("the run is %+v, want %s", e, want)
	}
}

func TestOfSimultaneousResumesOneProceeds(t *testing.T) {
	j := unstarted(t)
	var children []*child
	for range 8 {
		children = append(children, spawn(t, j, time.Hour))
	}
	for _, c := range children {
		c.proceed()
	}
	children = slices.DeleteFunc(children, func(c *child) bool { return c.next() == CodeLeaseHeld })
	if len(children) != 1 {
		t.Fatalf("%d processes proceed", len(children))
	}
	check(t, children[0].input.Close())
	for _, line := range []string{"call", "call", "completed"} {
		children[0].expect(line)
	}
	wantState(t, must(j.Load("r")), engine.Completed, "n", "3")
	wantFiles(t, j.Dir(), "journal/r/1.log", "journal/r/2.log", "runs/r.json")
}

func TestKilledHolderIsReplacedAtOnce(t *testing.T) {
	j := unstarted(t)
	c := midway(t, j, time.Hour)
	wantLiveness(t, j, Live)
	holder := awaitSocket(t, j)
	if holder.PID != c.Process.Pid {
		t.Errorf("the holder is %+v, want process %d", holder, c.Process.Pid)
	}
	wantCode(t, claimError(j, "r"), CodeLeaseHeld)
	c.kill()
	wantLiveness(t, j, Crashed)
	wantCode(t, holder.Control.Cancel(t.Context(), ""), engine.CodeNotLive)
	finishMidway(t, j)
	wantLiveness(t, j, Idle)
	wantFiles(t, j.Dir(), "journal/r/1.log", "journal/r/2.log", "journal/r/3.log", "runs/r.json")
}

// awaitSocket returns the holder of run "r" once its socket takes requests.
func awaitSocket(t *testing.T, j *Journal) *Holder {
	holder := must(j.Holder("r"))
	eventually(t, "the holder listens", func() bool {
		_, err := holder.Control.Streams(t.Context(), "")
		return err == nil
	})
	return holder
}

func TestDamageToTheLastSyncOfAKilledHolder(t *testing.T) {
	j := unstarted(t)
	c, path := midway(t, j, time.Hour), segmentPath(j, "r", 2)
	var last record
	eventually(t, "the idle holder attests its last sync", func() bool {
		records, _ := window{data: content(j, path)}.records()
		last = records[len(records)-1]
		return len(last.payload) == 0
	})
	c.kill()
	data := content(j, path)
	data[last.offset-5] ^= 1
	overwrite(t, j, path, data)
	wantCode(t, claimError(j, "r"), CodeCorrupt)
}

func TestStalledHolderIsReplacedAndCommitsNothing(t *testing.T) {
	j := unstarted(t)
	c := midway(t, j, 200*time.Millisecond)
	first := must(j.Holder("r")).Expires
	eventually(t, "the lease is renewed", func() bool { return must(j.Holder("r")).Expires.After(first) })

	check(t, c.Process.Signal(syscall.SIGSTOP))
	must(syscall.Wait4(c.Process.Pid, nil, syscall.WUNTRACED, nil))
	eventually(t, "the lease expires", func() bool { return must(j.Stat("r")).Liveness == Stalled })
	finishMidway(t, j)
	events, mirror := must(lines(j, "r")), tree(t, j.Dir())["runs/r.json"]

	c.proceed()
	check(t, c.Process.Signal(syscall.SIGCONT))
	c.expect(CodeLeaseLost) // and no further call
	if !slices.Equal(must(lines(j, "r")), events) || tree(t, j.Dir())["runs/r.json"] != mirror {
		t.Error("the woken holder changed the run")
	}
}

func TestCancelFromAnotherProcess(t *testing.T) {
	j := unstarted(t)
	c := midway(t, j, time.Hour)
	check(t, awaitSocket(t, j).Control.Cancel(t.Context(), "Ann"))
	c.expect("cancelled")
	finishMidway(t, j)
	wantFiles(t, j.Dir(), "journal/r/1.log", "journal/r/2.log", "journal/r/3.log", "runs/r.json")
}

func TestDeleteStopsALiveHolder(t *testing.T) {
	j := unstarted(t)
	c := midway(t, j, time.Hour)
	check(t, j.Delete("r"))
	start(t, j, "r", compile(t, gateGraph), engine.Options{})
	c.expect(CodeLeaseLost)
	wantState(t, must(j.Load("r")), engine.Interrupted, "n", "1")
	if name := must(j.Mirror("r")).Run.GraphName; name != "gate" {
		t.Errorf("the mirror is of graph %q", name)
	}
	wantFiles(t, j.Dir(), "journal/r/1.log", "runs/r.json")
}
