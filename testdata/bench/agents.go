package main

// This file runs agents on the real Pi, against a model that answers at once.

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pi-graph/pigraph/pi/pitest"
)

// withModel measures f, which must make one request for each of count agents.
func withModel(
	count int, f func(dir string, command func(argv ...string) *exec.Cmd) (result, error),
) func(string) (result, error) {
	return func(dir string) (result, error) {
		server := pitest.NewServer(pitest.On("", pitest.Turn{Text: "done"}))
		defer server.Close()
		env, err := server.Env(dir)
		if err != nil {
			return result{}, err
		}
		r, err := f(dir, func(argv ...string) *exec.Cmd {
			cmd := exec.Command(argv[0], argv[1:]...)
			// All rounds share a cache, as a user's runs do.
			cmd.Dir, cmd.Env = dir, slices.Concat(env, []string{"XDG_CACHE_HOME=" + filepath.Join(dir, "..", "cache")})
			return cmd
		})
		if made := len(server.Requests()); err == nil && made != count {
			err = fmt.Errorf("%d requests were made, not %d", made, count)
		}
		return r, err
	}
}

func (p programs) agents(count int, atOnce bool) func(string) (result, error) {
	return withModel(count, func(dir string, command func(...string) *exec.Cmd) (result, error) {
		graph := fmt.Sprintf(`{"schemaVersion": 2, "name": "agents", "entry": "a",
			"policy": {"allowNonInteractive": true},
			"initialState": {"items": [%s0]}, "limits": {"maxConcurrency": %d},
			"nodes": {"a": {"type": "agent", "prompt": "Go.", "readOnly": true, "forEach": {"path": "items"}}}}`,
			strings.Repeat("0,", count-1), map[bool]int{true: count, false: 1}[atOnce])
		if err := os.WriteFile(filepath.Join(dir, "agents.json"), []byte(graph), 0o600); err != nil {
			return result{}, err
		}
		// The peak that the system reports is that of the largest process, which
		// is Pi. pi-graph's own memory is looked up when its first agent ends.
		cmd, own := command(p.piGraph, "run", "agents.json", "--events"), int64(0)
		var lookUp sync.Once
		var lookUpErr error
		cmd.Stdout = writerFunc(func(events []byte) {
			if bytes.Contains(events, []byte(`"node_finished"`)) {
				lookUp.Do(func() { own, lookUpErr = residentMemory(cmd.Process.Pid) })
			}
		})
		_, r, err := execute(cmd)
		r.memory += own
		return r, errors.Join(err, lookUpErr)
	})
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

func piPerNode(count int, atOnce bool) func(string) (result, error) {
	return withModel(count, func(dir string, command func(...string) *exec.Cmd) (total result, err error) {
		results, errs := make([]result, count), make([]error, count)
		total.time, err = timed(func() error {
			var running sync.WaitGroup
			for i := range count {
				running.Go(func() {
					cmd := command("pi", "--mode", "json", "--no-approve",
						"--no-extensions", "--no-skills", "--no-prompt-templates",
						"--tools", "read,grep,find,ls", "--session", filepath.Join(dir, fmt.Sprint(i, ".jsonl")))
					cmd.Stdin = strings.NewReader("Go.")
					_, results[i], errs[i] = execute(cmd)
				})
				if !atOnce {
					running.Wait()
				}
			}
			running.Wait()
			return errors.Join(errs...)
		})
		for _, r := range results {
			if atOnce {
				total.memory += r.memory
			} else {
				total.memory = max(total.memory, r.memory)
			}
		}
		return total, err
	})
}
