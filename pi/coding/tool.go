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

// Call carries out a call of the tool. After a fork, OnCheckpoint hears of the fork's links.
func (s *Service) Call(ctx context.Context, args state.Value) (Reply, error) {
	var p struct {
		Request
		Fork
		Objective string    `json:"objective"`
		Thread    string    `json:"threadId"`
		Resume    string    `json:"resumeThreadId"`
		Decision  *Decision `json:"decision"`
		Guidance  string    `json:"guidance"`
	}
	call, err := shapeOf(args)
	err = cmp.Or(err, args.Decode(&p))
	if err != nil {
		return Reply{}, engine.Failf(engine.CodeInvalidInput, "%s: %v", ToolName, err)
	}
	switch call {
	case "run":
		p.Request.Objective = p.Objective
		return ReplyOf(s.Run(ctx, p.Thread, p.Request))
	case "resume":
		return ReplyOf(s.Resume(ctx, p.Resume, p.Decision, p.Guidance))
	case "list":
		ids, err := s.List()
		return Reply{"Threads: " + list(ids), map[string]any{"threadIds": ids}}, err
	case "history":
		checkpoints, err := s.History(p.Thread)
		lines := []string{
			count(len(checkpoints), "checkpoint") +
				", the newest first (checkpointId, gitCommit, step, phase, labels):",
		}
		for _, c := range checkpoints {
			lines = append(lines,
				strings.TrimSpace(fmt.Sprintln(c.ID, c.GitCommit, c.Step, c.Phase, strings.Join(c.Labels, " "))))
		}
		return Reply{strings.Join(lines, "\n"), map[string]any{"threadId": p.Thread, "history": checkpoints}}, err
	}
	fork, err := s.Fork(ctx, p.Fork)
	if err != nil {
		return Reply{}, err
	}
	if len(fork.Links) > 0 && s.OnCheckpoint != nil {
		c, err := s.Resolve(fork.Links[0])
		if err != nil {
			return Reply{}, err
		}
		s.OnCheckpoint(*c, fork.Links)
	}
	text := fmt.Sprintf("Forked %s as %s, which works in %s when it is resumed.",
		fork.SourceThreadID, fork.ThreadID, fork.WorkspacePath)
	return Reply{text, fork}, nil
}

// ReplyOf words the outcome of [Service.Run] or [Service.Resume] for a conversation.
func ReplyOf(r *Result, err error) (Reply, error) {
	if err != nil {
		return Reply{}, err
	}
	text := r.Text() + "Thread: " + r.ThreadID
	if r.Interrupt != nil {
		binding, err := state.From(r.Interrupt.Binding)
		if err != nil {
			return Reply{}, err
		}
		text += "\nAsk the user. Once they have decided, resume with this as the decision, adding the action:\n" +
			binding.String()
	}
	return Reply{text, r}, nil
}
