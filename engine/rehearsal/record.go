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

// streamBudget bounds the long streams in a script, which must be small enough to be read back.
const streamBudget = state.MaxFileBytes / 2

// Record returns the script that rehearses a run as it went: each attempt's
// reply or failure, and what it spent. It leaves out delays, the answers to
// gates, and attempts that have not ended. files holds the run's artifacts.
// Once long streams have taken 8 MiB, further ones are recorded as truncated.
func Record(events iter.Seq2[*engine.Event, error], files engine.Files) (state.Value, error) {
	var run engine.Run
	var order []engine.Instance
	entries := map[engine.Instance][]state.Value{}
	open := map[engine.Instance]engine.Usage{} // the attempts that were handed out
	budget := streamBudget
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
			entry, err := entryOf(n, e, withStreams(e, files, &budget), spent, files)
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

// withStreams returns the output in e with its streams in place of their stand-ins, as
// far as they are there and fit in the budget, from which it takes them.
func withStreams(e *engine.Event, files engine.Files, budget *int) state.Value {
	output := e.Result()
	truncated := false
	for _, stream := range e.Streams {
		var whole state.Value
		if stream.File != "" && stream.Bytes <= int64(*budget) {
			whole, _ = readArtifact(files, stream.File) // without it, the stream counts as cut
		}
		fits := whole.Exists() && whole.Size() <= *budget
		if fits {
			*budget -= whole.Size()
			output = output.With(stream.Name, whole)
		}
		truncated = truncated || stream.Truncated || !fits
		output = output.With("truncated", state.Bool(truncated))
	}
	return output
}

// entryOf returns the entry for the attempt that e ends with an output.
func entryOf(
	n *ir.Node, e *engine.Event, output state.Value, spent engine.Usage, files engine.Files,
) (entry state.Value, err error) {
	if e.Error == nil && n.Response.Artifact {
		if output, err = readArtifact(files, output.Get("uri").Text()); err != nil {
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

// readArtifact returns what an artifact holds. Only the file's
// name counts, since the run may have been moved or forked.
func readArtifact(files engine.Files, path string) (state.Value, error) {
	name := filepath.Base(path)
	data, err := os.ReadFile(filepath.Join(files.Dir(engine.Artifacts), name))
	if err != nil {
		return state.Value{}, err
	}
	if filepath.Ext(name) == ".json" {
		return state.Parse(data)
	}
	return state.String(string(data)), nil
}
