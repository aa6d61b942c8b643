package pi

// This file makes the executor a [work.Witness]. The record of an agent's reads is its conversation, which
// has each call and its result. They are made again by Pi's own tools, so nothing here imitates those.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// A call is a tool call, as Pi's messages have it.
type call struct {
	ID   string      `json:"id"`
	Name string      `json:"name"`
	Args state.Value `json:"arguments"`
}

// A read is a call of a tool that only reads, with the result that the agent got.
type read struct {
	call
	result message
}

func (f facts) setting() event.Setting {
	return event.Setting{Model: f.Model, Thinking: f.Thinking, Context: f.Context}
}

// Setting implements [work.Witness].
func (e *Executor) Setting(ctx context.Context, w *engine.Work) (setting event.Setting, err error) {
	load := e.loadOrder(w)
	err = e.withJob(ctx, load, func(_ *launch, _ *job, found facts) error {
		setting = found.setting()
		return found.check(load)
	})
	return setting, err
}

// Reread implements [work.Witness].
func (e *Executor) Reread(ctx context.Context, w *engine.Work, t work.Transcript) (stale []work.Read, err error) {
	reads, err := readsIn(t, w.Node)
	if err != nil {
		return nil, err
	}
	dir := absolute(w.WorkDir())
	reads = slices.DeleteFunc(reads, func(r read) bool { return r.gaveWholeFile(dir) })
	if len(reads) == 0 {
		return nil, nil
	}
	again := order{Op: "reread", Cwd: dir}
	for _, r := range reads {
		again.Calls = append(again.Calls, r.call)
	}
	err = e.withJob(ctx, again, func(_ *launch, _ *job, found facts) error {
		if len(found.Results) != len(reads) {
			return errors.New("not every read was made again")
		}
		for i, r := range reads {
			if !slices.Equal(r.gist(&r.result), r.gist(&found.Results[i])) {
				stale = append(stale, work.Read{Tool: r.Name, Path: r.path(dir)})
			}
		}
		return nil
	})
	return stale, err
}

// readsIn returns the reads in a transcript of an agent, with today's paths. It fails if the agent did anything else.
func readsIn(t work.Transcript, n *ir.Node) (reads []read, err error) {
	file, err := os.Open(t.File)
	if err != nil {
		return nil, errors.New("its conversation is gone")
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() < t.End {
		return nil, errors.New("its conversation is cut short")
	}
	calls := map[string]call{}
	var doubt error
	err = readEntries(file, t.Start, t.End, func(e *entry) {
		m := &e.Message
		for _, b := range m.Content.only("toolCall") {
			args, _ := state.Parse(b.Args) // arguments that are no JSON give an error, then and now
			calls[b.ID] = call{b.ID, b.Name, args.MapText(t.Move).Or(state.Object())}
			if !m.broken() && b.Name != submitTool && !slices.Contains(ir.ReadOnlyTools(), b.Name) && n.Mutates() {
				doubt = fmt.Errorf("it used the tool %s", b.Name)
			}
		}
		if m.Role != "toolResult" || !slices.Contains(ir.ReadOnlyTools(), m.Tool) {
			return
		}
		c, known := calls[m.CallID]
		if !known {
			doubt = errors.New("its conversation is damaged")
		}
		if m.IsError && !slices.Contains(n.Tools, m.Tool) { // it was told that it has no such tool
			return
		}
		for i := range m.Content {
			m.Content[i].Text = t.Move(m.Content[i].Text)
		}
		reads = append(reads, read{c, *m})
	})
	return reads, errors.Join(err, doubt)
}

// path returns the file or the folder that a read was of.
func (r *read) path(dir string) string {
	path := strings.TrimPrefix(r.Args.Get("path").Text(), "@")
	if rest, inHome := strings.CutPrefix(path, "~"); inHome {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// gaveWholeFile reports whether a read gave exactly what its file holds now. Most do, and need no Pi to tell.
func (r *read) gaveWholeFile(dir string) bool {
	content := r.result.Content
	plainPath := !strings.ContainsFunc(r.Args.Get("path").Text(), func(c rune) bool {
		return c > '~' || strings.ContainsRune("@~:", c) // Pi may take such a path for another
	})
	if r.Name != "read" || r.Args.Len() != 1 || !plainPath || r.result.IsError || len(content) != 1 {
		return false
	}
	info, err := os.Stat(r.path(dir))
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(content[0].Text)) {
		return false
	}
	now, err := os.ReadFile(r.path(dir))
	return err == nil && string(now) == content[0].Text
}

// gist returns what counts of a result. grep and find list files in the order in which their threads get to them.
func (r *read) gist(result *message) []string {
	gist := []string{fmt.Sprint(result.IsError)}
	for _, b := range result.Content {
		lines := strings.Split(b.Text, "\n")
		if r.Name == "grep" || r.Name == "find" {
			slices.Sort(lines)
		}
		gist = append(append(gist, b.Type, b.Data), lines...)
	}
	return gist
}
