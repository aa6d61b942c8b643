package rehearsal

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Record returns the script that rehearses a run as it went: each attempt's
// reply or failure, and what it spent. It leaves out delays, the answers to
// gates, and attempts that have not ended. files holds the run's artifacts.
func Record(events iter.Seq2[*engine.Event, error], files engine.Files) (state.Value, error) {
	var run engine.Run
	var order []engine.Instance
	entries := map[engine.Instance][]state.Value{}
	open := map[engine.Instance]engine.Usage{} // the attempts that were handed out
	for e, err := range events {
		if err == nil {
			err = run.Apply(e)
		}
		if err != nil {
			return state.Value{}, err
		}
		switch spent, begun := open[e.Instance]; e.Type {
		case engine.NodeStarted:
			if e.Request != nil && !e.Request.Continued {
				open[e.Instance] = engine.Usage{}
			}
		case engine.NodeSpent:
			if begun {
				open[e.Instance] = spent.Plus(*e.Usage)
			}
		case engine.NodeFinished, engine.NodeFailed:
			// An attempt that failed before it was handed out still takes its place in the list.
			n := run.Task(e.Instance).Node
			if !begun && (!scripted(n) || n.Type == ir.CallNode || fansOut(n, e.Instance)) {
				continue
			}
			entry, err := entryOf(n, e, spent, files)
			if err != nil {
				return state.Value{}, fmt.Errorf("the reply of %q: %w", e.Instance, err)
			}
			if delete(open, e.Instance); entries[e.Instance] == nil {
				order = append(order, e.Instance)
			}
			entries[e.Instance] = append(entries[e.Instance], entry)
		}
	}
	var script state.Builder
	for _, in := range order {
		script.Add(string(in), state.List(entries[in]...))
	}
	return script.Object(), nil
}

// fansOut reports whether in is a forEach itself, and not one of its items.
func fansOut(n *ir.Node, in engine.Instance) bool {
	levels := in.Segments()
	return n.ForEach != nil && levels[len(levels)-1].Index < 0
}

// entryOf returns the entry for the attempt that e ends.
func entryOf(n *ir.Node, e *engine.Event, spent engine.Usage, files engine.Files) (entry state.Value, err error) {
	output := e.Result()
	if e.Error == nil && n.Response.Artifact {
		if output, err = readArtifact(files, output); err != nil {
			return entry, err
		}
	}
	switch {
	case e.Error != nil:
		entry = entry.With("error", state.String(e.Error.Message)).With("code", state.String(e.Error.Code))
	case n.Response.JSON || n.Type == ir.CallNode:
		entry = entry.With("json", output)
	case n.Type == ir.AgentNode:
		entry = entry.With("text", output)
	default:
		entry = entry.With("text", output.Get("stdout"))
		for _, name := range commandFields {
			if output.Get(name).Truthy() {
				entry = entry.With(name, output.Get(name))
			}
		}
	}
	if spent.Tokens() > 0 {
		entry = entry.With("tokens", state.Int(spent.Tokens()))
	}
	if cost, _ := state.Float(spent.CostUSD); spent.CostUSD > 0 {
		entry = entry.With("costUsd", cost)
	}
	if text := entry.Get("text"); text.Exists() && entry.Len() == 1 {
		return text, nil
	}
	return entry, nil
}

// readArtifact returns the output that a reference stands for. Only the file's
// name counts, since the run may have been moved or forked.
func readArtifact(files engine.Files, ref state.Value) (state.Value, error) {
	name := filepath.Base(ref.Get("uri").Text())
	data, err := os.ReadFile(filepath.Join(files.Dir(engine.Artifacts), name))
	if err != nil {
		return state.Value{}, err
	}
	if filepath.Ext(name) == ".json" {
		return state.Parse(data)
	}
	return state.String(string(data)), nil
}
