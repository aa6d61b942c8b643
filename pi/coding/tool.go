package coding

// This file is the tool langgraph_orchestrate.

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// ToolName is the name of the tool.
const ToolName = "langgraph_orchestrate"

// Parameters is the JSON Schema of the tool's arguments. It is one plain object,
// as providers want; [Service.Call] checks which fields go together.
//
//go:embed parameters.json
var Parameters string

// shapes gives the fields of each call: those that it needs, then those that it may have.
var shapes = map[string][2]string{
	"run":     {"objective", "workflow maxIterations approval threadId"},
	"resume":  {"resumeThreadId", "decision guidance"},
	"list":    {"action"},
	"history": {"action threadId"},
	"fork":    {"action sourceThreadId checkpointId gitCommit forkThreadId"},
}

// shapeOf checks the arguments, and returns which call they make.
func shapeOf(args state.Value) (string, error) {
	if err := ir.NewSchema(state.MustParse(Parameters)).Validate(args); err != nil {
		return "", err
	}
	call := "run"
	if args.Get("resumeThreadId").Exists() {
		call = "resume"
	}
	call = cmp.Or(args.Get("action").Text(), call)
	needed := strings.Fields(shapes[call][0])
	allowed := strings.Fields(shapes[call][0] + " " + shapes[call][1])
	for _, field := range slices.Concat(args.Keys(), needed) {
		if !slices.Contains(allowed, field) {
			return "", fmt.Errorf("%s does not take %s; it takes %s", call, field, list(allowed))
		} else if !args.Get(field).Exists() {
			return "", fmt.Errorf("%s needs %s", call, field)
		}
	}
	return call, nil
}

// A Reply is what the tool gives back.
type Reply struct {
	// Text is for the model.
	Text string
	// Details is a [*Result], a [*Fork], or an object with threadIds or history.
	Details any
}

// Call carries out a call of the tool.
func (s *Service) Call(ctx context.Context, args state.Value) (Reply, error) {
	request := Request{Objective: args.Get("objective").Text()}
	fork := &Fork{}
	call, err := shapeOf(args)
	err = cmp.Or(err, args.Decode(&request), args.Decode(fork))
	if err != nil {
		return Reply{}, engine.Failf(engine.CodeInvalidInput, "%s: %v", ToolName, err)
	}
	switch call {
	case "run":
		return replyOf(s.Run(ctx, args.Get("threadId").Text(), request))
	case "resume":
		id := args.Get("resumeThreadId").Text()
		return replyOf(s.carryOn(ctx, id, args.Get("decision"), args.Get("guidance").Text()))
	case "list":
		return s.list()
	case "history":
		return s.history(args.Get("threadId").Text())
	}
	err = s.fork(ctx, fork)
	const text = "Forked %s as %s, which works in %s when it is resumed."
	return Reply{fmt.Sprintf(text, fork.SourceThreadID, fork.ThreadID, fork.WorkspacePath), fork}, err
}

// list gives the ids of the threads, the most recently updated first.
func (s *Service) list() (Reply, error) {
	entries, err := s.Journal.List()
	ids := []string{}
	for _, e := range entries {
		if e.GraphName == Name {
			ids = append(ids, e.ID)
		}
	}
	return Reply{"Threads: " + list(ids), map[string]any{"threadIds": ids}}, err
}

// history gives the checkpoints of a thread, the newest first.
func (s *Service) history(id string) (Reply, error) {
	h, err := s.open(id)
	if err != nil {
		return Reply{}, err
	}
	slices.Reverse(h.checkpoints)
	const columns = "checkpointId, gitCommit, step, phase, labels"
	lines := []string{fmt.Sprintf("%s, the newest first (%s):", count(len(h.checkpoints), "checkpoint"), columns)}
	for _, c := range h.checkpoints {
		line := fmt.Sprintln(c.ID, c.GitCommit, c.Step, c.Phase, strings.Join(c.Labels, " "))
		lines = append(lines, strings.TrimSpace(line))
	}
	return Reply{strings.Join(lines, "\n"), map[string]any{"threadId": id, "history": h.checkpoints}}, nil
}

// replyOf words how a thread stands for a conversation.
func replyOf(r *Result, err error) (Reply, error) {
	if err != nil {
		return Reply{}, err
	}
	text := r.Text() + "Thread: " + r.ThreadID
	if r.Interrupt.Exists() {
		text += "\nAsk the user. Once they have decided, resume with this as the decision, adding the action:\n" +
			r.binding().String()
	}
	return Reply{text, r}, nil
}
