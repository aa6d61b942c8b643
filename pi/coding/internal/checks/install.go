package checks

// This file installs dependencies, and knows what tools leave lying around.

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
)

// An installer is a package manager. The last of a language is its default.
type installer struct {
	mark string // the file that shows that a project uses it
	argv []string
}

var (
	goInstallers   = []installer{{"", strings.Fields("go get -t ./...")}} // unlike "go mod tidy", it only adds
	rustInstallers = []installer{{"", strings.Fields("cargo fetch")}}
	nodeInstallers = []installer{
		{"bun.lock*", strings.Fields("bun install --ignore-scripts")},
		{"pnpm-{lock,workspace}.yaml", strings.Fields("pnpm install --ignore-scripts --no-frozen-lockfile")},
		{".yarnrc.yml", strings.Fields("yarn install --mode=skip-build --no-immutable")},
		{"yarn.lock", strings.Fields("yarn install --ignore-scripts")},
		{"{package-lock,npm-shrinkwrap}.json", strings.Fields("npm install --ignore-scripts --no-audit")},
		{"", strings.Fields("npm install --ignore-scripts --no-audit --no-package-lock")},
	}
	pythonInstallers = []installer{
		{"uv.lock", strings.Fields("uv sync --inexact")},
		{"poetry.lock", []string{"sh", "-c", "poetry lock && poetry install"}},
		{"", strings.Fields(".venv/bin/python -m pip install --only-binary=:all:")}, // a wheel runs no code then
	}
)

// installerOf returns the first of a list whose mark is in a folder, or else in the workspace around it.
// A package.json that declares its manager rules out the others.
func installerOf(folder string, list []installer) installer {
	for _, dir := range upward(folder) {
		declared, _, _ := strings.Cut(readPackage(dir).PackageManager, "@")
		if named := only(list, func(i installer) bool { return i.argv[0] == declared }); named != nil {
			list = named
		}
		if marked := only(list, func(i installer) bool { return namesIn(dir, i.mark) != nil }); marked != nil {
			return marked[0]
		}
		if exists(dir, ".git") {
			break
		}
	}
	return list[len(list)-1]
}

// Install installs the dependencies of each project whose manifest is among the changed files, with the project's
// own manager, and with install scripts off where that can. Each result is named after its command.
func Install(ctx context.Context, t Tree, changed []string, files engine.Files) ([]Result, error) {
	var commands []Check
	for _, file := range changed {
		if !isManifest(file) || !exists(t.Root, file) ||
			matches(file, "**/{pytest.ini,tox.ini}", "**/{node_modules,vendor}/**") {
			continue
		}
		for _, c := range installing(t.Root, file) {
			c.Name = c.String()
			c.static = true
			commands = union(commands, []Check{c})
		}
	}
	results, err := Run(ctx, t, commands, files)
	for _, c := range commands {
		for _, made := range []string{"node_modules", ".venv"} {
			if ignore := filepath.Join(t.Root, c.Dir, made, ".gitignore"); !exists(ignore) {
				_ = os.WriteFile(ignore, []byte("*\n"), 0o666) // there may be no such folder
			}
		}
	}
	return results, err
}

// installing returns the commands that a changed manifest calls for.
func installing(root, file string) (commands []Check) {
	dir := path.Dir(file)
	folder := filepath.Join(root, dir)
	l := languageOf(file)
	chosen := installerOf(folder, l.installers)
	install := Check{Dir: dir, Argv: chosen.argv}
	if l != python || chosen.mark != "" {
		return []Check{install}
	}
	switch {
	case matches(path.Base(file), "requirements*"):
		install.Argv = append(slices.Clone(install.Argv), "-r", path.Base(file))
	case exists(folder, "setup.py") || strings.Contains(read(root, file), "dependencies"):
		install.Argv = append(slices.Clone(install.Argv), "-e", ".")
	default:
		return nil
	}
	if !exists(folder, ".venv") {
		// Nothing is installed into the machine's own Python.
		commands = []Check{{Dir: dir, Argv: strings.Fields("python3 -m venv --system-site-packages .venv")}}
	}
	return append(commands, install)
}

var litter = []string{
	"**/{__pycache__,.pytest_cache,.mypy_cache,.ruff_cache,.hypothesis,.tox,.venv,*.egg-info,htmlcov}/**",
	"**/{node_modules,.nyc_output,.turbo,.parcel-cache,target/debug,target/release,target/tmp,coverage/lcov-report}/**",
	"**/target/{CACHEDIR.TAG,.rustc_info.json,.rustdoc_fingerprint.json}",
	"**/coverage/{lcov.info,clover.xml,coverage-*.json,tmp/*}",
	"**/{coverage,cover,c}.{out,html}",
	"**/{.coverage,coverage.xml,.eslintcache,.DS_Store,nohup.out,npm-debug.log,yarn-error.log}",
	"**/*.{pyc,pyo,coverprofile,tsbuildinfo,orig,rej,swp}",
}

// Litter returns those of a worker's changed paths that are only what its tools left behind. root is the tree
// without the changes, and a file that it has is the project's. A new lockfile is litter unless a manifest that it
// may belong to is among the paths.
func Litter(root string, paths []string) (left []string) {
	for _, file := range paths {
		l := languageOf(file)
		isItsManifest := func(other string) bool {
			return matches(path.Base(other), l.manifests) && slices.Contains(upward(other), path.Dir(file)) &&
				!matches(other, litter...)
		}
		// Go cannot build without its go.sum.
		isLock := l != nil && l != golang && matches(path.Base(file), l.locks)
		isStrayLock := isLock && !slices.ContainsFunc(paths, isItsManifest)
		isLitter := (isStrayLock || matches(file, litter...)) && !exists(root, file) || path.Ext(file) == ".pyc"
		if isLitter && !matches(file, "**/{testdata,fixtures}/**/*.{out,html,xml,orig,rej,json,lock,sum,yaml}") {
			left = append(left, file)
		}
	}
	return left
}
