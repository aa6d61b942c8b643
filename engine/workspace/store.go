package workspace

// This file keeps the contents of files in a bare repository of the run's own.

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pi-graph/pigraph/engine"
)

// A store holds blobs exactly as they are on disk: it has no attributes and no
// configuration but its own. It borrows those that the user's repository has.
type store struct {
	git
	format objectFormat
}

// A blob is a version, and a file that holds it.
type blob struct {
	version
	file string
}

// store returns the store for work on a repository.
func (m *Manager) store(ctx context.Context, origin repo) (store, error) {
	if err := m.prepare(); err != nil {
		return store{}, err
	}
	dir := m.path(storesFolder, string(origin.Format))
	env := []string{
		"GIT_DIR=" + dir,
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_ATTR_NOSYSTEM=1",
		"GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_CONFIG_COUNT=0",
		"GIT_CONFIG_PARAMETERS=",
	}
	s := store{git{dir, env}, origin.Format}
	unlock, err := m.lockScratch(ctx)
	if err != nil {
		return s, err
	}
	defer unlock()
	borrowed, _ := os.ReadFile(filepath.Join(dir, alternatesFile)) // missing the first time
	if slices.Contains(records(string(borrowed), "\n"), filepath.Join(origin.Common, "objects")) {
		return s, nil
	}
	config := origin.Format.config() + "[core]\n\tbare = true\n\tattributesFile = " + os.DevNull +
		"\n\tcompression = 1\n\tfsync = objects\n\tprotectNTFS = false\n\tprotectHFS = false\n" +
		"[fastimport]\n\tunpackLimit = 0\n"
	files := map[string]string{"HEAD": "ref: refs/heads/main\n", "refs/": "", "config": config}
	if err := writeFiles(dir, files); err != nil {
		return s, err
	}
	return s, writeFiles(dir, map[string]string{alternatesFile: withAlternate(dir, origin)})
}

// storeFor returns the store for the work in a workspace.
func (m *Manager) storeFor(ctx context.Context, w *engine.Workspace) (store, error) {
	at, err := m.userSite(ctx, w.Dir)
	if err != nil {
		return store{}, err
	}
	return m.store(ctx, at.origin)
}

func (s store) tempDir() (string, error) { return os.MkdirTemp(s.dir, "temp-") }

// missing returns the blobs that the store lacks, each once.
func (s store) missing(ctx context.Context, blobs []blob) ([]blob, error) {
	var ids strings.Builder
	wanted := map[string]blob{}
	for _, b := range blobs {
		if _, repeated := wanted[b.ID]; b.ID != "" && !repeated && !s.hasLoose(b.ID) {
			wanted[b.ID] = b
			ids.WriteString(b.ID + "\n")
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	out, err := s.feed(ctx, ids.String(), "cat-file", "--buffer", "--batch-check=%(objectname)")
	var lacking []blob
	for line := range strings.Lines(out) {
		if id, gone := strings.CutSuffix(line, " missing\n"); gone {
			lacking = append(lacking, wanted[id])
		}
	}
	return lacking, err
}

// add stores the content of the files whose blobs are missing.
func (s store) add(ctx context.Context, blobs []blob) error {
	blobs, err := s.missing(ctx, blobs)
	if err != nil || len(blobs) == 0 {
		return err
	}
	if !mayBeLoose(blobs) {
		return s.addPack(ctx, blobs)
	}
	for _, b := range blobs {
		err := readContent(b.file, b.Mode, func(content io.Reader, _ int64) error {
			_, err := s.addLoose(content)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s store) addPack(ctx context.Context, blobs []blob) error {
	// Git refuses to make a pack while an equal one has a .keep file: that of
	// another import of the same files, or one that a crash left.
	unlock, err := lock(ctx, s.dir, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock()
	blobs, err = s.missing(ctx, blobs) // another import may have ended meanwhile
	if err != nil || len(blobs) == 0 {
		return err
	}
	packs := filepath.Join(s.dir, "objects", "pack")
	entries, _ := os.ReadDir(packs) // missing before the first
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".keep") {
			_ = os.Remove(filepath.Join(packs, e.Name())) // if it stays and matters, Git says so
		}
	}
	return pipe(func(w io.Writer) error {
		out := bufio.NewWriter(w)
		for _, b := range blobs {
			err := readContent(b.file, b.Mode, func(content io.Reader, size int64) error {
				fmt.Fprintf(out, "blob\ndata %d\n", size)
				_, err := io.CopyN(out, content, size)
				return err
			})
			if err != nil {
				return err
			}
		}
		return out.Flush()
	}, func(r io.Reader) error { return s.stream(ctx, r, nil, "fast-import", "--quiet", "--depth=0") })
}

// read passes on the content of each blob in turn.
func (s store) read(ctx context.Context, ids []string, use func(i int, content io.Reader) error) error {
	if slices.ContainsFunc(ids, func(id string) bool { return !s.hasLoose(id) }) {
		return s.readWithGit(ctx, ids, use)
	}
	for i, id := range ids {
		if err := s.readLoose(id, func(content io.Reader) error { return use(i, content) }); err != nil {
			return err
		}
	}
	return nil
}

func (s store) readWithGit(ctx context.Context, ids []string, use func(i int, content io.Reader) error) error {
	return pipe(func(w io.Writer) error {
		in := strings.NewReader(strings.Join(ids, "\n") + "\n")
		return s.stream(ctx, in, w, "cat-file", "--buffer", "--batch=%(objectsize)")
	}, func(r io.Reader) error {
		in := bufio.NewReader(r)
		for i, id := range ids {
			content := &io.LimitedReader{R: in}
			if _, err := fmt.Fscanf(in, "%d\n", &content.N); err != nil {
				return fmt.Errorf("cannot read the blob %s: %w", id, err)
			}
			if err := use(i, content); err != nil {
				return err
			}
			if _, err := in.Discard(int(content.N) + 1); err != nil {
				return err
			}
		}
		return nil
	})
}

// index returns a git whose index, in dir, has one side of some changes.
func (s store) index(ctx context.Context, dir, name string, changes []change, side func(change) version) (git, error) {
	var entries strings.Builder
	for _, c := range changes {
		if v := side(c); v.ID != "" {
			fmt.Fprintf(&entries, "%s %s\t%s\x00", v.Mode.git(), v.ID, c.path)
		}
	}
	g := s.with("GIT_INDEX_FILE=" + filepath.Join(dir, name))
	_, err := g.feed(ctx, entries.String(), "update-index", "-z", "--index-info")
	return g, err
}

func oldSide(c change) version { return c.old }
func newSide(c change) version { return c.new }

// blobsIn returns one side of some changes, as the files of a tree.
func blobsIn(tree string, changes []change, side func(change) version) []blob {
	blobs := make([]blob, len(changes))
	for i, c := range changes {
		blobs[i] = blob{side(c), filepath.Join(tree, c.path)}
	}
	return blobs
}

// pipe runs a writer and a reader against each other.
func pipe(write func(io.Writer) error, read func(io.Reader) error) error {
	r, w := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(w)
		w.CloseWithError(err)
		written <- err
	}()
	err := read(r)
	r.CloseWithError(err)
	return cmp.Or(err, <-written)
}
