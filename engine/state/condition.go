package state

// This file parses, evaluates and prints the conditions of routes.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// matchTimeout bounds one evaluation of a matches pattern.
const matchTimeout = 500 * time.Millisecond

// A Condition is a test on the state: a comparison of the value at a path, or
// a combination of other conditions.
type Condition struct {
	// Op is "all", "any" or "not", or else the operator of a comparison.
	Op string
	// Terms are the operands of all, any and not.
	Terms []*Condition
	// Path and Value are the operands of a comparison.
	Path  Path
	Value Value
	// ValuePath, if it is not nil, is where the state holds what to compare with, in place of Value.
	ValuePath Path
	// Err tells why a comparison's path or pattern is unusable. Eval returns it.
	Err error

	pattern *regexp2.Regexp
}

// ParseCondition reads a condition from its JSON form, and never returns nil.
// The shape is the graph schema's to check; other faults are left in Err.
func ParseCondition(doc Value) *Condition {
	for _, op := range [...]string{"all", "any"} {
		if terms := doc.Get(op); terms.Exists() {
			c := &Condition{Op: op}
			for _, term := range terms.Items() {
				c.Terms = append(c.Terms, ParseCondition(term))
			}
			return c
		}
	}
	if term := doc.Get("not"); term.Exists() {
		return &Condition{Op: "not", Terms: []*Condition{ParseCondition(term)}}
	}
	c := &Condition{Op: doc.Get("op").Text(), Value: doc.Get("value")}
	c.Path, c.Err = ParsePath(doc.Get("path").Text())
	if other := doc.Get("valuePath"); c.Err == nil && other.Exists() {
		c.ValuePath, c.Err = ParsePath(other.Text())
	}
	if c.Err == nil && c.Op == "matches" && c.Value.Kind() == StringKind {
		c.pattern, c.Err = CompilePattern(c.Value.Text())
	}
	return c
}

// CompilePattern compiles an ECMAScript pattern. A match that takes more than
// half a second returns an error.
func CompilePattern(expr string) (*regexp2.Regexp, error) {
	pattern, err := regexp2.Compile(expr, regexp2.ECMAScript)
	if err == nil {
		pattern.MatchTimeout = matchTimeout
	}
	return pattern, err
}

// ErrSlowPattern reports a matches pattern that took too long.
var ErrSlowPattern = errors.New("pattern took too long to match")

// Eval tests the condition on v.
func (c *Condition) Eval(v Value) (bool, error) {
	if c.Err != nil {
		return false, c.Err
	}
	switch c.Op {
	case "all", "any":
		decisive := c.Op == "any" // the outcome of a term that decides the whole
		for _, term := range c.Terms {
			if ok, err := term.Eval(v); err != nil || ok == decisive {
				return ok, err
			}
		}
		return !decisive, nil
	case "not":
		ok, err := c.Terms[0].Eval(v)
		return !ok && err == nil, err
	}
	if c.ValuePath == nil {
		return c.Compare(v.Lookup(c.Path))
	}
	other := v.Lookup(c.ValuePath)
	if !other.Exists() {
		return c.Op == "ne", nil // as when the first path is missing
	}
	return (&Condition{Op: c.Op, Path: c.Path, Value: other}).Compare(v.Lookup(c.Path))
}

// Paths returns the paths that a comparison reads: its own, and its ValuePath if it has one.
func (c *Condition) Paths() []Path {
	if c.ValuePath == nil {
		return []Path{c.Path}
	}
	return []Path{c.Path, c.ValuePath}
}

// Compare tests a comparison with a constant on the value at its path, which may be missing.
func (c *Condition) Compare(got Value) (bool, error) {
	switch c.Op {
	case "exists":
		return got.Exists(), nil
	case "truthy":
		return got.Truthy(), nil
	case "eq":
		return Equal(got, c.Value), nil
	case "ne":
		return !Equal(got, c.Value), nil
	case "gt", "gte", "lt", "lte":
		return inOrder(got, c.Op, c.Value), nil
	case "includes":
		return includes(got, c.Value), nil
	case "matches":
		if c.pattern == nil || got.Kind() != StringKind {
			return false, nil
		}
		ok, err := c.pattern.MatchString(got.Text())
		if err != nil { // its text would quote the whole input
			return false, fmt.Errorf("%s: %w", c, ErrSlowPattern)
		}
		return ok, nil
	}
	return false, fmt.Errorf("unknown operator %q", c.Op)
}

// inOrder compares two numbers or two strings by op. It is false for any other pair.
func inOrder(a Value, op string, b Value) bool {
	var sign int
	switch {
	case a.Kind() == NumberKind && b.Kind() == NumberKind:
		sign = compareNumbers(a, b)
	case a.Kind() == StringKind && b.Kind() == StringKind:
		sign = compareText(a.Text(), b.Text())
	default:
		return false
	}
	switch op {
	case "gt":
		return sign > 0
	case "gte":
		return sign >= 0
	case "lt":
		return sign < 0
	}
	return sign <= 0
}

// includes reports whether a list has an item, a string has a substring, or an object has a key.
func includes(whole, part Value) bool {
	switch {
	case whole.Kind() == ListKind:
		return slices.ContainsFunc(whole.items(), func(item Value) bool { return Equal(item, part) })
	case part.Kind() != StringKind:
		return false
	case whole.Kind() == StringKind:
		return strings.Contains(whole.Text(), part.Text())
	}
	return whole.Get(part.Text()).Exists()
}

// String returns the condition for a person to read, such as `score >= 8`.
func (c *Condition) String() string {
	terms := make([]string, len(c.Terms))
	for i, term := range c.Terms {
		terms[i] = term.String()
		if len(term.Terms) > 1 || c.Op == "not" && term.Op != "truthy" {
			terms[i] = "(" + terms[i] + ")"
		}
	}
	switch c.Op {
	case "all":
		return strings.Join(terms, " and ")
	case "any":
		return strings.Join(terms, " or ")
	case "not":
		return "not " + terms[0]
	case "truthy":
		return c.Path.String()
	case "exists":
		return c.Path.String() + " exists"
	}
	op, ok := map[string]string{"eq": "==", "ne": "!=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}[c.Op]
	if !ok {
		op = c.Op
	}
	if c.ValuePath != nil {
		return c.Path.String() + " " + op + " " + c.ValuePath.String()
	}
	return c.Path.String() + " " + op + " " + c.Value.String()
}
