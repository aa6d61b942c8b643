package checks

// This file decides which checks a change calls for, and which of its files none of them looks at.

import (
	"cmp"
	"go/build"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// A language is a kind of project. Its patterns match the names of files.
type language struct {
	manifests string // what makes a folder a project
	locks     string
	sources   string
	// entries matches the paths, beside those of tests, from which its tests reach other sources.
	entries string
	// imports is a regular expression for the text by which a source loads another whenever it is loaded itself.
	imports string
	checks  func(folder string) []Check
}

const (
	pythonManifests = "{pyproject.toml,pytest.ini,setup.py,setup.cfg,tox.ini,requirements*.txt}"
	quotedPath      = `["'][\w@./-]+\.(?:py|[cm]?[jt]sx?|json|rs)["']`
)

var (
	golang = &language{manifests: "go.mod", locks: "go.sum", sources: "*.go"}
	node   = &language{
		manifests: "package.json",
		locks:     "{package-lock.json,npm-shrinkwrap.json,pnpm-lock.yaml,yarn.lock,bun.lock,bun.lockb}",
		sources:   "*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte,json}",
		imports:   `(?:from|import|require)[ (]*["'][^"'\n]+["']|` + quotedPath,
	}
	python = &language{
		manifests: pythonManifests,
		locks:     "{uv.lock,poetry.lock}",
		sources:   "*.py",
		imports:   `(?m)^(?:from [\w.]+ )?import (?:\([^)]*\)|[^#\n]*)|["']-m["'], *["'][\w.]+|` + quotedPath,
	}
	rust = &language{
		manifests: "Cargo.toml",
		locks:     "Cargo.lock",
		sources:   "*.rs",
		entries:   "**/{lib,main,build,bin/*,examples/*}.rs",
		imports:   `\bmod \w+|` + quotedPath,
	}
	languages = []*language{node, golang, rust, python}
)

// The finders refer to the languages, so they cannot be in their declarations.
func init() {
	golang.checks, node.checks, python.checks, rust.checks = goChecks, nodeChecks, pythonChecks, cargoChecks
}

func (l *language) isProject(folder string) bool { return len(namesIn(folder, l.manifests)) > 0 }

// languageOf returns nil for a file of no known language.
func languageOf(file string) *language {
	for _, l := range languages {
		if matches(path.Base(file), l.sources, l.manifests, l.locks) {
			return l
		}
	}
	return nil
}

func matches(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return doublestar.MatchUnvalidated(p, name) })
}

// prose is what no check is taken to judge, unless it is the data of a test.
const prose = "**/{*.{md,mdx,rst,adoc,png,jpg,svg},README*,LICENSE*,CHANGELOG*,.gitignore,.github/**/*,.pi/*}"

// Find returns the checks for these files or folders, and the paths that none of them covers.
// A folder stands for its own project, or the nearest above it. The only error is a bad [SettingFile].
func Find(root string, paths []string) (checks []Check, uncovered []string, err error) {
	checks, covering, err := find(root, root, paths)
	return checks, uncoveredOf(paths, covering, nil), err
}

// A finder takes the definitions of checks from the tree before a change, and the code from the tree after it.
type finder struct {
	before, after string
	defined       map[string][]Check         // by folder
	reached       map[string]map[string]bool // by tree and check
}

// find returns the checks to run, and those that cover each path.
func find(before, after string, paths []string) (checks []Check, covering map[string][]Check, err error) {
	covering = map[string][]Check{}
	f := &finder{before, after, map[string][]Check{}, map[string]map[string]bool{}}
	for _, file := range paths {
		due, err := f.due(path.Clean(file))
		if err != nil {
			return nil, nil, err
		}
		checks = union(checks, due)
		covering[file] = only(due, func(c Check) bool { return f.covers(c, path.Clean(file)) })
	}
	return f.withDependents(checks), covering, nil
}

// uncoveredOf returns the paths that no check covers. An idle check, which turned out to run no test, covers none.
func uncoveredOf(paths []string, covering map[string][]Check, idle []Check) []string {
	return only(paths, func(file string) bool {
		return !slices.ContainsFunc(covering[file], func(c Check) bool { return !has(idle, c.Name) })
	})
}

// only returns the elements that keep accepts, or nil.
func only[T any](list []T, keep func(T) bool) (kept []T) {
	for _, element := range list {
		if keep(element) {
			kept = append(kept, element)
		}
	}
	return kept
}

func union(checks, more []Check) []Check {
	return append(checks, only(more, func(c Check) bool { return !has(checks, c.Name) })...)
}

// in returns the checks that a folder had, and those that it has gained.
func (f *finder) in(dir string) []Check {
	if _, known := f.defined[dir]; !known {
		now := checksIn(f.after, dir)
		for i := range now {
			now[i].added = true
		}
		f.defined[dir] = union(checksIn(f.before, dir), now)
	}
	return f.defined[dir]
}

// upward returns a path and the folders above it, nearest first.
func upward(file string) []string {
	if file == path.Dir(file) {
		return []string{file}
	}
	return append([]string{file}, upward(path.Dir(file))...)
}

// due returns the checks to run when a file changes: those of the nearest setting, or else those of its language
// up to the nearest project with tests. Failing that, it is those of the nearest project, which may read the file.
func (f *finder) due(file string) (checks []Check, err error) {
	for _, dir := range upward(file) {
		if listed, err := listedIn(f.before, dir); err != nil || listed != nil {
			return listed, err
		}
	}
	var nearest []Check
	l := languageOf(file)
	if matches(file, testData) {
		l = nil
	}
	for _, dir := range upward(file) {
		if matches(dir+"/x", testData) {
			continue // a project in there is an input of tests
		}
		here := f.in(dir)
		if nearest == nil {
			nearest = here
		}
		checks = append(checks, only(here, func(c Check) bool { return l != nil && cmp.Or(c.language, l) == l })...)
		if slices.ContainsFunc(checks, func(c Check) bool { return !c.static && !c.added }) {
			break
		}
	}
	if checks == nil {
		return nearest, nil
	}
	return checks, nil
}

// covers reports whether a check that is due for a file would notice that the file is broken.
func (f *finder) covers(c Check, file string) bool {
	info, err := os.Stat(filepath.Join(f.after, file))
	switch {
	case c.added && c.definition != "":
		return false // the change would be its own judge
	case err == nil && info.IsDir():
		return true
	case matches(file, testData):
		// A project that is kept among test data may have nothing to do with the tests.
		l := languageOf(file)
		return !c.static && !slices.ContainsFunc(upward(file), func(dir string) bool {
			return l != nil && matches(dir+"/x", testData) && l.isProject(filepath.Join(f.after, dir))
		})
	case matches(file, prose):
		return false
	case c.language == nil:
		return true
	case c.language != languageOf(file):
		return false
	case matches(path.Base(file), c.language.manifests, c.language.locks):
		return true
	case c.language == golang:
		return f.builds(c.Dir, file)
	case c.static:
		return path.Ext(file) != ".json"
	}
	root := f.after
	if err != nil {
		root = f.before // the file was removed
	}
	if f.reached[root+c.Name] == nil {
		f.reached[root+c.Name] = reach(root, c)
	}
	return f.reached[root+c.Name][file]
}

// builds reports whether "./..." in a module takes in a Go file on this machine.
func (f *finder) builds(module, file string) bool {
	for dir := path.Dir(file); dir != module; dir = path.Dir(dir) {
		if exists(f.after, dir, "go.mod") || matches(path.Base(dir), "{_*,.*,vendor}") {
			return false
		}
	}
	ok, err := build.Default.MatchFile(filepath.Join(f.after, path.Dir(file)), path.Base(file))
	return ok || err != nil
}

var word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\pL\pN_-]+`) })

// reach returns the tests of a check's project, the sources whose names they import, those that these import,
// and so on. A file that is loaded in some other way is not known to be checked.
func reach(root string, c Check) map[string]bool {
	const whole = "_whole_" // names the files at which a package begins when it is loaded whole
	reached := map[string]bool{}
	named := map[string][]string{}
	var texts []string
	comment := regexp.MustCompile(`(?m)^\s*(#|//|/?\* ).*`)
	indentation := regexp.MustCompile(`(?m)^[ \t]+`)
	visit := func(file string) {
		if reached[file] {
			return
		}
		reached[file] = true
		text := comment.ReplaceAllString(read(root, file), "")
		if isTest(strings.TrimPrefix(file, c.Dir+"/")) {
			text = indentation.ReplaceAllString(text, "") // the functions of a test are run, with their imports
		}
		texts = append(texts, text)
	}
	for _, file := range filesUnder(root, c.Dir) {
		if !matches(path.Base(file), c.language.sources) {
			continue
		}
		name := word().FindString(path.Base(file))
		named[name] = append(named[name], file)
		if matches(name, "{index,__init__,__main__,mod}") {
			folder := path.Base(path.Dir(file))
			named[folder] = append(named[folder], file)
		}
		inside := strings.TrimPrefix(file, c.Dir+"/")
		if matches(inside, "index.*", "package.json") {
			named[whole] = append(named[whole], file)
		}
		if isTest(inside) || matches(inside, c.language.entries) {
			visit(file)
		}
	}
	imports := regexp.MustCompile(c.language.imports)
	own := regexp.QuoteMeta(readPackage(filepath.Join(root, c.Dir)).Name)
	itself := regexp.MustCompile(`["']([./]+|` + own + `)["']`)
	folders := regexp.MustCompile(`[\w.-]+/\b`) // a path through a folder does not load its index
	for ; len(texts) > 0; texts = texts[1:] {
		loads := strings.Join(imports.FindAllString(texts[0], -1), " ")
		loads = itself.ReplaceAllString(loads, " "+whole+" ")
		for _, name := range word().FindAllString(folders.ReplaceAllString(loads, " "), -1) {
			for _, file := range named[name] {
				visit(file)
			}
			delete(named, name)
		}
	}
	return reached
}

// withDependents adds the checks of each project whose manifest mentions the folder of one that is checked.
// That is how workspaces, path dependencies and replace directives refer to their neighbours.
func (f *finder) withDependents(checks []Check) []Check {
	files := sync.OnceValue(func() []string { return filesUnder(f.before, ".") })
	for i := 0; i < len(checks); i++ {
		c := checks[i]
		if c.language == nil || c.Dir == "." {
			continue
		}
		mention := regexp.MustCompile(`(?m)(^|["'/])` + regexp.QuoteMeta(path.Base(c.Dir)) + `(["'/\s.]|$)`)
		for _, file := range files() {
			if !matches(path.Base(file), c.language.manifests) || !mention.MatchString(read(f.before, file)) {
				continue
			}
			checks = union(checks, only(f.in(path.Dir(file)), func(d Check) bool { return d.language == c.language }))
		}
	}
	return checks
}
