package engine

// This file holds the rules of human nodes.

import (
	"cmp"
	"container/heap"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// An Answer is a person's reply to a gate.
type Answer struct {
	// Gate is the gate's id, or an instance or node id that fits only one open
	// gate. It may be empty if only one is open.
	Gate string
	// Value is the answer. If it is missing, Text is what the person typed.
	Value state.Value
	Text  string
	// By says who answered, for the audit.
	By string
}

// Accept returns the value that an answer gives the gate's node, or
// INVALID_ANSWER with the reason.
func (g *Gate) Accept(a Answer) (state.Value, error) {
	v, typed := a.Value, a.Text
	if !v.Exists() {
		var err error
		if v, err = ParseTyped(typed); err != nil && g.Kind == "input" {
			return v, Failf(CodeInvalidAnswer, "the answer to gate %s looks like JSON and is not: %v; to send it as text, make it a JSON string", g.ID, err)
		}
		v = v.Or(state.String(typed))
	} else if v.Depth() > state.MaxDepth {
		return state.Value{}, Failf(CodeInvalidAnswer, "the answer is nested deeper than the limit of %d levels", state.MaxDepth)
	}
	text := v.Display()
	switch g.Kind {
	case "confirm":
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "true", "yes", "y", "approve", "approved":
			return state.Bool(true), nil
		case "false", "no", "n", "reject", "rejected":
			return state.Bool(false), nil
		}
		return state.Value{}, Failf(CodeInvalidAnswer, "gate %s takes yes or no (true or false), not %q", g.ID, clip(text, 80))
	case "select":
		for _, candidate := range [...]string{cmp.Or(typed, text), text, strings.TrimSpace(text)} {
			if slices.Contains(g.Options, candidate) {
				return state.String(candidate), nil
			}
		}
		return state.Value{}, Failf(CodeInvalidAnswer, "gate %s takes one of %s, not %q", g.ID, state.Strings(g.Options...), clip(text, 80))
	}
	return v, nil
}

// ParseTyped reads what a person typed as JSON. Words, even {{name}}, {braces} or
// [a note], give a missing value and no error. So does a bare number that would not
// read back as typed, such as the version 1.10 or the commit 1e3. An error is for an
// object or a list with a slip in it, which must not pass for text.
func ParseTyped(typed string) (state.Value, error) {
	v, err := state.Parse([]byte(typed))
	if v.Kind() == state.NumberKind && v.String() != strings.TrimSpace(typed) {
		return state.Value{}, nil
	}
	if err != nil && !regexp.MustCompile(`^\s*(\{\s*(["']|\w+\s*:)|\[\s*["{]|(\[\s*){3})`).MatchString(typed) {
		return state.Value{}, nil
	}
	return v, err
}

// Expired reports whether the time to answer the gate has run out.
func (g *Gate) Expired(now time.Time) bool { return g.ExpiresAt != "" && At(now) > millis(g.ExpiresAt) }

func newGate(t *Task, try int, view state.Value, now Millis) *Gate {
	n := t.Node
	g := &Gate{
		ID: string(t.Instance) + "@" + strconv.Itoa(try), Instance: t.Instance, NodeID: n.ID,
		Kind: n.Kind, Prompt: n.Prompt.Render(view), Options: n.Options, CreatedAt: now.String(),
	}
	if n.Limits.Timeout > 0 {
		g.ExpiresAt = At(now.Time().Add(n.Limits.Timeout)).String()
	}
	return g
}

// of returns a copy of the gate that takes the answers that n does.
func (g *Gate) of(n *ir.Node) *Gate {
	revised := *g
	revised.Kind, revised.Options = n.Kind, n.Options
	return &revised
}

// Gate returns the open gate that name stands for in an [Answer], or UNKNOWN_GATE.
func (r *Run) Gate(name string) (Gate, error) {
	t, err := r.findGate(name)
	if err != nil {
		return Gate{}, err
	}
	return *t.Gate, nil
}

// findGate returns the task of the open gate that name stands for.
func (r *Run) findGate(name string) (*Task, error) {
	if at := strings.LastIndexByte(name, '@'); at > 0 {
		if t := r.Task(Instance(name[:at])); t != nil && t.Status == Interrupted && t.Gate.ID == name {
			return t, nil
		}
	}
	var ids []string
	var fitting []*Task
	for _, t := range r.gateTasks() {
		if ids = append(ids, t.Gate.ID); name == "" || name == string(t.Instance) || name == t.Node.ID {
			fitting = append(fitting, t)
		}
	}
	switch {
	case len(fitting) == 1:
		return fitting[0], nil
	case len(ids) == 0:
		return nil, Failf(CodeUnknownGate, "the run is %s, with no open gate to answer", r.Status)
	case len(fitting) == 0:
		return nil, Failf(CodeUnknownGate, "no gate %q is open; the open ones are %s", name, abridge(ids, ", "))
	}
	return nil, Failf(CodeUnknownGate, "%d gates are open, so the answer needs the id of one: %s", len(ids), abridge(ids, ", "))
}

func (m *machine) openGate(t *Task, view state.Value) {
	e := started(t)
	e.Gate = newGate(t, m.run.tries[t.Instance]+1, view, m.now)
	m.emit(e)
	m.watchGate(t)
}

func (m *machine) watchGate(t *Task) {
	if t.Gate.ExpiresAt != "" {
		heap.Push(&m.timers, timer{millis(t.Gate.ExpiresAt) + 1, t})
	}
	if m.asks && !t.Node.Pause {
		m.toAsk.push(t)
	}
}

func (m *machine) ask(t *Task) {
	if t.Status == Interrupted && t.scope.halted() == nil {
		m.asking = &job{kind: askJob, task: t, durable: true, gate: t.Gate}
		m.hand(m.asking)
	}
}

// dropQuestion stops waiting for the person who is being asked.
func (m *machine) dropQuestion() {
	m.retire(m.asking)
	m.out.kill, m.asking = append(m.out.kill, m.asking), nil
}

func (m *machine) expire(t *Task) {
	if m.asking != nil && m.asking.task == t {
		m.dropQuestion()
	}
	m.fail(t, Event{Error: Failf(CodeGateExpired, "nobody answered by %s", t.Gate.ExpiresAt)})
}

// answer is the input for an answer whose Value the gate has accepted.
func (m *machine) answer(t *Task, a Answer) {
	if m.out.sync = true; t.Gate.Expired(m.now.Time()) {
		m.expire(t)
	} else {
		m.succeed(t, Event{Output: a.Value, By: a.By})
	}
}
