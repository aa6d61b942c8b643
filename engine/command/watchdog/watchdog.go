// Package watchdog keeps child processes from outliving the program that
// started them, even when that program is killed with SIGKILL.
//
// A [Group] is a process group led by a small shell, the watchdog, which reads
// a pipe. When the last writer of the pipe is gone, the watchdog kills the group.
// A process is born into the group, so there is no moment at which it is
// unwatched. One of its descendants that starts a group or a session of its own
// is out of reach, unless that group is written to the pipe.
//
// A child that must not be killed at some moments can delay its end; see [NewDelayable].
package watchdog

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// A background group that touches the terminal is stopped, and would wait for
// ever. The watchdog gets the same signal, and ends the group instead.
//
// In a delayable group, $1 is the longest delay in seconds, and the descriptors
// 3 and 4 are the ends of the pipe of delays. A shell cannot ask whether a pipe
// is empty, so it writes a line of its own there and reads up to that.
const script = `
trap '' HUP INT QUIT TERM TSTP PIPE
end() {
	for id in $groups; do kill -s KILL -- "-$id"; done
	kill -s KILL 0
}
trap 'echo terminal; end' TTIN TTOU
groups=' '
echo
while read -r op id; do
	case "$op$groups" in
	+*) groups="$groups$id " ;;
	end*) break ;;
	-*" $id "*) groups="${groups%% $id *} ${groups#* $id }" ;;
	esac
done
[ "$1" ] || end
echo ending >&4
exec 4>&-
while read -r word <&3; do
	case $word in
	hold) held=yes ;;
	free) held= ;;
	ending)
		ending=yes
		if [ "$held" ]; then (sleep "$1"; end) & fi
		;;
	esac
	if [ "$ending" ] && [ ! "$held" ]; then break; fi
done
end`

// patience bounds the wait for a watchdog that has been stopped.
const patience = 5 * time.Second

// A Group is a watched process group for one child and its descendants.
type Group struct {
	// Pipe is the write end of the watchdog's input. The line "+ ID" adds another
	// process group to those it kills, and "- ID" takes it off again. To tie the
	// group to another process's life, pass Pipe to it and close this copy.
	Pipe *os.File
	// Delays is nil unless the group is delayable. Pass it to the child, and close this copy.
	Delays *os.File

	dog   *exec.Cmd
	delay time.Duration // the longest
	said  io.Reader     // an empty line once its traps are set, and a word if the terminal was used
	child int
}

// New starts a watchdog. The caller must call [Group.Close].
func New() (*Group, error) { return start(0) }

// NewDelayable is like [New]. After the child has written the line "hold" to
// [Group.Delays], the group is not killed until the child writes "free" or exits,
// or until the kill has been due for limit, which counts in whole seconds.
func NewDelayable(limit time.Duration) (*Group, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("start watchdog: %w", err)
	}
	defer r.Close()
	g, err := start(limit, r, w)
	if err != nil {
		w.Close()
		return nil, err
	}
	g.Delays = w
	return g, nil
}

// NewNamed is like [New], and makes the pipe at path, so that a process which is
// no child of this one can open it. [Group.End] does not wait for that process.
func NewNamed(path string) (*Group, error) {
	r, w, err := namedPipe(path)
	if err != nil {
		return nil, fmt.Errorf("start watchdog: %w", err)
	}
	return startOn(r, w, 0)
}

func namedPipe(path string) (r, w *os.File, err error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, nil, err
	}
	// Opening one end waits for the other, unless something has both open.
	both, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	defer both.Close()
	r, err = os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	w, err = os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		r.Close()
	}
	return r, w, err
}

// start starts a watchdog, which is delayable if it is given the two ends of a pipe of delays.
func start(delay time.Duration, delays ...*os.File) (*Group, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("start watchdog: %w", err)
	}
	return startOn(r, w, delay, delays...)
}

// startOn is start with the two ends of the watchdog's input, which it takes over.
func startOn(r, w *os.File, delay time.Duration, delays ...*os.File) (_ *Group, err error) {
	defer r.Close()
	g := &Group{Pipe: w, dog: exec.Command("/bin/sh", "-c", script, "pi-graph-watchdog"), delay: delay}
	if delays != nil {
		g.dog.Args = append(g.dog.Args, strconv.Itoa(int(delay.Seconds())))
		g.dog.ExtraFiles = delays
	}
	g.dog.Stdin = r
	g.dog.Dir = "/"
	g.dog.Env = []string{}
	g.dog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	g.said, err = g.dog.StdoutPipe()
	if err == nil {
		err = g.dog.Start()
	}
	if err != nil {
		w.Close()
		return nil, fmt.Errorf("start watchdog: %w", err)
	}
	if _, err := g.said.Read(make([]byte, 1)); err != nil {
		g.Close()
		return nil, fmt.Errorf("start watchdog: %w", err)
	}
	return g, nil
}

// Start starts cmd in the group. It may be called once.
func (g *Group) Start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.dog.Process.Pid}
	if err := cmd.Start(); err != nil {
		return err
	}
	// Some programs, such as timeout, move to a group of their own.
	g.child = cmd.Process.Pid
	fmt.Fprintln(g.Pipe, "+", g.child)
	return nil
}

// Signal sends sig to the child and its descendants, if any are left.
func (g *Group) Signal(sig syscall.Signal) {
	if g.child != 0 {
		_ = syscall.Kill(-g.child, sig)
	}
	_ = syscall.Kill(-g.dog.Process.Pid, sig)
}

// Close kills all that is watched, and waits for the watchdog. It reports
// whether the group had been ended before, for using the terminal.
func (g *Group) Close() (usedTerminal bool) {
	g.Pipe.Close()
	defer time.AfterFunc(g.delay+patience, func() { g.Signal(syscall.SIGKILL) }).Stop()
	said, _ := io.ReadAll(g.said)
	_ = g.dog.Wait()          // it always dies by its own signal
	g.Signal(syscall.SIGKILL) // in case something had killed the watchdog
	return len(said) > 0
}

// End is like [Group.Close], even if other processes still have the pipe open.
func (g *Group) End() {
	fmt.Fprintln(g.Pipe, "end")
	g.Close()
}
