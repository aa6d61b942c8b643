package workspace

// This file keeps track of a run's copies, and of which workspace has which.

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/work"
)

// scratchArea is deleted with its run, and a fork does not copy it.
const scratchArea engine.Area = "scratch"

// What the scratch area holds, beside a record of each closed workspace and the claim of each publication.
const (
	copiesFolder  = "copies"
	storesFolder  = "stores"
	stagingFolder = "staging"
	poolFile      = "pool"
)

// These bound the copies that no worker is using.
const (
	maxIdle   = 4
	maxParked = 2
)

// A slot is one copy, in the folder copies/<Name>/<Base>.
type slot struct {
	Name, Base string
	Source     string   // the root that it was copied from
	Users      []string // the ids of workspaces; none if it is idle
	Ready      bool     // it has been handed to its users
	Shared     bool     // its users only read
	// Parked says that its user has been closed but may be opened again. Its
	// work is in a patch, so the copy may be taken for another.
	Parked bool
	// Collected says that its user is being closed, and that its work is in a record.
	Collected bool
	// SentBack is why its user was not closed after all, until that is opened again.
	SentBack *work.SendBack
	// Renewing says that it is being brought up to date for the same user, whose ignored files stay.
	Renewing bool
	// Behind has the files whose changes began from an older version than the baseline's. See [Manager.restoreAll].
	Behind map[string]version
	// Reserved says that only the thread that it is named after may have it.
	Reserved bool
	// Loans are the folders that are only links to the source's. See lend.go.
	Loans []string
}

// renew has a copy brought up to date before its user goes on in it.
func (s *slot) renew() {
	s.Renewing = s.Renewing || s.Ready
	s.Ready = false
}

type pool struct{ Slots []*slot }

func (p *pool) find(match func(*slot) bool) *slot {
	if i := slices.IndexFunc(p.Slots, match); i >= 0 {
		return p.Slots[i]
	}
	return nil
}

func (p *pool) all(match func(*slot) bool) []*slot {
	return slices.DeleteFunc(slices.Clone(p.Slots), func(s *slot) bool { return !match(s) })
}

func (p *pool) of(id string) *slot {
	return p.find(func(s *slot) bool { return slices.Contains(s.Users, id) })
}

func idle(s *slot) bool { return len(s.Users) == 0 }

func (m *Manager) path(names ...string) string {
	return filepath.Join(append([]string{m.files.Dir(scratchArea)}, names...)...)
}

// tree returns the root of a copy. It follows no link that a worker may have put in its place.
func (m *Manager) tree(s *slot) string {
	return filepath.Join(resolveExisting(m.path()), copiesFolder, s.Name, s.Base)
}

// prepare makes the scratch area, and hides it from a repository that it may be in.
func (m *Manager) prepare() error {
	if exists(m.path(scratchMarker)) {
		return nil
	}
	if err := m.files.Put(scratchArea, ".gitignore", strings.NewReader("*\n")); err != nil {
		return err
	}
	return m.files.Put(scratchArea, scratchMarker, strings.NewReader(""))
}

// lockScratch keeps other goroutines and processes from changing the pool and the stores.
func (m *Manager) lockScratch(ctx context.Context) (unlock func(), err error) {
	m.scratch.Lock() // spares goroutines from polling
	release, err := lock(ctx, m.path(), unix.LOCK_EX)
	if err != nil {
		m.scratch.Unlock()
		return nil, err
	}
	return func() {
		release()
		m.scratch.Unlock()
	}, nil
}

// load decodes a file of the scratch area into v, and reports whether there is one.
func (m *Manager) load(name string, v any) (bool, error) {
	file, err := os.Open(m.path(name))
	if absent(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	return true, gob.NewDecoder(bufio.NewReader(file)).Decode(v)
}

// save encodes v into a file of the scratch area. It uses gob because paths need not be UTF-8.
func (m *Manager) save(name string, v any) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(v); err != nil {
		return err
	}
	return m.files.Put(scratchArea, name, &encoded)
}

func (m *Manager) readPool() (*pool, error) {
	p := &pool{}
	_, err := m.load(poolFile, p)
	return p, err
}

// slotOf returns the slot of a workspace that is open.
func (m *Manager) slotOf(id string) (*slot, error) {
	p, err := m.readPool()
	if err == nil && p.of(id) == nil {
		err = errCopyGone
	}
	return p.of(id), err
}

// addToList adds paths to a list, which is a file of the scratch area.
func (m *Manager) addToList(name string, paths ...string) error {
	if len(paths) == 0 {
		return nil
	}
	list, err := os.OpenFile(m.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = list.WriteString(strings.Join(paths, "\x00") + "\x00")
	return cmp.Or(err, list.Close())
}

// readList returns the paths in a list, sorted and each once.
func (m *Manager) readList(name string) ([]string, error) {
	list, err := os.ReadFile(m.path(name))
	if absent(err) {
		return nil, nil
	}
	paths := records(string(list), "\x00")
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// update changes the pool, and then removes the copies that are over its bounds.
func (m *Manager) update(ctx context.Context, change func(*pool)) error {
	unlock, err := m.lockScratch(ctx)
	if err != nil {
		return err
	}
	var surplus []*slot
	p, err := m.readPool()
	if err == nil {
		change(p)
		surplus = m.trim(p)
		err = m.save(poolFile, p)
	}
	// A slot's name may be used again at once, so its folder makes way before the slow work of removing it.
	for _, s := range surplus {
		if err == nil {
			err = m.moveAside(s)
		}
	}
	unlock()
	for _, s := range surplus {
		if err == nil {
			err = m.removeSlot(s)
		}
	}
	return err
}

// moveAside gives a slot that has left the pool a name that no other will get.
func (m *Manager) moveAside(s *slot) error {
	folder := m.path(copiesFolder, s.Name)
	if err := os.RemoveAll(m.path(s.baselineFile())); err != nil {
		return err
	}
	s.Name = rand.Text()
	if err := os.Rename(folder, m.path(copiesFolder, s.Name)); !absent(err) {
		return err
	}
	return nil
}

func (m *Manager) removeSlot(s *slot) error {
	return cmp.Or(os.RemoveAll(m.path(s.baselineFile())), removeAll(m.path(copiesFolder, s.Name)))
}

// trim keeps the pool within its bounds, and returns the slots that it took out.
func (m *Manager) trim(p *pool) (surplus []*slot) {
	parked := p.all(func(s *slot) bool {
		// A workspace inside it that was cut off still borrows its Git objects.
		return s.Parked && p.find(func(inner *slot) bool { return !idle(inner) && inner.Source == m.tree(s) }) == nil
	})
	for _, s := range parked[:max(0, len(parked)-maxParked)] {
		s.Users = nil
		s.Parked = false
	}
	if spare := p.all(idle); len(spare) > maxIdle {
		surplus = spare[:len(spare)-maxIdle] // the oldest, which may be reserved for threads that are over
	}
	p.Slots = slices.DeleteFunc(p.Slots, func(s *slot) bool { return slices.Contains(surplus, s) })
	return surplus
}

// updateSlot changes the slot of a workspace, if it has one.
func (m *Manager) updateSlot(ctx context.Context, id string, change func(*slot)) error {
	return m.update(ctx, func(p *pool) {
		if s := p.of(id); s != nil {
			change(s)
		}
	})
}

// acquire gives a workspace a slot, its own if it has one, and makes a change to it.
func (m *Manager) acquire(
	ctx context.Context, w *engine.Workspace, source string, change func(*slot),
) (s *slot, err error) {
	var last record
	if _, err := m.load(recordFile(w.ID), &last); err != nil {
		return nil, err
	}
	err = m.update(ctx, func(p *pool) {
		s = p.of(w.ID)
		if s == nil {
			s = p.vacant(w.Thread, last.Slot, source)
			*s = slot{Name: s.Name, Base: s.Base, Reserved: s.Reserved, Source: source, Users: []string{w.ID}}
			s.Shared = mayShare(w)
		}
		change(s)
		s.Parked = false
	})
	return s, err
}

// vacant returns an idle slot or a new one, for a copy of source. An agent remembers the paths
// that it has seen, so a thread always gets the same, and a workspace the last that it had if it can.
func (p *pool) vacant(thread, last, source string) *slot {
	const nameLength = 10
	// The copy's folder has the name of the source's, which some tools go by.
	base := cmp.Or(strings.Trim(filepath.Base(source), "/"), "root")
	wanted := last
	if thread != "" {
		wanted = digest(thread + "/" + base)[:nameLength]
	}
	s := p.find(func(s *slot) bool { return s.Name == wanted })
	switch {
	case wanted != "" && s == nil:
		s = &slot{Name: wanted, Base: base, Reserved: thread != ""}
		p.Slots = append(p.Slots, s)
		return s
	case s != nil && s.Base == base && (idle(s) || s.Reserved && s.Parked):
		return s
	}
	free := func(s *slot) bool { return idle(s) && !s.Reserved }
	sameSource := p.find(func(s *slot) bool { return free(s) && s.Source == source })
	sameName := p.find(func(s *slot) bool { return free(s) && s.Base == base })
	s = cmp.Or(sameSource, sameName)
	if s == nil {
		s = &slot{Name: strings.ToLower(rand.Text()[:nameLength]), Base: base}
		p.Slots = append(p.Slots, s)
	}
	return s
}

// release takes a workspace's slot from it, or only parks it.
func (m *Manager) release(ctx context.Context, id string, park bool) error {
	return m.updateSlot(ctx, id, func(s *slot) {
		s.Parked = park && s.Ready && !s.Shared
		s.Collected = false
		s.SentBack = nil
		if !s.Parked {
			s.Users = slices.DeleteFunc(s.Users, func(user string) bool { return user == id })
		}
	})
}
