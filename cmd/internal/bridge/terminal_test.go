package bridge_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/pi/pitest"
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
	tty.tmux("new-session", "-d", "-x", "90", "-y", "50", "pi")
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

func TestTerminal(t *testing.T) {
	w := newWorld(t)
	w.graph("slow", `, "description": "Takes its time"`,
		"first", reader("FIRST"),
		"sure", `"type": "human", "kind": "confirm", "prompt": "Sure?"`,
		"second", reader("SECOND"))
	w.script(runs("slow"), pitest.On("SECOND", pitest.Turn{Text: "**thinking** it over", Hold: "h"}))
	tty := w.terminal()

	tty.press("-l", "/pi-graph run s")
	tty.shows("Takes its time")
	tty.press("Tab")
	tty.shows("/pi-graph run slow")
	tty.press("Enter")
	tty.shows("sure asks: Sure?", "Yes", "? sure")
	tty.press("Escape") // closes the dialog, and no more
	tty.shows("slow interrupted", "!slow · step")

	tty.enter("/pi-graph run slow task")
	tty.shows("sure asks: Sure?")
	tty.press("Enter")
	screen := tty.shows("slow · step 3", "✓ first", "● second", "**thinking** it over")
	editorEnd := strings.LastIndex(screen, "────")
	w.is("the board is below the editor", strings.Index(screen, "slow · step") > editorEnd, true)
	tty.press("Escape")
	tty.shows("slow cancelled", "!slow · step")

	tty.enter("/new")
	tty.shows("!slow cancelled")
	tty.enter("CALL")
	tty.shows("sure asks: Sure?")
	tty.press("Enter")
	tty.shows("pi_graph_run", "**thinking** it over")
	tty.press("Escape")
	tty.shows("slow cancelled", "!slow · step")

	w.model.Release("h")
	tty.enter("/pi-graph run slow again")
	tty.shows("sure asks: Sure?")
	tty.press("Enter")
	tty.shows("slow completed", "**thinking** it over", "!slow · step") // not read as Markdown

	w.repository()
	stall := pitest.On("Implement the change", pitest.Turn{Text: "editing", Hold: "never"})
	w.model.Script(slices.Insert(workers(), 0, stall)...)
	tty.enter("ulw Fix it")
	tty.shows("lg:pre-mutation:", "● Implement", "editing")
	tty.press("Escape")
	tty.shows("cancelled: 1 finding", "!ulw · step")
	tty.enter("/tree")
	tty.shows("Session Tree")
	tty.press("C-l")
	tty.shows("[lg:post-discovery:", "[lg:pre-mutation:")
}
