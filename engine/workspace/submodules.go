package workspace

// This file finds what a worker did to submodules. The commit that a submodule is at lives in
// Git's index, which is never published, so its files must not be published as if they were all.

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// links returns the commit that the index has for each submodule, by its path.
func (r repo) links(ctx context.Context) (map[string]string, error) {
	out, err := r.git().run(ctx, "ls-files", "-z", "--stage")
	links := map[string]string{}
	for _, entry := range records(out, "\x00") {
		if rest, isLink := strings.CutPrefix(entry, "160000 "); isLink {
			about, path, _ := strings.Cut(rest, "\t")
			links[path], _, _ = strings.Cut(about, " ")
		}
	}
	return links, err
}

func (r repo) hasSubmodules() bool { return exists(filepath.Join(r.Root, ".gitmodules")) }

// A submodule is one of a copy, at the start and at the end. A commit is "" if there is none.
type submodule struct {
	path                string
	linkBefore, linkNow string // the commit in the index around it
	headBefore, headNow string // the commit that is checked out
	repo                repo
	known               string // the commits that its refs named at the start, as revisions that leave them out
}

// checkSubmodules takes out of a delta the files that "git submodule update" wrote. It returns
// what else the worker did that cannot be published, each as a phrase.
func (b *baseline) checkSubmodules(ctx context.Context, tree string, d *delta) (deeds []string, err error) {
	for _, c := range b.Checkouts {
		r := c.in(tree)
		if len(c.Links) == 0 && !r.hasSubmodules() {
			continue
		}
		links, err := r.links(ctx)
		if gitSaidNo(err) {
			continue // it is gone or broken, which is found elsewhere
		}
		if err != nil {
			return nil, err
		}
		listChanged := slices.Contains(pathsOf(d.changes), join(c.Path, ".gitmodules"))
		for _, path := range keysOf(c.Links, links) {
			s := &submodule{path: join(c.Path, path), linkBefore: c.Links[path], linkNow: links[path]}
			if s.linkBefore == "" && !listChanged {
				continue // a plain repository in the tree, which "git add -A" took along
			}
			if err := s.readHeads(ctx, b, tree); err != nil {
				return nil, err
			}
			deed, err := s.check(ctx, d)
			if err != nil {
				return nil, err
			}
			if deed != "" {
				deeds = append(deeds, fmt.Sprintf(deed, s.path))
			}
		}
	}
	return deeds, nil
}

func (s *submodule) readHeads(ctx context.Context, b *baseline, tree string) error {
	if c, _ := b.owner(s.path + "/"); c.Path == s.path {
		for line := range strings.Lines(c.Refs) {
			id, name, _ := strings.Cut(line, " ")
			s.known += "^" + id + "\n"
			if name == "HEAD\n" {
				s.headBefore = id
			}
		}
	}
	// Its .git may be a file that names a folder, which Git follows.
	s.repo = (&checkout{Path: s.path}).in(tree)
	if !exists(s.repo.GitDir) {
		return nil
	}
	head, err := s.repo.git().run(ctx, "rev-parse", "-q", "--verify", "HEAD")
	s.headNow = strings.TrimSpace(head)
	if gitSaidNo(err) {
		return nil
	}
	return err
}

// check returns what cannot be published about a submodule, as a format for its path, or "".
func (s *submodule) check(ctx context.Context, d *delta) (string, error) {
	const bumped = "moved the submodule %q to another commit"
	switch {
	case s.linkBefore == "":
		return "added the submodule %q", nil
	case s.linkNow == "":
		return "removed the submodule %q", nil
	case s.linkNow != s.linkBefore && s.linkNow != s.headBefore:
		return bumped, nil
	case s.headNow == s.headBefore || s.headNow == "":
		return "", nil
	case s.headNow == s.linkBefore:
		return s.dropUpdate(ctx, d)
	}
	own, err := s.hasOnlyOwnCommits(ctx)
	if own || err != nil {
		return "", err
	}
	return bumped, nil
}

// dropUpdate takes the files of a submodule out of a delta, after the worker has checked out the
// commit that the index names. Edits on top of that commit would not fit what the user has.
func (s *submodule) dropUpdate(ctx context.Context, d *delta) (string, error) {
	_, dirty, err := s.repo.maybeChanged(ctx)
	if err != nil {
		return "", err
	}
	inside := func(c change) bool { return strings.HasPrefix(c.path, s.path+"/") }
	for _, c := range d.changes {
		if _, edited := dirty[strings.TrimPrefix(c.path, s.path+"/")]; edited && inside(c) {
			return "edited the submodule %q at a commit that your tree has not checked out", nil
		}
	}
	d.changes = slices.DeleteFunc(d.changes, inside)
	return "", nil
}

// hasOnlyOwnCommits reports whether the worker did no more than commit its edits to the submodule.
func (s *submodule) hasOnlyOwnCommits(ctx context.Context) (bool, error) {
	if s.headBefore == "" {
		return false, nil
	}
	g := s.repo.git()
	span := s.headBefore + "..." + s.headNow
	between, err := g.run(ctx, "rev-list", span)
	if gitSaidNo(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	own, err := g.feed(ctx, s.known, "rev-list", "--ignore-missing", "--stdin", s.headNow, "--not", "--remotes")
	return own == between, err
}
