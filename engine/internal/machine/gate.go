package machine

// This file holds the rules of human nodes.

import (
	"container/heap"
	"maps"
	"slices"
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
		ID: string(t.Instance.Authored()) + "@" + strconv.Itoa(try), Instance: t.Instance, NodeID: n.ID,
		Kind: n.Kind, Prompt: n.Prompt.Render(view), Options: n.Options, CreatedAt: now.String(),
		Earlier: t.extras().earlierAnswer,
	}
	if n.Limits.Timeout > 0 {
		g.ExpiresAt = event.At(now.Time().Add(n.Limits.Timeout)).String()
	}
	return g
}

// gateFor returns a copy of a gate that takes the answers that n does.
func gateFor(g *event.Gate, n *ir.Node) *event.Gate {
	if g.Effect {
		return g
	}
	revised := *g
	revised.Kind = n.Kind
	revised.Options = n.Options
	return &revised
}

// Gate returns the open gate that name stands for in an [event.Answer], or UNKNOWN_GATE.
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
		t := r.Task(event.Instance(name[:at]))
		switch {
		case t == nil || t.Gate == nil || t.Gate.ID != name:
		case t.Status == event.Interrupted:
			return t, nil
		case t.Status == event.Completed, t.extras().consent != "":
			return nil, answered(t)
		case t.Failure != nil && t.Failure.Code == event.CodeGateExpired:
			return nil, expired(t.Gate)
		}
	}
	var ids []string
	var fitting []*Task
	for _, t := range r.gateTasks() {
		ids = append(ids, t.Gate.ID)
		if name == "" || name == t.Gate.ID || t.fits(name) {
			fitting = append(fitting, t)
		}
	}
	switch {
	case len(fitting) == 1:
		return fitting[0], nil
	case len(ids) == 0:
		return nil, event.Failf(event.CodeUnknownGate, "the run is %s, with no open gate to answer", r.Status)
	case len(fitting) == 0:
		return nil, event.Failf(event.CodeUnknownGate,
			"no gate %q is open; the open ones are %s", name, abridge(ids, ", "))
	}
	return nil, event.Failf(event.CodeUnknownGate,
		"%d gates are open, so the answer needs the id of one: %s", len(ids), abridge(ids, ", "))
}

// acceptAnswers finds the task that each answer is for, and gives the answer the value that its
// gate takes under the graph g. Any answer will do for a gate that has expired.
func acceptAnswers(r *Run, g *ir.Graph, answers []event.Answer, now time.Time) (map[*Task]event.Answer, error) {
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
	m.emit(&e)
	m.out.Sync = true // whoever hears of the gate must find it in the store
	m.watchGate(t)
}

func (m *Machine) watchGate(t *Task) {
	if t.Gate.ExpiresAt != "" {
		expires, _ := event.ParseMillis(t.Gate.ExpiresAt) // newGate has spelt it
		heap.Push(&m.timers, timer{expires + 1, t})
	}
	if m.Asks && !t.Node.Pause {
		m.toAsk.push(t)
	}
}

// answersDue returns until when a run in which nothing happens waits at its gates, or 0.
func (m *Machine) answersDue() event.Millis {
	if !m.AwaitsAnswers || len(m.run.gates) == 0 {
		return 0
	}
	return m.run.Updated + event.Millis(m.MaxWait.Milliseconds())
}

func (m *Machine) ask(t *Task) {
	if t.Status == event.Interrupted && !m.halted(t.scope) {
		m.asking = &Job{Kind: AskJob, task: t, durable: true, Gate: t.Gate}
		m.handOut(m.asking)
	}
}

// withdrawQuestion stops waiting for the person who is being asked. The reason may be nil.
func (m *Machine) withdrawQuestion(why error) {
	m.retire(m.asking)
	m.asking.Withdrawn = why
	m.out.Kill = append(m.out.Kill, m.asking)
	m.asking = nil
}

// isAsking reports whether the question of t's gate is being put to a person.
func (m *Machine) isAsking(t *Task) bool { return m.asking != nil && m.asking.task == t }

func (m *Machine) expire(t *Task) {
	if m.isAsking(t) {
		m.withdrawQuestion(expired(t.Gate))
	}
	m.fail(t, event.Event{Error: event.Failf(event.CodeGateExpired, "nobody answered by %s", t.Gate.ExpiresAt)})
}

// Answer is the input for answers that come while the run executes. It takes all of
// them, or else none, and returns why.
func (m *Machine) Answer(answers []event.Answer) error {
	accepted, err := acceptAnswers(m.run, m.run.Graph, answers, m.now.Time())
	if err != nil {
		return err
	}
	tasks := slices.SortedFunc(maps.Keys(accepted), func(a, b *Task) int { return m.run.gates[a] - m.run.gates[b] })
	for _, t := range tasks {
		if t.Gate.Expired(m.now.Time()) {
			return expired(t.Gate) // its timer fails the node
		}
	}
	for _, t := range tasks {
		m.answer(t, accepted[t])
		if t.Status == event.Queued { // it was asked about its effect
			m.drive(t)
		}
	}
	return nil
}

// answer records an answer whose Value the gate has accepted, or else that it is too late for one.
func (m *Machine) answer(t *Task, a event.Answer) {
	m.out.Sync = true
	if t.Gate.Expired(m.now.Time()) {
		m.expire(t)
		return
	}
	if t.Gate.Effect {
		m.emit(&event.Event{Type: event.NodeRecalled, Instance: t.Instance, Output: a.Value, By: a.By})
	} else {
		m.succeed(t, &event.Event{Output: a.Value, By: a.By})
	}
	if m.isAsking(t) {
		m.withdrawQuestion(answered(t))
	}
}

// answered returns the refusal of a second answer to t's gate.
func answered(t *Task) error {
	if t.extras().answeredBy == "" {
		return event.Failf(event.CodeUnknownGate, "gate %s has been answered", t.Gate.ID)
	}
	return event.Failf(event.CodeUnknownGate, "gate %s has been answered by %s", t.Gate.ID, t.extras().answeredBy)
}

// expired returns the refusal of an answer that is too late.
func expired(g *event.Gate) error {
	return event.Failf(event.CodeGateExpired, "the time to answer gate %s ran out at %s", g.ID, g.ExpiresAt)
}
