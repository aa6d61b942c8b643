package workspace

// This file runs the git program, and finds repositories with it.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// redirects are the variables that would point Git away from the repository around it.
var redirects = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}

// A git says where and how to run the program.
type git struct {
	dir string
	env []string
}

func (g git) with(env ...string) git { return git{g.dir, slices.Concat(g.env, env)} }

// stream runs a command between a reader and a writer, which may be nil.
// No variable of this process can point it at another repository.
func (g git) stream(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	seen := &watchedWriter{Writer: cmp.Or(out, io.Discard)}
	err := g.streamOnce(ctx, in, seen, args)
	// A child is in our process group for a moment before it becomes Git, and Ctrl-C then kills it.
	if !diedOfInterrupt(err) || seen.written || !rewind(in) {
		return err
	}
	return g.streamOnce(ctx, in, out, args)
}

// A watchedWriter notes whether anything has been written to it.
type watchedWriter struct {
	io.Writer
	written bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.written = true
	return w.Writer.Write(data)
}

func diedOfInterrupt(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGINT
}

// rewind takes an input, which may be nil, back to its start, and reports whether it could.
func rewind(in io.Reader) bool {
	text, ok := in.(*strings.Reader)
	if ok {
		_, _ = text.Seek(0, io.SeekStart) // that place is always valid
	}
	return ok || in == nil
}

func (g git) streamOnce(ctx context.Context, in io.Reader, out io.Writer, args []string) error {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", g.dir, "-c", "core.fsmonitor=false"}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(redirects, name) || strings.HasSuffix(name, "_PATHSPECS") || name == "GIT_DIFF_OPTS"
	})
	cmd.Env = append(append(cmd.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_FLUSH=0"), g.env...)
	// Ctrl-C at a terminal goes to a whole process group. It is for ctx to say whether Git stops.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var stderr bytes.Buffer
	cmd.Stdin = in
	cmd.Stdout = out
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("git %s: %s (%w)", args[0], strings.TrimSpace(stderr.String()), err))
	}
	return nil
}

// feed runs a command with the given input, and returns its output.
func (g git) feed(ctx context.Context, input string, args ...string) (string, error) {
	var out strings.Builder
	err := g.stream(ctx, strings.NewReader(input), &out, args...)
	return out.String(), err
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.feed(ctx, "", args...)
}

// search is for the commands that exit with 1 when they find nothing.
func (g git) search(ctx context.Context, input string, args ...string) (string, error) {
	out, err := g.feed(ctx, input, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		err = nil
	}
	return out, err
}

// gitSaidNo reports whether Git ran and gave an error of its own. Only such an error says anything about
// a repository; one of a Git that was killed or could not start must never count against a worker.
func gitSaidNo(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.Exited()
}

// records splits output in which each record ends with a separator.
func records(out, separator string) []string {
	parts := strings.Split(out, separator)
	return parts[:len(parts)-1]
}

// A repo is a working tree and its metadata. All paths are canonical.
type repo struct {
	Root   string
	GitDir string // what belongs to this working tree: HEAD and the index
	Common string // what linked worktrees share
	Format objectFormat
}

// locate finds the working tree around dir.
func locate(ctx context.Context, dir string) (repo, error) {
	out, err := git{dir: dir}.run(ctx, "rev-parse", "--path-format=absolute",
		"--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format")
	if errors.Is(err, exec.ErrNotFound) {
		return repo{}, errors.New("workspaces need the git program, and it is not on PATH")
	}
	if err != nil {
		return repo{}, fmt.Errorf(
			"workspaces need a Git repository, and %s is not in the working tree of one: %w", dir, err)
	}
	lines := records(out, "\n")
	if len(lines) != 4 {
		return repo{}, fmt.Errorf(
			"workspaces need Git 2.31 or later, and a repository with no line break in its path: %q", dir)
	}
	return repo{lines[0], lines[1], lines[2], objectFormat(lines[3])}, nil
}

// nestedRepo returns the repository whose root is dir, if there is a sound one.
func nestedRepo(ctx context.Context, dir string) (repo, bool) {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil {
		return repo{}, false
	}
	r, err := locate(ctx, dir)
	return r, err == nil && r.Root == dir
}

// Root returns the canonical root of the Git working tree around dir.
func Root(ctx context.Context, dir string) (string, error) {
	r, err := locate(ctx, dir)
	return r.Root, err
}

// at returns a git that applies the repository's metadata to a working tree.
func (r repo) at(tree string) git {
	return git{tree, []string{"GIT_DIR=" + r.GitDir, "GIT_WORK_TREE=" + tree}}
}

func (r repo) git() git { return r.at(r.Root) }

// below returns the path from the root to dir, which is inside it.
func (r repo) below(dir string) (string, error) {
	dir, err := canonical(dir)
	if err != nil {
		return "", err
	}
	if rel, inside := within(r.Root, dir); inside {
		return rel, nil
	}
	// The same folder, spelt in another case.
	prefix, err := git{dir: dir}.run(context.Background(), "rev-parse", "--show-prefix")
	return filepath.Clean(strings.TrimSuffix(prefix, "\n")), err
}

// unfinished names the operation that the repository is in the middle of, if any.
func (r repo) unfinished() string {
	for _, sign := range []struct{ file, operation string }{
		{"rebase-merge", "rebase"},
		{"rebase-apply/applying", "am"},
		{"rebase-apply", "rebase"},
		{"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"},
		{"REVERT_HEAD", "revert"},
		{"sequencer", "cherry-pick"},
	} {
		if exists(filepath.Join(r.GitDir, sign.file)) {
			return sign.operation
		}
	}
	return ""
}

// rules returns a text that changes whenever the index does, or an ignore file that is not in the tree.
// It is given [repo.config].
func (r repo) rules(ctx context.Context, config []string) string {
	global, set := lastValue(config, "core.excludesfile")
	if set && !filepath.IsAbs(global) { // Git expands such starts as ~
		global, _ = r.git().run(ctx, "config", "--type=path", "core.excludesFile") // ls-files reports a bad one
	}
	configHome := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config")
	global = cmp.Or(strings.TrimSuffix(global, "\n"), configHome+"/git/ignore")
	if !filepath.IsAbs(global) {
		global = filepath.Join(r.Root, global)
	}
	index, _ := lstat(filepath.Join(r.GitDir, "index")) // Git replaces it whole
	local, _ := os.ReadFile(filepath.Join(r.Common, "info", "exclude"))
	others, _ := os.ReadFile(global)
	return digest(fmt.Sprintf("%q %v %q %q", r.Root, index, local, others))
}

// unignored returns the paths that are tracked or not ignored. A repository
// inside this one is listed as one path.
func (r repo) unignored(ctx context.Context) ([]string, error) {
	out, err := r.git().run(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	paths := records(out, "\x00")
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(path, "/")
	}
	return paths, err
}
