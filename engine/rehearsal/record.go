package rehearsal

// This file turns a real run into a script.

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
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
	attempts, err := history.Attempts(events, nil)
	if err != nil {
		return state.Value{}, err
	}
	var order []engine.Instance
	entries := map[engine.Instance][]state.Value{}
	budget := streamBudget
	for _, a := range attempts {
		if !takesEntry(a) {
			continue
		}
		entry, err := entryOf(a, withStreams(a, files, &budget), files)
		if err != nil {
			return state.Value{}, fmt.Errorf("the reply of %q: %w", a.Instance, err)
		}
		key := a.Instance.Authored()
		if entries[key] == nil {
			order = append(order, key)
		}
		entries[key] = append(entries[key], entry)
	}
	var script state.Builder
	for _, in := range order {
		script.Add(string(in), state.List(entries[in]...))
	}
	return script.Object(), nil
}

// takesEntry reports whether an attempt has ended, and is one that a script answers. One
// that failed before it could start still takes its place in the list.
func takesEntry(a *history.Attempt) bool {
	answered := a.Status == engine.Completed || a.Error != nil && a.Status != engine.Skipped
	if !answered || a.Node == nil || a.Holds() {
		return false
	}
	return a.Node.Type == ir.AgentNode || a.Node.Type == ir.CommandNode || a.Effects
}

// withStreams returns the output of an attempt with its streams in place of their stand-ins, as
// far as they are there and fit in the budget, from which it takes them.
func withStreams(a *history.Attempt, files engine.Files, budget *int) state.Value {
	output := a.Output
	truncated := false
	for _, stream := range a.Streams {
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

// entryOf returns the entry for an attempt, given its output with the streams in place.
func entryOf(a *history.Attempt, output state.Value, files engine.Files) (entry state.Value, err error) {
	n := a.Node
	if a.Error == nil && n.Response.Artifact {
		output, err = readArtifact(files, output.Get("uri").Text())
		if err != nil {
			return entry, err
		}
	}
	switch {
	case a.Error != nil:
		entry = entry.With("error", state.String(a.Error.Message)).With("code", state.String(a.Error.Code))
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
	if a.Usage.Tokens() > 0 {
		entry = entry.With("tokens", state.Int(a.Usage.Tokens()))
	}
	if a.Usage.CostUSD > 0 {
		cost, _ := state.Float(a.Usage.CostUSD) // it was read from JSON, so it is finite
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
