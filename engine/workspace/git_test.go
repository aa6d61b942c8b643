package workspace

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAGitThatCtrlCKillsAsItStartsIsStartedAgain(t *testing.T) {
	dir := t.TempDir()
	const script = `#!/bin/sh
if mkdir "$0.once" 2>/dev/null; then cat >/dev/null; kill -INT $$; fi
cat
`
	must(t, os.WriteFile(filepath.Join(dir, "git"), []byte(script), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	if out, err := (git{dir: dir}).feed(t.Context(), "all of it", "stripspace"); err != nil || out != "all of it" {
		t.Errorf("got %q, %v", out, err)
	}
}
