package checks

// This file runs checks and keeps their evidence.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
)

const (
	defaultTimeoutMs = 600_000
	captureBytes     = 1 << 20   // of each stream, from both its ends
	reportBytes      = 256 << 20 // of a stream that lists tests
	artifactBytes    = 64 << 10  // of each stream, once redacted
	headBytes        = 8 << 10   // the part of an artifact that is the stream's beginning
	excerptBytes     = 6 << 10   // the end of each stream that a worker is shown
	findingBytes     = 2 << 10   // the end of what one test printed
)

// A Result is the evidence of one check.
type Result struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// ExitCode is nil if the check did not exit by itself, and Problem then says why.
	ExitCode   *int     `json:"exitCode,omitzero"`
	Problem    string   `json:"problem,omitzero"`
	DurationMs int64    `json:"durationMs"`
	Stdout     Artifact `json:"stdout,omitzero"`
	Stderr     Artifact `json:"stderr,omitzero"`
	// Output is the redacted end of what a failed check printed.
	Output string `json:"output,omitzero"`
	// Tests names the artifact that lists the check's tests. It is "" if the runner listed none.
	Tests string `json:"tests,omitzero"`
	// Restored is only in stored runs of earlier releases: the check's definition was edited, and it ran as before.
	Restored bool `json:"restored,omitzero"`
}

// Cause says how a check ended.
func (r *Result) Cause() string {
	if r.ExitCode == nil {
		return r.Problem
	}
	return fmt.Sprint("exit code ", *r.ExitCode)
}

// An Artifact refers to the redacted text of a stream. It is the run's artifact named Digest + ".txt".
type Artifact struct {
	Digest    string `json:"digest"` // SHA-256, in hex
	ByteCount int    `json:"byteCount"`
	Truncated bool   `json:"truncated"`
}

// A Tree is a working tree in which programs run.
type Tree struct {
	Root     string
	Relocate func(env []string) []string // as [engine.Work.Relocate]; it may be nil
}

// Run runs checks one after another, and all of them. A check that fails is no error.
func Run(ctx context.Context, t Tree, checks []Check, files engine.Files) ([]Result, error) {
	results := make([]Result, len(checks))
	for i, c := range checks {
		var err error
		results[i], err = c.run(ctx, t, files)
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (c Check) run(ctx context.Context, t Tree, files engine.Files) (Result, error) {
	scratch, err := os.MkdirTemp("", "pi-graph-check-")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(scratch)
	work := c.work(t)
	report := filepath.Join(scratch, "report")
	runner := runnerOf(c, t.Root)
	if runner != nil {
		if err := runner.ask(work, report); err != nil {
			return Result{}, err
		}
	}

	began := time.Now()
	timeout := time.Duration(cmp.Or(c.TimeoutMs, defaultTimeoutMs)) * time.Millisecond
	limited, cancel := context.WithTimeoutCause(ctx, timeout, errors.New("it timed out after "+timeout.String()))
	defer cancel()
	reply, err := command.Executor{}.Execute(limited, work, unheard{})
	if ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	r := Result{Name: c.Name, DurationMs: time.Since(began).Milliseconds()}
	if err != nil {
		r.Problem = Redact(err.Error())
	} else {
		r.ExitCode = &reply.ExitCode
		r.Passed = reply.ExitCode == 0
	}

	if runner != nil {
		dir, _ := filepath.EvalSymlinks(work.Dir) // runners report real paths
		out := &output{dir: dir, stdout: reply.Text, stderr: reply.Stderr}
		out.report, _ = os.ReadFile(report) // without one, the check counts as a whole
		tests, listed := runner.parse(out)
		reply.Text = out.stdout
		if listed {
			if err := r.keepTests(tests, files); err != nil {
				return r, err
			}
		}
	}
	return r, cmp.Or(r.keep(&r.Stdout, reply.Text, files), r.keep(&r.Stderr, reply.Stderr, files))
}

// work returns the check's command and environment in a tree.
func (c Check) work(t Tree) *engine.Work {
	w := &engine.Work{
		Node:     &ir.Node{Response: ir.Response{MaxBytes: captureBytes}},
		Argv:     slices.Clone(c.Argv),
		Dir:      filepath.Join(t.Root, c.Dir),
		Relocate: t.Relocate,
		// Python trusts bytecode whose source has the same size and second, as a quick repair can.
		Env: append([]string{"PYTHONDONTWRITEBYTECODE=1"}, c.env...),
	}
	if c.language == python {
		// Unlike "python -m pytest", the program leaves the project off the import path.
		paths := []string{w.Dir, filepath.Join(w.Dir, "src")}
		if !strings.HasPrefix(c.Argv[0], ".venv/") {
			installed, _ := filepath.Glob(filepath.Join(w.Dir, ".venv/lib/*/site-packages")) // see [Install]
			paths = append(paths, installed...)
		}
		paths = append(paths, filepath.SplitList(variable(w, "PYTHONPATH"))...)
		w.Env = append(w.Env, "PYTHONPATH="+strings.Join(paths, ":"))
	}
	if c.Argv[0] == "make" && len(c.Argv) == 2 && exists(w.Dir, c.Argv[1]) {
		w.Argv = append(w.Argv, "-B") // or the file or folder named like the target would make it pass unrun
	}
	if sharesCargoBuilds(w.Dir) {
		// Cargo goes by the times of files, and would take what it built from one tree for another's.
		w.Env = append(w.Env, "CARGO_TARGET_DIR=target", "CARGO_BUILD_BUILD_DIR=target")
	}
	return w
}

// sharesCargoBuilds reports whether Cargo, if it ran in a folder, would build where it does for other trees too.
func sharesCargoBuilds(folder string) bool {
	sets := func(dir, value string) bool {
		setting := regexp.MustCompile(`(?m)^[^#\n]*\b(target|build)-dir\s*=\s*["']` + value)
		return setting.MatchString(readAll(dir, "config{,.toml}"))
	}
	leadsOut := func(dir string) bool { return sets(filepath.Join(dir, ".cargo"), `(/|\.\.)`) }
	return os.Getenv("CARGO_TARGET_DIR")+os.Getenv("CARGO_BUILD_TARGET_DIR")+os.Getenv("CARGO_BUILD_BUILD_DIR") != "" ||
		sets(cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(os.Getenv("HOME"), ".cargo")), "") ||
		slices.ContainsFunc(upward(folder), leadsOut)
}

// variable returns what a command would inherit for an environment variable.
func variable(w *engine.Work, name string) string {
	value := os.Getenv(name)
	if w.Relocate != nil {
		for _, pair := range w.Relocate(os.Environ()) {
			if moved, ok := strings.CutPrefix(pair, name+"="); ok {
				value = moved
			}
		}
	}
	return value
}

// keepTests redacts a list of tests, tells apart those of one name, and stores it.
func (r *Result) keepTests(tests []test, files engine.Files) error {
	seen := map[string]int{}
	for i := range tests {
		t := &tests[i]
		t.Name = Redact(t.Name)
		t.Case = Redact(t.Case)
		t.Output, _ = excerpt(strings.TrimSpace(t.Output))
		t.Output = last(t.Output, findingBytes)
		seen[t.id()]++
		if n := seen[t.id()]; n > 1 && !t.Unit {
			t.Name += fmt.Sprint(" #", n)
		}
	}
	text, err := json.Marshal(tests, tolerant)
	if err != nil {
		return err
	}
	r.Tests = digest(string(text)) + ".json"
	return files.Put(engine.Artifacts, r.Tests, strings.NewReader(string(text)))
}

// unheard drops live output, which has not been redacted.
type unheard struct{}

func (unheard) Spend(engine.Usage) error { return nil }
func (unheard) Progress(engine.Progress) {}

// keep redacts a stream, and stores it as ref.
func (r *Result) keep(ref *Artifact, text string, files engine.Files) error {
	if text == "" {
		return nil
	}
	text, ref.Truncated = excerpt(text)
	ref.Digest = digest(text)
	ref.ByteCount = len(text)
	if !r.Passed {
		r.Output += strings.TrimSpace(last(text, excerptBytes)) + "\n"
	}
	return files.Put(engine.Artifacts, ref.Digest+".txt", strings.NewReader(text))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// excerpt redacts a captured stream, and only then cuts it to the size of an artifact.
func excerpt(text string) (kept string, truncated bool) {
	const gap = "\n[... cut ...]\n"
	var head, tail string
	if len(text) < captureBytes-64 {
		head = Redact(text)
		if len(head) <= artifactBytes {
			return head, false
		}
		tail = head
	} else {
		// The capture may lack its middle. A word at the edge of a gap may be half
		// a secret, which no pattern would know.
		const blank = " \t\r\n"
		head = first(text, 4*headBytes)
		tail = last(text, 4*artifactBytes)
		head = Redact(head[:strings.LastIndexAny(head, blank)+1])
		if edge := strings.IndexAny(tail, blank); edge >= 0 {
			tail = Redact(tail[edge:])
		} else {
			tail = Redact(tail)
		}
	}
	return first(head, headBytes) + gap + last(tail, artifactBytes-headBytes-len(gap)), true
}

func first(s string, n int) string { return strings.ToValidUTF8(s[:min(n, len(s))], "") }
func last(s string, n int) string  { return strings.ToValidUTF8(s[max(0, len(s)-n):], "") }
