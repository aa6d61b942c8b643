package bridge

// This file makes the card that a person sees of a run's result. The model gets the result's text.

import (
	"strings"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// A card is drawn from top to bottom. Its texts are safe to show.
type card struct {
	Title string `json:"title,omitzero"`
	// Status gives the title and the notes their colour.
	Status engine.Status `json:"status,omitzero"`
	Notes  string        `json:"notes,omitzero"`
	// Answer is Markdown. The other texts are shown as they are.
	Answer string `json:"answer,omitzero"`
	Next   string `json:"next,omitzero"`
}

// present adds to a result what follows from how the call's run stopped, if it has one.
func (c *call) present(r result, exitCode func(app.Verdict) int) result {
	if c.run != nil && c.run.HandedOver {
		return c.detached()
	}
	if c.background && c.live.ID != "" { // Pi gives the model such a message in the user's role
		r.Text = "From pi-graph, not the user, about " + c.live.name() + ":\n" + r.Text
	}
	r.Wake = c.byModel && (c.run == nil || c.run.Status != engine.Cancelled)
	if r.IsError {
		r.ExitCode = exitCode(app.Failed)
	}
	if _, refused := r.Details.(report.Refusal); refused || c.run == nil {
		return r
	}
	o, err := c.outcome(c.run)
	if err != nil {
		return r // its text is shown instead
	}
	r.ExitCode = exitCode(o.Verdict)
	r.Card = cardOf(o)
	return r
}

func cardOf(o *app.Outcome) *card {
	run := o.Run
	notes := report.Problems(o)
	var answer string
	switch {
	case o.Account != nil:
		answer = report.Bound(o.Account.Text, accountBytes, inShell)
	case run.Status == engine.Completed:
		answer = markdown(report.Result(run))
	case run.Status == engine.Interrupted:
		notes += report.Bound(report.Paused(run), shownBytes, "inspect the run for the rest")
	}
	mark, status := "! ", engine.Interrupted
	switch o.Verdict {
	case app.Succeeded:
		mark, status = "✓ ", engine.Completed
	case app.Failed:
		mark, status = "✗ ", engine.Failed
	}
	tidy := func(text string) string { return strings.Trim(safe.Text(text), "\n") }
	shorten := strings.NewReplacer(run.ID, shortID(run.ID)).Replace
	return &card{
		Title:  mark + tidy(shorten(report.Headline(o))),
		Status: status,
		Notes:  tidy(notes),
		Answer: tidy(answer),
		Next:   tidy(shorten(report.Voice(spellOnCard).Remedies(o.Next...))),
	}
}

// spellOnCard is a [report.Voice]. Where there is a card, a gate is best answered in a dialog.
func spellOnCard(r app.Remedy) string {
	if r.Action == app.ActionAnswer {
		return "/pi-graph answer " + safe.Word(r.Run)
	}
	return spellForPerson(r)
}

// markdown returns a run's result as Markdown. JSON becomes a block of code, but an object
// that holds texts of several lines gets a heading for each member, so that they can be read.
func markdown(result string) string {
	if !strings.HasPrefix(result, "{\n") && !strings.HasPrefix(result, "[\n") {
		return result
	}
	v, _ := state.Parse([]byte(result)) // one that was cut has no members
	var sections strings.Builder
	hasProse := false
	for key, member := range v.Members() {
		hasProse = hasProse || strings.Contains(member.Text(), "\n")
		sections.WriteString("## " + safe.Line(key) + "\n\n" + markdown(report.Value(member)) + "\n")
	}
	if hasProse {
		return sections.String()
	}
	return "```json\n" + result + "```\n"
}

// shortID returns the start of a generated id, which every command takes, and any other id whole.
func shortID(id string) string {
	if uuid.Validate(id) == nil {
		return id[:8]
	}
	return id
}
