package ir_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// lacks returns what a sketched graph misses of an input, as "node:path" words.
func lacks(t *testing.T, members, input string) string {
	t.Helper()
	g := mustCompile(t, sketch(members))
	given := state.Object().With("input", state.MustParse(strings.ReplaceAll(input, "'", `"`)))
	var words []string
	for _, m := range g.MissingInput(g.Entry, state.Merge(g.InitialState, given)) {
		words = append(words, m.Node+":"+m.Path.String())
	}
	return strings.Join(words, " ")
}

// only returns the members of a graph whose one node is a.
func only(node string) string { return `'entry': 'a', 'nodes': {'a': {` + node + `}}` }

// holding returns the members of a node that runs a sketched graph.
func holding(input, members string) string {
	return fmt.Sprintf(`'type': 'graph', 'input': {%s}, 'graph': %s`, input, sketch(members))
}

func TestMissingInput(t *testing.T) {
	const (
		reader  = `'prompt': '{{input.diff}}'`
		nested  = `'prompt': '{{input.pr.diff}}'`
		each    = `'forEach': {'path': 'input.files', 'as': 'file'}, `
		mapping = `'diff': 'input.pr.patch', 'task': 'input.task'`
	)
	after := func(write string) string {
		return `'entry': 's', 'edges': [{'from': 's', 'to': 'a'}],
			'nodes': {'a': {` + nested + `}, 's': {'type': 'set', 'assign': [{` + write + `}]}}`
	}
	routed := func(when, to, otherwise string) string {
		return fmt.Sprintf(`'entry': 's', 'nodes': {'s': {}, 'a': {%s}},
			'routes': [{'from': 's', 'cases': [{'when': %s, 'to': '%s'}], 'default': '%s'}]`, nested, when, to,
			otherwise)
	}
	const hasDiff = `{'path': 'input.pr.diff', 'op': 'exists'}`
	schema := func(doc string) string { return `'inputSchema': ` + doc + `, ` }

	for _, c := range []struct{ name, graph, input, want string }{
		{"a prompt", only(reader), `{'task': 'x'}`, "a:input.diff"},
		{"empty text and null are given", only(`'prompt': '{{input.a}} {{input.b}}'`), `{'a': '', 'b': null}`, ""},
		{"the whole input", only(`'prompt': '{{input}}'`), `{}`, ""},
		{"a nested path", only(nested), `{'pr': {'title': 'x'}}`, "a:input.pr.diff"},
		{"a path inside text", only(nested), `{'pr': 'x'}`, "a:input.pr.diff"},
		{"positions", only(`'prompt': '{{input.l.0}} {{input.l.1}}'`), `{'l': [1]}`, "a:input.l.1"},
		{"each path once", only(`'prompt': '{{input.a}} {{input.a}}'`), `{}`, "a:input.a"},
		{
			"the other parts of an agent",
			only(`'systemPrompt': '{{input.a}}', 'reads': ['input.c'], 'cwd': '{{input.plain}}',
				'workspace': {'mode': 'keep', 'scope': ['{{input.b}}']}`),
			`{}`, "a:input.a a:input.b a:input.c",
		},
		{"a gate", only(`'type': 'human', 'reads': ['input.unshown'], ` + reader), `{}`, "a:input.diff"},
		{
			"a command",
			only(`'type': 'command', 'stdin': '{{input.a}}', 'cwd': '{{input.b}}', 'argv': ['x', '{{input.c}}'],
				'env': {'D': '{{input.d}}'}`),
			`{}`, "a:input.a a:input.b a:input.c a:input.d",
		},
		{"a set node", after(`'path': 'x', 'template': '{{input.other}}'`), `{'pr': {'diff': 1}}`, ""},
		{"a call", only(`'type': 'call', 'function': 'f', 'args': {'x': 'input.x'}`), `{}`, ""},
		{"a node that never runs", `'entry': 's', 'nodes': {'s': {}, 'a': {` + reader + `}}`, `{}`, ""},

		{"an initial value", `'initialState': {'input': {'diff': ''}}, ` + only(reader), `{}`, ""},
		{"a write", after(`'path': 'input.pr.diff', 'value': 1`), `{}`, ""},
		{"a write above", after(`'path': 'input.pr', 'from': 'input.x'`), `{}`, ""},
		{"a write inside", after(`'path': 'input.pr.diff.x', 'value': 1`), `{}`, ""},
		{"a write beside", after(`'path': 'input.pr.title', 'value': 1`), `{}`, "a:input.pr.diff"},
		{"an unset", after(`'path': 'input.pr.diff', 'mode': 'unset'`), `{}`, "a:input.pr.diff"},

		{"optional", schema(`{'properties': {'diff': {}}}`) + only(reader), `{}`, ""},
		{"not listed", schema(`{'properties': {'task': {}}}`) + only(reader), `{}`, "a:input.diff"},
		{"inside what is optional", schema(`{'properties': {'pr': {}}}`) + only(nested), `{}`, ""},
		{
			"unlisted inside what is given",
			schema(`{'properties': {'pr': {}}}`) + only(nested),
			`{'pr': {}}`,
			"a:input.pr.diff",
		},
		{
			"optional by reference",
			schema(`{'properties': {'pr': {'$ref': '#/$defs/pr'}}, '$defs': {'pr': {'allOf': [{'properties': `+
				`{'diff': {}}}]}}}`) +
				only(nested),
			`{'pr': {}}`, "",
		},
		{
			"one of two",
			schema(`{'properties': {'diff': {}}, 'anyOf': [{'required': ['diff']}, {'required': ['url']}]}`) +
				only(reader),
			`{'url': 'x'}`, "",
		},

		{"routed around", routed(hasDiff, "a", ir.End), `{}`, ""},
		{"routed around from above", routed(`{'not': {'path': 'input.pr', 'op': 'truthy'}}`, ir.End, "a"), `{}`, ""},
		{
			"a test that passes",
			routed(`{'path': 'input.pr', 'op': 'truthy'}`, "a", ir.End),
			`{'pr': {}}`,
			"a:input.pr.diff",
		},
		{"routed to", routed(hasDiff, ir.End, "a"), `{}`, "a:input.pr.diff"},
		{"all of", routed(`{'all': [{'path': 'outputs.s', 'op': 'truthy'}, `+hasDiff+`]}`, "a", ir.End), `{}`, ""},
		{
			"any of", routed(`{'any': [{'path': 'outputs.s', 'op': 'truthy'}, `+hasDiff+`]}`, "a", ir.End),
			`{}`, "a:input.pr.diff",
		},

		{"a list", only(each + `'prompt': '{{file.name}} {{fileIndex}}'`), `{}`, "a:input.files"},
		{
			"an item",
			only(each + `'prompt': '{{file.name}}'`),
			`{'files': [{'name': 1}, {}, {}]}`,
			"a:input.files.1.name",
		},
		{
			"optional in an item",
			schema(`{'properties': {'files': {'items': {'properties': {'name': {}}}}}}`) +
				only(each+`'prompt': '{{file.name}}'`),
			`{'files': [{}]}`, "",
		},
		{
			"an item named input",
			only(`'forEach': {'path': 'input.l', 'as': 'input'}, ` + reader),
			`{'l': [{'diff': 1}]}`,
			"",
		},
		{
			"an item inside input",
			`'initialState': {'l': [1]}, ` + only(`'forEach': {'path': 'l', 'as': 'input.o.x'},
				'prompt': '{{input.o}} {{input.o.x}} {{input.o.xIndex}} {{input.task}}'`),
			`{}`, "a:input.task",
		},

		{"a mapping, and one that nobody reads", only(holding(mapping, only(reader))), `{}`, "a/a:input.pr.patch"},
		{"a mapping that is met", only(holding(mapping, only(reader))), `{'pr': {'patch': 1}}`, ""},
		{"a mapping from the state", only(holding(`'diff': 'draft'`, only(reader))), `{}`, ""},
		{"a mapping of everything", only(holding(`'pr': 'input'`, only(nested))), `{}`, "a/a:input.diff"},
		{
			"all that is passed", only(holding(mapping, only(`'reads': ['input']`))),
			`{'task': 1}`, "a/a:input.pr.patch",
		},
		{
			"two levels", only(holding(`'x': 'input.y'`, only(holding(`'pr': 'input.x.pr'`, only(nested))))),
			`{'y': {'pr': {}}}`, "a/a/a:input.y.pr.diff",
		},
		{
			"an item that is passed", only(each + holding(`'pr': 'file'`, only(nested))),
			`{'files': [{'diff': 1}, {}]}`, "a/a:input.files.1.diff",
		},
		{
			"the child's initial value",
			only(holding(mapping, `'initialState': {'input': {'diff': 1}}, `+only(reader))),
			`{}`,
			"",
		},
		{"the child's write", only(holding(`'pr': 'input.x'`, after(`'path': 'input.pr.diff', 'value': 1`))), `{}`, ""},
		{"the child's route", only(holding(`'pr': 'input.x.y'`, routed(hasDiff, "a", ir.End))), `{}`, ""},
		{
			"optional in the child",
			only(holding(mapping, schema(`{'properties': {'diff': {}}}`)+only(reader))),
			`{}`,
			"",
		},
		{
			"required in the child",
			only(holding(mapping, schema(`{'properties': {'diff': {}}, 'required': ['diff']}`)+only(reader))),
			`{}`, "a/a:input.pr.patch",
		},
		{
			"optional in the parent",
			schema(`{'properties': {'pr': {}}}`) + only(holding(mapping, only(reader))),
			`{}`,
			"",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := lacks(t, c.graph, c.input); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// Each level passes its whole input twice, which must not double the reads.
func TestMissingInputOfDeepSubgraphs(t *testing.T) {
	members := only(`'reads': ['input']`)
	for range 50 {
		members = only(holding(`'x': 'input', 'y': 'input'`, members))
	}
	if got := lacks(t, members, `{}`); got != "" {
		t.Errorf("got %q, want nothing", got)
	}
}
