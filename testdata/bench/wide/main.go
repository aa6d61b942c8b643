//go:build linux

// Wide times commands on inputs of many shapes, each at a usual size and at ten times that, and prints a table.
// Each command is given in three ways: to the built binary, to a Go program that uses pi/app, and to the real Pi
// with our extension.
//
//	go -C testdata/bench run ./wide
//
// It needs Linux, and Git, Node and Pi on PATH. Growth is that of processor time, in the front end where it
// is largest. So about 10 is linear, less is mostly start-up, and 100 is quadratic.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/testdata/bench/internal/procs"
)

// A shape is a kind of input, and the commands that are timed on it, in order.
type shape struct {
	name  string // with %d for the size
	usual int
	setUp func(p *place, n int)
	// A command is pi-graph's arguments; "GET" and a route of the viewer; or "SOURCE" and a file with the
	// Starlark of a one-off graph. pi-graph must exit with 0, or with the code that follows a "!".
	commands []string
}

type command struct {
	line     string
	exitCode int
}

func parse(text string) command {
	line, code, _ := strings.Cut(text, " !")
	exitCode, _ := strconv.Atoi(code) // 0 if there is none
	return command{line, exitCode}
}

// fails reports whether a command is to be refused, or its run to fail or be cancelled.
func (c command) fails() bool { return slices.Contains([]int{1, 2, 130}, c.exitCode) }

// A frontEnd is a way to give commands.
type frontEnd struct {
	name string
	// lacks matches the commands that it has no way to express.
	lacks *regexp.Regexp
	open  func(*place) (session, error)
}

// A session gives the commands of one place. Give returns an error unless the command ends as it should.
type session interface {
	give(command) error
	close() error
}

var frontEnds = []frontEnd{
	{"Command", regexp.MustCompile(`^SOURCE`), openCommand},
	{"Go", regexp.MustCompile(`^(GET|decompile|visualize)|^inspect.* --(full|inventory|json|replies)`), openService},
	{"Pi", regexp.MustCompile(`^(GET|compile|decompile|doctor|test)| --(detach|events|format|json)`), openPi},
}

func (f frontEnd) has(text string) bool { return !f.lacks.MatchString(text) }

func main() {
	only := flag.String("only", "", "a pattern for the names of the inputs to time")
	through := flag.String("through", "", "a pattern for the names of the front ends to use: Command, Go and Pi")
	keep := flag.String("keep", "", "a new folder to leave the inputs and runs in, for profiling")
	flag.Parse()
	if err := measure(*only, *through, *keep); err != nil {
		log.Fatal(err)
	}
}

func measure(only, through, scratch string) error {
	inputs, inputsErr := regexp.Compile(only)
	names, namesErr := regexp.Compile(through)
	err := cmp.Or(inputsErr, namesErr, procs.Adopt())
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
	binary, err := build(scratch)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(frontEnds, func(f frontEnd) bool { return !names.MatchString(f.name) })
	warmUp := shape{"warm-up of %d agent", 1, func(p *place, n int) { p.forEach(n, agent) }, []string{run}}
	if _, err := warmUp.measure(chosen, binary, 1); err != nil {
		return err
	}
	fmt.Print("| Input | Command ")
	for _, f := range chosen {
		fmt.Printf("| %s: CPU, ms | 10x: CPU | wall | MB ", f.name)
	}
	fmt.Printf("| Growth |\n|---|---%s|--:|\n", strings.Repeat("|--:", 4*len(chosen)))
	var failures []error
	for _, s := range slices.Concat(graphShapes, featureShapes) {
		if inputs.MatchString(s.title(s.usual)) {
			usual, usualErr := s.measure(chosen, binary, s.usual)
			large, largeErr := s.measure(chosen, binary, 10*s.usual)
			failures = append(failures, cmp.Or(usualErr, largeErr))
			s.print(usual, large)
		}
	}
	return errors.Join(failures...)
}

// build makes pi-graph in a folder, and the Go program beside it.
func build(scratch string) (binary string, err error) {
	binary, err = filepath.Abs(filepath.Join(scratch, "pi-graph"))
	if err != nil {
		return "", err
	}
	for _, args := range [][]string{
		{"-C", "../..", "build", "-o", binary, "./cmd/pi-graph"},
		{"build", "-o", binary + "-service", "./wide/service"},
	} {
		if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("go build: %w\n%s", err, out)
		}
	}
	return binary, nil
}

func (s shape) title(n int) string { return fmt.Sprintf(s.name, n) }

// costs are those of a shape's commands in one front end. One that was not timed is zero.
type costs []procs.Cost

// leastCPU is the smallest time that growth is reckoned from. That of a live process is known only to 10 ms.
const leastCPU = 20 * time.Millisecond

// print gives a row to each command, with a dash for each front end that did not time it.
func (s shape) print(usual, large []costs) {
	title := s.title(s.usual)
	for i, text := range s.commands {
		fmt.Printf("| %s | `%s` ", title, parse(text).line)
		title = ""
		growth := 0.0
		for f := range usual {
			u, l := usual[f][i], large[f][i]
			if u.Wall == 0 || l.Wall == 0 {
				fmt.Print("| - | | | ")
				continue
			}
			fmt.Printf("| %d | %d | %d | %d ",
				u.CPU.Milliseconds(), l.CPU.Milliseconds(), l.Wall.Milliseconds(), l.Memory/1e6)
			growth = max(growth, l.CPU.Seconds()/max(u.CPU, leastCPU).Seconds())
		}
		fmt.Printf("| %.1f |\n", growth)
	}
}

// measure returns the costs in each front end, at one size. All of them must have done the same work.
func (s shape) measure(chosen []frontEnd, binary string, n int) (all []costs, err error) {
	firstWork := ""
	for _, f := range chosen {
		timed := make(costs, len(s.commands))
		all = append(all, timed)
		if !slices.ContainsFunc(s.commands, f.has) {
			continue
		}
		work, failure := s.measureIn(f, binary, n, timed)
		firstWork = cmp.Or(firstWork, work)
		if failure == nil && work != firstWork {
			failure = fmt.Errorf("it left %s, and another front end %s", work, firstWork)
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s, through %s: %w", s.title(n), f.name, failure))
		}
	}
	return all, err
}

// measureIn fills in the costs of the commands in a new place, up to the first that fails, and returns [place.work].
func (s shape) measureIn(f frontEnd, binary string, n int, timed costs) (work string, err error) {
	home := filepath.Join(filepath.Dir(binary), strings.ReplaceAll(s.title(n), " ", "-"), f.name)
	p, err := newPlace(binary, home)
	if err != nil {
		return "", err
	}
	defer procs.EndAll()
	defer p.close()
	s.setUp(p, n)
	if p.err != nil {
		return "", p.err
	}
	own, err := f.open(p)
	if err != nil {
		return "", err
	}
	defer func() { err = cmp.Or(err, own.close()) }()
	for i, text := range s.commands {
		c := parse(text)
		if f.has(text) {
			timed[i], err = procs.Measure(func() error { return own.give(c) })
		} else if strings.HasPrefix(text, "run ") || strings.Contains(text, " -o ") {
			err = inShell(p).give(c) // later commands need what it leaves
		}
		if err != nil {
			timed[i] = procs.Cost{}
			return "", fmt.Errorf("%s: %w", c.line, err)
		}
	}
	return p.work()
}
