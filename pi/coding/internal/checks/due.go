package checks

// This file decides which checks a change calls for.

import (
	"cmp"
	"path"
	"regexp"
	"slices"
)

// A language is a kind of project. Its patterns match the names of files.
type language struct {
	manifests  string // what makes a folder a project
	locks      string
	sources    string
	checks     func(folder string) []Check
	installers []installer
}

const pythonManifests = "{pyproject.toml,pytest.ini,setup.py,setup.cfg,tox.ini,requirements*.txt}"

var (
	golang = &language{"go.mod", "go.sum", "*.go", goChecks, goInstallers}
	rust   = &language{"Cargo.toml", "Cargo.lock", "*.rs", cargoChecks, rustInstallers}
	python = &language{pythonManifests, "{uv.lock,poetry.lock}", "*.py", pythonChecks, pythonInstallers}
	node   = &language{
		manifests:  "package.json",
		locks:      "{package-lock.json,npm-shrinkwrap.json,pnpm-lock.yaml,yarn.lock,bun.lock,bun.lockb}",
		sources:    "*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte,json}",
		checks:     nodeChecks,
		installers: nodeInstallers,
	}
	languages = []*language{node, golang, rust, python}
)

// languageOf returns nil for a file of no known language.
func languageOf(file string) *language {
	for _, l := range languages {
		if matches(path.Base(file), l.sources, l.manifests, l.locks) {
			return l
		}
	}
	return nil
}

// isManifest reports whether a file describes a project or locks its dependencies.
func isManifest(file string) bool {
	l := languageOf(file)
	return l != nil && matches(path.Base(file), l.manifests, l.locks) && !matches(file, testData)
}

// Find returns the checks for these files or folders. A folder stands for its own project, or the nearest above it.
// The only error is a bad [SettingFile].
func Find(root string, paths []string) ([]Check, error) { return find(root, root, paths) }

// A finder takes the definitions of checks from the tree before a change, and adds those that the change brought.
type finder struct {
	before, after string
	defined       map[string][]Check // by folder
}

func find(before, after string, paths []string) (checks []Check, err error) {
	f := &finder{before, after, map[string][]Check{}}
	dueFor := map[string][]string{}
	for _, file := range paths {
		due, err := f.due(path.Clean(file))
		if err != nil {
			return nil, err
		}
		checks = union(checks, due)
		for _, c := range due {
			dueFor[c.Name] = append(dueFor[c.Name], file)
		}
	}
	for i, c := range checks {
		checks[i].dueFor = dueFor[c.Name]
	}
	return f.withDependents(checks), nil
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

// withDependents adds the checks of each project whose manifest mentions the folder of one that is checked.
// That is how workspaces, path dependencies and replace directives refer to their neighbours.
func (f *finder) withDependents(checks []Check) []Check {
	isInner := func(c Check) bool { return c.language != nil && c.Dir != "." }
	if !slices.ContainsFunc(checks, isInner) {
		return checks
	}
	manifests := only(filesUnder(f.before), isManifest)
	for i := 0; i < len(checks); i++ {
		c := checks[i]
		mention := regexp.MustCompile(`(?m)(^|["'/])` + regexp.QuoteMeta(path.Base(c.Dir)) + `(["'/\s.]|$)`)
		isAlike := func(other Check) bool { return other.language == c.language }
		for _, file := range manifests {
			isPeer := isInner(c) && matches(path.Base(file), c.language.manifests)
			if isPeer && mention.MatchString(read(f.before, file)) {
				checks = union(checks, only(f.in(path.Dir(file)), isAlike))
			}
		}
	}
	return checks
}
