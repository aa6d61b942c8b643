package journal

// This file claims, keeps and observes leases.

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal/control"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
)

// Liveness says whether a process is executing a run.
type Liveness string

// The kinds of liveness.
const (
	Idle    Liveness = "idle"    // the run has paused or ended
	Live    Liveness = "live"    // a process holds its lease
	Stalled Liveness = "stalled" // that process exists, but let the lease expire; a claim replaces it
	Crashed Liveness = "crashed" // its status is running, and no process holds it
)

// A Holder is the process that has a run's lease.
type Holder struct {
	// PID is its id, as it sees it.
	PID int
	// Expires is when it can be replaced, unless it renews its lease first.
	Expires time.Time
	// Control reaches its socket, to answer the run's gates, cancel it or read its live output.
	Control control.Client
}

// Liveness returns the liveness of a run with this holder, which may be nil, and the given status.
func (h *Holder) Liveness(status engine.Status) Liveness {
	switch {
	case h != nil && time.Now().Before(h.Expires):
		return Live
	case h != nil:
		return Stalled
	case status == engine.Running:
		return Crashed
	}
	return Idle
}

// Holder returns the process that holds a run, or nil. Ask before reading the
// run's status, or one that ends in between will seem to have crashed.
func (j *Journal) Holder(id string) (*Holder, error) {
	p, err := j.place(id)
	if err != nil {
		return nil, err
	}
	_, h, err := p.latest()
	return h, err
}

// latest returns the run's latest epoch, or 0, and its holder, or nil.
func (p place) latest() (int, *Holder, error) {
	f, epoch, err := p.openLatest()
	if f == nil {
		return 0, nil, err
	}
	defer f.Close()
	h, err := p.holderOf(f)
	return epoch, h, fault(err)
}

// openLatest opens the run's latest segment. The file is nil if there is none.
func (p place) openLatest() (vfs.File, int, error) {
	epochs, err := p.epochs()
	if err != nil || len(epochs) == 0 {
		return nil, 0, err
	}
	f, err := p.disk.Open(p.segment(epochs[0]))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	return f, epochs[0], fault(err)
}

// holderOf returns the process that has one of the run's segments locked, or nil.
func (p place) holderOf(f vfs.File) (*Holder, error) {
	locked, err := f.Locked()
	if !locked {
		return nil, err
	}
	h, err := readHeader(f)
	if err != nil {
		return nil, err
	}
	_, renewed, err := f.Stat()
	return &Holder{
		PID:     h.PID,
		Expires: renewed.Add(time.Duration(h.LeaseMs) * time.Millisecond),
		Control: control.Client{Path: p.socket(h.Token)},
	}, err
}

// socket returns the path of the socket of the holder with this token. Each holder
// has its own, so one that was replaced cannot take or remove its successor's. The
// name is short, since a long path needs a detour.
func (p place) socket(token string) string {
	return filepath.Join(p.logs(), fmt.Sprintf("%08x%s", crc32.ChecksumIEEE([]byte(token)), socketSuffix))
}

const (
	socketSuffix = ".sock"
	tempSuffix   = ".tmp"
	// watchEvery is how soon a holder learns that it was replaced or deleted.
	watchEvery = 100 * time.Millisecond
)

// A lease is the right to append to one segment.
type lease struct {
	place
	file       vfs.File
	path, next string // of the segment, and of the one that would fence it

	token string // of the segment's header

	serving sync.Mutex
	server  *control.Server // nil until the run is to be executed

	// stopped is done when the lease is lost or released, and on a cancel that no execution takes.
	stopped context.Context
	stop    context.CancelCauseFunc
	done    chan struct{} // closed by release
	watched chan struct{} // closed when watch returns
}

// acquire claims the next epoch in the run's folder, and returns the length of
// the header that it wrote. The error matches [fs.ErrNotExist] if the folder is gone.
func (p place) acquire() (*lease, int64, error) {
	h := header{
		Format:  formatName,
		Version: FormatVersion,
		Token:   rand.Text(),
		PID:     os.Getpid(),
		LeaseMs: p.lease.Milliseconds(),
	}
	payload, err := json.Marshal(h)
	if err != nil {
		return nil, 0, err
	}
	data := append(beginRecord(nil), payload...)
	frame(data, kindHeader, 0, 0)

	// The file is made before the epochs are listed, and beside them, so that the
	// link fails if the run is deleted in between, even if its id is used again.
	temp := filepath.Join(p.logs(), h.Token+".claim")
	f, err := p.disk.Create(temp)
	if err != nil {
		return nil, 0, err
	}
	defer p.discard(temp)
	epoch, err := p.link(f, temp, data)
	if err != nil {
		f.Close()
		return nil, 0, err
	}
	l := &lease{
		place:   p,
		file:    f,
		path:    p.segment(epoch),
		next:    p.segment(epoch + 1),
		token:   h.Token,
		done:    make(chan struct{}),
		watched: make(chan struct{}),
	}
	l.stopped, l.stop = context.WithCancelCause(context.Background())
	if epoch > 1 {
		l.sweep()
	}
	go l.watch()
	return l, int64(len(data)), nil
}

// link makes f, which is at temp, the run's next segment.
func (p place) link(f vfs.File, temp string, header []byte) (epoch int, err error) {
	if err := f.Lock(); err != nil {
		return 0, err
	}
	if _, err := f.WriteAt(header, 0); err != nil {
		return 0, err
	}
	epoch, h, err := p.latest()
	if err != nil {
		return 0, err
	}
	if h.Liveness("") == Live && !p.wasJustKilled(epoch) {
		return 0, engine.Failf(CodeLeaseHeld, "run %q is being executed by process %d", p.id, h.PID)
	}
	err = p.disk.Link(temp, p.segment(epoch+1))
	if errors.Is(err, fs.ErrExist) {
		return 0, engine.Failf(CodeLeaseHeld, "run %q has just been taken by another process", p.id)
	}
	return epoch + 1, err
}

// wasJustKilled waits a moment to see whether the holder of an epoch has just been
// killed. Its lock lasts until it has left the kernel, and until any child that
// it was starting has. A holder that stops cleanly meanwhile was a rival.
func (p place) wasJustKilled(epoch int) bool {
	f, err := p.disk.Open(p.segment(epoch))
	if err != nil {
		return false
	}
	defer f.Close()
	for pause := time.Millisecond; pause < 200*time.Millisecond; pause *= 2 {
		time.Sleep(pause)
		locked, err := f.Locked()
		if !locked {
			sealed, _ := p.readSeal(f)
			return err == nil && sealed == nil
		}
	}
	return false
}

// discard removes what nothing depends on, so that a failure only wastes space.
func (j *Journal) discard(path string) { _ = j.disk.Remove(path) }

// sweep removes the sockets of earlier holders, which one that was killed leaves behind. It
// also removes their temporary files, so that one that wakes cannot rename its mirror into place.
func (l *lease) sweep() {
	names, _ := l.list(l.logs())
	for _, name := range names {
		if strings.HasSuffix(name, tempSuffix) || strings.HasSuffix(name, socketSuffix) {
			l.discard(filepath.Join(l.logs(), name))
		}
	}
}

// check returns an error unless this is still the run's only writer.
func (l *lease) check() error {
	replaced, err := l.disk.Exists(l.next)
	if err != nil {
		return fault(err)
	}
	if replaced {
		return engine.Failf(CodeLeaseLost, "run %q was taken over by another process while this one was stalled", l.id)
	}
	there, err := l.file.IsAt(l.path)
	if err == nil && !there {
		return engine.Failf(CodeLeaseLost, "run %q was deleted or moved while it was running", l.id)
	}
	return fault(err)
}

// watch renews the lease, and looks for reasons to stop, until it is released.
func (l *lease) watch() {
	defer close(l.watched)
	renewEvery := max(l.lease/8, time.Millisecond)
	tick := time.NewTicker(min(renewEvery, watchEvery))
	defer tick.Stop()
	renewed := time.Now()
	for {
		select {
		case <-l.done:
			return
		case <-tick.C:
		}
		if err := l.check(); engine.HasCode(err, CodeLeaseLost) {
			l.stop(err)
			return
		}
		// The wall clock counts, since it runs on while the machine sleeps.
		now := time.Now().Round(0)
		if now.Sub(renewed).Abs() >= renewEvery && l.file.Touch() == nil {
			renewed = now
		}
	}
}

// serve returns the server of the holder's socket, which it starts on the first call.
func (l *lease) serve() *control.Server {
	l.serving.Lock()
	defer l.serving.Unlock()
	if l.server == nil {
		l.server = control.Listen(l.socket(l.token), func() { l.stop(context.Canceled) })
	}
	return l.server
}

// stopServing removes the holder's socket, if it has one.
func (l *lease) stopServing() {
	l.serving.Lock()
	defer l.serving.Unlock()
	if l.server != nil {
		l.server.Close()
	}
}

// release gives the lease up.
func (l *lease) release() error {
	close(l.done)
	<-l.watched
	l.stop(context.Canceled)
	return l.file.Close()
}
