package workspace

// This file keeps what each publication does, for the run's later ones to merge with.

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const receiptSuffix = ".receipt"

// A receipt describes a publication. It is durable before the tree is touched,
// and says what was done once the publication has its claim.
type receipt struct {
	Into   string // the id of the workspace that was published to, or "" for the user's tree
	Header string // of the patch as it was applied, which is another than the worker's after a merge
	File   string
	Merged []string
}

func (p *publication) saveReceipt() error {
	return p.save(p.key+receiptSuffix, receipt{p.into, p.patch.header("", digest("")), p.patch.file, p.patch.merged})
}

// receipt returns the patch that a publication applies, and to which tree.
// The patch is nil if the publication has staged nothing, or is of a release that kept no receipts.
func (m *Manager) receipt(key string) (applied *patch, into string, err error) {
	var r receipt
	if found, err := m.load(key+receiptSuffix, &r); err != nil || !found {
		return nil, "", err
	}
	applied, err = parsePatch(strings.NewReader(r.Header))
	if err != nil {
		return nil, "", err
	}
	applied.file = r.File
	applied.merged = r.Merged
	return applied, r.Into, nil
}

// followReceipt makes a publication that has begun go on with the merge that it made then.
func (p *publication) followReceipt() error {
	applied, _, err := p.receipt(p.key)
	if err != nil || applied == nil || len(applied.merged) == 0 {
		return err
	}
	merged := *p.patch
	merged.file = p.artifact(filepath.Base(applied.file)) // the data folder may have moved
	merged.changes = applied.changes
	merged.merged = applied.merged
	p.setPatch(&merged)
	return nil
}

// finishOthers ends the run's other publications to the same tree that a crash cut off.
// A merge must not build on half of one, which might yet be taken back.
func (p *publication) finishOthers() error {
	staged, _ := os.ReadDir(p.path(stagingFolder)) // missing before the first
	for _, folder := range staged {
		other := &publication{Manager: p.Manager, store: p.store, root: p.root, cwd: p.cwd, into: p.into}
		other.key = folder.Name()
		if other.key == p.key || !exists(other.file("plan")) {
			continue
		}
		applied, into, err := p.receipt(other.key)
		if err != nil {
			return err
		}
		if applied == nil || into != p.into {
			continue
		}
		other.setPatch(applied)
		if err := other.carryOn(); err != nil && exists(other.file("plan")) {
			// The error is not wrapped, since a conflict in it is none of this publication's.
			return fmt.Errorf("an earlier publication is half done: %s", err.Error())
		}
	}
	return nil
}

// A pastPublication is what a receipt says of a publication that has its claim, and so never changes.
type pastPublication struct {
	into    string
	changes []change
}

// history returns the changes that the run has published to some paths of a tree, in no order.
func (m *Manager) history(into string, paths map[string]bool) (map[string][]change, error) {
	files, err := os.ReadDir(m.path())
	if err != nil {
		return nil, err
	}
	history := map[string][]change{}
	for _, file := range files {
		key, claimed := strings.CutSuffix(file.Name(), claimSuffix)
		if !claimed {
			continue
		}
		past, err := m.pastPublication(key)
		if err != nil {
			return nil, err
		}
		for _, c := range past.changes {
			if past.into == into && paths[c.path] {
				history[c.path] = append(history[c.path], c)
			}
		}
	}
	return history, nil
}

func (m *Manager) pastPublication(key string) (pastPublication, error) {
	if known, ok := m.past.Load(key); ok {
		return known.(pastPublication), nil
	}
	applied, into, err := m.receipt(key)
	if err != nil || applied == nil {
		return pastPublication{}, err
	}
	past := pastPublication{into, applied.changes}
	m.past.Store(key, past)
	return past, nil
}
