// Soak runs one graph on the real Pi for a long time, and prints what its
// processes hold at intervals. It needs Linux, and Pi on PATH:
//
//	go -C testdata/bench run ./soak
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pi-graph/pigraph/pi/pitest"
	"github.com/pi-graph/pigraph/testdata/bench/internal/procs"
)

func main() {
	length := flag.Duration("for", 30*time.Minute, "how long to run")
	flag.Parse()
	if err := soak(*length); err != nil {
		log.Fatal(err)
	}
}

func soak(length time.Duration) error {
	dir, err := os.MkdirTemp("", "pi-graph-soak-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "pi-graph")
	build := exec.Command("go", "-C", "../..", "build", "-o", program, "./cmd/pi-graph")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	graph, err := filepath.Abs("soak/soak.star")
	if err != nil {
		return err
	}

	var requests atomic.Int64
	model := pitest.Rule{Func: func(r pitest.Request) pitest.Turn {
		requests.Add(1)
		switch {
		case r.Prompt == "Fail":
			return pitest.Turn{Status: 500, Error: "overloaded"}
		case strings.HasPrefix(r.Prompt, "Use the shell") && len(r.Messages) == 1:
			return pitest.Turn{DelayMs: 200, Calls: []pitest.Call{{Name: "bash", Args: []byte(`{"command": "ls"}`)}}}
		}
		return pitest.Turn{DelayMs: 200, Text: strings.Repeat("word ", 400)}
	}}
	server := pitest.NewServer(model)
	defer server.Close()
	run := exec.Command(program, "run", graph, "--quiet")
	run.Dir, run.Stderr = dir, os.Stderr
	run.Env, err = server.Env(dir)
	if err != nil {
		return err
	}
	if err := run.Start(); err != nil {
		return err
	}
	defer run.Process.Kill() //nolint:errcheck // it has ended, unless this returns early

	fmt.Println("| Minute | Model requests | Processes | Open files | pi-graph | All processes |")
	fmt.Println("|--:|--:|--:|--:|--:|--:|")
	const samples = 10
	var last []string
	for i := 1; i <= samples; i++ {
		time.Sleep(length / samples)
		server.Script(model) // forgets the requests so far
		last = procs.Family(fmt.Sprint(run.Process.Pid))
		files, total := 0, 0
		for _, pid := range last {
			open, _ := os.ReadDir("/proc/" + pid + "/fd") // a process that has just ended has none
			files, total = files+len(open), total+procs.Resident(pid)
		}
		fmt.Printf("| %.0f | %d | %d | %d | %d MB | %d MB |\n", (length / samples * time.Duration(i)).Minutes(),
			requests.Load(), len(last), files, procs.Resident(last[0])/1e6, total/1e6)
	}
	if err := run.Process.Signal(os.Interrupt); err != nil {
		return err
	}
	err = run.Wait()
	if run.ProcessState.ExitCode() != 130 {
		return errors.Join(errors.New("the run did not last until it was cancelled"), err)
	}
	time.Sleep(time.Second)
	for _, pid := range last {
		if procs.Resident(pid) > 0 {
			return fmt.Errorf("process %s outlived the run", pid)
		}
	}
	return nil
}
