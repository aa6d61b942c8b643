// Wide times every command of the built binary on inputs of many shapes, each
// at a usual size and at ten times that, and prints a table:
//
//	go -C testdata/bench run ./wide
//
// It needs Git and Pi on PATH. Growth is that of processor time, so about 10 is
// linear, less is mostly start-up, and 100 is quadratic. The child that runs
// Starlark is not waited for, so it counts only toward wall time.
package main

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pi-graph/pigraph/pi/pitest"
)

// A shape is a kind of input, and the commands that are timed on it, in order.
type shape struct {
	name  string // with %d for the size
	usual int
	setUp func(p *place, n int)
	// A command is pi-graph's arguments, or "GET" and a route of the viewer.
	// It must exit with 0, or with the code that follows a "!".
	commands []string
}

// A place is a scratch home, with a model that answers at once.
type place struct {
	binary, dir string
	env         []string
	reply       string // the model's
	err         error  // of setting up
}

type cost struct {
	wall, cpu time.Duration
	memory    int64 // the peak of the largest process
}

func main() {
	only := flag.String("only", "", "a pattern for the names of the inputs to time")
	keep := flag.String("keep", "", "a new folder to leave the inputs and runs in, for profiling")
	flag.Parse()
	if err := measure(*only, *keep); err != nil {
		log.Fatal(err)
	}
}

func measure(only, scratch string) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if scratch == "" {
		scratch, err = os.MkdirTemp("", "pi-graph-wide-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
	}
	scratch, err = filepath.Abs(scratch)
	if err != nil {
		return err
	}
	binary := filepath.Join(scratch, "pi-graph")
	build := exec.Command("go", "-C", "../..", "build", "-o", binary, "./cmd/pi-graph")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	fmt.Println("| Input | Command | Wall, ms | CPU, ms | MB | 10x: wall, ms | CPU, ms | MB | Growth |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|--:|")
	var failures []error
	for _, s := range shapes {
		title := fmt.Sprintf(s.name, s.usual)
		if !chosen.MatchString(title) {
			continue
		}
		usual, err := s.measure(binary, scratch, s.usual)
		large, largeErr := s.measure(binary, scratch, 10*s.usual)
		if err = cmp.Or(err, largeErr); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", title, err))
		}
		for i := range min(len(usual), len(large)) {
			command, _, _ := strings.Cut(s.commands[i], " !")
			growth := large[i].cpu.Seconds() / usual[i].cpu.Seconds()
			fmt.Printf("| %s | `%s` | %s | %s | %.1f |\n", title, command, usual[i], large[i], growth)
			title = ""
		}
	}
	return errors.Join(failures...)
}

func (c cost) String() string {
	return fmt.Sprintf("%d | %d | %d", c.wall.Milliseconds(), c.cpu.Milliseconds(), c.memory/1e6)
}

// measure returns the costs of the commands, up to the first that fails.
func (s shape) measure(binary, scratch string, n int) (costs []cost, err error) {
	folder := strings.ReplaceAll(fmt.Sprintf(s.name, n), " ", "-")
	p := &place{binary: binary, dir: filepath.Join(scratch, folder, "work"), reply: "A reply that is long enough."}
	model := pitest.NewServer(pitest.Rule{Func: func(pitest.Request) pitest.Turn { return pitest.Say(p.reply) }})
	defer model.Close()
	p.env, p.err = model.Env(filepath.Dir(p.dir))
	s.setUp(p, n)
	if p.err != nil {
		return nil, p.err
	}
	for _, command := range s.commands {
		c, err := p.time(command)
		if err != nil {
			return costs, fmt.Errorf("%s, at size %d: %w", command, n, err)
		}
		costs = append(costs, c)
	}
	return costs, nil
}

func (p *place) time(command string) (cost, error) {
	command, code, _ := strings.Cut(command, " !")
	run := (*exec.Cmd).Run
	if route, ok := strings.CutPrefix(command, "GET "); ok {
		command, run = "view --port 0", func(cmd *exec.Cmd) error { return get(cmd, route) }
	}
	var stderr strings.Builder
	cmd := p.command(p.binary, strings.Fields(command)...)
	cmd.Stderr = &stderr
	start := time.Now()
	err := run(cmd)
	wall, ended := time.Since(start), cmd.ProcessState
	if code == "" && err != nil || code != "" && code != strconv.Itoa(ended.ExitCode()) {
		end := stderr.String()[max(0, stderr.Len()-1000):]
		return cost{}, errors.Join(err, fmt.Errorf("wanted exit status %s after:\n%s", cmp.Or(code, "0"), end))
	}
	memory := ended.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		memory <<= 10
	}
	return cost{wall, ended.UserTime() + ended.SystemTime(), memory}, nil
}

// get starts a viewer, asks it for one route with nothing cached, and stops it.
func get(viewer *exec.Cmd, route string) (err error) {
	stdout, err := viewer.StdoutPipe()
	if err != nil {
		return err
	}
	if err := viewer.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, viewer.Process.Signal(os.Interrupt), viewer.Wait()) }()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return err
	}
	address, err := url.Parse(strings.TrimSpace(line))
	if err != nil {
		return err
	}
	path, query, _ := strings.Cut(route, "?")
	address.Path, address.RawQuery = path, address.RawQuery+"&"+query
	response, err := http.Get(address.String())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func (p *place) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

// do runs a command that is not timed.
func (p *place) do(program, args string) {
	if out, err := p.command(program, strings.Fields(args)...).CombinedOutput(); err != nil && p.err == nil {
		p.err = fmt.Errorf("%s %s: %w\n%s", program, args, err, out)
	}
}

func (p *place) write(name, text string) {
	name = filepath.Join(p.dir, name)
	p.err = cmp.Or(p.err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600))
}
