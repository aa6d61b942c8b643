package machine

// This file keeps what an execution has learnt of each model: whether it may be asked, and how often.
// None of it is stored, so a resume tries every model at once.

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
)

// The waits for a provider that names none. Each is twice the one before, until the model answers.
const (
	firstBusyWait    = time.Second
	longestBusyWait  = time.Minute
	firstQuotaWait   = 30 * time.Second
	longestQuotaWait = 15 * time.Minute
	// trustedWaits is how many waits in a row may be as short as the provider says.
	trustedWaits = 3
	// longestWait keeps a moment within an int64, whatever a provider says.
	longestWait = 365 * 24 * time.Hour
)

// After a wait, agents start on the model one at a time, with a gap between them. The gap doubles
// with each fault that follows an answer, and shrinks with each start, so it hovers around what the
// provider allows. Halving the gap takes 35 starts, so that is how often the provider refuses.
const (
	firstGap   = 250 * time.Millisecond
	longestGap = 5 * time.Second
	leastGap   = 10 * time.Millisecond
	gapShrinks = 0.98
)

// A wide fan-out would have nearly all its first requests refused before the first refusal is back. So only a
// few agents start at once, and two more for each that is answered. The others start with a gap too. That
// gap shrinks like any other, so it takes 1.5 seconds at most in an execution, however slow the model is.
const (
	mostFreeStarts  = 12
	startsPerAnswer = 2
	rampGap         = 40 * time.Millisecond
)

// forever is the end of the wait for a model that needs the user.
const forever = event.Millis(math.MaxInt64)

// A model is one that has had a fault in this execution. The machine's ramp stands for all others.
type model struct {
	// fault is why it is not asked before until.
	fault *event.Failure
	until event.Millis
	// wait is the number of its latest wait, among those of all models.
	wait int
	// strikes counts its waits since it last answered, and waited is their sum.
	strikes int
	waited  time.Duration
	// tooLong is true if its latest wait goes beyond [Config.MaxWait].
	tooLong bool

	gap       time.Duration
	nextStart event.Millis
	// held are the tasks that wait for it, in the order in which they will start.
	held []*Task

	// row has the tasks that have had a server error since it last answered. See outage.go.
	row []*Task
}

// modelOf returns the model that a fault came from, which was asked for under name.
// Two names for one model are known to be so once each has had a fault.
func (m *Machine) modelOf(name string, fault *event.Failure) *model {
	md := cmp.Or(m.models[name], m.models[fault.Model])
	if md == nil {
		md = &model{}
		m.paced = append(m.paced, md)
	}
	m.models[name] = md
	m.models[fault.Model] = md
	return md
}

// rampFor returns the model whose pace holds for an agent on a model that has had no fault, or nil if none does.
func (m *Machine) rampFor(t *Task) *model {
	switch {
	case !m.converses(t):
		return nil
	case m.freeStarts > 0:
		m.freeStarts--
		return nil
	case m.ramp == nil:
		m.ramp = &model{gap: rampGap}
		m.paced = append(m.paced, m.ramp)
	}
	return m.ramp
}

// widenRamp lets more agents start at once, since one has had its first answer.
func (m *Machine) widenRamp() {
	m.freeStarts = min(m.freeStarts+startsPerAnswer, mostFreeStarts)
	if m.ramp == nil {
		return
	}
	freed := min(m.freeStarts, len(m.ramp.held))
	for _, t := range m.ramp.held[:freed] {
		m.waiting.push(t)
	}
	m.ramp.held = m.ramp.held[freed:]
}

// closed reports whether a model may not be asked now. A nil model has had no fault.
func (md *model) closed(now event.Millis) bool { return md != nil && md.until > now }

// opens returns when the next agent may start on the model.
func (md *model) opens() event.Millis { return max(md.until, md.nextStart) }

// answered notes that the model works.
func (md *model) answered() {
	md.strikes = 0
	md.waited = 0
}

// started notes that an agent starts on the model.
func (md *model) started(now event.Millis) {
	if md.gap < leastGap {
		md.gap = 0
	}
	md.nextStart = now + event.Millis(md.gap.Milliseconds())
	md.gap = time.Duration(float64(md.gap) * gapShrinks)
}

// waitAfter returns how long to leave the model alone after a fault.
func (md *model) waitAfter(fault *event.Failure) time.Duration {
	doubled := time.Duration(1) << min(md.strikes, 16)
	growing := min(firstBusyWait*doubled, longestBusyWait)
	told := time.Duration(min(fault.WaitMs, longestWait.Milliseconds())) * time.Millisecond
	switch {
	case told > 0 && md.strikes < trustedWaits:
		return told
	case told > 0 || fault.Code == event.CodeProviderBusy:
		return max(told, growing)
	}
	return min(firstQuotaWait*doubled, longestQuotaWait)
}

// closeModel keeps agents from a model, because a job's request has met with a fault.
func (m *Machine) closeModel(md *model, j *Job, fault *event.Failure) {
	// Requests that were under way together meet the same fault, which counts once.
	isNew := j.waitsSeen >= md.wait && !md.closed(m.now)
	if !isNew && fault.WaitMs == 0 && fault.Code == md.fault.Code {
		return
	}
	wait := md.waitAfter(fault)
	until := m.now + event.Millis(wait.Milliseconds())
	if fault.Code == event.CodeProviderRefused {
		until = forever
	}
	if until <= md.until {
		return
	}
	added := wait
	if md.closed(m.now) {
		added -= time.Duration(md.until-m.now) * time.Millisecond // that much has been counted
	}
	md.fault = fault
	md.until = until
	md.waited = max(md.waited+added, wait) // an answer that was under way may have reset the count
	md.tooLong = until == forever || md.waited > m.MaxWait
	if isNew {
		m.waits++
		md.wait = m.waits
		md.strikes++
	}
	if isNew && md.strikes == 1 && !m.NoBackoff {
		md.gap = min(max(2*md.gap, firstGap), longestGap)
	}
	// Those that were held may now be better off with another model.
	for _, t := range md.held {
		m.waiting.push(t)
	}
	md.held = nil
}

// chooseModel returns the model that an agent is to use, which is nil if it has had no fault.
// If that is closed, so are all that the agent could use, and it is the one to wait for.
func (m *Machine) chooseModel(t *Task) (name string, chosen *model) {
	for _, candidate := range m.run.Info.Models(t.Node) {
		md := m.models[candidate]
		if !md.closed(m.now) {
			return candidate, md
		}
		if chosen == nil || md.opensBefore(chosen) {
			name = candidate
			chosen = md
		}
		if md.fault.Code == event.CodeProviderBusy && !md.tooLong {
			break // what passes soon is not worth a change of model
		}
	}
	return name, chosen
}

// opensBefore reports whether a closed model is the better one to wait for.
func (md *model) opensBefore(other *model) bool {
	if md.tooLong != other.tooLong {
		return other.tooLong
	}
	return md.until < other.until
}

// hold has a task wait until a model opens. One that is under way goes first, unless the model
// keeps failing: it may be failing only that request, so the others then get their turn.
func (m *Machine) hold(t *Task, md *model) {
	if t.scope.owner != nil {
		m.queued[t] = true
	}
	if t.Status == event.Waiting && md.strikes <= 1 {
		md.held = slices.Insert(md.held, 0, t)
	} else {
		md.held = append(md.held, t)
	}
	if m.NoBackoff && !md.tooLong {
		md.until = m.now
	}
}

// holding reports whether a task is held back for a model, so that there is no use in beginning more.
// In an outage there is, if all that are held have had the error: it may be theirs alone.
func (m *Machine) holding() bool {
	return slices.ContainsFunc(m.paced, func(md *model) bool { return slices.ContainsFunc(md.held, md.isUntried) })
}

// isUntried reports whether a task has had no server error since the model last answered.
func (md *model) isUntried(t *Task) bool { return !slices.Contains(md.row, t) }

// releaseHeld starts a task whose model has opened, and reports whether there was one. A slot must be free.
func (m *Machine) releaseHeld() bool {
	for _, md := range m.paced {
		if len(md.held) > 0 && md.opens() <= m.now {
			i := max(slices.IndexFunc(md.held, md.isUntried), 0)
			t := md.held[i]
			md.held = takeOut(md.held, i)
			m.dispatch(t)
			return true
		}
	}
	return false
}

// nextOpening returns the next moment at which a model that has tasks held opens, or 0.
func (m *Machine) nextOpening() (at event.Millis) {
	for _, md := range m.paced {
		if len(md.held) > 0 && md.opens() > m.now {
			at = earlier(at, md.opens())
		}
	}
	return at
}

// awaitsModel reports whether a task that can still run is held for a model, and is not held too long.
// If not, it also returns when the first of those that are held too long could start, or 0.
func (m *Machine) awaitsModel() (awaits bool, resumeAt event.Millis) {
	for _, md := range m.paced {
		switch {
		case !slices.ContainsFunc(md.held, m.mayStart):
		case md.tooLong && md.closed(m.now):
			resumeAt = earlier(resumeAt, md.until)
		default:
			return true, 0
		}
	}
	return false, resumeAt
}

// earlier returns the first of two moments. Zero stands for none.
func earlier(a, b event.Millis) event.Millis {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
