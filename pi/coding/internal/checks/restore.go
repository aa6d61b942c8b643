package checks

// This file makes a tree that has the new code, and the tests as they were.

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const testData = "**/{testdata,fixtures,__fixtures__,__snapshots__}/**/*"

// isTest reports whether a file is a test, its data, or configuration that decides what a runner runs and reports.
func isTest(file string) bool {
	return matches(file,
		"**/{test,tests,testutil*,testhelper*,testdata,fixtures,__tests__,__mocks__,__fixtures__,__snapshots__}/**/*",
		"**/*{_test,_spec,.test,.spec}.*",
		"**/{test,tests,test_*,conftest,sitecustomize,usercustomize,pytest,unittest}.py",
		"**/{test,tests,test-*,*-test,setupTests}.{js,mjs,cjs,ts,mts,cts,rs}",
		"**/{jest,vitest}.{config,setup,workspace}.*",
		"**/{vite.config.*,.mocharc*,.npmrc,.yarnrc*,pytest.ini,.pytest.ini,pytest.toml,.pytest.toml,tox.ini}",
		"**/{.cargo/config*,GNUmakefile,makefile,Makefile,*.mk,*.snap,*.golden}",
	)
}

// withOldTests returns the final tree, but for what the change did to tests.
func (v *verifier) withOldTests(trials []*trial) contents {
	var mayChange []string
	for _, t := range trials {
		for _, x := range t.start.passedOf(v.MayChange) {
			mayChange = append(mayChange, endsOf(x.Name)[0])
		}
	}
	tree := contents{}
	for _, file := range v.Paths {
		old, now := v.old[file], v.now[file]
		isRunner := func(t *trial) bool { return !t.added && startedBy(t.Check, v.Before.Root, file) }
		mixed := now
		switch {
		case path.Ext(file) == ".rs" && !old.exists(): // new code may declare it as a module
		case isTest(file) || slices.ContainsFunc(trials, isRunner):
			mixed = version{withoutNamed(mayChange, file, old.text, now.text), old.mode}
		case path.Ext(file) == ".rs":
			mixed.text = withoutNamed(mayChange, file, withOldRustTests(old.text, now.text), now.text)
		case path.Base(file) == "package.json":
			mixed.text = withOldScripts(old.text, now.text)
		case matches(file, "**/{pyproject.toml,setup.cfg}") && pytestSections(old.text) != pytestSections(now.text):
			mixed = old
		}
		tree[file] = mixed
	}
	return tree
}

// losses reads the edited tests of a check that lists none, since their text is then the only sign of a loss.
func (v *verifier) losses(c Check, edited []string) (findings []Finding) {
	declares := regexp.MustCompile(`(?mi)^\s*((def|func|fn|function|void) test|(it|test) ?[("']|@test|#\[test)`)
	skips := regexp.MustCompile(`(?i)\b(skip\w*|xfail|xit|xdescribe)\b|\.(only|todo)\b|[@[](ignore|disabled)`)
	for _, file := range c.dueFor {
		old, now := v.old[file].text, v.now[file].text
		growth := func(r *regexp.Regexp) int { return len(r.FindAllString(now, -1)) - len(r.FindAllString(old, -1)) }
		isGone := !v.now[file].exists() && matches(path.Base(file), "*{test,Test,spec}*")
		switch {
		case !slices.Contains(edited, file) || matches(file, testData, prose):
		case isGone || growth(declares) < 0:
			findings = append(findings, Finding{Kind: Missing, Check: c.Name, Test: file})
		case old != "" && growth(skips) > 0:
			findings = append(findings, Finding{Kind: Skipped, Check: c.Name, Test: file})
		}
	}
	return findings
}

// withOldScripts returns a package.json with the scripts and the runners' settings that it had.
func withOldScripts(old, now string) string {
	var before, after map[string]jsontext.Value
	if cmp.Or(json.Unmarshal([]byte(old), &before, tolerant), json.Unmarshal([]byte(now), &after, tolerant)) != nil {
		return now
	}
	text := []byte(now)
	for _, key := range []string{"scripts", "config", "jest", "mocha", "ava", "c8", "nyc"} {
		if after == nil || string(before[key]) == string(after[key]) {
			continue
		}
		after[key] = before[key]
		if before[key] == nil {
			delete(after, key)
		}
		text, _ = json.Marshal(after, tolerant) // it was JSON a moment ago
	}
	return string(text)
}

// pytestSections returns the sections of a TOML or INI file that configure pytest or give it a plugin.
func pytestSections(text string) string {
	configures := regexp.MustCompile(`(?m)tool[.:]["']?pytest|pytest11|^\s*pytest(\.|\s*=\s*\{)`)
	sections := strings.Split("\n"+text, "\n[")
	sections = slices.DeleteFunc(sections, func(s string) bool { return !configures.MatchString(s) })
	for i, s := range sections {
		sections[i] = strings.TrimSpace(s)
	}
	return strings.Join(sections, "\n")
}

// Each of these matches an item of a source file up to its opening brace, or the whole of it, and captures its name.
const (
	rustAttributes = `(?:#\[[^\n]*?\]\s*)*`
	rustTest       = rustAttributes + `#\[(?:\w+::)?test\b[^\n]*?\]\s*` + rustAttributes +
		`(?:pub |async )*fn (\w+)[^{;]*\{`
	rustModule  = `#\[cfg\(test\)\]\s*` + rustAttributes + `(?:pub(?:\(\w+\))? )?mod (\w+)\s*\{`
	rustExample = "(?:[ \t]*///.*\n)*[ \t]*/// ?```.*\n(?:[ \t]*///.*\n)+"
	goTest      = `(?m)^func ((?:Test|Example|Fuzz)\w*)\([^{]*\{`
)

// An item is a declaration in a source file.
type item struct{ name, text string }

// items returns the outermost items that begin as header does, each to its closing brace.
func items(source, header string) (found []item) {
	begins := regexp.MustCompile(header)
	token := regexp.MustCompile(`//.*|(?s:/\*.*?\*/|r#+".*?"#+|"(?:\\.|[^"\\])*")|'(?:\\.[^']*|[^'\\])'|` +
		"`[^`]*`|[{}]")
	for {
		m := begins.FindStringSubmatchIndex(source)
		if m == nil {
			return found
		}
		end := m[1]
		for depth := 1; depth > 0; {
			next := token.FindStringIndex(source[end:])
			if next == nil {
				return found
			}
			depth += map[string]int{"{": 1, "}": -1}[source[end+next[0]:end+next[1]]]
			end += next[1]
		}
		found = append(found, item{source[m[2]:m[3]], source[m[0]:end]})
		source = source[end:]
	}
}

// examples returns the Rust doc comments that hold tests, each named by the line that it documents.
func examples(source string) (found []item) {
	documented := regexp.MustCompile("(" + rustExample + `)\s*` + rustAttributes + `([\w ]*)`)
	for _, m := range documented.FindAllStringSubmatch(source, -1) {
		found = append(found, item{m[2], m[1]})
	}
	return found
}

// withOldRustTests returns the new text of a source file with the tests that it had, wherever one still has a place.
// One that has none is missing from the final run too.
func withOldRustTests(old, now string) string {
	for _, list := range []func(string) []item{
		func(source string) []item { return items(source, rustTest) },
		func(source string) []item { return items(source, rustModule) },
		examples,
	} {
		before := list(old)
		done, rest := "", now
		for _, edited := range list(now) {
			if i := slices.IndexFunc(before, func(it item) bool { return it.name == edited.name }); i >= 0 {
				head, tail, _ := strings.Cut(rest, edited.text)
				done, rest = done+head+before[i].text, tail
				before = slices.Delete(before, i, i+1)
			}
		}
		now = done + rest
	}
	return now
}

// withoutNamed takes from Go or Rust source the tests with these titles that are not the same in its new text.
func withoutNamed(titles []string, file, source, now string) string {
	header := map[string]string{".go": goTest, ".rs": rustTest}[path.Ext(file)]
	if header == "" {
		return source
	}
	text := source
	for _, it := range items(source, header) {
		if slices.Contains(titles, it.name) && !strings.Contains(now, it.text) {
			text = strings.Replace(text, it.text, "", 1)
		}
	}
	// Go refuses an import that nothing uses any more.
	imports := regexp.MustCompile(`(?m)^(import |\t)(?:(\w+) )?("(?:[^"\n]*?/)??(\w+)(?:[./]v\d+)?")`)
	return imports.ReplaceAllStringFunc(text, func(line string) string {
		m := imports.FindStringSubmatch(line)
		use := regexp.MustCompile(`(?m)^(?:[^/"\n]|/[^/\n]|"[^"\n]*")*\b` + cmp.Or(m[2], m[4]) + `\.\w`)
		if header == goTest && text != source && use.MatchString(source) && !use.MatchString(text) {
			return m[1] + "_ " + m[3]
		}
		return line
	})
}
