package prompt

// This file builds the request of a command node, and reads what the command gave.

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Command is what a command node runs, with its templates rendered.
type Command struct {
	Argv  []string
	Env   []string // NAME=value pairs
	Cwd   string
	Stdin string
}

// ForCommand renders the templates of a command node. show turns each value into its text.
func ForCommand(n *ir.Node, view state.Value, show func(state.Value) string) (Command, error) {
	var c Command
	err := cmp.Or(
		requirePaths("cwd", view, n.Cwd),
		requirePaths("argv", view, n.Argv...),
		requirePaths("stdin", view, n.Stdin),
	)
	for _, v := range n.Env {
		err = cmp.Or(err, requirePaths("env."+v.Name, view, v.Value))
	}
	if err != nil {
		return c, err
	}
	c.Argv = spread(n.Argv, view, show)
	if len(c.Argv) == 0 {
		return c, event.Failf(event.CodeMissingPath, "argv is empty once its placeholders are filled")
	}
	c.Cwd = n.Cwd.RenderFunc(view, show)
	c.Stdin = n.Stdin.RenderFunc(view, show)
	for _, v := range n.Env {
		c.Env = append(c.Env, v.Name+"="+v.Value.RenderFunc(view, show))
	}
	return c, nil
}

// An Exit is how a command ended.
type Exit struct {
	Code           int
	Stdout, Stderr string
	Truncated      bool // a stream has lost its middle
}

// ReadCommand returns the output of a command node that ran argv.
func ReadCommand(n *ir.Node, argv []string, exit Exit) (state.Value, error) {
	response := &n.Response
	if exit.Code != 0 && !n.AllowFailure {
		message := fmt.Sprintf("%s exited with code %d", clip.Head(strings.Join(argv, " "), 80), exit.Code)
		said := cmp.Or(strings.TrimSpace(exit.Stderr), strings.TrimSpace(exit.Stdout))
		last := state.Tail(said, 2<<10)
		switch {
		case last != said:
			message += "; only the end of its output follows: …" + last
		case said != "":
			message += ": " + said
		}
		return state.Value{}, event.Failf(event.CodeCommandFailed, "%s", message)
	}
	if !response.JSON {
		var out state.Builder
		out.Add("exitCode", state.Int(exit.Code))
		out.Add("ok", state.Bool(exit.Code == 0))
		out.Add("stdout", state.String(exit.Stdout))
		out.Add("stderr", state.String(exit.Stderr))
		out.Add("truncated", state.Bool(exit.Truncated))
		return out.Object(), nil
	}
	// The two ends of a text may happen to be JSON, so what was cut is not even tried.
	switch {
	case exit.Truncated && response.MaxBytes > 0:
		return state.Value{}, event.Failf(event.CodeOutputLimit,
			"the output is over response.maxBytes (%d), so it cannot be read as JSON", response.MaxBytes)
	case exit.Truncated:
		return state.Value{}, event.Failf(event.CodeMaxStateBytes,
			"the output was not kept whole, so it cannot be read as JSON; "+
				"one of over %d MiB is kept only if it fits in maxStateBytes, and a resume runs the command again",
			bounds.KeptStreamBytes>>20)
	}
	v, err := state.Parse([]byte(exit.Stdout))
	if err != nil {
		return v, notJSON(response, "the standard output", exit.Stdout, err)
	}
	return v, nil
}
