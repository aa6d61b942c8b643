package checks

// This file compares runs of a check, test by test.

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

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
	Unproven Kind = "unproven"  // it passes, but also does without the change
)

// A Finding is one reason not to call a change verified.
type Finding struct {
	Kind   Kind   `json:"kind"`
	Check  string `json:"check"`
	Test   string `json:"test,omitzero"`   // "" is the check as a whole
	Output string `json:"output,omitzero"` // the redacted end of why
	// Planned is true if the plan named a [StillRed] test as one to mend, or an [Altered] one as one to change.
	Planned bool `json:"planned,omitzero"`
}

// NeedsRepair reports whether the finding is a failure that the change has caused, or was to mend.
func (f Finding) NeedsRepair() bool { return f.Kind == Broken || f.Kind == StillRed && f.Planned }

// An outcome is one run of a check, test by test. The check itself is the unit with no name.
// That fails if the check did and no test accounts for it.
type outcome struct {
	Result
	tests  []test
	byID   map[string]test
	cases  map[string]int // how many entries each name has
	ends   map[string]int // how many names end so
	listed bool
	dead   bool // it failed before it could list anything
}

func outcomeOf(r Result, tests []test) *outcome {
	o := &outcome{Result: r, tests: tests, listed: r.Tests != ""}
	o.byID, o.cases, o.ends = map[string]test{}, map[string]int{}, map[string]int{}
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
	for name := range o.cases {
		for _, end := range endsOf(name) {
			o.ends[end]++
		}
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

// lost returns the tests that passed in another run, and do not in this one. The check as a whole counts only if
// it lists none, since it also fails when code that no test uses cannot be built.
func (o *outcome) lost(other *outcome) []test {
	return only(other.tests, func(t test) bool {
		isRenamed := t.Case != "" && o.status(t) == absent && o.cases[t.Name] == other.cases[t.Name]
		return t.Status == passed && o.status(t) != passed && !isRenamed && (t.Name != "" || !other.listed)
	})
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
func (c *trial) compare(plan Change) (findings []Finding) {
	mustAllPass := slices.Contains(plan.MustPass, "*") || slices.Contains(plan.MustPass, c.Name)
	seen := map[string]bool{}
	inCase := map[[2]string]bool{} // the tests of which a case has a finding, with its kind
	crashed := false
	for _, t := range slices.Concat(c.start.tests, c.final.tests, c.asWas.tests) {
		f := Finding{Kind: judge(t, c.start, c.final, c.asWas), Check: c.Name, Test: t.id()}
		if f.Kind == "" || seen[f.Test] {
			continue
		}
		seen[f.Test] = true
		if t.Case != "" {
			inCase[[2]string{t.Name, string(f.Kind)}] = true
		}
		crashed = crashed || f.Kind == Broken && t.Name != ""
		unit, _, _ := strings.Cut(t.Name, "::")
		f.Output = cmp.Or(c.final.byID[f.Test].Output, c.asWas.byID[f.Test].Output, c.asWas.byID[unit].Output)
		f.Planned = f.Kind == StillRed && (mustAllPass || c.start.isNamed(t, plan.MustPass)) ||
			f.Kind == Altered && c.start.isNamed(t, plan.MayChange)
		findings = append(findings, f)
	}
	// What breaks one test may keep others from running, so those are judged once it is mended.
	return only(findings, func(f Finding) bool {
		return !inCase[[2]string{f.Test, string(f.Kind)}] && (f.Kind != Missing || !crashed)
	})
}

var separator = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\s*[:>›./]+\s*`) })

// isNamed reports whether one of names, such as "TestAdd" or "test_calc.py::test_add", is this test and no other.
// A test names its subtests and parameters. A file, a package, a suite or a pattern names nothing.
func (o *outcome) isNamed(t test, names []string) bool {
	plain := func(s string) string {
		return strings.ReplaceAll(separator().ReplaceAllString("/"+strings.TrimSpace(s), "/"), " ", "_")
	}
	unique := only(endsOf(t.Name), func(end string) bool { return o.ends[end] <= 1 })
	return !t.Unit && unique != nil && slices.ContainsFunc(names, func(name string) bool {
		name = plain(name)
		return strings.HasSuffix(name, plain(unique[0])) || strings.HasSuffix(name, plain(unique[0]+t.Case))
	})
}

// passedOf returns the tests that names stand for, and that passed in all their cases.
func (o *outcome) passedOf(names []string) []test {
	failing := map[string]bool{}
	for _, t := range o.tests {
		failing[t.Name] = failing[t.Name] || t.Status == failed
	}
	return only(o.tests, func(t test) bool { return t.Status == passed && !failing[t.Name] && o.isNamed(t, names) })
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
