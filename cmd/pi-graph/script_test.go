package main

// This file runs the scripts in testdata/script. Each has a cleared environment,
// a scratch home, $AGENT for Pi's agent directory, $DATA for the data folder,
// $REPO for the checkout, and these commands beside testscript's own:
//
//	exits CODE PROGRAM ARG...   like exec, but wants this exit code and no stack trace
//	json FILE PATH [JSON]       FILE, or stdout, is one JSON value with this at PATH
//	capture VAR PATH            set VAR to what stdout's JSON has at PATH
//	start NAME PROGRAM ARG...   run in the background, writing NAME.out and NAME.err
//	signal NAME INT|TERM|KILL|STOP|CONT
//	finish NAME CODE            wait for it; a death by signal is -1
//	await FILE [REGEXP]         wait until the file exists and matches
//	gone FILE                   wait until the process whose id is in FILE has ended
//	model FILE                  let the real Pi talk to a model with these pitest rules;
//	                            skips the script if there is no Pi
//	requests N [TEXT]           the model has had exactly N requests whose prompt has TEXT
//	awaitrequests N             wait until it has had N requests
//	release NAME                let the model's turns that hold on NAME go on
//
// go test ./cmd/pi-graph -run TestScript/NAME runs one, and -update rewrites
// the files that cmp compares with.

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

const repo = "../.."

// patience bounds each wait. Only a failing test uses it up.
const patience = 60 * time.Second

var update = flag.Bool("update", false, "rewrite the expected files of scripts")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"pi-graph": main}) }

// clearedEnv is a whole environment with nothing of the user's but PATH.
func clearedEnv(home string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "USER=tester",
		"PI_CODING_AGENT_DIR=" + pitest.AgentDir(home), "PI_OFFLINE=1",
		"GOCOVERDIR=" + os.Getenv("GOCOVERDIR"), "GORACE=atexit_sleep_ms=0",
	}
}

// goCache spares a script that runs go test from compiling the standard library.
var goCache = sync.OnceValue(func() string {
	dir, _ := exec.Command("go", "env", "GOCACHE").Output() // without it, the script is only slower
	return strings.TrimSpace(string(dir))
})

func TestScript(t *testing.T) {
	root, err := filepath.Abs(repo)
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join(root, "testdata", "script"),
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		UpdateScripts:       *update,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			agent := pitest.AgentDir(home)
			env.Vars = append(env.Vars, clearedEnv(home)...)
			env.Vars = append(env.Vars,
				"AGENT="+agent, "DATA="+filepath.Join(agent, "pi-graph"), "REPO="+root, "GOCACHE="+goCache())
			env.Values[scene{}] = &stage{t: env.T(), env: env, started: map[string]*exec.Cmd{}}
			return os.MkdirAll(agent, 0o700)
		},
		Condition: condition,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": verb(2, exits), "json": checkJSON, "capture": verb(2, capture),
			"start": verb(2, start), "signal": verb(2, send), "finish": verb(2, finish),
			"await": verb(1, await), "gone": verb(1, gone),
			"model": verb(1, model), "requests": verb(1, requests),
			"awaitrequests": verb(1, awaitRequests), "release": verb(1, release),
		},
	})
}

// condition knows [mount]: whether a script can mount small file systems in a namespace of its own.
func condition(name string) (bool, error) {
	if name != "mount" {
		return false, errors.New("unknown condition")
	}
	return exec.Command("unshare", "-Urm", "mount", "-t", "tmpfs", "none", os.TempDir()).Run() == nil, nil
}

// A stage is what one script has set up. It is kept under the key scene.
type stage struct {
	*testscript.TestScript
	t       testscript.T
	env     *testscript.Env
	started map[string]*exec.Cmd
	model   *pitest.Server
}

type scene struct{}

func verb(least int, do func(*stage, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, neg bool, args []string) {
		if neg || len(args) < least {
			ts.Fatalf("takes no ! and at least %d arguments", least)
		}
		s := ts.Value(scene{}).(*stage)
		s.TestScript = ts
		do(s, args)
	}
}

func (s *stage) checkExit(err error, want, stderr string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		s.Check(err)
	}
	if strconv.Itoa(code) != want || strings.Contains(stderr, "goroutine ") {
		s.Fatalf("exit code %d; want %s and no stack trace\n%s", code, want, stderr)
	}
}

func exits(s *stage, args []string) {
	err := s.Exec(args[1], args[2:]...)
	s.checkExit(err, args[0], s.ReadFile("stderr"))
}

func lookup(ts *testscript.TestScript, file, path string) state.Value {
	v, err := state.Parse([]byte(ts.ReadFile(file)))
	ts.Check(err)
	return v.Lookup(strings.Split(path, "."))
}

func checkJSON(ts *testscript.TestScript, neg bool, args []string) {
	if len(args) != 2 && len(args) != 3 {
		ts.Fatalf("usage: json FILE PATH [JSON]")
	}
	got := lookup(ts, args[0], args[1])
	holds := got.Exists()
	if len(args) == 3 {
		want, err := state.Parse([]byte(args[2]))
		ts.Check(err)
		holds = state.Equal(got, want)
	}
	if holds == neg {
		ts.Fatalf("%s holds %s: %s", args[1], got.Kind().Phrase(), got.Display())
	}
}

func capture(s *stage, args []string) {
	v := lookup(s.TestScript, "stdout", args[1])
	if !v.Exists() {
		s.Fatalf("stdout has no %s", args[1])
	}
	s.Setenv(args[0], v.Display())
}

func start(s *stage, args []string) {
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Dir = s.MkAbs(".")
	for _, pair := range s.env.Vars {
		name, _, _ := strings.Cut(pair, "=")
		cmd.Env = append(cmd.Env, name+"="+s.Getenv(name))
	}
	create := func(suffix string) *os.File {
		f, err := os.Create(s.MkAbs(args[0] + suffix))
		s.Check(err)
		s.Defer(func() { f.Close() })
		return f
	}
	cmd.Stdout, cmd.Stderr = create(".out"), create(".err")
	s.Check(cmd.Start())
	s.started[args[0]] = cmd
	s.Defer(func() {
		_ = cmd.Process.Kill() // both fail if the script has finished it
		_ = cmd.Wait()
	})
}

func send(s *stage, args []string) {
	signals := map[string]os.Signal{
		"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL,
		"STOP": syscall.SIGSTOP, "CONT": syscall.SIGCONT,
	}
	s.Check(s.started[args[0]].Process.Signal(signals[args[1]]))
}

func finish(s *stage, args []string) {
	cmd := s.started[args[0]]
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Signal(syscall.SIGQUIT) }).Stop()
	err := cmd.Wait()
	s.checkExit(err, args[1], s.ReadFile(args[0]+".err"))
}

// eventually reports whether a condition comes to hold.
func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func await(s *stage, args []string) {
	pattern := regexp.MustCompile("(?m)" + strings.Join(args[1:], " "))
	var data []byte
	if !eventually(func() bool {
		var err error
		data, err = os.ReadFile(s.MkAbs(args[0]))
		return err == nil && pattern.Match(data)
	}) {
		s.Fatalf("%s never came to match; it holds:\n%s", args[0], data)
	}
}

// alive reports whether a process exists and is more than a zombie, which an
// init that reaps nothing may leave for ever.
func alive(pid int) bool {
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return false
	}
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return !strings.Contains(string(stat), ") Z ")
}

func gone(s *stage, args []string) {
	pid, err := strconv.Atoi(strings.TrimSpace(s.ReadFile(args[0])))
	s.Check(err)
	if !eventually(func() bool { return !alive(pid) }) {
		s.Fatalf("process %d is still alive", pid)
	}
}

func model(s *stage, args []string) {
	pitest.Require(s.t)
	rules, err := pitest.Parse([]byte(s.ReadFile(args[0])))
	s.Check(err)
	if s.model != nil {
		s.model.Script(rules...)
		return
	}
	s.model = pitest.NewServer(rules...)
	s.Defer(s.model.Close)
	env, err := s.model.Env(s.Getenv("HOME"))
	s.Check(err)
	for _, pair := range env {
		if name, value, _ := strings.Cut(pair, "="); name != "TMPDIR" {
			s.Setenv(name, value)
			s.env.Vars = append(s.env.Vars, pair)
		}
	}
}

func requests(s *stage, args []string) {
	n := 0
	for _, r := range s.model.Requests() {
		if strings.Contains(r.Prompt, strings.Join(args[1:], " ")) {
			n++
		}
	}
	if strconv.Itoa(n) != args[0] {
		s.Fatalf("the model had %d such requests", n)
	}
}

func awaitRequests(s *stage, args []string) {
	n, err := strconv.Atoi(args[0])
	s.Check(err)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s.Check(s.model.Wait(ctx, n))
}

func release(s *stage, args []string) { s.model.Release(args[0]) }
