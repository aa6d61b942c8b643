package watchdog_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine/command/watchdog"
)

func TestDelayedKill(t *testing.T) {
	const patient = time.Minute
	for name, c := range map[string]struct {
		limit         time.Duration
		before, after string // what the child does around the start of Close
		want          string // what it still gets to print
	}{
		"never held":  {patient, ":", "sleep 20; echo late", ""},
		"freed":       {patient, "echo hold >&3; echo free >&3", "sleep 20; echo late", ""},
		"held":        {patient, "echo hold >&3", "sleep 1; echo saved; echo free >&3; sleep 20; echo late", "saved\n"},
		"exits held":  {patient, "echo hold >&3", "sleep 1; echo saved", "saved\n"},
		"never freed": {time.Second, "echo hold >&3", "sleep 5; echo late", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group, err := watchdog.NewDelayable(c.limit)
			if err != nil {
				t.Fatal(err)
			}
			child := exec.Command("/bin/sh", "-c", c.before+"; echo; "+c.after)
			child.ExtraFiles = []*os.File{group.Delays}
			pipe, err := child.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			if err := group.Start(child); err != nil {
				t.Fatal(err)
			}
			group.Delays.Close()
			printed := bufio.NewReader(pipe)
			if _, err := printed.ReadByte(); err != nil {
				t.Fatal(err)
			}
			start := time.Now()
			group.Close()
			rest, _ := io.ReadAll(printed)
			_ = child.Wait()
			if took := time.Since(start); string(rest) != c.want || took >= patient {
				t.Errorf("printed %q in %v, want %q", rest, took, c.want)
			}
		})
	}
}
