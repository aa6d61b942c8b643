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

// An installer is a package manager. The first of a language whose mark is in the project, or above it, is used.
type installer struct {
	language *language
	mark     string // "" is the language's default
	argv     []string
}

func (i installer) marks(folder string) bool { return len(namesIn(folder, i.mark)) > 0 }

var installers = []installer{
	{node, "bun.lock*", strings.Fields("bun install --ignore-scripts")},
	{node, "pnpm-{lock,workspace}.yaml", strings.Fields("pnpm install --ignore-scripts --no-frozen-lockfile")},
	{node, ".yarnrc.yml", strings.Fields("yarn install --mode=skip-build --no-immutable")},
	{node, "yarn.lock", strings.Fields("yarn install --ignore-scripts")},
	{node, "{package-lock,npm-shrinkwrap}.json", strings.Fields("npm install --ignore-scripts --no-audit")},
	{node, "", strings.Fields("npm install --ignore-scripts --no-audit --no-package-lock")},
	{golang, "", strings.Fields("go get -t ./...")}, // unlike "go mod tidy", it only adds
	{rust, "", strings.Fields("cargo fetch")},
	{python, "uv.lock", strings.Fields("uv sync --inexact")},
	{python, "poetry.lock", []string{"sh", "-c", "poetry lock && poetry install"}},
	// A wheel runs no code while it is installed.
	{python, "", strings.Fields(".venv/bin/python -m pip install --only-binary=:all:")},
}

// Install installs the dependencies of each project whose manifest is among the changed files, with the project's
// own manager, and with install scripts off where that can. Each result is named after its command.
func Install(ctx context.Context, t Tree, changed []string, files engine.Files) ([]Result, error) {
	var commands []Check
	for _, file := range changed {
		l := languageOf(file)
		if l == nil || !matches(path.Base(file), l.manifests, l.locks) || !exists(t.Root, file) ||
			matches(file, "**/{pytest.ini,tox.ini}", "**/{testdata,fixtures,node_modules,vendor}/**") {
			continue
		}
		for _, c := range installing(t.Root, file, l) {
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
func installing(root, file string, l *language) (commands []Check) {
	dir := path.Dir(file)
	folder := filepath.Join(root, dir)
	var chosen installer
	for _, i := range slices.Backward(installers) {
		marked := slices.ContainsFunc(upward(dir), func(up string) bool { return i.marks(filepath.Join(root, up)) })
		manages := l != node || i.argv[0] == nodeManager(folder)
		if i.language == l && manages && (marked || chosen.argv == nil) {
			chosen = i
		}
	}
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
		isManifest := func(other string) bool {
			return matches(path.Base(other), l.manifests) && slices.Contains(upward(other), path.Dir(file)) &&
				!matches(other, litter...)
		}
		// Go cannot build without its go.sum.
		isLock := l != nil && l != golang && matches(path.Base(file), l.locks)
		isStrayLock := isLock && !slices.ContainsFunc(paths, isManifest)
		isLitter := (isStrayLock || matches(file, litter...)) && !exists(root, file) || path.Ext(file) == ".pyc"
		if isLitter && !matches(file, "**/{testdata,fixtures}/**/*.{out,html,xml,orig,rej,json,lock,sum,yaml}") {
			left = append(left, file)
		}
	}
	return left
}
