package main

// This file measures what the disk alone takes for a job's records.

import (
	"errors"
	"os"
	"syscall"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/testdata/bench/internal/spec"
)

// A sizer is a store that notes how many bytes each sync covers.
type sizer struct {
	sizes   []int
	pending int
}

const recordHeader = 22 // see docs/durability.md

func (s *sizer) Append(events []engine.Event) error {
	s.pending += recordHeader
	for i := range events {
		line, err := engine.AppendEvent(nil, &events[i])
		if err != nil {
			return err
		}
		s.pending += len(line) + 1
	}
	return nil
}

func (s *sizer) Sync() error {
	s.sizes, s.pending = append(s.sizes, s.pending), 0
	return nil
}

// floor is a bare loop of write and sync, with records as large as pi-graph's.
// Zeroing the file first is not timed.
func floor(j spec.Job, zeroed bool) func(string) (result, error) {
	return func(dir string) (r result, err error) {
		p, err := prepareJob(j, effectNode)
		if err != nil {
			return r, err
		}
		records := &sizer{}
		p.options.Store = records
		if err := p.run(""); err != nil {
			return r, err
		}
		for _, size := range records.sizes {
			r.disk += int64(size)
		}
		file, err := os.Create(dir + "/log")
		if err != nil {
			return r, err
		}
		defer file.Close()
		data := make([]byte, r.disk)
		for at := 0; zeroed && at < len(data); at += os.Getpagesize() {
			if _, err := file.WriteAt(data[at:min(at+os.Getpagesize(), len(data))], int64(at)); err != nil {
				return r, err
			}
		}
		if err := file.Sync(); err != nil {
			return r, err
		}
		r.time, err = timed(func() error {
			for _, size := range records.sizes {
				_, err := file.Write(data[:size])
				if err := errors.Join(err, syncData(file)); err != nil {
					return err
				}
			}
			return nil
		})
		return r, err
	}
}

func settleDisk() { syscall.Sync() }
