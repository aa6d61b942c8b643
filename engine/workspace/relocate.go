package workspace

// This file makes a copy use its own code and environment. Tools write the absolute path of a project
// into what they install there, and such a file would lead a copy's tests back to the user's tree.

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
)

// maxRelocated bounds the size of a file that is relocated. Anything larger is no script or list of paths.
const maxRelocated = 1 << 20

// mayNameTree reports whether a file is of a kind in which installers record absolute paths.
func mayNameTree(path string) bool {
	name, folder := filepath.Base(path), filepath.Base(parent(path))
	switch filepath.Ext(name) {
	case ".pth", ".egg-link":
		return true
	case ".py":
		if strings.Contains(name, "editable") { // the finders of setuptools, Hatch, PDM, Meson and others
			return true
		}
	}
	// Scripts have their interpreter in their header, and "activate" and the shims of pnpm set paths.
	return folder == "bin" || folder == ".bin" || name == "pyvenv.cfg" || name == "direct_url.json"
}

// relocate rewrites the source's path in those of the files just copied that are installed: that
// are ignored, or in a Python environment that the user has yet to ignore.
func (p *copyPass) relocate(ctx context.Context) error {
	paths := slices.DeleteFunc(slices.Clone(p.copied), func(path string) bool {
		e, copied := p.Files[path]
		isSmallFile := copied && e.Source.Mode.isFile() && e.Source.Size <= maxRelocated
		return !isSmallFile || !mayNameTree(path) || e.Visible && !p.inEnvironment(path)
	})
	entries := make([]entry, len(paths))
	err := inParallel(ctx, len(paths), func(i int) (err error) {
		entries[i], err = p.relocateFile(paths[i])
		return err
	})
	if err != nil {
		return err
	}
	for i, path := range paths {
		p.Files[path] = entries[i]
		p.newest = max(p.newest, entries[i].Copy.Ctime)
	}
	return nil
}

func (p *copyPass) inEnvironment(path string) bool {
	for dir := parent(path); dir != ""; dir = parent(dir) {
		if _, found := p.Files[join(dir, "pyvenv.cfg")]; found {
			return true
		}
	}
	return false
}

// relocateFile rewrites one file of the copy, if it is text that names the source, and returns its entry.
func (p *copyPass) relocateFile(path string) (entry, error) {
	e, file := p.Files[path], filepath.Join(p.tree, path)
	content, err := os.ReadFile(file)
	if err != nil || bytes.IndexByte(content, 0) >= 0 {
		return e, err
	}
	before := string(content)
	isShell := slices.Contains([]string{"activate", "activate.csh", "activate.fish"}, filepath.Base(path))
	after := replaceRoot(before, p.source.Root, p.home(), isShell)
	if after == before {
		return e, nil
	}
	after = mendHeader(after, p.home())
	if err := os.Remove(file); err != nil {
		return e, err
	}
	if err := create(file, e.Source.Mode, strings.NewReader(after), false); err != nil {
		return e, err
	}
	// Python would go on using a finder's compiled form if its size and its second were the same.
	if err := setMtime(file, e.Source.Mtime+int64(time.Second)); err != nil {
		return e, err
	}
	e.Redirected = p.home()
	e.Copy, err = lstat(file)
	return e, err
}

// pathBounds has the characters that are taken to end a path in a script or a list.
const pathBounds = " \t\r\n\"'`:;,=!()[]{}"

// replaceRoot returns a text in which each path that leads into the folder from leads into the folder to.
// The way to from may be spelt with links, as /tmp is for /private/tmp. With isShell, a bare path is quoted.
func replaceRoot(text, from, to string, isShell bool) string {
	var out strings.Builder
	name := "/" + filepath.Base(from)
	for searched := 0; ; {
		found := strings.Index(text[searched:], name)
		if found < 0 {
			return out.String() + text
		}
		searched += found + len(name)
		if searched < len(text) && !strings.ContainsAny(text[searched:searched+1], "/"+pathBounds) {
			continue // it is the start of a longer name
		}
		start := startOfRoot(text[:searched], from)
		if start < 0 {
			continue
		}
		out.WriteString(text[:start])
		if isShell && start > 0 && (text[start-1] == '=' || text[start-1] == ' ') {
			out.WriteString(shellquote.Join(to))
		} else {
			out.WriteString(to)
		}
		text = text[searched:]
		searched = 0
	}
}

// startOfRoot returns where a path that names the folder root begins, if a text ends with one, or else -1.
func startOfRoot(text, root string) int {
	known := filepath.Base(root)
	if strings.HasSuffix(text, root) {
		known = root
	}
	start := strings.LastIndexAny(strings.TrimSuffix(text, known), pathBounds) + 1
	if strings.HasPrefix(text[start:], "///") { // as in a file: URL
		start += 2
	}
	path := text[start:]
	if path == root || filepath.IsAbs(path) && resolveExisting(path) == root {
		return start
	}
	return -1
}

// mendHeader returns a relocated script with a header that the kernel accepts. That takes no
// space in the path of an interpreter, and on older systems no more than 127 bytes. Like pip,
// it then uses a header that the shell runs and Python takes for a string.
func mendHeader(script, to string) string {
	const longest = 127
	header, body, _ := strings.Cut(script, "\n")
	rest, inCopy := strings.CutPrefix(header, "#!"+to)
	program, arguments, _ := strings.Cut(rest, " ")
	fits := len(header) <= longest && !strings.ContainsAny(to, " \t")
	if !inCopy || fits || !strings.Contains(program, "/py") {
		return script
	}
	return "#!/bin/sh\n'''exec' \"" + to + program + "\" " + arguments + " \"$0\" \"$@\"\n' '''\n" + body
}
