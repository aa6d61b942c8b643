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
// If none seems to, it returns those that the plan wanted mended, which then never failed.
func (v *verifier) unproven(trials []*trial) (lucky []Finding) {
	var neverRed []Finding
	anyMended := false
	for _, t := range trials {
		mended := t.final.mended(t.start)
		anyMended = anyMended || mended != nil
		// The copy has the dependencies that the change brought, so with those it is not the starting tree.
		if mended != nil && !slices.ContainsFunc(v.Paths, isManifest) {
			for _, x := range v.try(t.Check, v.old).mended(t.start) {
				lucky = append(lucky, Finding{Kind: Unproven, Check: t.Name, Test: x.id()})
			}
		}
		for _, x := range t.start.tests {
			if x.Status == passed && x.Case == "" && t.start.isNamed(x, v.MustPass) {
				neverRed = append(neverRed, Finding{Kind: Unproven, Check: t.Name, Test: x.id()})
			}
		}
	}
	if !anyMended {
		return neverRed
	}
	return lucky
}

// suspects returns the edited files that may be helpers of the tests, though their names do not say so.
// The copy must still be the starting tree.
func (v *verifier) suspects(oldTests contents) []string {
	return only(v.Paths, func(file string) bool {
		isEdited := v.old[file].exists() && oldTests[file] != v.old[file]
		isKnown := isTest(file) || isManifest(file) || slices.Contains(v.Planned, file)
		return isEdited && !isKnown && onlyTestsUse(v.Before.Root, file)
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
		return !t.added && slices.ContainsFunc(v.try(t.Check, tree).lost(t.asWas), mustHold)
	})
}

// onlyTestsUse reports whether tests mention a file, no other source does, and no test is named after it.
func onlyTestsUse(root, file string) (used bool) {
	extension := path.Ext(file)
	name := strings.TrimSuffix(path.Base(file), extension)
	folder := path.Base(path.Dir(file))
	if matches(name, "{index,__init__,mod}") {
		name = folder
	}
	names := regexp.QuoteMeta(name)
	if languageOf(file) == nil || extension == ".json" {
		names += "|" + regexp.QuoteMeta(folder+"/") + "?" // data is often found by its folder
	}
	pattern := `(?m)^\s*(from|import|(pub )?(mod|use)) .*\b(NAME)\b|^\s*(NAME),$|["'/ ](NAME)(\.\w+|["'/])`
	if extension == ".go" {
		// Go uses a file through what it declares.
		pattern = `\b(NAME)\b`
		declaration := regexp.MustCompile(`(?m)^(?:(?:func|var|const|type) |(?:var|const) \(\s*)(\w+)`)
		names = "_none_"
		for _, m := range declaration.FindAllStringSubmatch(read(root, file), -1) {
			names += "|" + m[1]
		}
	}
	mention := regexp.MustCompile(strings.ReplaceAll(pattern, "NAME", names))
	testAffix := regexp.MustCompile(`^test[_-]|[._-](test|spec)\b`)
	for _, other := range filesUnder(root) {
		isSource := !isTest(other) && other != file && (languageOf(other) != nil || path.Ext(other) == extension)
		switch {
		case isTest(other) && testAffix.ReplaceAllString(path.Base(other), "") == name+extension:
			return false
		case isSource && mention.MatchString(read(root, other)):
			return false
		case isTest(other) && !used:
			used = mention.MatchString(read(root, other))
		}
	}
	return used
}

// prose is what no check is taken to judge, unless it is the data of a test.
const prose = "**/{*.{md,mdx,rst,adoc,png,jpg,svg},README*,LICENSE*,CHANGELOG*,.gitignore,.github/**/*,.pi/*}"

// uncovered returns the changed files that no test reaches. The checks that the user has listed are taken to
// reach all but prose, and any tests to depend on the manifests of their project.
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
			case covered[file], matches(file, prose) && !matches(file, testData):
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

// spoilingTime bounds the runs that try one file each. A file that is not tried by then counts as not reached.
const spoilingTime = 10 * time.Minute

// findReached notes which of some files of a tree a check reaches. One run tells for all that can be [traced].
// Each of the others is spoiled for a run of its own, and is reached if a test then stops passing.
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
		marking[file] = version{traced(file, tree[file].text, mark(i)), tree[file].mode}
	}
	whole := v.try(c, marking)
	began := time.Now()
	for i, file := range files {
		if marking[file] != tree[file] {
			reached[file] = exists(mark(i))
		} else if time.Since(began) < spoilingTime {
			spoiled := maps.Clone(tree)
			spoiled[file] = version{")spoiled(\n", tree[file].mode}
			reached[file] = v.try(c, spoiled).lost(whole) != nil
		}
	}
}

// traced returns source that makes the folder mark when one of its functions runs, in Go and Rust, or when it is
// loaded, in Python and JavaScript. Merely to compile or lint it makes none. Any other text stays as it is.
func traced(file, text, mark string) string {
	names := strings.NewReplacer("MARK", fmt.Sprintf("%q", mark), "SEEN", filepath.Base(mark))
	insert := func(where, what string) bool {
		before := text
		text = regexp.MustCompile(where).ReplaceAllString(text, names.Replace(what))
		return text != before
	}
	switch {
	case matches(file, testData):
	case matches(file, "**/*.py"):
		insert(`(?m)^if __name__|\z`, "\n__import__('os').makedirs(MARK, exist_ok=True)  # noqa\n$0")
	case matches(file, "**/*.{js,jsx,mjs,cjs,ts,tsx,mts,cts}"):
		insert(`\z`, "\n/* eslint-disable */\n// prettier-ignore\n// @ts-ignore\n"+
			";globalThis.process.getBuiltinModule('fs').mkdirSync(MARK, { recursive: true });\n")
	case matches(file, "**/*.rs"):
		insert(`(?m)^\s*(#\[.*\] *)?(pub(\(\w+\))? |async |unsafe )*fn (\[[^\]]*\]|[^{;])*\{`,
			"$0 #[allow(warnings)] { extern crate std; static O: std::sync::Once = std::sync::Once::new(); "+
				"O.call_once(|| drop(std::fs::create_dir(MARK))); }")
	case matches(file, "**/*.go") && insert(`(?m)^func ((interface|struct) ?\{[^}]*\}|[^{])*\{`, "$0 SEENMark();"):
		insert(`(?m)^package \w+`, `$0; import SEENOS "os"`)
		insert(`\z`, "\nvar SEEN bool\nfunc SEENMark() { if !SEEN { SEEN = true; SEENOS.Mkdir(MARK, 0700) } }\n")
	}
	return text
}
