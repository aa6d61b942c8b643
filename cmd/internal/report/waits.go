package report

// This file says what a run waits for, and how its agents move between models.

import (
	"strings"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// Clock spells a moment in local time, with the day unless that is today.
func Clock(at engine.Millis, now time.Time) string {
	t := at.Time().In(now.Location())
	if t.Format(time.DateOnly) == now.Format(time.DateOnly) {
		return t.Format("15:04:05 MST")
	}
	return t.Format("Jan 2 15:04 MST")
}

// until spells when a wait ends, and how far off that is.
func until(at engine.Millis, now time.Time) string {
	text := "until " + Clock(at, now)
	if left := at.Time().Sub(now).Round(time.Second); left > 0 {
		text += " (" + left.String() + ")"
	}
	return text
}

// Wait says on one line which model is waited for, until when, and why.
func Wait(w engine.Wait, now time.Time) string {
	cause := &engine.Failure{Model: w.Model, Code: w.Code, Message: w.Message}
	return "waiting for " + fault(cause, until(w.Until, now))
}

// fault spells a provider's fault as its model, a clause that may be empty, and the provider's words.
func fault(f *engine.Failure, clause string) string {
	words := &engine.Failure{Code: f.Code, Message: strings.TrimPrefix(f.Message, f.Model+": ")}
	return strings.TrimSpace(safe.Line(f.Model)+" "+clause) + ": " + Failure(words, 300)
}

// Waits lists the models that a run waits for, or has paused for.
func Waits(s engine.Summary) string {
	var b strings.Builder
	for _, w := range s.Waits {
		b.WriteString(Wait(w, time.Now()) + "\n")
	}
	return b.String()
}

// ModelChange says how an event moves an agent off its model or onto a fallback. It is empty for any other event.
func ModelChange(e *engine.Event) string {
	switch {
	case e.Type == engine.NodeStopped && e.Error != nil:
		return "cannot use " + fault(e.Error, "")
	case e.Request != nil && e.Request.Fallback != "":
		return "uses the fallback " + safe.Line(e.Request.Fallback)
	}
	return ""
}

// SentBack says, of the node of a NodeSentBack event, who gets its work back and why.
func SentBack(e *engine.Event) string {
	if e.To == e.Instance {
		return "is sent back: " + Failure(e.Error, 300)
	}
	return "is sent back to " + safe.Line(string(e.To)) + ": " + Failure(e.Error, 300)
}

// Unstored says what a pause means for a run that keeps no journal. It is empty for any other outcome.
func Unstored(o *app.Outcome) string {
	if o.Verdict != app.Waiting {
		return ""
	}
	return "The run stores nothing, so it cannot be resumed. Another needs a longer wait, a fallback or checkpoints.\n"
}
