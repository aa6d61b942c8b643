package workspace

// This file writes and reads kept patches.
//
// A patch is a Git diff after a header, which "git apply" passes over:
//
//	pi-graph patch 1
//	workspace "<id>"
//	commits "<name of a bundle>" "<repository, from the root>"
//	change <old mode> <old blob> <new mode> <new blob> <new size> "<path>"
//	sha256 <digest of the diff>
//	<empty line>
//
// Modes are octal, and a side that does not exist is "0 -". The header is what
// gets published; the diff supplies the blobs. The format is frozen.

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

const patchMagic = "pi-graph patch 1\n"

// A patch is a saved delta.
type patch struct {
	file    string // "" if it was not saved
	id      string // the digest of its header
	changes []change
	bundles []bundle
	merged  []string    // the paths at which publishing merged it with other patches
	ignored ignoredWork // from the record of its workspace; no patch file holds it
}

// A bundle is an artifact that holds a worker's commits to one repository.
type bundle struct{ name, repo string }

// output returns the object that a node's workspace.output receives.
func (p *patch) output() state.Value {
	file := state.Null()
	if p.file != "" {
		file = state.String(p.file)
	}
	var out state.Builder
	out.Add("patch", file)
	out.Add("paths", state.Strings(pathsOf(p.changes)...))
	out.Add("bytes", state.Int(p.size()))
	if len(p.merged) > 0 {
		out.Add("merged", state.Strings(p.merged...))
	}
	if len(p.bundles) > 0 {
		var files []string
		for _, b := range p.bundles {
			files = append(files, filepath.Join(filepath.Dir(p.file), b.name))
		}
		out.Add("commits", state.Strings(files...))
	}
	p.ignored.addTo(&out)
	return out.Object()
}

// size returns the sum of the new sizes of the changed paths.
func (p *patch) size() int64 {
	var size int64
	for _, c := range p.changes {
		size += c.size
	}
	return size
}

func pathsOf(changes []change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.path
	}
	return paths
}

// header returns the text before the diff. It names the workspace, so that equal work by two workers makes two patches.
func (p *patch) header(workspace, diffDigest string) string {
	var h strings.Builder
	fmt.Fprintf(&h, "%sworkspace %+q\n", patchMagic, workspace)
	for _, b := range p.bundles {
		fmt.Fprintf(&h, "commits %+q %+q\n", b.name, b.repo)
	}
	for _, c := range p.changes {
		fmt.Fprintf(&h, "change %o %s %o %s %d %+q\n",
			c.old.Mode, cmp.Or(c.old.ID, "-"), c.new.Mode, cmp.Or(c.new.ID, "-"), c.size, c.path)
	}
	return h.String() + "sha256 " + diffDigest + "\n\n"
}

// spool saves what write produces as an artifact. name is given the digest of
// that, and returns the artifact's name and what to put before its content.
func (m *Manager) spool(write func(io.Writer) error, name func(digest string) (name, prefix string)) (string, error) {
	if err := m.prepare(); err != nil {
		return "", err
	}
	temp, err := os.CreateTemp(m.path(), ".spool-")
	if err != nil {
		return "", err
	}
	defer temp.Close()
	if err := os.Remove(temp.Name()); err != nil {
		return "", err
	}
	sum := sha256.New()
	if err := write(io.MultiWriter(temp, sum)); err != nil {
		return "", err
	}
	if _, err := temp.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	artifact, prefix := name(fmt.Sprintf("%x", sum.Sum(nil)))
	return artifact, m.files.Put(engine.Artifacts, artifact, io.MultiReader(strings.NewReader(prefix), temp))
}

func (m *Manager) saveArtifact(extension string, write func(io.Writer) error) (string, error) {
	return m.spool(write, func(digest string) (string, string) { return digest + extension, "" })
}

func (m *Manager) artifact(name string) string {
	return filepath.Join(m.files.Dir(engine.Artifacts), name)
}

// savePatch saves the changes in a copy, and returns the name of the artifact.
func (m *Manager) savePatch(ctx context.Context, s store, p *patch, workspace, source, tree string) (string, error) {
	// The old side is missing only if the user's repository has since pruned it.
	blobs := append(blobsIn(tree, p.changes, newSide), blobsIn(source, p.changes, oldSide)...)
	if err := s.add(ctx, blobs); err != nil {
		return "", err
	}
	dir, err := s.tempDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	return m.spool(func(out io.Writer) error {
		if _, err := io.WriteString(out, permissionDiffs(p.changes)); err != nil {
			return err
		}
		return s.writeDiff(ctx, dir, p.changes, out, "--binary", "--full-index", "--no-renames")
	}, func(diffDigest string) (string, string) {
		header := p.header(workspace, diffDigest)
		return digest(header) + ".patch", header
	})
}

// writeDiff writes Git's diff of some changes, whose blobs the store has. It makes files in dir.
func (s store) writeDiff(ctx context.Context, dir string, changes []change, out io.Writer, flags ...string) error {
	before, err := s.index(ctx, dir, "old", changes, oldSide)
	if err != nil {
		return err
	}
	base, err := before.run(ctx, "write-tree")
	if err != nil {
		return err
	}
	after, err := s.index(ctx, dir, "new", changes, newSide)
	if err != nil {
		return err
	}
	args := append([]string{"diff-index", "--cached", "--patch"}, flags...)
	return after.stream(ctx, nil, out, append(args, strings.TrimSpace(base))...)
}

// permissionDiffs returns the diffs of the changes that Git does not see, since it records no permission but
// "executable". Without them a patch could be empty, and "git apply" would refuse it. Git gives each file that it
// applies a diff to one of its own two modes, so a file that had another is left out, unless nothing else is there.
func permissionDiffs(changes []change) string {
	empty := !slices.ContainsFunc(changes, func(c change) bool { return !c.old.sameInGit(c.new) })
	var diffs strings.Builder
	for _, c := range changes {
		if c.old.sameInGit(c.new) && (empty || c.old.Mode&0o044 == 0o044) {
			fmt.Fprintf(&diffs, "diff --git %s %s\nold mode %o\nnew mode %o\n",
				quotePath("a/"+c.path), quotePath("b/"+c.path), c.old.Mode, c.new.Mode)
		}
	}
	return diffs.String()
}

// quotePath quotes a path as Git does in a diff.
func quotePath(path string) string {
	var quoted strings.Builder
	for _, b := range []byte(path) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}

func readPatch(path string) (*patch, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p, err := parsePatch(file)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	p.file = path
	return p, nil
}

// parsePatch reads a patch, and checks that neither its header nor its diff has been changed.
func parsePatch(r io.Reader) (*patch, error) {
	in := bufio.NewReader(r)
	if magic, _ := in.Peek(len(patchMagic)); string(magic) != patchMagic {
		return nil, errors.New(`is not a patch that a workspace kept; use "git apply" for others`)
	}
	damaged := errors.New(`has been edited or cut short; use "git apply" for it`)
	p := &patch{}
	var header strings.Builder
	var workspace string
	for {
		line, err := in.ReadString('\n')
		header.WriteString(line)
		word, rest, _ := strings.Cut(line, " ")
		switch word {
		case "workspace":
			_, err = fmt.Sscanf(rest, "%q\n", &workspace)
		case "commits":
			var b bundle
			_, err = fmt.Sscanf(rest, "%q %q\n", &b.name, &b.repo)
			p.bundles = append(p.bundles, b)
		case "change":
			var c change
			_, err = fmt.Sscanf(rest, "%o %s %o %s %d %q\n",
				&c.old.Mode, &c.old.ID, &c.new.Mode, &c.new.ID, &c.size, &c.path)
			c.old.ID, c.new.ID = strings.TrimPrefix(c.old.ID, "-"), strings.TrimPrefix(c.new.ID, "-")
			if !c.valid() || len(p.changes) > 0 && p.changes[len(p.changes)-1].path >= c.path {
				return nil, damaged
			}
			p.changes = append(p.changes, c)
		case "\n":
			sum := sha256.New()
			if _, err := io.Copy(sum, in); err != nil {
				return nil, fmt.Errorf("cannot be read: %w", err)
			}
			if header.String() != p.header(workspace, fmt.Sprintf("%x", sum.Sum(nil))) {
				return nil, damaged
			}
			p.id = digest(header.String())
			return p, nil
		}
		if err != nil {
			return nil, damaged
		}
	}
}

// valid reports whether a change that was read from a file has sound sides, and a path that stays in the tree.
func (c change) valid() bool {
	sound := func(v version) bool {
		return v == version{} || v.Mode.hasContent() && len(v.ID) >= 40 && strings.Trim(v.ID, "0123456789abcdef") == ""
	}
	for name := range strings.SplitSeq(c.path, "/") {
		if name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git") {
			return false
		}
	}
	return sound(c.old) && sound(c.new) && !strings.Contains(c.path, "\x00")
}

// load makes sure that the store has the new side of a patch, which may come
// from another run. The tree must hold its old side.
func (p *patch) load(ctx context.Context, s store, tree string) error {
	if lacking, err := s.missing(ctx, blobsIn(tree, p.changes, newSide)); err != nil || len(lacking) == 0 {
		return err
	}
	if err := s.add(ctx, blobsIn(tree, p.changes, oldSide)); err != nil {
		return err
	}
	dir, err := s.tempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	g, err := s.index(ctx, dir, "index", p.changes, oldSide)
	if err == nil {
		_, err = g.run(ctx, "apply", "--cached", "--whitespace=nowarn", p.file)
	}
	return err
}
