package ir

// This file keeps the routes of a simulation from contradicting one another.

import (
	"math"
	"slices"

	"github.com/pi-graph/pigraph/engine/state"
)

// Facts are what the routes so far have found, about paths that nothing has
// written since. Each is twice the number of a comparison, plus one if it held.
// They are sorted.
type facts []int

// A factTable numbers the comparisons on paths that several routes test. The
// others are free to go either way. Its zero value knows none.
type factTable struct {
	number      map[*state.Condition]int
	comparisons []*state.Condition
}

func newFactTable(g *Graph) *factTable {
	tester := map[string]*Route{}
	shared := map[string]bool{}
	var all []*state.Condition
	for _, r := range g.Routes {
		for _, option := range r.Cases {
			for _, c := range comparisonsIn(option.When) {
				if c.ValuePath != nil {
					continue // two paths may compare either way
				}
				path := c.Path.String()
				shared[path] = shared[path] || tester[path] != nil && tester[path] != r
				tester[path] = r
				all = append(all, c)
			}
		}
	}
	l := &factTable{number: map[*state.Condition]int{}}
	byText := map[[3]string]int{}
	for _, c := range all {
		if !shared[c.Path.String()] {
			continue
		}
		text := [3]string{c.Path.String(), c.Op, c.Value.String()}
		if _, seen := byText[text]; !seen {
			byText[text] = len(l.comparisons)
			l.comparisons = append(l.comparisons, c)
		}
		l.number[c] = byText[text]
	}
	return l
}

// after returns the facts that outlast some writes.
func (l *factTable) after(known facts, writes []write) facts {
	return slices.DeleteFunc(slices.Clone(known), func(fact int) bool {
		return slices.ContainsFunc(writes, func(w write) bool { return w.path.Overlaps(l.comparisons[fact/2].Path) })
	})
}

// split returns the ways in which each of some sets of facts can grow so that a
// condition holds, and so that it does not.
func (l *factTable) split(c *state.Condition, ways []facts, budget *budget) (yes, no []facts) {
	switch c.Op {
	case "not":
		no, yes = l.split(c.Terms[0], ways, budget)
		return yes, no
	case "all", "any":
		var decided []facts
		for _, term := range c.Terms {
			yes, no = l.split(term, ways, budget)
			if c.Op == "all" {
				yes, no = no, yes
			}
			decided = append(decided, yes...)
			ways = no
		}
		slices.SortFunc(decided, slices.Compare)
		decided = slices.CompactFunc(decided, slices.Equal)
		if c.Op == "all" {
			return ways, decided
		}
		return decided, ways
	}
	number, tracked := l.number[c]
	if !tracked {
		return ways, ways
	}
	for _, known := range ways {
		if !budget.spend((1 + len(known)) * (1 + len(known))) {
			break
		}
		if more := union(known, facts{2*number + 1}); l.possible(more, c.Path) {
			yes = append(yes, more)
		}
		if more := union(known, facts{2 * number}); l.possible(more, c.Path) {
			no = append(no, more)
		}
	}
	return yes, no
}

// possible reports whether some value at a path agrees with the facts. Of
// includes and matches it knows only that they cannot go both ways.
func (l *factTable) possible(known facts, path state.Path) bool {
	samples := []state.Value{{}, state.Null(), state.Bool(false), state.Int(0), state.String(""), state.String("\x00")}
	var exact facts
	for i, fact := range known {
		c := l.comparisons[fact/2]
		if i > 0 && known[i-1]/2 == fact/2 {
			return false
		} else if !c.Path.Equal(path) || c.Op == "includes" || c.Op == "matches" {
			continue
		}
		exact = append(exact, fact)
		samples = append(samples, c.Value)
		n := c.Value.Float()
		switch {
		case c.Value.Kind() == state.StringKind:
			samples = append(samples, state.String(c.Value.Text()+"\x00"))
		case c.Value.Kind() == state.NumberKind && math.Abs(n) >= 1<<53:
			return true // its neighbours are not all floats
		case c.Value.Kind() == state.NumberKind:
			samples = append(samples, neighbours(n)...)
		}
	}
	return slices.ContainsFunc(append(samples, neighbours(0)...), func(sample state.Value) bool {
		return !slices.ContainsFunc(exact, func(fact int) bool {
			holds, _ := l.comparisons[fact/2].Compare(sample) // only matches can fail
			return holds != (fact%2 == 1)
		})
	})
}

func neighbours(n float64) []state.Value {
	below, _ := state.Float(math.Nextafter(n, math.Inf(-1))) // both are finite
	above, _ := state.Float(math.Nextafter(n, math.Inf(1)))
	return []state.Value{below, above}
}
