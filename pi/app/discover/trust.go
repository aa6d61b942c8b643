package discover

// This file reads and records consent. Pi's trust.json is only read: a yes
// there also lets Pi run the project's extensions, which is more than we ask.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Decision is what a person has said about a project.
type Decision string

// The decisions. Only Yes lets a project's graphs be discovered.
const (
	Undecided Decision = "undecided"
	Yes       Decision = "yes"
	No        Decision = "no"
)

// Trust is a decision and the file that records it.
type Trust struct {
	Decision Decision
	File     string
}

func (s Site) ownTrustFile() string { return filepath.Join(s.AgentDir, "pi-graph-trust.json") }

// Trust returns the decision on a project. In each of Pi's file and ours the
// nearest entry counts, and a no in either wins.
func (s Site) Trust(project string) (Trust, error) {
	trust := Trust{Decision: Undecided}
	for _, file := range []string{filepath.Join(s.AgentDir, "trust.json"), s.ownTrustFile()} {
		entries, err := readTrust(file)
		if err != nil {
			return Trust{}, err
		}
		switch nearest(entries, project) {
		case No:
			return Trust{No, file}, nil
		case Yes:
			trust = Trust{Yes, file}
		}
	}
	return trust, nil
}

// SetTrust records a person's answer about a project.
func (s Site) SetTrust(project string, yes bool) error {
	file := s.ownTrustFile()
	if err := os.MkdirAll(s.AgentDir, 0o700); err != nil {
		return err
	}
	lock := flock.New(file + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	entries, err := readTrust(file)
	if err != nil {
		return err
	}
	text := entries.With(canonical(project), state.Bool(yes)).Indented() + "\n"
	return engine.DirFiles(s.AgentDir).Put("", filepath.Base(file), strings.NewReader(text))
}

func nearest(entries state.Value, project string) Decision {
	for dir := range upwards(canonical(project)) {
		entry := entries.Get(dir)
		switch {
		case state.Equal(entry, state.Bool(true)):
			return Yes
		case state.Equal(entry, state.Bool(false)):
			return No
		}
	}
	return Undecided
}

func canonical(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved
	}
	return dir
}

// readTrust fails on a file that it cannot understand, which might hold a no.
func readTrust(file string) (state.Value, error) {
	f, err := os.Open(file)
	if errors.Is(err, fs.ErrNotExist) {
		return state.Object(), nil
	} else if err != nil {
		return state.Value{}, err
	}
	defer f.Close()
	var entries state.Value
	data, err := state.ReadText(f)
	if err == nil {
		entries, err = state.Parse(data)
	}
	if err == nil {
		err = entries.Decode(new(map[string]*bool))
	}
	if err != nil {
		return state.Value{}, fmt.Errorf("%s: want an object that maps folders to true or false: %w", file, err)
	}
	return entries, nil
}
