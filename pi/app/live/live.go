// Package live lets another process see the output of attempts that are still
// running, which no journal holds.
//
// The executing process keeps the end of each attempt's output in memory, and
// answers questions about it on a Unix socket in the run's private folder. The
// socket appears only once something has been streaming for a moment. A run
// never waits for it, and goes on without it if it cannot be made.
package live

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
)

const (
	// MaxText is the most that is given of one attempt's text, in bytes.
	MaxText = 256 << 10
	// glimpse is how much is given of the attempts that were not asked for.
	glimpse  = 160
	delay    = 100 * time.Millisecond
	patience = time.Second
	prefix   = "live-"
)

// A Stream is the output of one running attempt.
type Stream struct {
	// Text is the end of what came since the last tool started.
	Text string `json:"text"`
	// Chars counts all the characters so far.
	Chars int    `json:"chars"`
	Tool  string `json:"tool,omitzero"` // the latest
}

type buffer struct {
	text  []byte
	chars int
	tool  string
}

type tap struct {
	dir string

	mu      sync.Mutex
	streams map[engine.Instance]*buffer
	timer   *time.Timer

	socket sync.Mutex // held while the disk is touched, which Progress must not wait for
	closed bool
	close  func()
}

// Tap changes the options of an execution so that [Read] can see its output,
// until stop is called. It does nothing for a run that is not stored.
func Tap(o *engine.Options) (stop func()) {
	if o.Store == nil || o.Files == nil {
		return func() {}
	}
	t := &tap{dir: o.Files.Dir(journal.Scratch), streams: map[engine.Instance]*buffer{}}
	observe, progress := o.Observe, o.Progress
	o.Observe = func(e *engine.Event, r *engine.Run) {
		switch e.Type {
		case engine.RunResumed:
			t.sweep()
		case engine.NodeFinished, engine.NodeFailed, engine.NodeStopped:
			t.mu.Lock()
			delete(t.streams, e.Instance)
			t.mu.Unlock()
		}
		if observe != nil {
			observe(e, r)
		}
	}
	o.Progress = func(in engine.Instance, p engine.Progress) {
		if t.add(in, p); progress != nil {
			progress(in, p)
		}
	}
	return t.stop
}

func (t *tap) add(in engine.Instance, p engine.Progress) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer == nil {
		t.timer = time.AfterFunc(delay, t.listen)
	}
	b := t.streams[in]
	if b == nil {
		b = &buffer{}
		t.streams[in] = b
	}
	b.chars += utf8.RuneCountInString(p.Text)
	if b.text = append(b.text, end(p.Text, MaxText)...); len(b.text) > 2*MaxText {
		b.text = append(b.text[:0], end(b.text, MaxText)...)
	}
	if p.Tool != "" {
		b.tool, b.text = p.Tool, b.text[:0]
	}
}

// end returns the whole characters among the last n bytes of text.
func end[T string | []byte](text T, n int) T {
	from := max(0, len(text)-n)
	for from > 0 && from < len(text) && !utf8.RuneStart(text[from]) {
		from++
	}
	return text[from:]
}

func (t *tap) stop() {
	t.socket.Lock()
	defer t.socket.Unlock()
	if t.closed = true; t.close != nil {
		t.close()
	}
}

// sweep removes the dead sockets of holders that were killed.
func (t *tap) sweep() {
	entries, _ := os.ReadDir(t.dir)
	for _, e := range entries {
		if e.Type() == os.ModeSocket && strings.HasPrefix(e.Name(), prefix) {
			os.Remove(filepath.Join(t.dir, e.Name()))
			os.Remove(t.dir) // unless more is in it
		}
	}
}

func (t *tap) listen() {
	t.socket.Lock()
	defer t.socket.Unlock()
	if t.closed || os.MkdirAll(t.dir, 0o700) != nil {
		return
	}
	path := socketPath(t.dir, os.Getpid())
	l, err := reach(path, func(addr *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", addr) })
	t.close = func() {
		if l != nil {
			l.Close()
		}
		os.Remove(path)
		os.Remove(t.dir) // unless workspaces are in it
	}
	if err != nil {
		return
	}
	l.SetUnlinkOnClose(false)
	if os.Chmod(path, 0o600) == nil {
		go t.serve(l)
	}
}

// serve answers one reader at a time, so readers cannot use up memory.
func (t *tap) serve(l net.Listener) {
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, say
			time.Sleep(patience)
			continue
		}
		// A reader that is slow or gone misses this answer, and no more.
		_ = conn.SetDeadline(time.Now().Add(patience))
		if wanted, err := io.ReadAll(io.LimitReader(conn, 1<<16)); err == nil {
			_ = json.MarshalWrite(conn, t.snapshot(engine.Instance(wanted)), jsontext.AllowInvalidUTF8(true))
		}
		conn.Close()
	}
}

func (t *tap) snapshot(wanted engine.Instance) map[engine.Instance]Stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := make(map[engine.Instance]Stream, len(t.streams))
	for in, b := range t.streams {
		n := glimpse
		if in == wanted {
			n = MaxText
		}
		all[in] = Stream{string(end(b.text, n)), b.chars, b.tool}
	}
	return all
}

// Read asks process pid, which executes the run that has these files, what its
// attempts have put out. Of all but the wanted one it gives only a line's worth
// of text. It returns nil if the process has nothing to say, or does not answer.
func Read(files engine.Files, pid int, wanted engine.Instance) (streams map[engine.Instance]Stream) {
	path := socketPath(files.Dir(journal.Scratch), pid)
	if _, err := os.Lstat(path); err != nil {
		return nil
	}
	conn, err := reach(path, func(addr *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, addr) })
	if err != nil {
		return nil
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience)) // it fails only if conn is closed
	if _, err = io.WriteString(conn, string(wanted)); err != nil || conn.CloseWrite() != nil || json.UnmarshalRead(conn, &streams) != nil {
		return nil
	}
	return streams
}

func socketPath(dir string, pid int) string { return filepath.Join(dir, prefix+strconv.Itoa(pid)) }

// reach calls open with the address of a socket. If its path is too long for an
// address, that goes through a short-lived link to its folder.
func reach[T any](path string, open func(*net.UnixAddr) (*T, error)) (*T, error) {
	const longest = 103 // on macOS
	if len(path) > longest {
		temp, err := os.MkdirTemp("/tmp", "pi-graph-") // $TMPDIR may be as long
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(temp)
		link := filepath.Join(temp, "run")
		if err := os.Symlink(filepath.Dir(path), link); err != nil {
			return nil, err
		}
		path = filepath.Join(link, filepath.Base(path))
	}
	return open(&net.UnixAddr{Name: path, Net: "unix"})
}
