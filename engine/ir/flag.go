package ir

// This file has the rules of result.failIf, with which a graph flags a run that has found something.

import (
	"fmt"

	"github.com/pi-graph/pigraph/engine/state"
)

// Compared returns the paths whose values FailIf compares, and not just looks for.
func (r Result) Compared() []state.Path { return comparedPaths(r.FailIf) }

// tested returns all the paths that FailIf names.
func (r Result) tested() []state.Path {
	if r.FailIf == nil {
		return nil
	}
	return pathsInCases([]Case{{When: r.FailIf}})
}

// Flags reports whether FailIf holds in a run's final state. Unlike a route's condition, it gives an
// error for a path that is missing, because a verdict that was never written must not count as a pass.
// The terms of all and any are tested in order, so exists can guard the one after it.
func (r Result) Flags(final state.Value) (bool, error) { return holdsStrictly(r.FailIf, final) }

func holdsStrictly(c *state.Condition, v state.Value) (bool, error) {
	switch c.Op {
	case "all", "any":
		decisive := c.Op == "any"
		for _, term := range c.Terms {
			if holds, err := holdsStrictly(term, v); err != nil || holds == decisive {
				return holds, err
			}
		}
		return !decisive, nil
	case "not":
		holds, err := holdsStrictly(c.Terms[0], v)
		return !holds, err
	case "exists":
		return c.Eval(v)
	}
	for _, p := range pathsInCases([]Case{{When: c}}) {
		if !v.Lookup(p).Exists() {
			return false, fmt.Errorf("nothing was written to %s", quote(p.String()))
		}
	}
	return c.Eval(v)
}

// checkFailIf refuses a failIf in a subgraph, where nothing would act on it.
func (c *checker) checkFailIf() {
	if c.parent != nil && c.g.Result.FailIf != nil {
		c.errorf("NESTED_FAIL_IF", c.at.in("result", "failIf"),
			"only the outermost graph can flag a run; test the output of node %s in that graph's result",
			quote(c.parent.ID))
	}
}
