package coding

// This file reads what a person asked for.

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/pi-graph/pigraph/engine/state"
)

// The values of [Request.Workflow], and but for Auto of [Result.Pattern].
const (
	Auto     = "auto"
	Delivery = "delivery"
	Review   = "review"
)

// BeforeChanges is the value of [Request.Approval] that pauses before every edit.
const BeforeChanges = "before_changes"

// A Request is the input of a run. The graph's schema checks it, and has defaults for all but the objective.
type Request struct {
	// Objective is stored as "task", where pi-graph run puts its words.
	Objective     string `json:"task"`
	Workflow      string `json:"workflow,omitzero"`      // Auto, Delivery or Review
	MaxIterations *int   `json:"maxIterations,omitzero"` // 0 to 5; default 2
	Approval      string `json:"approval,omitzero"`      // "none" or BeforeChanges
	// Conversation is what was said before the objective, and Images are its pictures, as data URLs.
	Conversation string   `json:"conversation,omitzero"`
	Images       []string `json:"images,omitempty"`
}

// Input returns the request as a run's input.
func (r Request) Input() (state.Value, error) {
	r.Objective = strings.TrimSpace(r.Objective)
	return state.From(r)
}

// marker finds the word "ulw", as its first group.
var marker = regexp.MustCompile(`(?i)(?:^|[\s\v\x85\pZ])(ulw)(?:$|[\s\v\x85\pZ])`)

// Activate reports whether text that a person typed starts the workflow, and
// with which objective. It does if exactly one word is "ulw", in any case, and the
// others hold a letter or a digit. The objective keeps its lines and indentation.
// The caller must not pass on what an extension sent.
func Activate(text string) (objective string, ok bool) {
	at := marker.FindStringSubmatchIndex(text)
	if at == nil || marker.MatchString(text[at[3]:]) {
		return "", false
	}
	before := strings.TrimRight(text[:at[2]], " \t")
	after := strings.TrimLeft(text[at[3]:], " \t")
	if !strings.HasSuffix(before, "\n") && !strings.HasPrefix(after, "\n") && !strings.HasPrefix(after, "\r") {
		before += " "
	}
	objective = strings.TrimSpace(before + after)
	if !strings.ContainsFunc(objective, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
		return "", false
	}
	return objective, true
}
