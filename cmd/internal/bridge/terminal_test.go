package bridge_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A terminal is Pi's own interface, in a tmux of its own.
type terminal struct {
	*world
	socket string
}

func (w *world) terminal() *terminal {
	if _, err := exec.LookPath("tmux"); err != nil && os.Getenv("CI") == "true" {
		w.Fatal(err)
	} else if err != nil {
		w.Skip("this test needs tmux, from your system's packages")
	}
	dir, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	w.check(err)
	tty := &terminal{w, filepath.Join(dir, "s")}
	w.env = append(w.env, "LANG=C.UTF-8")
	tty.tmux("new-session", "-d", "-x", "90", "-y", "50", "pi; exec env PS1='shell> ' sh")
	w.Cleanup(func() {
		var pid int
		_, err := fmt.Sscan(tty.tmux("display-message", "-p", "#{pid}"), &pid)
		w.check(err)
		processes := w.descendants(pid)
		tty.tmux("kill-server")
		w.awaitGone(processes)
		os.RemoveAll(dir)
	})
	tty.shows("pi-graph", "small")
	return tty
}

func (tty *terminal) tmux(args ...string) string {
	tty.Helper()
	return tty.shell(append([]string{"tmux", "-u", "-f", os.DevNull, "-S", tty.socket}, args...)...)
}

func (tty *terminal) press(keys ...string) { tty.tmux(append([]string{"send-keys"}, keys...)...) }

// enter types a line. The space at its end closes any completion.
func (tty *terminal) enter(line string) {
	tty.tmux("set-buffer", line+" ")
	tty.tmux("paste-buffer", "-p")
	tty.shows(line)
	tty.press("Enter")
}

// shows waits for a screen that has the parts, and lacks those that start with "!".
func (tty *terminal) shows(parts ...string) (screen string) {
	tty.Helper()
	defer func() { tty.Log(parts, "\n", strings.TrimSpace(screen)) }()
	tty.await(fmt.Sprint(parts), func() bool {
		screen = tty.tmux("capture-pane", "-p")
		for _, part := range parts {
			if text, absent := strings.CutPrefix(part, "!"); strings.Contains(screen, text) == absent {
				return false
			}
		}
		return true
	})
	return screen
}
