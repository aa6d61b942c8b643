package machine

// This file holds the rules of human nodes.

import (
	"container/heap"
	"strconv"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

func newGate(t *Task, try int, view state.Value, now event.Millis) *event.Gate {
	n := t.Node
	g := &event.Gate{
		ID: string(t.Instance) + "@" + strconv.Itoa(try), Instance: t.Instance, NodeID: n.ID,
		Kind: n.Kind, Prompt: n.Prompt.Render(view), Options: n.Options, CreatedAt: now.String(),
	}
	if n.Limits.Timeout > 0 {
		g.ExpiresAt = event.At(now.Time().Add(n.Limits.Timeout)).String()
	}
	return g
}

// gateFor returns a copy of a gate that takes the answers that n does.
func gateFor(g *event.Gate, n *ir.Node) *event.Gate {
	revised := *g
	revised.Kind, revised.Options = n.Kind, n.Options
	return &revised
}

// Gate returns the open gate that name stands for in an [Answer], or UNKNOWN_GATE.
func (r *Run) Gate(name string) (event.Gate, error) {
	t, err := r.findGate(name)
	if err != nil {
		return event.Gate{}, err
	}
	return *t.Gate, nil
}

// findGate returns the task of the open gate that name stands for.
func (r *Run) findGate(name string) (*Task, error) {
	if at := strings.LastIndexByte(name, '@'); at > 0 {
		if t := r.Task(event.Instance(name[:at])); t != nil && t.Status == event.Interrupted && t.Gate.ID == name {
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
		return nil, event.Failf(event.CodeUnknownGate, "the run is %s, with no open gate to answer", r.Status)
	case len(fitting) == 0:
		return nil, event.Failf(event.CodeUnknownGate, "no gate %q is open; the open ones are %s", name, abridge(ids, ", "))
	}
	return nil, event.Failf(event.CodeUnknownGate, "%d gates are open, so the answer needs the id of one: %s", len(ids), abridge(ids, ", "))
}

// AcceptAnswers finds the task that each answer is for, and gives the answer the value that its
// gate takes under the graph g. Any answer will do for a gate that has expired.
func AcceptAnswers(r *Run, g *ir.Graph, answers []event.Answer, now time.Time) (map[*Task]event.Answer, error) {
	accepted := map[*Task]event.Answer{}
	for _, a := range answers {
		t, err := r.findGate(a.Gate)
		if err != nil {
			return nil, err
		}
		if _, twice := accepted[t]; twice {
			return nil, event.Failf(event.CodeInvalidAnswer, "gate %s is answered twice", t.Gate.ID)
		}
		a.Value, err = gateFor(t.Gate, t.scope.graphIn(g).Node(t.Node.ID)).Accept(a)
		if err != nil && !t.Gate.Expired(now) {
			return nil, err
		}
		accepted[t] = a
	}
	return accepted, nil
}

func (m *Machine) openGate(t *Task, view state.Value) {
	e := started(t)
	e.Gate = newGate(t, m.run.tries[t.Instance]+1, view, m.now)
	m.emit(e)
	m.watchGate(t)
}

func (m *Machine) watchGate(t *Task) {
	if t.Gate.ExpiresAt != "" {
		heap.Push(&m.timers, timer{millis(t.Gate.ExpiresAt) + 1, t})
	}
	if m.Asks && !t.Node.Pause {
		m.toAsk.push(t)
	}
}

func (m *Machine) ask(t *Task) {
	if t.Status == event.Interrupted && !m.halted(t.scope) {
		m.asking = &Job{Kind: AskJob, task: t, durable: true, Gate: t.Gate}
		m.handOut(m.asking)
	}
}

// dropQuestion stops waiting for the person who is being asked.
func (m *Machine) dropQuestion() {
	m.retire(m.asking)
	m.out.Kill, m.asking = append(m.out.Kill, m.asking), nil
}

func (m *Machine) expire(t *Task) {
	if m.asking != nil && m.asking.task == t {
		m.dropQuestion()
	}
	m.fail(t, event.Event{Error: event.Failf(event.CodeGateExpired, "nobody answered by %s", t.Gate.ExpiresAt)})
}

// answer is the input for an answer whose Value the gate has accepted.
func (m *Machine) answer(t *Task, a event.Answer) {
	if m.out.Sync = true; t.Gate.Expired(m.now.Time()) {
		m.expire(t)
	} else {
		m.succeed(t, event.Event{Output: a.Value, By: a.By})
	}
}
