package reuse

// This file has the list of a run's results, and moves it to the files of a rerun.

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
)

// A Ledger holds the results that a rerun may draw on. Its JSON is stored with the rerun.
type Ledger struct {
	// Of is the run that it was read from.
	Of string `json:"of"`
	// Retry is true if it is for a retry of that run's failures. See [ReadForRetry].
	Retry bool `json:"retry,omitzero"`
	// Redo is [Surroundings.Redo], which lasts as long as the rerun.
	Redo []engine.Instance `json:"redo,omitempty"`
	// Aside are the files that the states of the tree leave out.
	Aside   []string  `json:"aside,omitempty"`
	Results []*result `json:"results"`
	// Standing has the edits that the rerun is expected to reuse, each with the tree in which it is in place.
	Standing map[string]string `json:"standing,omitempty"`

	// Run is the earlier run, and files are its files. They are known only to the reader.
	Run   *engine.Run `json:"-"`
	files engine.Files
	retry *engine.Retry
}

// A Reader is [Read] or [ReadForRetry].
type Reader func(iter.Seq2[*engine.Event, error], engine.Files) (*Ledger, error)

// Read returns the results of a stored run, for a rerun.
func Read(events iter.Seq2[*engine.Event, error], files engine.Files) (*Ledger, error) {
	return newBook(files).read(events)
}

// leftOver returns the results that a rerun was given and did not come to. They are still of use after
// one that stopped early. And an effect must be remembered, so that it is not repeated unasked.
func leftOver(run *engine.Run, files engine.Files, effectAnew bool) ([]*result, error) {
	if run.Rerun == nil {
		return nil, nil
	}
	earlier, err := load(files, run.Rerun)
	if err != nil {
		return nil, err
	}
	var left []*result
	for _, r := range earlier.Results {
		if run.Taken()[r.ID] != nil || r.Status == engine.Failed || run.Status == engine.Completed && r.Kind != effect {
			continue
		}
		if r.InCopy {
			continue
		}
		if effectAnew && r.Kind == effect {
			r.Spoiled = "another effect has run since"
		}
		r.Foreign = r.Foreign || !earlier.Retry
		r.Pinned = false
		left = append(left, r)
	}
	return left, nil
}

// save puts the ledger among the files of the run that is to draw on it, with all the files that it names.
func (l *Ledger) save(to engine.Files) (*event.Rerun, error) {
	if err := l.copyFiles(to); err != nil {
		return nil, err
	}
	rerun := &event.Rerun{Of: l.Of, Results: "results-" + uuid.NewString() + ".json", Retry: l.Retry}
	if l.retry != nil {
		rerun.Failures = l.retry.Failures
		rerun.Tries = l.retry.Tries
	}
	data, err := json.Marshal(l)
	if err != nil {
		return nil, err
	}
	// A durable Put syncs the folder, and with it the links in there.
	return rerun, to.Put(engine.Threads, rerun.Results, bytes.NewReader(data))
}

// copyFiles gives a run the conversations of the results, under new names, and all of their run's artifacts.
func (l *Ledger) copyFiles(to engine.Files) error {
	if l.files.Dir(engine.Threads) == to.Dir(engine.Threads) {
		return nil
	}
	renamed := map[string]string{"": ""}
	for _, r := range l.Results {
		old := r.Conversation
		if _, done := renamed[old.ID]; !done {
			renamed[old.ID] = uuid.NewString()
			target := event.Conversation{ID: renamed[old.ID]}
			if err := share(l.files, to, engine.Threads, old.File(), target.File()); err != nil {
				return err
			}
		}
		r.Conversation.ID = renamed[old.ID]
	}
	artifacts, err := os.ReadDir(l.files.Dir(engine.Artifacts))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range artifacts {
		if name := entry.Name(); entry.Type().IsRegular() && name[0] != '.' {
			if err := share(l.files, to, engine.Artifacts, name, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// share gives a run a file of another. A hard link does, since an artifact never changes, and a conversation
// only grows and is never written through the link. A file that is gone only makes its result unusable.
func share(from, to engine.Files, area engine.Area, source, target string) error {
	source = filepath.Join(from.Dir(area), source)
	if err := os.Link(source, filepath.Join(to.Dir(area), target)); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	file, err := os.Open(source) // the first file of an area comes here too, and makes its folder
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return to.Put(area, target, file)
}

// load reads the ledger of a rerun. Without it the run cannot go on, since it might repeat effects.
func load(files engine.Files, rerun *event.Rerun) (*Ledger, error) {
	l := &Ledger{files: files}
	data, err := os.ReadFile(filepath.Join(files.Dir(engine.Threads), filepath.Base(rerun.Results)))
	if err == nil {
		err = json.Unmarshal(data, l)
	}
	if err != nil {
		return nil, fmt.Errorf("the results that it took over from run %q cannot be read: %w", rerun.Of, err)
	}
	return l, nil
}
