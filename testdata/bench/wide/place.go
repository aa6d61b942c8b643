//go:build linux

package main

// This file sets up the places in which commands are timed.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// A place is a scratch home, with a model that answers at once.
type place struct {
	binary, dir string
	env         []string
	model       *pitest.Server
	// service shares its runs with the front ends. It is never timed.
	service *app.App
	err     error // of setting up
}

// newPlace returns a place in a new folder, which the caller must close.
func newPlace(binary, home string) (p *place, err error) {
	p = &place{binary: binary, dir: filepath.Join(home, "work")}
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return nil, err
	}
	agentDir := pitest.AgentDir(home)
	site := discover.Site{Dir: p.dir, AgentDir: agentDir}
	p.service, err = app.New(app.Options{Site: site, DataDir: filepath.Join(agentDir, "pi-graph")})
	if err != nil {
		return nil, err
	}
	p.model = pitest.NewServer()
	p.script(pitest.On("", pitest.Say("A reply that is long enough.")))
	p.env, p.err = p.model.Env(home)
	// All places have one cache and one extension, so that Pi compiles our scripts once, as it does for a user.
	scratch := filepath.Dir(binary)
	p.env = append(p.env, "PATH="+scratch+":"+os.Getenv("PATH"), "XDG_CACHE_HOME="+filepath.Join(scratch, "cache"))
	return p, nil
}

// script says how the model answers agents.
func (p *place) script(rules ...pitest.Rule) { p.model.Script(append(rules, chatModel)...) }

func (p *place) close() {
	p.service.Close()
	p.model.Close()
}

// work describes what has been done here: how each run stands, and how many requests of agents were answered.
func (p *place) work() (string, error) {
	listed, err := p.service.Runs()
	runs := map[string]int{}
	for _, r := range listed {
		runs[fmt.Sprintf("%s at step %d with %d gaps", r.Status, r.Step, r.Gaps)]++
	}
	answered := slices.DeleteFunc(p.model.Requests(), func(r pitest.Request) bool { return !r.Answered || isChat(r) })
	return fmt.Sprintf("the runs %v and %d answers", runs, len(answered)), err
}

func (p *place) command(program, args string) *exec.Cmd {
	cmd := exec.Command(program, strings.Fields(args)...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

// do runs a command that is not timed.
func (p *place) do(program, args string) {
	if out, err := p.command(program, args).CombinedOutput(); err != nil && p.err == nil {
		p.err = fmt.Errorf("%s %s: %w\n%s", program, args, err, out)
	}
}

// runOften stores n runs of a graph that has no agents.
func (p *place) runOften(graph string, n int) {
	for range n {
		_, err := p.service.Run(context.Background(), graph, app.Launch{})
		p.err = cmp.Or(p.err, err)
	}
}

func (p *place) write(name, text string) {
	name = filepath.Join(p.dir, name)
	p.err = cmp.Or(p.err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600))
}

// each joins with commas the pattern for 0 to n-1, which # stands for. #+ is the number after.
func each(n int, pattern string) string { return strings.Join(numbered(n, pattern), ", ") }

// lines is each without the commas.
func lines(n int, pattern string) string { return strings.Join(numbered(n, pattern), "") }

func numbered(n int, pattern string) []string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(strings.ReplaceAll(pattern, "#+", strconv.Itoa(i+1)), "#", strconv.Itoa(i))
	}
	return parts
}

// graph writes g.json with the given members and room to run, and replies to rehearse it.
func (p *place) graph(members string, args ...any) {
	p.write("g.json", `{"schemaVersion": 2, "name": "g",
		"policy": {"allowNonInteractive": true, "allowNonInteractiveMutations": true},
		"limits": {"maxSteps": 1000000, "maxNodeRuns": 1000000, "maxStateBytes": 100000000, "maxConcurrency": 200},
		`+fmt.Sprintf(members, args...)+"}")
}

// loop writes a graph that runs node a n times, and then waits at a gate if there is one.
func (p *place) loop(n int, a, reducers, more string) {
	p.graph(`"entry": "a", "nodes": {"a": %s, "b": %s, "ask": {"type": "human", "prompt": "Well?"}},
		"edges": [{"from": "a", "to": "b"}],
		"routes": [{"from": "b", "cases": [{"when": {"path": "count", "op": "lt", "value": %d}, "to": "a"}],
		            "default": "ask"}],
		"reducers": {%s"count": "sum"}, "initialState": {%s}`, a, count, n, reducers, more)
}

// forEach writes a graph that runs node a, whose closing brace is missing, on n items.
func (p *place) forEach(n int, a string) {
	p.graph(`"entry": "a", "nodes": {"a": %s, "forEach": {"path": "items", "maxItems": %d}}},
		"initialState": {"items": [%s]}`, a, n, each(n, "#"))
}

// diamonds writes n forks and joins in a row.
func (p *place) diamonds(n int, more, wait string) {
	p.graph(`%s"entry": "a0", "nodes": {%s, "a%d": %s}, "edges": [%s], %s`, more,
		each(n, `"a#": `+count+`, "b#": `+count+`, "c#": `+count), n, count,
		each(n, `{"from": "a#", "to": ["b#", "c#"]}, {"from": ["b#", "c#"], "to": "a#+"`+wait+`}`), sum)
}

func (p *place) fanOut(n int) {
	all := each(n, `"a#"`)
	p.graph(`"entry": [%s], "nodes": {%s, "end": %s}, "edges": [{"from": [%[1]s], "to": "end"}]`,
		all, each(n, `"a#": `+agent+`}`), count)
	p.write("replies.json", `{`+each(n, `"a#": "Done."`)+`}`)
}

func (p *place) repository(files int) {
	for i := range files {
		p.write(fmt.Sprintf("src/%d/%d.txt", i/50, i), strings.Repeat(fmt.Sprintln("a line of file", i), 100))
	}
	p.do("git", "init -q")
	p.do("git", "add -A")
	p.do("git", "-c user.name=bench -c user.email=bench@example.com -c gc.auto=0 -c maintenance.auto=false "+
		"commit -qm files")
}
