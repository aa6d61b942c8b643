package workspace

// This file applies a patch to a working tree: all of it or none, and once.
//
// A publication has a folder in the scratch area:
//
//	old.N, new.N  both sides of step N, staged before the tree is touched
//	plan          the folders that will be made; once it exists, the tree may have been touched
//	begun         grows by a byte before each step takes effect
//	undo          the steps are being taken back
//
// A write takes effect by renaming new.N, so after a crash the absence of that
// file shows that the step was done, whatever the user has done to
// the tree since. The claim, a file beside the folder, says that all were.
// The tree is synced once, before the claim, so a resume looks at every step.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pi-graph/pigraph/engine"
)

// lockWait bounds the wait for other publications, and for copies being made.
const lockWait = 5 * time.Minute

// A publication is one patch on its way into one tree.
type publication struct {
	*Manager
	store store
	patch *patch
	root  string
	cwd   string // the run's directory in the tree, which stays even if it is emptied
	key   string
	into  string // see [receipt.Into]

	restoring   bool // the tree is the copy that the patch came from, so any link will do
	mayBeInTree bool // a tree that already has all of the patch is no conflict

	clashed  []change // see [publication.merge]
	steps    []change // removals, then writes
	removed  map[string]bool
	respelt  map[string][]string // see [respeltIn]
	unsynced map[string]bool     // the folders that have been written to
}

func (p *publication) file(name string) string { return p.path(stagingFolder, p.key, name) }
func (p *publication) claim() string           { return p.key + claimSuffix }

func (p *publication) staged(side string, i int) string { return p.file(side + "." + strconv.Itoa(i)) }

const (
	claimSuffix     = ".published"
	neighbourPrefix = ".pi-graph-"
)

// neighbour is where a file waits to be renamed if the scratch area is on another file system.
func (p *publication) neighbour(c change) string {
	return filepath.Join(p.root, parent(c.path), neighbourPrefix+digest(p.key + c.path)[:16])
}

// run publishes the patch, or carries on with a publication that was cut off. Once it
// has the tree's lock it cannot be cancelled, so that a cancel leaves no half of a patch.
func (p *publication) run(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	unlock, err := lock(waiting, p.root, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock()
	ctx = context.WithoutCancel(ctx)
	if !p.restoring {
		if err := p.finishOthers(); err != nil {
			return err
		}
	}
	asKept := p.patch
	p.setPatch(asKept)
	if exists(p.path(p.claim())) || exists(p.file("plan")) {
		if err := p.followReceipt(); err != nil {
			return err
		}
		if err := p.carryOn(); err != nil || exists(p.path(p.claim())) {
			return err
		}
		p.setPatch(asKept) // it was being taken back, and now has been
	}
	if p.mayBeInTree && !slices.ContainsFunc(p.steps, func(c change) bool { return !p.holds(c.path, c.new) }) {
		return p.finish()
	}
	if err := p.stage(ctx); err != nil {
		return errors.Join(err, removeAll(p.file("")))
	}
	return p.carryOn()
}

// setPatch says which patch to apply, and puts its changes in order.
func (p *publication) setPatch(applied *patch) {
	p.patch = applied
	p.steps = nil
	p.removed = map[string]bool{}
	p.unsynced = map[string]bool{}
	p.respelt = respeltIn(applied.changes)
	var writes []change
	for _, c := range applied.changes {
		if c.new.Mode == 0 {
			p.steps = append(p.steps, c)
			p.removed[c.path] = true
		} else {
			writes = append(writes, c)
		}
	}
	p.steps = append(p.steps, writes...)
}

// carryOn takes a publication that has been staged to its end: the claim, or else the tree as it was.
func (p *publication) carryOn() error {
	if exists(p.path(p.claim())) {
		return removeAll(p.file(""))
	}
	if exists(p.file("undo")) {
		return p.rollBack()
	}
	if err := p.apply(); err != nil {
		return errors.Join(err, p.rollBack())
	}
	return p.finish()
}

// holds reports whether the tree has a version at a path. A folder there counts as no
// file, and so does one that is spelt in the patch's other way.
func (p *publication) holds(path string, want version) bool {
	if len(p.misspelt(path)) > 0 {
		return want.Mode == 0
	}
	have, err := p.store.format.versionIn(p.root, path)
	if have.Mode.isDir() {
		have = version{}
	}
	return err == nil && have.is(want)
}

// fits reports whether a change can be made, once the patch's removals have been.
func (p *publication) fits(c change) bool {
	if !p.holds(c.path, c.old) {
		return false
	}
	if c.old.Mode != 0 || p.replacesItself(c.path) {
		return true
	}
	if blocked, m, _ := firstNonFolder(p.root, c.path); blocked != "" {
		return m == 0 || p.removed[blocked]
	}
	// A folder may be in the way, if the patch removes all the files in it.
	err := filepath.WalkDir(filepath.Join(p.root, c.path), func(file string, d fs.DirEntry, err error) error {
		rel, _ := within(p.root, file)
		if absent(err) || err == nil && (d.IsDir() || p.removed[rel]) {
			return nil
		}
		return fs.ErrExist
	})
	return err == nil
}

func conflict(paths ...string) error {
	return engine.Failf(engine.CodeWorkspaceConflict,
		"%s also changed in the working tree after the copy was made", listPaths(paths))
}

// stage checks every step and prepares both its sides, without touching the tree.
func (p *publication) stage(ctx context.Context) error {
	if err := p.merge(ctx); err != nil {
		return err
	}
	if err := removeAll(p.file("")); err != nil {
		return err
	}
	if err := os.MkdirAll(p.file(""), 0o700); err != nil {
		return err
	}
	if err := p.stageNewSides(ctx); err != nil {
		return err
	}
	if err := p.checkLinks(); err != nil {
		return err
	}
	if err := p.stageOldSides(); err != nil {
		return err
	}
	if !p.restoring {
		if err := p.saveReceipt(); err != nil {
			return err
		}
	}
	if err := p.point("stage"); err != nil {
		return err
	}
	return p.writePlan()
}

func (p *publication) stageNewSides(ctx context.Context) error {
	firstWrite := len(p.removed)
	var ids []string
	for _, c := range p.steps[firstWrite:] {
		ids = append(ids, c.new.ID)
	}
	return p.store.read(ctx, ids, func(i int, content io.Reader) error {
		step := firstWrite + i
		return create(p.staged("new", step), p.steps[step].new.Mode, content, false)
	})
}

func (p *publication) stageOldSides() error {
	for i, c := range p.steps {
		if c.old.Mode == 0 {
			continue
		}
		if err := duplicate(filepath.Join(p.root, c.path), p.staged("old", i), c.old.Mode, false); err != nil {
			return err
		}
	}
	return nil
}

// writePlan lists the folders that the steps will make. The plan gets its name only
// when all that was staged is durable, because from then on the tree may be touched.
func (p *publication) writePlan() error {
	made := map[string]bool{}
	var plan strings.Builder
	for _, c := range p.steps {
		if c.old.Mode != 0 {
			continue
		}
		blocked, _, _ := firstNonFolder(p.root, c.path)
		for dir := parent(c.path); blocked != "" && len(dir) >= len(blocked) && !made[dir]; dir = parent(dir) {
			made[dir] = true
			plan.WriteString(dir + "\x00")
		}
	}
	if err := syncFiles(p.file("")); err != nil {
		return err
	}
	if err := create(p.file("draft"), 0o600, strings.NewReader(plan.String()), true); err != nil {
		return err
	}
	if err := os.Rename(p.file("draft"), p.file("plan")); err != nil {
		return err
	}
	return cmp.Or(syncPath(p.file("")), syncPath(p.path(stagingFolder)), syncPath(p.path()))
}

// checkLinks follows each new link through the tree as it will be.
func (p *publication) checkLinks() error {
	step := make(map[string]int, len(p.steps))
	for i, c := range p.steps {
		step[c.path] = i
	}
	readlink := func(path string) string {
		file := filepath.Join(p.root, path)
		if i, changed := step[path]; changed {
			file = p.staged("new", i)
		} else if blocked, _, _ := firstNonFolder(p.root, path); blocked != "" {
			return ""
		}
		target, _ := os.Readlink(file)
		return target
	}
	escaping := slices.DeleteFunc(slices.Clone(p.steps), func(c change) bool {
		return !c.new.Mode.isLink() || !escapes(c.path, readlink)
	})
	if len(escaping) > 0 && !p.restoring {
		return engine.Failf(engine.CodeScopeViolation,
			"the symbolic link %s leads out of the working tree", listPaths(pathsOf(escaping)))
	}
	return nil
}

// apply takes the steps that have not been taken.
func (p *publication) apply() error {
	log, err := os.OpenFile(p.file("begun"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return err
	}
	begun := int(info.Size())
	for i, c := range p.steps {
		source := p.staged("new", i)
		p.markUnsynced(c.path) // perhaps in a process that died before it synced
		switch {
		case c.new.Mode == 0 && i < begun && !p.holds(c.path, c.old):
			continue // it was removed
		case c.new.Mode == 0 && i < begun-1 && p.isNewerThanPlan(c.path):
			continue // it was removed, and the user has put it back
		case c.new.Mode != 0 && !exists(source) && !exists(p.neighbour(c)):
			continue // it was renamed into place
		case c.new.Mode == 0 && p.holds(c.path, c.new) && begun > 0:
			continue // the log was behind when the power went
		case !p.fits(c):
			return conflict(c.path)
		}
		if _, err := log.WriteAt([]byte{'.'}, int64(i)); err != nil {
			return err
		}
		if err := p.point("step"); err != nil {
			return err
		}
		if err := p.put(c, c.new, source); err != nil {
			return err
		}
		if err := p.point("stepped"); err != nil {
			return err
		}
	}
	return p.sync()
}

// isNewerThanPlan reports whether the file at a path is newer than the plan, and so is the user's.
// If it is not, a loss of power undid its removal.
func (p *publication) isNewerThanPlan(path string) bool {
	file, _ := lstat(filepath.Join(p.root, path))
	plan, _ := lstat(p.file("plan"))
	return file.Ctime > plan.Ctime
}

// markUnsynced notes the folders on the way to a path, any of which may be new.
func (p *publication) markUnsynced(path string) {
	for path != "" {
		path = parent(path)
		p.unsynced[filepath.Join(p.root, path)] = true
	}
}

// sync makes the steps so far durable.
func (p *publication) sync() error {
	defer clear(p.unsynced)
	folders := slices.Collect(maps.Keys(p.unsynced))
	return syncAll(slices.DeleteFunc(folders, func(dir string) bool { return !isFolder(dir) }))
}

// put makes a path hold the version that is staged at source, in one rename.
func (p *publication) put(c change, v version, source string) error {
	target := filepath.Join(p.root, c.path)
	dir := filepath.Dir(target)
	if v.Mode == 0 {
		return os.Remove(target)
	}
	if blocked, m, err := firstNonFolder(p.root, c.path); m != 0 || err != nil {
		return cmp.Or(err, conflict(blocked))
	}
	if err := cmp.Or(p.respell(c.path), os.MkdirAll(dir, 0o777)); err != nil {
		return err
	}
	removeEmpty(target)
	if exists(source) {
		if err := os.RemoveAll(p.neighbour(c)); err != nil { // a crash may have left part of one
			return err
		}
		err := p.rename(source, target)
		if !errors.Is(err, unix.EXDEV) {
			return err
		}
		// The source goes only when its copy is whole, so one of them is there until the step is done.
		if err := cmp.Or(duplicate(source, p.neighbour(c), v.Mode, true), syncPath(dir), p.point("cross")); err != nil {
			return err
		}
		if err := cmp.Or(os.Remove(source), p.point("crossed")); err != nil {
			return err
		}
	}
	return os.Rename(p.neighbour(c), target)
}

// removeEmpty removes a folder that holds nothing but folders.
func removeEmpty(dir string) {
	if !isFolder(dir) {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		removeEmpty(filepath.Join(dir, e.Name()))
	}
	_ = unix.Rmdir(dir) // if it stays, what needed its place fails
}

// rollBack restores the paths that still hold exactly what was written to them.
func (p *publication) rollBack() error {
	plan, err := os.ReadFile(p.file("plan"))
	if absent(err) {
		return removeAll(p.file("")) // only that was left to do
	}
	begun, _ := lstat(p.file("begun"))
	err = cmp.Or(err, writeFiles(p.file(""), map[string]string{"undo": ""}), syncPath(p.file("")))
	if err != nil {
		return fmt.Errorf("the rollback is incomplete: %w", err)
	}
	var stuck []string
	for i, c := range slices.Backward(p.steps) {
		// After a loss of power the log may be behind the writes.
		if i >= int(begun.Size) && (c.new.Mode == 0 || exists(p.staged("new", i))) {
			continue
		}
		p.markUnsynced(c.path)
		failure := p.point("undo")
		untaken := c.new.Mode != 0 && exists(p.staged("new", i))
		if failure == nil && !untaken && p.holds(c.path, c.new) {
			failure = p.put(c, c.old, p.staged("old", i))
		}
		if failure != nil {
			stuck = append(stuck, c.path)
			err = failure
		} else if blocked, _, _ := firstNonFolder(p.root, c.path); blocked == "" {
			_ = os.Remove(p.neighbour(c)) // there only if the step was cut short
		}
	}
	made := records(string(plan), "\x00")
	slices.Sort(made)
	for _, dir := range slices.Backward(made) {
		p.removeIfEmpty(dir)
	}
	if err != nil {
		return fmt.Errorf("the rollback is incomplete, and %s may still hold its changes: %w", listPaths(stuck), err)
	}
	if err := p.sync(); err != nil {
		return fmt.Errorf("the rollback is incomplete: %w", err)
	}
	return cmp.Or(os.Remove(p.file("plan")), removeAll(p.file("")))
}

func (p *publication) removeIfEmpty(dir string) bool {
	blocked, _, _ := firstNonFolder(p.root, dir)
	return dir != p.cwd && blocked == "" && unix.Rmdir(filepath.Join(p.root, dir)) == nil
}

// finish removes the folders that were emptied, as Git would, and makes the claim.
func (p *publication) finish() error {
	for _, c := range slices.Backward(p.steps[:len(p.removed)]) {
		for dir := parent(c.path); dir != ""; dir = parent(dir) {
			if !p.removeIfEmpty(dir) && exists(filepath.Join(p.root, dir)) {
				break
			}
		}
	}
	if err := p.point("claim"); err != nil {
		return err
	}
	if !p.restoring {
		if err := p.makeClaim(); err != nil {
			return fmt.Errorf("its changes were published, but that could not be recorded: %w", err)
		}
	}
	return cmp.Or(p.point("claimed"), removeAll(p.file("")))
}

// makeClaim records that the publication is done. The patch that a merge made is then published too.
func (p *publication) makeClaim() error {
	claims := []string{p.claim()}
	if len(p.patch.merged) > 0 {
		claims = []string{strings.TrimSuffix(filepath.Base(p.patch.file), ".patch") + claimSuffix, p.claim()}
	}
	for _, name := range claims {
		if err := p.files.Put(scratchArea, name, strings.NewReader(p.root+"\n")); err != nil {
			return err
		}
	}
	return nil
}
