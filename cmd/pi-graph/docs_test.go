package main

// This file runs the examples in README.md and docs/*.md. Each page has one
// scratch directory, which starts with a copy of examples/.
//
//   - A fenced block whose info string has file=NAME is written to that file. A
//     graph must validate or, if the string also has "invalid", fail to.
//   - A console block holds "$ pi-graph ..." lines, which a shell runs in order.
//     The lines under each must be in its output, in order; ... matches anything.
//     A command with no lines under it must succeed.

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestDocs(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(repo, "docs", "*.md"))
	readme, _ := filepath.Glob(filepath.Join(repo, "README.md"))
	if len(pages) == 0 {
		t.Fatal("no pages in docs")
	}
	skill := filepath.Join(repo, "pi", "extension", "skills", "pi-graph", "SKILL.md")
	for _, path := range slices.Concat(readme, pages, []string{skill}) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			p := page{t, t.TempDir(), clearedEnv(t.TempDir())}
			err = os.CopyFS(filepath.Join(p.dir, "examples"), os.DirFS(filepath.Join(repo, "examples")))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				t.Fatal(err)
			}
			for _, b := range fencedBlocks(string(text)) {
				p.try(b)
			}
		})
	}
}

type block struct {
	line int
	info []string
	body string
}

func fencedBlocks(text string) (blocks []block) {
	opening := regexp.MustCompile("^( *)(```+)([^`]*)$")
	var margin, fence string
	for i, line := range strings.Split(text, "\n") {
		m := opening.FindStringSubmatch(line)
		switch {
		case fence == "" && m != nil:
			margin, fence = m[1], m[2]
			blocks = append(blocks, block{line: i + 1, info: strings.Fields(m[3])})
		case strings.TrimSpace(line) == fence:
			fence = ""
		case fence != "":
			blocks[len(blocks)-1].body += strings.TrimPrefix(line, margin) + "\n"
		}
	}
	return blocks
}

type page struct {
	t   *testing.T
	dir string
	env []string
}

func (p page) run(args ...string) (string, error) {
	cmd := exec.CommandContext(p.t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = p.dir, p.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (p page) try(b block) {
	for _, word := range b.info {
		if name, ok := strings.CutPrefix(word, "file="); ok {
			p.write(name, b)
		}
	}
	if len(b.info) == 0 || b.info[0] != "console" {
		return
	}
	for _, example := range strings.Split("\n"+strings.ReplaceAll(b.body, "\\\n", ""), "\n$ ")[1:] {
		command, expected, _ := strings.Cut(example, "\n")
		if !strings.Contains(command, "pi-graph") {
			p.t.Fatalf("line %d: a console block is for pi-graph, not for: %s", b.line, command)
		}
		out, err := p.run("sh", "-c", command)
		if missing := firstMissing(expected, out); missing != "" {
			p.t.Errorf("line %d: $ %s\nlacks: %s\nin:\n%s", b.line, command, missing, out)
		} else if err != nil && strings.TrimSpace(expected) == "" {
			p.t.Errorf("line %d: $ %s\n%v\n%s", b.line, command, err, out)
		}
	}
}

func (p page) write(name string, b block) {
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		p.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(b.body), 0o600); err != nil {
		p.t.Fatal(err)
	}
	isGraph := strings.HasSuffix(name, ".json") && strings.Contains(b.body, `"schemaVersion"`) ||
		strings.HasSuffix(name, ".star") && !strings.HasSuffix(name, "_test.star") &&
			regexp.MustCompile(`(?m)^main *=`).MatchString(b.body)
	if invalid := slices.Contains(b.info, "invalid"); isGraph || invalid {
		if out, err := p.run("pi-graph", "validate", name); (err != nil) != invalid {
			p.t.Errorf("line %d: %s is marked invalid: %t, but validate says:\n%s", b.line, name, invalid, out)
		}
	}
}

// firstMissing returns the first expected line that the output lacks, or "".
func firstMissing(expected, out string) string {
	for line := range strings.Lines(expected) {
		for part := range strings.SplitSeq(strings.TrimSpace(line), "...") {
			var found bool
			_, out, found = strings.Cut(out, part)
			if !found {
				return line
			}
		}
	}
	return ""
}

func TestDocsNoticeAWrongLine(t *testing.T) {
	const out = "run 3f2a completed\n12 tokens\n"
	for expected, want := range map[string]string{
		"run ... completed\n...\n12 tokens\n": "",
		"run ... failed\n":                    "run ... failed\n",
		"12 tokens\nrun\n":                    "run\n",
	} {
		if got := firstMissing(expected, out); got != want {
			t.Errorf("firstMissing(%q) = %q, want %q", expected, got, want)
		}
	}
}
