package workspace

import (
	"io"
	"os"
	"strings"
	"testing"
)

func TestGitAgreesOnLooseObjects(t *testing.T) {
	for _, format := range []objectFormat{"sha1", "sha256"} {
		dir := t.TempDir()
		s := store{git{dir, []string{"GIT_DIR=" + dir, "GIT_CONFIG_GLOBAL=" + os.DevNull}}, format}
		_, err := s.run(t.Context(), "init", "--bare", "--object-format="+string(format))
		must(t, err)
		for _, text := range []string{"", "a\x00b\xff%s", strings.Repeat("a line\n", 50_000)} {
			ours, err := s.addLoose(strings.NewReader(text))
			must(t, err)
			if got, err := s.run(t.Context(), "cat-file", "blob", ours); err != nil || got != text {
				t.Errorf("Git reads %.20q as %.20q: %v", text, got, err)
			}
			theirs, err := s.feed(t.Context(), text+"!", "hash-object", "-w", "--stdin")
			must(t, err)
			var got []byte
			must(t, s.readLoose(strings.TrimSpace(theirs), func(content io.Reader) (err error) {
				got, err = io.ReadAll(content)
				return err
			}))
			if string(got) != text+"!" {
				t.Errorf("%.20q is read as %.20q", text+"!", got)
			}
		}
		_, err = s.run(t.Context(), "fsck", "--strict")
		must(t, err)
	}
}
