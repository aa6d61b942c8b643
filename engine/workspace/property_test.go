package workspace

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pi-graph/pigraph/engine/ir"
)

// edits draws a script of changes to a few paths, which keep changing their type.
func edits(t *rapid.T, label string) string {
	edit := rapid.Custom(func(t *rapid.T) string {
		path := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 1, 3).Draw(t, "path"), "/")
		var parents strings.Builder
		for i, c := range path {
			if c == '/' {
				fmt.Fprintf(&parents, "[ -d %s ] && [ ! -L %[1]s ] || { rm -f %[1]s; mkdir %[1]s; }; ", path[:i])
			}
		}
		return parents.String() + "rm -rf " + path + "; " + strings.ReplaceAll(rapid.SampledFrom([]string{
			"true", "echo 1 > P", "echo 2 > P", "echo 1 > P; chmod +x P", "ln -s nowhere P",
		}).Draw(t, "then"), "P", path)
	})
	edits := strings.Join(rapid.SliceOfN(edit, 1, 5).Draw(t, label), "; ")
	return edits + "; find . -depth -type d -empty ! -path './.git/*' -delete"
}

// One copy is reused throughout. It always starts as the user's tree is, and
// publishing always makes that tree what the copy has become.
func TestRandomEdits(t *testing.T) {
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		must(t, flag.Set("rapid.checks", "20"))
		must(t, flag.Set("rapid.seed", "1"))
	}
	t.Parallel()
	f, n := setUp(t, ""), 0
	rapid.Check(t, func(r *rapid.T) {
		user, worker := edits(r, "user"), edits(r, "worker")
		f.sh(user)
		n++
		w := f.space(fmt.Sprint(n), ir.Publish)
		dir := f.opened(w)
		equal(t, describe(t, dir, false), f.contents())
		f.in(dir, worker)
		want := describe(t, dir, false)
		f.end(w, true)
		equal(t, f.contents(), want)
	})
}
