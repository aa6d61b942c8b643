package workspace

// This file keeps an agent's file tools inside its copy, and remembers what they wrote.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/pi-graph/pigraph/engine"
)

// inCopy matches the path of a file in any copy, and captures its path from the root of that copy.
var inCopy = regexp.MustCompile(`(?s)(?:^|/)` + copiesFolder + `/[^/]+/[^/]+/(.*)`)

func writtenFile(id string) string { return digest(id) + ".written" }

// BeforeWrite implements [engine.WriteGuard]. It refuses a file of the user's tree or of another
// copy, and names the file that stands for it. Any other file outside the copy is allowed.
func (m *Manager) BeforeWrite(ctx context.Context, w *engine.Workspace, file string) error {
	s, err := m.site(ctx, w, w.Dir)
	if err != nil {
		return err
	}
	if err := m.endLoansFor(ctx, w, file); err != nil {
		return err
	}
	target := followLinks(file)
	if rel, inside := within(s.Root, target); inside {
		return m.addToList(writtenFile(w.ID), rel)
	}
	refuse := func(place, rel string) error {
		return fmt.Errorf("%s is in %s, and was not changed. You work in a private copy of the repository: use %s",
			file, place, filepath.Join(s.Root, rel))
	}
	// The scratch areas of other runs lie beside this one. A fork's thread has seen their copies.
	rel, inside := within(filepath.Dir(resolveExisting(m.path())), target)
	if match := inCopy.FindStringSubmatch(rel); inside && match != nil {
		return refuse("a copy that is not yours", match[1])
	}
	if rel, inside := within(s.origin.Root, target); inside {
		return refuse("the user's own tree", rel)
	}
	return nil
}

// followLinks returns the file that a write to path reaches, even through a link whose target does not exist yet.
func followLinks(path string) string {
	const mostLinks = 40 // as on Linux; a write through more fails by itself
	for range mostLinks {
		path = resolveExisting(path)
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = target
	}
	return path
}

// written returns the paths, sorted, that file tools were allowed to write in a workspace.
// Some may be unchanged, or gone.
func (m *Manager) written(id string) ([]string, error) { return m.readList(writtenFile(id)) }
