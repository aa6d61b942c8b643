package pi

// This file judges an agent's answers, and has it correct those that cannot be used.
//
// A correction is a message in the conversation, or the result of a call of the
// submit tool. So an attempt that is continued finds in its file how many it has had.

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

const (
	maxCorrections = 2
	// notAccepted begins each correction. Stored conversations are counted by it.
	notAccepted = "Your answer was not accepted: "
)

// judge reads the newest reply, which is not broken, as the node's answer.
func (a *attempt) judge() {
	if a.last.StopReason == "length" {
		return
	}
	if a.calledTools() {
		if wrong := a.schema.judge(a.last); wrong != nil {
			a.reject(wrong)
			a.corrections++ // the result of the call is the correction
		}
		return
	}
	value, wrong := a.work.Read(engine.Reply{Text: a.last.Content.text()})
	a.wrong = wrong
	switch {
	case wrong != nil:
		a.reject(wrong)
	case a.schema != nil:
		a.schema.value = value
	}
}

// reject fails the attempt for a wrong answer, unless the agent may still correct it.
func (a *attempt) reject(wrong error) {
	code := engine.AsFailure(wrong, engine.CodeInvalidOutput).Code
	if a.schema != nil && code != engine.CodeOutputLimit {
		code = engine.CodeInvalidOutput
	}
	// Plain text that is missing or too long has no fault of form to correct.
	onlyReasoning := code == engine.CodeEmptyOutput && strings.TrimSpace(a.last.Content.text()) != ""
	switch {
	case !a.work.Node.Response.JSON && !onlyReasoning:
		a.failure = wrong
	case a.corrections >= maxCorrections:
		a.failure = engine.Failf(code, "after %d corrections: %v", maxCorrections, wrong)
	}
}

// correction returns the message that tells the agent of n what was wrong with its answer.
func correction(n *ir.Node, wrong error) string {
	remedy := "Reply with your answer itself, outside any reasoning."
	switch {
	case errors.Is(wrong, errRounded):
		remedy = "Do not call " + submitTool + ". " +
			"Reply with the answer as exactly one JSON value, and no text around it."
	case n.Response.Schema != nil:
		remedy = "Call " + submitTool + " with a corrected answer."
	case n.Response.JSON:
		remedy = "Reply with exactly one JSON value, and no text around it."
	}
	return fmt.Sprintf("%s%v\n%s Keep to what you found, even if it is a failure.", notAccepted, wrong, remedy)
}

// isCorrection reports whether a message to an agent is a correction. An
// extension may have added to it.
func isCorrection(text string) bool { return strings.Contains(text, notAccepted) }
