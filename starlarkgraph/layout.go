package starlarkgraph

// This file spells data as Starlark, and decides where its lines break.

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bazelbuild/buildtools/build"

	"github.com/pi-graph/pigraph/engine/state"
)

const (
	pageWidth   = 100
	indentWidth = 4
)

// A form is an expression whose lines are not yet broken: a token, or items in brackets.
type form struct {
	text    string // the token, or the function that is called
	bracket byte   // that opens the items; 0 for a token
	items   []*form
	label   string // a keyword, a dict's quoted key, or * to spread a list
	width   int    // on one line; more than a page if it must not be on one
}

func token(text string) *form {
	if strings.Contains(text, "\n") {
		return &form{text: text, width: pageWidth + 1}
	}
	return &form{text: text, width: utf8.RuneCountInString(text)}
}

func group(function string, bracket byte, items []*form) *form {
	f := &form{text: function, bracket: bracket, items: items, width: len(function) + len("()")}
	for i, item := range items {
		f.width += item.width + min(i, 1)*len(", ")
	}
	return f
}

func (f *form) labelled(label string) *form {
	f.label = label
	f.width += utf8.RuneCountInString(label) + len(" = ")
	return f
}

// unnest passes to hoist, innermost first, the items that are nested more deeply
// than the parser could read, and leaves its names for them. It returns the depth that is left.
func (f *form) unnest(hoist func(*form) (name string)) (depth int) {
	const deepest = 64
	for i, item := range f.items {
		if inner := item.unnest(hoist); inner < deepest {
			depth = max(depth, inner+1)
		} else {
			f.items[i] = &form{label: item.label}
			f.items[i].text = hoist(item)
		}
	}
	return depth
}

// expr returns the form for a line that is indented so far. What does not fit
// gets a line for each item, until indentation would take most of the page.
func (f *form) expr(indent int) build.Expr {
	broken := len(f.items) > 0 && indent+f.width >= pageWidth && indent < pageWidth/2
	var items []build.Expr
	var entries []*build.KeyValueExpr
	for _, item := range f.items {
		e := item.expr(indent + indentWidth)
		label := &build.LiteralExpr{Token: item.label}
		switch {
		case f.bracket == '{':
			entries = append(entries, &build.KeyValueExpr{Key: label, Value: e})
		case item.label == "":
			items = append(items, e)
		case item.label == "*":
			items = append(items, &build.UnaryExpr{Op: "*", X: e})
		default:
			items = append(items, &build.AssignExpr{LHS: label, Op: "=", RHS: e})
		}
	}
	switch f.bracket {
	case '(':
		return &build.CallExpr{X: &build.Ident{Name: f.text}, List: items, ForceMultiLine: broken}
	case '[':
		return &build.ListExpr{List: items, ForceMultiLine: broken}
	case '{':
		return &build.DictExpr{List: entries, ForceMultiLine: broken}
	}
	// The formatter's own strings escape UTF-8 by the byte, which Starlark refuses.
	return &build.LiteralExpr{Token: f.text}
}

func format(statements ...build.Expr) string {
	return string(build.FormatWithoutRewriting(&build.File{Type: build.TypeDefault, Stmt: statements}))
}

func listForm(list state.Value, each func(state.Value) *form) *form {
	items := make([]*form, list.Len())
	for i, item := range list.Items() {
		items[i] = each(item)
	}
	return group("", '[', items)
}

func dataForm(v state.Value) *form {
	switch v.Kind() {
	case state.StringKind:
		return token(quoteText(v.Text()))
	case state.NumberKind:
		return token(v.String())
	case state.ListKind:
		return listForm(v, dataForm)
	case state.ObjectKind:
		var entries []*form
		for key, member := range v.Members() {
			entries = append(entries, dataForm(member).labelled(quoteLine(key)))
		}
		return group("", '{', entries)
	}
	return token(ToStarlark(v).String())
}

// quoteLine returns a literal of one line, with as few escapes as may be.
func quoteLine(text string) string {
	quoted := strconv.Quote(text) // Starlark reads Go's escapes
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }):
	case strings.Contains(text, `"`) && !strings.ContainsAny(text, `'\`):
		return "'" + text + "'"
	case strings.Contains(text, `\`) && !strings.Contains(text, `"`) && !strings.HasSuffix(text, `\`):
		return `r"` + text + `"`
	}
	return quoted
}

// quoteText returns a literal that keeps the lines of a text, and continues
// those that are wider than the page after a backslash.
func quoteText(text string) string {
	long := utf8.RuneCountInString(text) > pageWidth && strings.Contains(text, " ")
	if !long && !strings.Contains(strings.TrimSpace(text), "\n") {
		return quoteLine(text)
	}
	var b strings.Builder
	b.WriteString(`"""\` + "\n")
	for line := range strings.Lines(text) {
		line, ends := strings.CutSuffix(line, "\n")
		column := 0
		for word := range strings.SplitAfterSeq(escapeLine(line, !ends), " ") {
			width := utf8.RuneCountInString(word)
			if column > 0 && width > 0 && column+width > pageWidth-len(`""",`) {
				b.WriteString("\\\n")
				column = 0
			}
			b.WriteString(word)
			column += width
		}
		if ends {
			b.WriteByte('\n')
		}
	}
	return b.String() + `"""`
}

// escapeLine spells one line of a triple-quoted literal.
func escapeLine(line string, last bool) string {
	var b strings.Builder
	for i, r := range line {
		rest := line[i:]
		switch {
		case r == '"' && (strings.HasPrefix(rest, `"""`) || last && (rest == `"` || rest == `""`)):
			b.WriteString(`\"`)
		case rest == " " && !last: // editors strip it
			b.WriteString(`\x20`)
		case r != '\\' && strconv.IsPrint(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
