package ir

// This file collects findings, and places them once they are all known.

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir/internal/display"
)

const (
	// maxDiagnostics bounds the findings of each level that are reported.
	maxDiagnostics = 500
	// maxSuggestions bounds the searches for a spelling, each of which is linear.
	maxSuggestions = 100
)

// A place is the keys and list indexes that lead to a part of a graph's JSON.
type place []string

func (p place) in(keys ...string) place { return slices.Concat(p, keys) }
func (p place) item(i int) place        { return p.in(strconv.Itoa(i)) }

// split returns the ids of the nodes that p lies in, outermost first, and the
// rest of p within the last.
func (p place) split() (ids []string, rest place) {
	if len(p) < 2 || p[0] != "nodes" {
		return nil, p
	}
	ids = []string{p[1]}
	rest = p[2:]
	for len(rest) > 2 && rest[0] == "graph" && rest[1] == "nodes" {
		ids = append(ids, rest[2])
		rest = rest[3:]
	}
	return ids, rest
}

// field names p for a message that already names its node.
func (p place) field() string {
	ids, rest := p.split()
	switch {
	case len(rest) > 0:
		return display.Clip(strings.Join(rest, "."), 120)
	case ids != nil:
		return "the node"
	}
	return "the graph"
}

type finding struct {
	level, code, message string
	advice               bool
	at                   place
	note                 string
	noteAt               place
	tooEarly             string
}

// see points at a related place.
func (f *finding) see(at place, note string) { f.noteAt, f.note = at, note }

// A report gathers the findings about a graph and its subgraphs.
type report struct {
	findings    []*finding
	count       map[string]int // by level
	suggestions int
	reserve     budget             // shares left for [checker.newBudget]
	schemas     map[string][]cause // the faults of the schemas seen, by their text
}

func newReport() *report {
	return &report{reserve: 60, count: map[string]int{}, schemas: map[string][]cause{}}
}

func (r *report) errorf(code string, at place, format string, args ...any) *finding {
	return r.add(Error, code, at, fmt.Sprintf(format, args...))
}

func (r *report) warnf(code string, at place, format string, args ...any) *finding {
	return r.add(Warning, code, at, fmt.Sprintf(format, args...))
}

// advisef adds a warning that is only advice. See [Diagnostic.Advice].
func (r *report) advisef(code string, at place, format string, args ...any) {
	r.warnf(code, at, format, args...).advice = true
}

func (r *report) add(level, code string, at place, message string) *finding {
	f := &finding{level: level, code: code, at: at, message: display.Clip(message, 600)}
	r.count[level]++
	if r.count[level] <= maxDiagnostics {
		r.findings = append(r.findings, f)
	}
	return f
}

// suggest returns the end of a message that offers the nearest name, or "".
func (r *report) suggest(name string, candidates iter.Seq[string]) string {
	r.suggestions++
	if r.suggestions <= maxSuggestions {
		if nearest := Nearest(name, slices.Collect(candidates)); nearest != "" {
			return didYouMean(nearest)
		}
	}
	return ""
}

func didYouMean(name string) string { return "; did you mean " + quote(name) + "?" }

// diagnostics places the findings, and sorts them by position.
func (r *report) diagnostics(locate Locator) (ds Diagnostics) {
	if locate == nil {
		locate = func([]string) Position { return Position{} }
	}
	for _, f := range r.findings {
		d := Diagnostic{
			Level:    f.level,
			Code:     f.code,
			Message:  f.message,
			Advice:   f.advice,
			TooEarly: f.tooEarly,
			Path:     strings.Join(f.at, "."),
			Position: locate(f.at),
		}
		ids, _ := f.at.split()
		ids = slices.DeleteFunc(ids, IsGenerated)
		if len(ids) > 0 {
			d.Message = "node " + quote(strings.Join(ids, "/")) + ": " + d.Message
		}
		if f.note != "" {
			d.Notes = []Note{{f.note, locate(f.noteAt)}}
		}
		ds = append(ds, d)
	}
	slices.SortStableFunc(ds, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	for _, level := range []string{Error, Warning} {
		if more := r.count[level] - maxDiagnostics; more > 0 {
			ds = append(ds, Diagnostic{
				Level: level, Code: "TOO_MANY_DIAGNOSTICS", Position: locate(nil),
				Message: fmt.Sprintf("%d more findings of this level are not shown", more),
			})
		}
	}
	return ds
}
