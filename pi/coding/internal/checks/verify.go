package checks

// This file compares three runs of a check: at the start, on the final tree, and on the new code with the old tests.

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine"
)

// A Change is two trees, and how they differ.
type Change struct {
	Before   Tree     // a disposable copy of the starting tree, which [Verify] spoils
	After    Tree     // the final tree
	Paths    []string // the files that were added, edited or removed
	Also     []string // files or folders whose checks run too, whether or not the change is near them
	Baseline []Result // what is known of the starting tree; [Verify] runs what it lacks
	// MayChange names tests. In a compiled language, the old form of one that passed and was edited is not run,
	// so that the others still compile. It is reported as [Altered].
	MayChange []string
}

// A Report is the evidence about a change. With no findings, every check that it calls for passes,
// the old tests pass as they were, and none of them is missing or skipped.
type Report struct {
	Checks    []Result  `json:"checks"`   // on the final tree
	Baseline  []Result  `json:"baseline"` // that of the change, and what it lacked
	Findings  []Finding `json:"findings"`
	Uncovered []string  `json:"uncovered"` // the paths that no check covers
}

// A Kind says what became of a test, or of a check as a whole.
type Kind string

// The kinds of finding.
const (
	Broken   Kind = "broken"    // it fails, and did not at the start
	StillRed Kind = "still-red" // it fails, and did at the start
	Altered  Kind = "altered"   // it passed at the start, and now passes only as it was edited
	Masked   Kind = "masked"    // it did not pass at the start, and now passes only as it was edited
	Missing  Kind = "missing"   // it ran, and is now deleted, renamed or deselected
	Skipped  Kind = "skipped"   // it ran, and is now skipped or expected to fail
	Flaky    Kind = "flaky"     // it failed, and then passed on the same tree
)

// A Finding is one reason not to call a change verified.
type Finding struct {
	Kind   Kind   `json:"kind"`
	Check  string `json:"check"`
	Test   string `json:"test,omitzero"`   // "" is the check as a whole
	Output string `json:"output,omitzero"` // the redacted end of why
	// Aliases are the shortest ends of Test that no other test shares, with and without its subtest or parameters.
	Aliases []string `json:"aliases,omitzero"`
}

// Names reports whether name, such as "TestAdd" or "test_calc.py::test_add", is the finding's one test.
// A test names its subtests and parameters. A file, a package, a suite or a pattern names nothing.
func (f Finding) Names(name string) bool {
	separator := regexp.MustCompile(`\s*[:>›./]+\s*`)
	plain := func(s string) string {
		return strings.ReplaceAll(separator.ReplaceAllString("/"+strings.TrimSpace(s), "/"), " ", "_")
	}
	name = plain(name)
	return slices.ContainsFunc(f.Aliases, func(alias string) bool { return strings.HasSuffix(name, plain(alias)) })
}

// Verify runs the checks that a change calls for, as they were defined before it. If it touches tests, their data
// or what runs them, Verify also runs those as they were on the new code.
func Verify(ctx context.Context, change Change, files engine.Files) (*Report, error) {
	checks, covering, err := find(change.Before.Root, change.After.Root, slices.Concat(change.Paths, change.Also))
	if err != nil {
		return nil, err
	}
	unknown := only(checks, func(c Check) bool { return !c.added && resultOf(change.Baseline, c) == nil })
	more, err := Run(ctx, change.Before, unknown, files)
	if err != nil {
		return nil, err
	}
	report := &Report{Baseline: slices.Concat(change.Baseline, more)}
	starts := make([]*outcome, len(checks))
	for i, c := range checks {
		if starts[i], err = load(resultOf(report.Baseline, c), files); err != nil {
			return nil, err
		}
	}
	change.MayChange = passedTitles(change.MayChange, starts)
	kept, err := change.keepingTests(checks)
	if err != nil {
		return nil, fmt.Errorf("cannot put the new code beside the old tests: %w", err)
	}

	var idle []Check
	for i, c := range checks {
		final, err := c.confirmed(ctx, change.After, starts[i], files)
		if err != nil {
			return nil, err
		}
		asWas := final
		if !c.added && len(kept) > 0 && (!c.static || slices.Contains(kept, c.definition)) && !starts[i].idle() {
			c.env = []string{"UV_NO_SYNC=1"} // an old pyproject.toml must not take new dependencies away
			if asWas, err = c.outcome(ctx, change.Before, files); err != nil {
				return nil, err
			}
		}
		report.Checks = append(report.Checks, *final.result)
		report.Findings = slices.Concat(report.Findings, final.flaky, compare(c.Name, starts[i], final, asWas))
		if final.idle() || starts[i].idle() && !final.listed {
			idle = append(idle, c)
		}
		if !starts[i].listed && !c.static {
			covered := only(kept, func(file string) bool { return has(covering[file], c.Name) })
			report.Findings = append(report.Findings, change.losses(c, covered)...)
		}
	}
	report.Uncovered = uncoveredOf(change.Paths, covering, idle)
	return report, nil
}

// outcome runs a check.
func (c Check) outcome(ctx context.Context, t Tree, files engine.Files) (*outcome, error) {
	r, err := c.run(ctx, t, files)
	if err != nil {
		return nil, err
	}
	return load(&r, files)
}

// confirmed runs a check, and once more if something has broken since the start. That costs less than
// a repair of what failed by chance. The second run counts if nothing is broken in it.
func (c Check) confirmed(ctx context.Context, t Tree, start *outcome, files engine.Files) (*outcome, error) {
	broken := func(o *outcome) []Finding {
		return only(compare(c.Name, start, o, o), func(f Finding) bool { return f.Kind == Broken })
	}
	once, err := c.outcome(ctx, t, files)
	if err != nil || c.static || once.result.ExitCode == nil || broken(once) == nil {
		return once, err
	}
	again, err := c.outcome(ctx, t, files)
	if err != nil || broken(again) != nil {
		return once, err
	}
	for _, f := range broken(once) {
		f.Kind = Flaky
		again.flaky = append(again.flaky, f)
	}
	return again, nil
}

// losses reads the edited tests of a check that lists none, since their text is then the only sign of a loss.
func (change Change) losses(c Check, edited []string) (findings []Finding) {
	declares := regexp.MustCompile(`(?mi)^\s*((def|func|fn|function|void) test|(it|test) ?[("']|@test|#\[test)`)
	skips := regexp.MustCompile(`(?i)\b(skip\w*|xfail|xit|xdescribe)\b|\.(only|todo)\b|[@[](ignore|disabled)`)
	for _, file := range only(edited, func(file string) bool { return !matches(file, testData) }) {
		old, now := read(change.Before.Root, file), read(change.After.Root, file)
		growth := func(r *regexp.Regexp) int { return len(r.FindAllString(now, -1)) - len(r.FindAllString(old, -1)) }
		isGone := !exists(change.After.Root, file) && matches(path.Base(file), "*{test,Test,spec}*")
		switch {
		case isGone || growth(declares) < 0:
			findings = append(findings, Finding{Kind: Missing, Check: c.Name, Test: file})
		case old != "" && growth(skips) > 0:
			findings = append(findings, Finding{Kind: Skipped, Check: c.Name, Test: file})
		}
	}
	return findings
}

// passedTitles returns the bare titles that names stand for, if every test with that title passed.
func passedTitles(names []string, starts []*outcome) []string {
	passes := map[string]bool{}
	for _, start := range starts {
		for _, t := range only(start.tests, func(t test) bool { return !t.Unit }) {
			title := endsOf(t.Name)[0]
			if others, seen := passes[title]; others || !seen {
				passes[title] = t.Status == passed || t.Case != "" && t.Status == skipped
			}
		}
	}
	return only(slices.Collect(maps.Keys(passes)), func(title string) bool {
		return passes[title] && slices.ContainsFunc(names, Finding{Aliases: []string{title}}.Names)
	})
}

func resultOf(results []Result, c Check) *Result {
	if i := slices.IndexFunc(results, func(r Result) bool { return r.Name == c.Name }); i >= 0 {
		return &results[i]
	}
	return nil
}

// An outcome is one run of a check, test by test. The check itself is the unit with no name.
// That fails if the check did and no test accounts for it.
type outcome struct {
	result *Result
	flaky  []Finding // what failed in a run just before this one
	tests  []test
	byID   map[string]test
	cases  map[string]int // how many entries each name has
	listed bool
	dead   bool // it failed before it could list anything
}

// load returns an empty outcome for nil.
func load(r *Result, files engine.Files) (*outcome, error) {
	if r == nil {
		return &outcome{}, nil
	}
	var tests []test
	if r.Tests != "" {
		text, err := os.ReadFile(filepath.Join(files.Dir(engine.Artifacts), r.Tests))
		if err := cmp.Or(err, json.Unmarshal(text, &tests, tolerant)); err != nil {
			return nil, fmt.Errorf("cannot read the tests of %s: %w", r.Name, err)
		}
	}
	return outcomeOf(r, tests), nil
}

func outcomeOf(r *Result, tests []test) *outcome {
	o := &outcome{result: r, tests: tests, byID: map[string]test{}, cases: map[string]int{}, listed: r.Tests != ""}
	whole := test{Unit: true, Status: passed}
	if !r.Passed && (r.ExitCode == nil || !o.any(failed)) {
		whole.Status = failed
		whole.Output = last(r.Output, findingBytes) + r.Cause()
		o.dead = !o.listed || r.ExitCode == nil
	}
	o.tests = append([]test{whole}, tests...) // a runner may know better
	for _, t := range o.tests {
		o.byID[t.id()] = t
		o.cases[t.Name]++
	}
	return o
}

// any reports whether something that the runner listed has a status.
func (o *outcome) any(status string) bool {
	return slices.ContainsFunc(o.tests, func(t test) bool { return t.Status == status && t.Name != "" })
}

// idle reports whether the check ended without running a test.
func (o *outcome) idle() bool { return o.listed && !o.dead && !o.any(passed) && !o.any(failed) }

// status returns how a test ended. A unit that works is seldom listed, but its tests are.
func (o *outcome) status(t test) string {
	status := o.byID[t.id()].Status
	if status == absent && t.Unit && o.holds(t) {
		return passed
	}
	return status
}

func (o *outcome) holds(unit test) bool {
	return slices.ContainsFunc(o.tests, func(t test) bool { return strings.HasPrefix(t.Name, unit.Name+"::") })
}

// judge returns what became of a test, or "" if all is well.
func judge(t test, start, final, asWas *outcome) Kind {
	was, is, old := start.status(t), final.status(t), asWas.status(t)
	// Cases may be named after a temporary folder or the time.
	renamed := t.Case != "" && (was == absent || old == absent) && start.cases[t.Name] == asWas.cases[t.Name]
	switch {
	case is == failed && was == failed:
		return StillRed
	case is == failed:
		return Broken
	case was != passed && was != failed && old != passed && old != failed:
		return "" // it is new, or never ran
	case t.Unit && start.holds(t) && (!final.holds(t) || !asWas.holds(t)):
		return "" // its tests tell what became of it
	case is == absent && (renamed || final.dead):
		return ""
	case is == absent:
		return Missing
	case is == skipped:
		return Skipped
	case old == passed, old == empty, old == absent && (renamed || asWas.dead && start.byID[""].Status != failed):
		return ""
	case was == passed && (t.Name != "" || !start.any(failed)):
		return Altered
	}
	return Masked
}

// compare returns the findings of one check.
func compare(check string, start, final, asWas *outcome) (findings []Finding) {
	shared := map[string]int{} // how many tests have a name that ends so
	for name := range start.cases {
		for _, end := range endsOf(name) {
			shared[end]++
		}
	}
	seen := map[string]bool{}
	inCase := map[[2]string]bool{} // the tests of which a case has a finding, with its kind
	crashed := false
	for _, t := range slices.Concat(start.tests, final.tests, asWas.tests) {
		f := Finding{Kind: judge(t, start, final, asWas), Check: check, Test: t.id()}
		if f.Kind == "" || seen[f.Test] {
			continue
		}
		seen[f.Test] = true
		if t.Case != "" {
			inCase[[2]string{t.Name, string(f.Kind)}] = true
		}
		crashed = crashed || f.Kind == Broken && t.Name != ""
		unit, _, _ := strings.Cut(t.Name, "::")
		f.Output = cmp.Or(final.byID[f.Test].Output, asWas.byID[f.Test].Output, asWas.byID[unit].Output)
		unique := only(endsOf(t.Name), func(end string) bool { return shared[end] <= 1 })
		if !t.Unit && unique != nil {
			f.Aliases = slices.Compact([]string{unique[0], unique[0] + t.Case})
		}
		findings = append(findings, f)
	}
	// What breaks one test may keep others from running, so those are judged once it is mended.
	return only(findings, func(f Finding) bool {
		return !inCase[[2]string{f.Test, string(f.Kind)}] && (f.Kind != Missing || !crashed)
	})
}

// endsOf returns the ways to shorten a test's name, from its bare title to the whole: by suite, and then by folder.
func endsOf(name string) (ends []string) {
	parts := strings.Split(name, "::")
	if len(parts) > 1 {
		for i := len(parts) - 1; i > 0; i-- {
			ends = append(ends, strings.Join(parts[i:], "::"))
		}
		for i := len(parts[0]) - 1; i > 0; i-- {
			if name[i-1] == '/' {
				ends = append(ends, name[i:])
			}
		}
	}
	return append(ends, name)
}
