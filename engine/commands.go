package engine

// This file builds the request of a command node, and reads what the command gave.

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
)

func describeCommand(w *Work, view state.Value) error {
	n := w.Node
	if err := requirePaths("cwd", view, n.Cwd); err != nil {
		return err
	}
	if err := requirePaths("argv", view, n.Argv...); err != nil {
		return err
	}
	if w.Argv = spread(n.Argv, view, state.Value.Display); len(w.Argv) == 0 {
		return Failf(CodeMissingPath, "argv is empty once its placeholders are filled")
	}
	w.Cwd, w.Stdin = n.Cwd.Render(view), n.Stdin.Render(view)
	for _, v := range n.Env {
		w.Env = append(w.Env, v.Name+"="+v.Value.Render(view))
	}
	return nil
}

func readCommand(w *Work, r Reply) (state.Value, error) {
	response := &w.Node.Response
	if r.ExitCode != 0 && !w.Node.AllowFailure {
		message := fmt.Sprintf("%s exited with code %d", clip(strings.Join(w.Argv, " "), 80), r.ExitCode)
		if said := cmp.Or(strings.TrimSpace(r.Stderr), strings.TrimSpace(r.Text)); said != "" {
			message += ": " + state.Tail(said, 2<<10)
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
	v, err := state.Parse([]byte(r.Text))
	switch {
	case err == nil:
		return v, nil
	case r.Truncated:
		return v, Failf(CodeOutputLimit, "the output is over response.maxBytes (%d), so it cannot be read as JSON", response.MaxBytes)
	}
	return v, notJSON(response, "the standard output", r.Text, err)
}
