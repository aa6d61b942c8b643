package live

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
)

type anyStore struct{ engine.Store }

func tapped(t *testing.T, root string) (*engine.Options, func()) {
	o := &engine.Options{Store: anyStore{}, Files: engine.DirFiles(root)}
	stop := Tap(o)
	t.Cleanup(stop)
	return o, stop
}

func await(t *testing.T, o *engine.Options, wanted engine.Instance) map[engine.Instance]Stream {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if streams := Read(o.Files, os.Getpid(), wanted); streams != nil {
			return streams
		}
	}
	t.Fatal("the channel never answered")
	return nil
}

func TestLateReaderGetsTheTextSoFar(t *testing.T) {
	for _, folder := range []string{"short", strings.Repeat("long ", 40)} {
		root := filepath.Join(t.TempDir(), folder)
		o, stop := tapped(t, root)
		o.Progress("a", engine.Progress{Text: "Let me look."})
		o.Progress("a", engine.Progress{Tool: "read"})
		o.Progress("a", engine.Progress{Text: "Café"})
		o.Progress("ended", engine.Progress{Text: "gone"})
		o.Observe(&engine.Event{Type: engine.NodeFailed, Instance: "ended"}, nil)
		if got := await(t, o, "a"); len(got) != 1 || got["a"] != (Stream{"Café", 16, "read"}) {
			t.Errorf("got %v", got)
		}
		dir := o.Files.Dir(journal.Scratch)
		for _, path := range []string{dir, socketPath(dir, os.Getpid())} {
			if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s is not private: %v, %v", path, info, err)
			}
		}
		stop()
		if left, _ := os.ReadDir(root); len(left) > 0 || Read(o.Files, os.Getpid(), "a") != nil {
			t.Errorf("the channel outlived the run: %v", left)
		}
	}
}

func TestFloodIsBoundedAndASilentReaderHoldsNothingUp(t *testing.T) {
	o, _ := tapped(t, t.TempDir())
	o.Progress("a", engine.Progress{Text: "€"})
	await(t, o, "")
	silent, err := reach(socketPath(o.Files.Dir(journal.Scratch), os.Getpid()), func(addr *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix("unix", nil, addr)
	})
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	for range 20 {
		o.Progress("a", engine.Progress{Text: strings.Repeat("€", 50000)})
	}
	for wanted, most := range map[engine.Instance]int{"a": MaxText, "b": glimpse} {
		if got := await(t, o, wanted)["a"]; got.Text != strings.Repeat("€", most/3) || got.Chars != 1000001 {
			t.Errorf("asking for %s gave %d bytes, of %d characters", wanted, len(got.Text), got.Chars)
		}
	}
}

func TestShortRunMakesNothing(t *testing.T) {
	root := t.TempDir()
	o, stop := tapped(t, root)
	o.Progress("a", engine.Progress{Text: "quick"})
	stop()
	time.Sleep(2 * delay)
	if left, _ := os.ReadDir(root); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
