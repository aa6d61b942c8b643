package starlarkgraph_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

// libraryIn returns options with the user's graphs in dir/user, and named agents in dir/near and dir/agents.
func libraryIn(dir string) starlarkgraph.Options {
	return starlarkgraph.Options{Dir: dir, Library: starlarkgraph.Library{
		User: filepath.Join(dir, "user"),
		Profiles: []starlarkgraph.ProfileFolder{
			{Path: filepath.Join(dir, "near")}, {Path: filepath.Join(dir, "agents")},
		},
	}}
}

func TestProfiles(t *testing.T) {
	const full = "---\r\nname: critic\r\ndescription: Finds faults\r\ntools: read, bash\r\n" +
		"model: test/large\r\nthinking: off\r\n---\r\n\r\nBe harsh.\r\n---\r\nVery.\r\n"
	for _, c := range []struct{ file, keywords, fields, finding string }{
		{full, `profile = "r"`,
			`{"model":"test/large","systemPrompt":"Be harsh.\n---\nVery.","thinking":"off","tools":["read","bash"]}`,
			""},
		{full, `profile = "critic", model = "m", tools = [], system_prompt = "Mine", thinking = None`,
			`{"model":"m","systemPrompt":"Mine","thinking":"off","tools":[]}`, ""},
		{full, `profile = None`, `{}`, ""},
		{"Only a prompt", `profile = "r"`, `{"systemPrompt":"Only a prompt"}`, ""},
		{"---\n---\n", `profile = "r"`, `{}`, ""},
		{"---\ntools: [grep, write]\nmodel:\n---", `profile = "r", read_only = True`,
			`{"readOnly":true,"tools":["grep"]}`, ""},
		{"---\ntools: search\n---", `profile = "r", load_extensions = True`,
			`{"loadExtensions":true,"tools":["search"]}`, ""},

		{"---\ntools: search\n---", `profile = "r"`, `{"tools":[]}`, `the tool "search" is dropped`},
		{"---\nmax_turns: 3\n---", `profile = "r"`, `{}`, `r.md: the key "max_turns" is dropped`},
		{"Write {{{name}}}", `profile = "r"`, `{"systemPrompt":"Write { { {name}}}"}`, "cannot read the state"},

		{full, `profile = "critc"`, "", `did you mean "critic"`},
		{full, `profil = "r"`, "", `did you mean "profile"`},
		{full, `profile = "../agents/r"`, "", "want the name of an agent"},
		{full, `profile = 1`, "", "want the name of an agent"},
		{"---\nmodel: x", `profile = "r"`, "", "r.md: no line of --- ends"},
		{"---\nname: r\nmodel: a: b\n---", `profile = "r"`, "", "r.md: yaml: line 3"},
		{"---\nmodel: [a]\n---", `profile = "r"`, "", "r.md:2: model must be one word"},
		{"---\ntools: {bash: false}\n---", `profile = "r"`, "", "r.md:2: tools must be"},
		{"---\nthinking: hihg\n---", `profile = "r"`, "", `did you mean "high"`},
	} {
		dir := write(t, "agents/r.md", c.file, "agents/broken.md", "---\n:",
			"g.star", "main = graph('g', entry =\n    agent('a', 'x', "+c.keywords+"))")
		g, findings := starlarkgraph.Load(t.Context(), "g.star", libraryIn(dir))
		findings = findings.WithoutAdvice()
		if c.finding == "" && len(findings) > 0 ||
			c.finding != "" && (len(findings) != 1 || findings[0].Line != 2 ||
				!strings.Contains(findings[0].Message, c.finding)) {
			t.Errorf("%q with %s: want the finding %q, got %s", c.file, c.keywords, c.finding, findings)
		}
		if (g == nil) != (c.fields == "") {
			t.Errorf("%q with %s: valid: %t", c.file, c.keywords, g != nil)
		} else if g != nil {
			want := state.Merge(state.MustParse(`{"type": "agent", "prompt": "x"}`), state.MustParse(c.fields))
			if got := g.Node("a").Doc; !state.Equal(got, want) {
				t.Errorf("%q with %s: got %s, want %s", c.file, c.keywords, got, want)
			}
		}
	}
}

func TestADraftNamesTheFilesOnWhichItDepends(t *testing.T) {
	dir := write(t,
		"app/g.star", `load("@user//lib.star", "a"); read_file("p.txt"); read_file("missing.txt")`,
		"app/p.txt", "x", "app/unread.txt", "x",
		"user/lib.star", `a = agent("a", read_file("p.txt"), profile = "r")`, "user/p.txt", "x",
		"agents/r.md", "x", "agents/other.md", "x")
	var want []string
	for name := range strings.FieldsSeq(
		"agents/r.md app/g.star app/missing.txt app/p.txt near/r.md user/lib.star user/p.txt") {
		want = append(want, filepath.Join(dir, name))
	}
	if got := starlarkgraph.Evaluate(t.Context(), "app/g.star", libraryIn(dir)).Files; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheUsersFolderIsARootOfItsOwn(t *testing.T) {
	dir := write(t, "private.star", "x = 1", "app/own.star", "x = 1",
		"user/lib.star", `x = agent("x", "x")`, "user/reach.star", `load("../app/own.star", "x"); y = x`)
	for text, want := range map[string]string{
		`load("@user//../private.star", "x")`: "outside the graph's root",
		`load("@user//reach.star", "y")`:      "outside the graph's root",
		`load("@user//lob.star", "x")`:        `did you mean "lib.star"`,
		`load("@usr//lib.star", "x")`:         "@user//NAME",
		`fail(read_file("@user//lib.star"))`:  `agent("x", "x")`,
	} {
		opts := libraryIn(dir)
		opts.Text = text
		_, findings := starlarkgraph.Load(t.Context(), "app/g.star", opts)
		if !strings.Contains(findings[0].Message, want) {
			t.Errorf("%s: want %q, got %s", text, want, findings)
		}
	}

	// For one of the user's own graphs, both spellings are one file.
	opts := libraryIn(dir)
	opts.Text = `load("@user//lib.star", "x"); load("lib.star", y = "x"); main = graph("g", entry = x, nodes = [y])`
	if g, findings := starlarkgraph.Load(t.Context(), "user/g.star", opts); g == nil {
		t.Error(findings)
	}
}
