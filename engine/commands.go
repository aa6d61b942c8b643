package engine

// This file builds the request of a command node, and reads what the command gave.

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
)

func describeCommand(w *Work, read reading) error {
	n := w.Node
	view := read.view
	err := cmp.Or(
		requirePaths("cwd", view, n.Cwd),
		requirePaths("argv", view, n.Argv...),
		requirePaths("stdin", view, n.Stdin),
	)
	for _, v := range n.Env {
		err = cmp.Or(err, requirePaths("env."+v.Name, view, v.Value))
	}
	if err != nil {
		return err
	}
	w.Argv = spread(n.Argv, view, read.exactly)
	if len(w.Argv) == 0 {
		return Failf(CodeMissingPath, "argv is empty once its placeholders are filled")
	}
	w.Cwd = n.Cwd.RenderFunc(view, read.exactly)
	w.Stdin = n.Stdin.RenderFunc(view, read.exactly)
	for _, v := range n.Env {
		w.Env = append(w.Env, v.Name+"="+v.Value.RenderFunc(view, read.exactly))
	}
	return nil
}

func readCommand(w *Work, r Reply) (state.Value, error) {
	response := &w.Node.Response
	if r.ExitCode != 0 && !w.Node.AllowFailure {
		message := fmt.Sprintf("%s exited with code %d", clip(strings.Join(w.Argv, " "), 80), r.ExitCode)
		said := cmp.Or(strings.TrimSpace(r.Stderr), strings.TrimSpace(r.Text))
		switch last := state.Tail(said, 2<<10); {
		case last != said:
			message += "; only the end of its output follows: …" + last
		case said != "":
			message += ": " + said
		}
		return state.Value{}, Failf(CodeCommandFailed, "%s", message)
	}
	if !response.JSON {
		var out state.Builder
		out.Add("exitCode", state.Int(r.ExitCode))
		out.Add("ok", state.Bool(r.ExitCode == 0))
		out.Add("stdout", state.String(r.Text))
		out.Add("stderr", state.String(r.Stderr))
		out.Add("truncated", state.Bool(r.Truncated))
		return out.Object(), nil
	}
	// The two ends of a text may happen to be JSON, so what was cut is not even tried.
	switch {
	case r.Truncated && response.MaxBytes > 0:
		return state.Value{}, Failf(CodeOutputLimit,
			"the output is over response.maxBytes (%d), so it cannot be read as JSON", response.MaxBytes)
	case r.Truncated:
		return state.Value{}, Failf(CodeMaxStateBytes, "the output was not kept whole, so it cannot be read as JSON; "+
			"one of over %d MiB is kept only if it fits in maxStateBytes, and a resume runs the command again",
			keptStreamBytes>>20)
	}
	v, err := state.Parse([]byte(r.Text))
	if err != nil {
		return v, notJSON(response, "the standard output", r.Text, err)
	}
	return v, nil
}
