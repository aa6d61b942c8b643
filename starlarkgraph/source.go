package starlarkgraph

// This file holds the text and syntax of one file, and finds places in them.

import (
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/pi-graph/pigraph/engine/ir"
)

// A source is one Starlark file.
type source struct {
	name     string // as positions give it
	file     file   // unless it is embedded
	embedded bool   // part of @std
	text     string
	tree     *syntax.File // nil if it does not parse
	running  bool
	globals  starlark.StringDict // once loaded

	// These are made when first needed.
	lines []int                // the offset of each
	nodes map[spot]syntax.Node // calls by their parenthesis, operations by their sign, functions by their keyword
}

type spot struct{ line, column int32 }

func spotOf(pos syntax.Position) spot { return spot{pos.Line, pos.Col} }

func (s *source) compile(names starlark.StringDict) (program *starlark.Program, err error) {
	// The scanner ends a line at a CR too, and positions must agree with it.
	s.text = strings.ReplaceAll(strings.ReplaceAll(s.text, "\r\n", "\n"), "\r", "\n")
	s.tree, err = dialect.Parse(s.name, s.text, 0)
	if err != nil {
		return nil, err
	}
	if names.Has(searchGuard) {
		undo := guardSearches(s.tree)
		defer undo()
	}
	return starlark.FileProgram(s.tree, names.Has)
}

// line returns the offset and the text of a line, counted from 1.
func (s *source) line(n int32) (int, string) {
	if s.lines == nil {
		offset := 0
		for line := range strings.SplitSeq(s.text, "\n") {
			s.lines = append(s.lines, offset)
			offset += len(line) + 1
		}
		s.lines = append(s.lines, offset)
	}
	if n < 1 || int(n) >= len(s.lines) {
		return len(s.text), ""
	}
	return s.lines[n-1], s.text[s.lines[n-1] : s.lines[n]-1]
}

func (s *source) offset(pos syntax.Position) int {
	start, line := s.line(pos.Line)
	column := pos.Col
	for i := range line {
		column--
		if column <= 0 {
			return start + i
		}
	}
	return start + len(line)
}

func (s *source) position(pos syntax.Position) ir.Position {
	_, line := s.line(pos.Line)
	return ir.Position{File: s.name, Line: int(pos.Line), Column: int(pos.Col), Source: line}
}

// nodeAt returns the call, operation or function that the interpreter places at pos, or nil.
func (s *source) nodeAt(pos syntax.Position) syntax.Node {
	if s.nodes == nil && s.tree != nil {
		s.nodes = map[spot]syntax.Node{}
		syntax.Walk(s.tree, func(n syntax.Node) bool {
			switch n := n.(type) {
			case *syntax.CallExpr:
				s.nodes[spotOf(n.Lparen)] = n
			case *syntax.BinaryExpr:
				s.nodes[spotOf(n.OpPos)] = n
			case *syntax.DefStmt:
				s.nodes[spotOf(n.Def)] = n
			case *syntax.LambdaExpr:
				s.nodes[spotOf(n.Lambda)] = n
			}
			return true
		})
	}
	return s.nodes[spotOf(pos)]
}

// binding returns where a top-level statement last sets a global.
func (s *source) binding(name string) ir.Position {
	at := syntax.MakePosition(nil, 1, 1)
	for _, stmt := range s.tree.Stmts {
		if id := boundBy(stmt); id != nil && id.Name == name {
			at = id.NamePos
		}
	}
	return s.position(at)
}

// boundBy returns the one name that a def or an assignment sets, or nil.
func boundBy(stmt syntax.Stmt) (id *syntax.Ident) {
	switch stmt := stmt.(type) {
	case *syntax.DefStmt:
		id = stmt.Name
	case *syntax.AssignStmt:
		id, _ = stmt.LHS.(*syntax.Ident)
	}
	return id
}
