package graphtest

// This file holds the outcome of tests, and words it.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
)

// A Report is how tests went.
type Report struct {
	Tests    []Test     `json:"tests"`
	Coverage []Coverage `json:"coverage"`
}

// A Test is how one test function went. A file that does not load is one failed Test with no name.
type Test struct {
	File   string `json:"file"`
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Diagnostics say why it failed.
	Diagnostics ir.Diagnostics `json:"diagnostics,omitempty"`
	// Output is what it printed.
	Output string `json:"output,omitzero"`
}

// Failures counts the tests that failed.
func (r Report) Failures() (n int) {
	for _, t := range r.Tests {
		if !t.Passed {
			n++
		}
	}
	return n
}

// Text returns the report for a person. Only if verbose does it list the tests that passed.
func (r Report) Text(verbose bool) string {
	var b strings.Builder
	for _, t := range r.Tests {
		if t.Passed && !verbose {
			continue
		}
		verdict := "ok  "
		what := t.File
		if !t.Passed {
			verdict = "FAIL"
		}
		if t.Name != "" {
			what = t.Name + " (" + t.File + ")"
		}
		fmt.Fprintf(&b, "%s %s\n%s", verdict, what, t.Output)
		for _, d := range t.Diagnostics {
			var detail string
			d.Message, detail, _ = strings.Cut(d.Message, "\n") // a diagnostic has one line
			b.WriteString(strings.TrimRight(d.String(), "\n") + "\n")
			for line := range strings.Lines(detail) {
				b.WriteString("    " + strings.TrimSuffix(line, "\n") + "\n")
			}
			b.WriteString("\n")
		}
	}
	for _, c := range r.Coverage {
		c.write(&b)
	}
	noun := "tests"
	outcome := "all passed"
	if len(r.Tests) == 1 {
		noun = "test"
		outcome = "passed"
	}
	if failures := r.Failures(); failures > 0 {
		outcome = fmt.Sprint(failures, " failed")
	}
	fmt.Fprintf(&b, "%d %s, %s\n", len(r.Tests), noun, outcome)
	return b.String()
}

// Missed returns the parts that no test reached.
func (c Coverage) Missed() []Part {
	return slices.DeleteFunc(slices.Clone(c.Parts), func(p Part) bool { return p.Reached })
}

func (c Coverage) write(b *strings.Builder) {
	const most = 50
	missed := c.Missed()
	if len(missed) == 0 {
		fmt.Fprintf(b, "%s: the tests reach every node and route case.\n", c.Graph)
		return
	}
	fmt.Fprintf(b, "%s: the tests reach %d of %d nodes and route cases. Not reached:\n",
		c.Graph, len(c.Parts)-len(missed), len(c.Parts))
	for _, p := range missed[:min(len(missed), most)] {
		if p.Case == "" {
			fmt.Fprintf(b, "  %s\n", p.Node)
		} else {
			fmt.Fprintf(b, "  %s: %s\n", p.Node, p.Case)
		}
	}
	if len(missed) > most {
		fmt.Fprintf(b, "  and %d more\n", len(missed)-most)
	}
}
