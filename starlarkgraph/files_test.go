package starlarkgraph_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/pi-graph/pigraph/starlarkgraph"
)

func TestFilesOutsideTheRootAreRefused(t *testing.T) {
	dir := write(t, "outside.star", `x = "private"`, "root/lib/inside.star", `x = "public"`)
	outside := filepath.Join(dir, "outside.star")
	for link, target := range map[string]string{
		"up.star":       "../outside.star",
		"absolute.star": outside,
		"up":            "..",
		"near.star":     "lib/inside.star",
	} {
		if err := os.Symlink(target, filepath.Join(dir, "root", link)); err != nil {
			t.Fatal(err)
		}
	}
	const refused = "outside the graph's root"
	for name, want := range map[string]string{
		"../outside.star": refused, "lib/../../outside.star": refused, outside: refused,
		"up.star": refused, "absolute.star": refused, "up/outside.star": refused,
		"lib": "not a regular file", "lib/insde.star": `did you mean "inside.star"`,
		"near.star": "public", "./lib/../lib/inside.star": "public",
	} {
		for _, use := range []string{`load(%q, "x"); fail(x)`, `fail(read_file(%q))`} {
			text := fmt.Sprintf(use, name)
			if err := os.WriteFile(filepath.Join(dir, "root/main.star"), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			_, findings := starlarkgraph.Load(t.Context(), "root/main.star", starlarkgraph.Options{Dir: dir})
			if got := findings.String(); !strings.Contains(got, want) ||
				strings.Contains(findings[0].Message, `"private"`) {
				t.Errorf("%s\nwant %q, got %s", text, want, got)
			}
		}
	}
}

func TestAGraphsFolderIsOneRoot(t *testing.T) {
	for root, reaches := range map[string]bool{".pi/graphs": true, "user": true, "other": false} {
		dir := write(t, root+"/team/main.star", `load("../_lib/steps.star", "step"); main = graph("g", entry = step())`,
			root+"/_lib/steps.star",
			`def step(): return agent("a", read_file("p.md"))`, root+"/_lib/p.md", "beside the helper")
		g, findings := starlarkgraph.Load(t.Context(), root+"/team/main.star", starlarkgraph.Options{
			Dir:  dir,
			Root: filepath.Join(dir, "user"),
		})
		if (g != nil) != reaches || reaches && !strings.Contains(g.Doc.String(), "beside the helper") {
			t.Errorf("%s: %s", root, findings)
		}
	}
}

func TestLoadCycleShowsTheWayRound(t *testing.T) {
	_, findings := load(t, `load("a.star", "a")`, "a.star",
		`load("lib/b.star", "b"); a = 1`, "lib/b.star", `load("../a.star", "a"); b = 1`)
	if d := findings[0]; d.Code != "STARLARK_LOAD" || d.File != "lib/b.star" || !strings.Contains(d.Message, "cycle") ||
		len(d.Notes) != 2 {
		t.Error(findings)
	}
}

func TestAFileLoadedTwiceRunsOnce(t *testing.T) {
	g := mustLoad(t,
		`load("left.star", "l"); load("./lib/../node.star", "n"); main = graph("g", entry = l, edges = [edge(n, END)])`,
		"left.star", `load("node.star", "n"); l = n`, "node.star", `n = agent("n", "x")`)
	if g.Doc.Get("nodes").Len() != 1 {
		t.Error(g.Doc)
	}
}

func TestHowAFileWasSavedDoesNotChangeTheHash(t *testing.T) {
	wide := func(order binary.AppendByteOrder) func(string) string {
		return func(text string) string {
			var data []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))) {
				data = order.AppendUint16(data, unit)
			}
			return string(data)
		}
	}
	hash := func(save func(string) string) string {
		return mustLoad(t,
			save("load('my lib.star', 'f')\nmain = graph('g', entry = [call('c', f), agent('é', '''🙂\n"+
				"''' + read_file('é.md'))])\n"),
			"my lib.star", save("def f():\n    return 'é'\n"), "é.md", save("one\ntwo 🙂\n")).Hash()
	}
	want := hash(func(text string) string { return text })
	for name, save := range map[string]func(string) string{
		"BOM":      func(text string) string { return "\ufeff" + text },
		"CRLF":     func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16LE": wide(binary.LittleEndian),
		"UTF-16BE": wide(binary.BigEndian),
	} {
		if hash(save) != want {
			t.Errorf("%s gives another hash", name)
		}
	}
}

func TestAFileThatIsNotTextNamesTheCause(t *testing.T) {
	const latin1 = "# one\nx = 'caf\xe9'\n"
	for _, main := range []string{latin1, `load("lib.star", "x")`, `read_file("lib.star")`} {
		if _, findings := load(t, main, "lib.star", latin1); !strings.Contains(findings[0].Message, "UTF-8") {
			t.Error(findings)
		}
	}
}
