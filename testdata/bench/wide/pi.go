//go:build linux

package main

// This file gives commands to the real Pi with our extension, in RPC mode, which has boards and dialogs.
// The user says yes to each confirmation, and leaves each gate open.

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// useTool begins a message that the user's model answers with a call. The tool's name and its arguments follow.
const useTool = "Use the tool "

// chatModel is the user's model.
var chatModel = pitest.Rule{Match: useTool, Func: func(r pitest.Request) pitest.Turn {
	if r.Place.Replies > 0 {
		return pitest.Say("Done.")
	}
	tool, args, _ := strings.Cut(strings.TrimPrefix(r.Prompt, useTool), " ")
	return pitest.Use(tool, args)
}}

// A chat is one Pi, which is already running when a command is timed.
type chat struct {
	*place
	pi  *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func openPi(p *place) (session, error) {
	extension, err := filepath.Abs("../../pi/extension")
	s := &chat{place: p, pi: p.command("pi", "--mode rpc --extension")}
	s.pi.Args = append(s.pi.Args, extension)
	s.pi.Stderr = os.Stderr
	in, inErr := s.pi.StdinPipe()
	out, outErr := s.pi.StdoutPipe()
	if err := cmp.Or(err, inErr, outErr); err != nil {
		return nil, err
	}
	s.in, s.out = in, bufio.NewReader(out)
	if err := s.pi.Start(); err != nil {
		return nil, err
	}
	return s, s.give(command{line: "help"}) // the first use loads most of the extension
}

// isChat reports whether a request is of the user's own conversation, and not of an agent.
func isChat(r pitest.Request) bool { return slices.Contains(r.Tools, "pi_graph_run") }

func (s *chat) close() error {
	s.in.Close()
	_, err := io.Copy(io.Discard, s.out)
	return errors.Join(err, s.pi.Wait())
}

// message returns what the user types for a command.
func (s *chat) message(c command) (string, error) {
	verb, rest, _ := strings.Cut(c.line, " ")
	switch verb {
	case "code":
		return "ulw " + rest, nil
	case "dag":
		tasks, err := os.ReadFile(filepath.Join(s.dir, rest))
		return useTool + "graph_run " + string(tasks), err
	case "SOURCE":
		source, err := os.ReadFile(filepath.Join(s.dir, rest))
		return useTool + "pi_graph_run " + state.Object().With("source", state.String(string(source))).String(), err
	}
	return "/pi-graph " + c.line, nil
}

func (s *chat) give(c command) error {
	message, err := s.message(c)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.in, `{"type": "prompt", "message": %s}`+"\n", state.String(message))
	last := "response"
	if strings.HasPrefix(message, useTool) {
		last = "agent_settled"
	}
	result, err := s.resultBy(last)
	if err != nil {
		return err
	}
	failed := result.Get("isError").Truthy() || result.Get("details").Get("isError").Truthy()
	if !result.Exists() || failed != c.fails() {
		return fmt.Errorf("the result was %.1000s", result)
	}
	return nil
}

// resultBy answers dialogs until an event of some type comes, and returns the last result of the extension.
func (s *chat) resultBy(last string) (result state.Value, err error) {
	for {
		line, err := s.out.ReadBytes('\n')
		if err != nil {
			return result, err
		}
		event, err := state.Parse(line)
		if err != nil {
			return result, err
		}
		const reply = `{"type": "extension_ui_response", "id": %s, %q: true}` + "\n"
		kind, method, message := event.Get("type").Text(), event.Get("method").Text(), event.Get("message")
		switch {
		case kind == last:
			return result, nil
		case kind == "response" && !event.Get("success").Truthy():
			return result, fmt.Errorf("the message was refused: %s", event)
		case kind == "message_end" && slices.Contains([]string{"custom", "toolResult"}, message.Get("role").Text()):
			result = message
		case method == "confirm":
			fmt.Fprintf(s.in, reply, event.Get("id"), "confirmed")
		case method == "select" || method == "input":
			fmt.Fprintf(s.in, reply, event.Get("id"), "cancelled")
		}
	}
}
