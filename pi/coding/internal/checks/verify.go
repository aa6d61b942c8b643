package checks

// This file runs a check on the trees that tell what a change has done: the final one, and copies with parts put back.

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine"
)

// A Change is two trees, how they differ, and what its plan said before any edit.
type Change struct {
	Before   Tree     // a disposable copy of the starting tree, which [Verify] spoils
	After    Tree     // the final tree
	Paths    []string // the files that were added, edited or removed
	Also     []string // files or folders whose checks run too, whether or not the change is near them
	Baseline []Result // what is known of the starting tree; [Verify] runs what it lacks

	Planned  []string // the files that were to be edited
	MustPass []string // the tests or checks that were to be mended; "*" is all that failed
	// MayChange names tests. In a compiled language, the old form of one that passed and was edited is not run,
	// so that the others still compile. It is reported as [Altered].
	MayChange []string
}

// A Report is the evidence about a change. With no findings, every check that it calls for passes,
// the old tests pass as they were, and none of them is missing or skipped.
type Report struct {
	Checks    []Result  `json:"checks"`             // on the final tree
	Baseline  []Result  `json:"baseline,omitempty"` // that of the change, and what it lacked
	Findings  []Finding `json:"findings"`
	Uncovered []string  `json:"uncovered"` // the paths that no test reaches
	// Helpers are edited files that may hold what the tests expect. The old tests pass only with those edits.
	Helpers []string `json:"helpers,omitempty"`
}

// A trial is one check, and how it ended at the start, on the final tree, and on the new code with the old tests.
type trial struct {
	Check
	start, final, asWas *outcome
}

// A verifier is one call of [Verify]. After an error it runs nothing more, and its outcomes are empty.
type verifier struct {
	Change
	ctx      context.Context
	files    engine.Files
	old, now contents // of Paths
	err      error
}

// Verify runs the checks that a change calls for, as they were defined before it. If it touches tests, their data
// or what runs them, Verify also runs those as they were on the new code. Unless that shows that the change needs
// a repair, it then finds out how much the passing tests prove.
func Verify(ctx context.Context, change Change, files engine.Files) (Report, error) {
	checks, err := find(change.Before.Root, change.After.Root, slices.Concat(change.Paths, change.Also))
	v := &verifier{Change: change, ctx: ctx, files: files, err: err}
	v.old = v.contentsOf(change.Before)
	v.now = v.contentsOf(change.After)
	report := Report{Baseline: slices.Clone(change.Baseline)}
	var trials []*trial
	for _, c := range checks {
		start := &outcome{}
		if i := slices.IndexFunc(change.Baseline, func(r Result) bool { return r.Name == c.Name }); i >= 0 {
			start = v.load(change.Baseline[i])
		} else if !c.added {
			start = v.try(c, v.old)
			report.Baseline = append(report.Baseline, start.Result)
		}
		trials = append(trials, &trial{Check: c, start: start})
	}

	oldTests := v.withOldTests(trials)
	kept := only(v.Paths, func(file string) bool { return oldTests[file] != v.now[file] })
	suspects := v.suspects(trials, oldTests)
	for _, t := range trials {
		report.Findings = append(report.Findings, v.runFinal(t)...)
		report.Checks = append(report.Checks, t.final.Result)
		if !t.added && len(kept) > 0 && (!t.static || slices.Contains(kept, t.definition)) && !t.start.idle() {
			t.env = []string{"UV_NO_SYNC=1"} // an old pyproject.toml must not take new dependencies away
			t.asWas = v.try(t.Check, oldTests)
		}
		report.Findings = append(report.Findings, t.compare(change)...)
		if !t.start.listed && !t.static {
			report.Findings = append(report.Findings, v.losses(t.Check, kept)...)
		}
	}
	if !slices.ContainsFunc(report.Findings, Finding.NeedsRepair) {
		report.Findings = append(report.Findings, v.unproven(trials)...)
		if suspects != nil && v.failWithout(suspects, trials, oldTests) {
			report.Helpers = suspects
		}
		report.Uncovered = v.uncovered(trials)
	}
	return report, v.err
}

// runFinal runs a check on the final tree, and once more if something has broken since the start. That costs less
// than a repair of what failed by chance. If nothing is broken then, the second run counts, and there are findings.
func (v *verifier) runFinal(t *trial) (flaky []Finding) {
	run := func() (broken []Finding) {
		t.final = v.run(t.Check, v.After)
		t.asWas = t.final
		return only(t.compare(v.Change), func(f Finding) bool { return f.Kind == Broken })
	}
	flaky = run()
	if flaky == nil || t.static || t.final.ExitCode == nil || run() != nil {
		return nil
	}
	for i := range flaky {
		flaky[i].Kind = Flaky
	}
	return flaky
}

// try runs a check in the copy, with the changed files as given.
func (v *verifier) try(c Check, tree contents) *outcome {
	for _, dir := range upward(c.Dir) {
		// Through such a link, Cargo would put what it builds here among the user's own builds.
		target := path.Join(dir, "target")
		link, _ := versionOf(filepath.Join(v.Before.Root, target))
		if link.mode == fs.ModeSymlink && exists(v.Before.Root, dir, "Cargo.toml") {
			v.err = cmp.Or(v.err, contents{target: {}}.writeTo(v.Before.Root))
		}
	}
	if v.err == nil {
		v.err = tree.writeTo(v.Before.Root)
	}
	return v.run(c, v.Before)
}

func (v *verifier) run(c Check, t Tree) *outcome {
	var r Result
	if v.err == nil {
		r, v.err = c.run(v.ctx, t, v.files)
	}
	return v.load(r)
}

func (v *verifier) load(r Result) *outcome {
	var tests []test
	if r.Tests != "" && v.err == nil {
		text, err := os.ReadFile(filepath.Join(v.files.Dir(engine.Artifacts), r.Tests))
		if err := cmp.Or(err, json.Unmarshal(text, &tests, tolerant)); err != nil {
			v.err = fmt.Errorf("cannot read the tests of %s: %w", r.Name, err)
		}
	}
	return outcomeOf(r, tests)
}

func (v *verifier) contentsOf(t Tree) contents {
	tree := contents{}
	for _, file := range v.Paths {
		found, err := versionOf(filepath.Join(t.Root, file))
		tree[file] = found
		v.err = cmp.Or(v.err, err)
	}
	return tree
}
