package main

// This file measures what runs as a process of its own.

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pi-graph/pigraph/testdata/bench/internal/spec"
)

// execute runs a command. It returns its output, how long it took, and the
// peak memory of the largest process among it and its children.
func execute(cmd *exec.Cmd) (out string, r result, err error) {
	var stdout, stderr strings.Builder
	cmd.Stderr = &stderr
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	r.time, err = timed(cmd.Run)
	if err != nil {
		return "", r, fmt.Errorf("%s: %w\n%s%s", cmd.Path, err, &stdout, &stderr)
	}
	r.memory = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss * maxRSSUnit
	return stdout.String(), r, nil
}

// plain returns a command that has no environment but PATH, so that no peer
// finds a tracing service to report to.
func plain(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.TempDir()}
	return cmd
}

func peerArgv(j spec.Job, dir string, program ...string) []string {
	encoded, _ := json.Marshal(j) // a struct of numbers and booleans always encodes
	return append(program[:len(program):len(program)], dir, string(encoded))
}

// peer runs a job in a program that prints the seconds that the job alone took.
func peer(j spec.Job, program ...string) func(string) (result, error) {
	return func(dir string) (result, error) {
		out, _, err := execute(plain(peerArgv(j, dir, program...)))
		if err != nil {
			return result{}, err
		}
		seconds, err := strconv.ParseFloat(strings.TrimSpace(out), 64)
		if err != nil {
			return result{}, err
		}
		disk, err := diskUse(filepath.Join(dir, "job.db"))
		if os.IsNotExist(err) {
			err = nil // it ran in memory
		}
		return result{time: time.Duration(seconds * float64(time.Second)), disk: disk}, err
	}
}

// wholeProcess times the last of some runs that share a store.
func wholeProcess(runs int, argv func(dir string) []string) func(string) (result, error) {
	return func(dir string) (r result, err error) {
		for i := 0; i < runs && err == nil; i++ {
			_, r, err = execute(plain(argv(dir)))
		}
		return result{time: r.time}, err
	}
}

func diskUse(root string) (size int64, err error) {
	err = filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	})
	return size, err
}
