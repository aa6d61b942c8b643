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
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
)

const (
	defaultTimeoutMs = 600_000
	captureBytes     = 1 << 20  // of each stream, from both its ends
	artifactBytes    = 64 << 10 // of each stream, once redacted
	headBytes        = 8 << 10  // the part of an artifact that is the stream's beginning
	excerptBytes     = 6 << 10  // the end of each stream that a worker is shown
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
	// Restored is true if the check's definition had been edited, and it ran as it was before.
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

// Run runs the named checks for work in dir, one after another and all of them.
// A check that fails is no error.
func (s *Set) Run(ctx context.Context, names []string, dir string, files engine.Files) ([]Result, error) {
	folder, err := s.folder(dir)
	if err != nil {
		return nil, err
	}
	original, err := s.original(ctx, folder, files)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s as it was before the edits: %w", s.Definition, err)
	}
	scratch, err := os.MkdirTemp("", "pi-graph-check-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	results := make([]Result, len(names))
	for i, name := range names {
		c := s.Find(name)
		r := &results[i]
		if c == nil {
			return nil, fmt.Errorf("there is no check %q", name)
		}
		var reply engine.Reply
		var argv []string
		began := time.Now()
		argv, r.Restored, err = s.asDefined(c, original, folder, scratch)
		if err == nil {
			reply, err = c.execute(ctx, argv, folder)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		r.Name = c.Name
		r.DurationMs = time.Since(began).Milliseconds()
		if err != nil {
			r.Problem = Redact(err.Error())
		} else {
			r.ExitCode = &reply.ExitCode
			r.Passed = reply.ExitCode == 0
		}
		if err := cmp.Or(r.keep(&r.Stdout, reply.Text, files), r.keep(&r.Stderr, reply.Stderr, files)); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (c *Check) execute(ctx context.Context, argv []string, folder string) (engine.Reply, error) {
	timeout := time.Duration(cmp.Or(c.TimeoutMs, defaultTimeoutMs)) * time.Millisecond
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errors.New("it timed out after "+timeout.String()))
	defer cancel()
	return command.Executor{}.Execute(ctx, &engine.Work{
		Node: &ir.Node{Response: ir.Response{MaxBytes: captureBytes}}, Argv: argv, Dir: folder, Cwd: c.Cwd,
		// Python trusts bytecode whose source has the same size and second, as a quick repair can.
		Env: []string{"PYTHONDONTWRITEBYTECODE=1"},
	}, unheard{})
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
