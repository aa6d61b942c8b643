package journal

// This file follows a run as it is written.

import (
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
)

// A Follower keeps up with a run that another process may be executing. It holds
// nothing open, and is not safe for concurrent use.
type Follower struct {
	journal *Journal
	id      string
	run     *engine.Run
	at      position // how far run has read
	token   string   // of that segment
}

// Follow returns a follower that has read nothing yet.
func (j *Journal) Follow(id string) *Follower { return &Follower{journal: j, id: id} }

// Poll applies the events that were recorded since the last call, shows each to
// observe unless that is nil, and returns the run, which later calls change in
// place. While a run has one holder, a call costs only what is new.
//
// If what was shown no longer counts, because a fenced holder wrote it or the id
// now names another run, Poll starts over with a new Run and its RunStarted
// event. It also does so after an error, with which it returns the good prefix, or nil.
func (f *Follower) Poll(observe func(*engine.Event, *engine.Run)) (*engine.Run, error) {
	p, err := f.journal.place(f.id)
	if err != nil {
		return nil, err
	}
	records, ok := f.news(p)
	if ok {
		err = p.fold(f.run, p.decode(records), observe)
	} else {
		err = f.reread(p, observe)
	}
	run := f.run
	if err != nil {
		*f = Follower{journal: f.journal, id: f.id}
	}
	if run.Events == 0 {
		return nil, err
	}
	return run, err
}

// news returns the records that were added to the segment last read. It reports
// false if the log has to be read in full, which also reports any error.
func (f *Follower) news(p place) ([]record, bool) {
	file, epoch, _ := p.openLatest()
	if file == nil {
		return nil, false
	}
	defer file.Close()
	h, _ := readHeader(file) // one that cannot be read has no token
	if f.run == nil || epoch != f.at.Epoch || h.Token != f.token {
		return nil, false
	}
	// Look before reading what may be a long stretch of zeros.
	data, err := vfs.ReadAt(file, f.at.End, headSize)
	if (window{data: data}).used() > 0 {
		data, err = vfs.ReadFrom(file, f.at.End)
	}
	records, rest := window{data, f.at.End}.records()
	if err != nil || rest.attested() {
		return nil, false
	}
	records = slices.DeleteFunc(records, func(r record) bool { return r.kind != kindEvents })
	if len(records) > 0 {
		f.at.End = records[len(records)-1].end()
	}
	return records, true
}

// reread reads the whole log. It applies only what is new if the run that was shown
// is still a prefix of it, and otherwise starts over.
func (f *Follower) reread(p place, observe func(*engine.Event, *engine.Run)) error {
	l := p.read()
	if l.empty() {
		f.run = new(engine.Run)
		return p.absent()
	}
	unread := l.segments
	current := slices.IndexFunc(unread, func(s *segment) bool { return s.token == f.token && s.End >= f.at.End })
	if current >= 0 && f.run != nil {
		unread = unread[current:]
		unread[0].events = slices.DeleteFunc(unread[0].events, func(r record) bool { return r.offset < f.at.End })
	} else {
		f.run = new(engine.Run)
	}
	for _, s := range unread {
		if err := p.fold(f.run, p.decode(s.events), observe); err != nil {
			return err
		}
		f.at = s.position
		f.token = s.token
	}
	return l.err
}
