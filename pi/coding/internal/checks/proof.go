package checks

// This file finds out how much passing tests prove: whether they needed the change, and which files they reach.

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// unproven returns the tests that seem to have been mended, and pass on the starting tree when it runs again.
// If none seems to, it returns those that the plan wanted mended, which then never failed. If the plan wanted
// something mended that was skipped or not found, and nothing failed at the start, it returns the check as a whole.
func (v *verifier) unproven(trials []*trial) (lucky []Finding) {
	var neverRed []Finding
	anyMended := false
	hadWork := false // a check failed at the start, or a test that the plan named is new
	for _, t := range trials {
		isNew := func(x test) bool { return t.start.status(x) != passed }
		hadWork = hadWork || !t.added && !t.start.Passed || slices.ContainsFunc(t.final.passedOf(v.MustPass), isNew)
		if t.static {
			continue
		}
		mended := only(t.start.tests, func(x test) bool { return x.Status == failed && t.final.status(x) == passed })
		anyMended = anyMended || mended != nil
		// The copy has the dependencies that the change brought, so with those it is not the starting tree.
		if mended != nil && !slices.ContainsFunc(v.Paths, isManifest) {
			again := v.try(t.Check, v.old)
			for _, x := range only(mended, func(x test) bool { return again.status(x) == passed }) {
				lucky = append(lucky, Finding{Kind: Unproven, Check: t.Name, Test: x.id()})
			}
		}
		for _, x := range t.start.passedOf(v.MustPass) {
			neverRed = append(neverRed, Finding{Kind: Unproven, Check: t.Name, Test: x.id()})
		}
	}
	switch {
	case anyMended:
		return lucky
	case neverRed == nil && !hadWork && len(v.MustPass) > 0 && len(trials) > 0:
		return []Finding{{Kind: Unproven, Check: trials[0].Name}}
	}
	return neverRed
}

// suspects returns the edited files that may be helpers of the tests, though their names do not say so.
// The copy must still be the starting tree.
func (v *verifier) suspects(trials []*trial, oldTests contents) []string {
	var scripts []string
	for _, t := range only(trials, func(t *trial) bool { return !t.static }) {
		scripts = append(scripts, t.followed(v.Before.Root))
	}
	return only(v.Paths, func(file string) bool {
		isEdited := v.old[file].exists() && oldTests[file] != v.old[file]
		isKnown := isTest(file) || isManifest(file) || slices.Contains(v.Planned, file)
		return isEdited && !isKnown && onlyTestsUse(v.Before.Root, file, strings.Join(scripts, "\n"))
	})
}

// failWithout reports whether an old test stops passing when some files are put back too.
func (v *verifier) failWithout(files []string, trials []*trial, oldTests contents) bool {
	tree := maps.Clone(oldTests)
	for _, file := range files {
		tree[file] = v.old[file]
	}
	return slices.ContainsFunc(trials, func(t *trial) bool {
		mustHold := func(x test) bool { return !t.start.isNamed(x, v.MayChange) }
		return !t.added && !t.static && slices.ContainsFunc(v.try(t.Check, tree).lost(t.asWas), mustHold)
	})
}

// onlyTestsUse reports whether tests use a file or their scripts run it, no other source does, and it is not what
// they are about: no test is named after it, it is not the only source, and it is not kept apart from them in src.
func onlyTestsUse(root, file, scripts string) bool {
	const shipped = "**/{src,lib}/**/*"
	isShipped := matches(file, shipped) && matches(file, "**/*.py", javaScript)
	extension := path.Ext(file)
	name := strings.TrimSuffix(path.Base(file), extension)
	if matches(name, "{index,__init__,mod}") {
		name = path.Base(path.Dir(file))
	}
	use := regexp.MustCompile(`\b` + regexp.QuoteMeta(path.Base(file)) + `\b|` + usePattern(root, file, name))
	testAffix := regexp.MustCompile(`^test[_-]|[._-](test|spec)\b`)
	const interpreter = `\b(python[\d.]*|node|tsx|ruby|perl|php) +(-\S+ +)*(\S*[/"'])?`
	isUsed := regexp.MustCompile(interpreter + regexp.QuoteMeta(path.Base(file)) + `\b`).MatchString(scripts)
	isAlone := true
	for _, other := range filesUnder(root) {
		var code, tests string
		switch {
		case isTest(other) && testAffix.ReplaceAllString(path.Base(other), "") == name+extension:
			return false
		case isTest(other) && isShipped && !matches(other, shipped):
		case isTest(other):
			tests = read(root, other)
		case other != file && (languageOf(other) != nil || path.Ext(other) == extension):
			code, tests, _ = strings.Cut(read(root, other), "#[cfg(test)]")
		}
		if use.MatchString(code) {
			return false
		}
		isUsed = isUsed || use.MatchString(tests)
		isAlone = isAlone && (other == file || isTest(other) || isManifest(other) || matches(other, prose, "**/.*"))
	}
	return isUsed && !isAlone
}

// usePattern returns a regular expression for the text by which code uses a file, which it knows as the module name.
func usePattern(root, file, name string) string {
	name = regexp.QuoteMeta(name)
	switch {
	case matches(file, "**/*.go"):
		declaration := regexp.MustCompile(`(?m)^(?:(?:func|var|const|type) |(?:var|const) \(\s*)(\w+)`)
		var declared []string
		for _, m := range declaration.FindAllStringSubmatch(read(root, file), -1) {
			declared = append(declared, m[1])
		}
		return `\b(` + strings.Join(declared, "|") + `)\b`
	case matches(file, "**/*.{py,rs}"):
		return `(?m)(^\s*(from|import) .*|import \([^)]*|\bmod )\b` + name + `\b`
	case matches(file, "*/**/*") && !matches(file, javaScript): // data may be found by its folder
		return `["'/]` + regexp.QuoteMeta(path.Base(path.Dir(file))) + `["'/]|/` + name + `["']`
	}
	return `/` + name + `(\.\w+)?["']`
}

const javaScript = "**/*.{js,jsx,mjs,cjs,ts,tsx,mts,cts}"

// prose is what no check is taken to judge, unless it is the data of a test.
const prose = "**/{*.{md,mdx,rst,adoc,png,jpg,svg},README*,LICENSE*,CHANGELOG*,.gitignore,.github/**/*,.pi/*}"

// uncovered returns the changed files that no test reaches. The checks that the user has listed are taken to
// reach all but prose, and any tests to depend on the manifests of their project.
// A check that runs no tests counts only for a file that has nothing to run.
func (v *verifier) uncovered(trials []*trial) []string {
	covered := map[string]bool{}
	for _, t := range trials {
		isOwnJudge := t.added && t.definition != ""
		if isOwnJudge || t.final.idle() || t.start.idle() && !t.final.listed {
			continue
		}
		var present, removed []string
		for _, file := range t.dueFor {
			switch {
			case covered[file], matches(file, prose) && !matches(file, testData), t.static && !v.hasOnlyTypes(file):
			case matches(t.definition, "**/"+SettingFile), isManifest(file) && languageOf(file) == t.language:
				covered[file] = true
			case v.now[file].exists():
				present = append(present, file)
			case v.old[file].exists():
				removed = append(removed, file)
			}
		}
		v.findReached(t.Check, v.now, present, covered)
		v.findReached(t.Check, v.old, removed, covered)
	}
	return only(v.Paths, func(file string) bool { return !covered[file] })
}

// hasOnlyTypes reports whether a file is TypeScript that leaves no code to run, before the change and after it.
func (v *verifier) hasOnlyTypes(file string) bool {
	harmless := regexp.MustCompile(
		`(?m)^\x{FEFF}?((export )?(declare|type|interface) |import (type |[{*]|\w+ from)|[ \t/*|&})\]>]).*`)
	rest := harmless.ReplaceAllString(v.old[file].text+"\n"+v.now[file].text, "")
	return matches(file, "**/*.d.{ts,mts,cts}") || matches(file, "**/*.{ts,mts,cts}") && strings.TrimSpace(rest) == ""
}

// spoilingTime bounds the runs that try one file each. A file that is not tried by then counts as not reached.
const spoilingTime = 10 * time.Minute

// findReached notes which of some files of a tree a check reaches. One run tells for all that leave their mark.
// Each of the others has a run of its own. If it cannot be [traced] it is spoiled, and a test must stop passing.
// If it can, the edit may be to a constant, or to a program that exits early. It is undone, and a test must fail.
func (v *verifier) findReached(c Check, tree contents, files []string, reached map[string]bool) {
	if files == nil {
		return
	}
	marks, err := os.MkdirTemp("", "pi-graph-marks-")
	v.err = cmp.Or(v.err, err)
	defer os.RemoveAll(marks)
	mark := func(i int) string { return filepath.Join(marks, fmt.Sprint("piGraph", i)) }
	marking := maps.Clone(tree)
	for i, file := range files {
		if !v.hasOnlyTypes(file) {
			marking[file] = version{traced(file, tree[file].text, mark(i)), tree[file].mode}
		}
	}
	whole := v.try(c, marking)
	tryWith := func(file, text string) *outcome {
		altered := maps.Clone(tree)
		altered[file] = version{text, tree[file].mode}
		return v.try(c, altered)
	}
	began := time.Now()
	for i, file := range files {
		switch {
		case exists(mark(i)):
			reached[file] = true
		case time.Since(began) > spoilingTime:
		case v.hasOnlyTypes(file): // a type checker minds this, and a linter does not
			reached[file] = tryWith(file, "export type Spoiled = NoSuchType;\n").lost(whole) != nil
		case marking[file] == tree[file]:
			reached[file] = tryWith(file, ")spoiled(\n").lost(whole) != nil
		case v.old[file].exists() && v.old[file] != tree[file]:
			undone := tryWith(file, v.old[file].text)
			fails := func(x test) bool { return undone.status(x) == failed } // one that cannot be built is absent
			reached[file] = slices.ContainsFunc(undone.lost(whole), fails)
		}
	}
}

// These match a function up to the brace that opens its body. A const fn of Rust can leave no mark.
const (
	goFunction   = `(?m)^func ((interface|struct) ?\{[^}]*\}|[^{\n\x60]|\n[\t)])*\{`
	rustFunction = `(?m)^\s*(#\[.*\] *)?(pub(\(\w+\))? |async |unsafe )*fn (\[[^\]]*\]|[^{;])*\{`
)

// traced returns source that makes the folder mark when one of its functions runs, in Go and Rust, or when it is
// loaded, in Python and JavaScript. Merely to compile or lint it makes none. Any other text stays as it is.
func traced(file, text, mark string) string {
	quoted := strings.ReplaceAll(fmt.Sprintf("%q", mark), "$", "$$")
	names := strings.NewReplacer("MARK", quoted, "SEEN", filepath.Base(mark))
	// insert replaces each match of where, which "$0" stands for, and reports whether there was any.
	insert := func(where, what string) bool {
		before := text
		text = regexp.MustCompile(where).ReplaceAllString(text, names.Replace(what))
		return text != before
	}
	switch {
	case matches(file, testData):
	case matches(file, "**/*.py"):
		insert(`(?m)^if __name__|\z`, "\n__import__('os').makedirs(MARK, exist_ok=True)  # noqa\n$0")
	case matches(file, javaScript):
		insert(`\z`, "\n/* eslint-disable */\n// prettier-ignore\n// @ts-ignore\n"+
			";globalThis.process.getBuiltinModule('fs').mkdirSync(MARK, { recursive: true });\n")
	case matches(file, "**/*.rs"):
		insert(rustFunction, "$0 #[allow(warnings)] { extern crate std; use std::sync::Once; "+
			"static O: Once = Once::new(); O.call_once(|| drop(std::fs::create_dir(MARK))); }")
	case matches(file, "**/*.go") && insert(goFunction, "$0 SEENMark();"):
		insert(`(?m)^\x{FEFF}?package \w+`, `$0; import SEENOS "os"`)
		insert(`\z`, "\nvar SEEN bool\nfunc SEENMark() { if !SEEN { SEEN = true; SEENOS.Mkdir(MARK, 0700) } }\n")
	}
	return text
}
