package coding

// This file reads what a person asked for.

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pi-graph/pigraph/engine"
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

// A Request is the input of a run. All but the objective have defaults.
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

// Input checks the request, and returns it as a run's input.
func (r Request) Input() (state.Value, error) {
	if err := r.complete(); err != nil {
		return state.Value{}, err
	}
	return state.From(r)
}

// complete fills in the defaults, and checks the request.
func (r *Request) complete() error {
	r.Objective = strings.TrimSpace(r.Objective)
	r.Workflow = cmp.Or(r.Workflow, Auto)
	r.Approval = cmp.Or(r.Approval, "none")
	r.MaxIterations = cmp.Or(r.MaxIterations, new(2))
	length := utf8.RuneCountInString(r.Objective)
	switch {
	case length < 1 || length > 12_000:
		return engine.Failf(engine.CodeInvalidInput, "the objective has %d characters; want 1 to 12000", length)
	case !slices.Contains([]string{Auto, Delivery, Review}, r.Workflow):
		return engine.Failf(engine.CodeInvalidInput, "the workflow is %q; want auto, delivery or review", r.Workflow)
	case *r.MaxIterations < 0 || *r.MaxIterations > 5:
		return engine.Failf(engine.CodeInvalidInput, "the number of iterations is %d; want 0 to 5", *r.MaxIterations)
	case r.Approval != "none" && r.Approval != BeforeChanges:
		return engine.Failf(engine.CodeInvalidInput, "the approval is %q; want none or before_changes", r.Approval)
	}
	return nil
}

func alphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// Activate reports whether text that a person typed starts the workflow, and
// with which objective. It does if exactly one word is "ulw", in any case, and the
// others hold a letter or a digit. The objective keeps its lines and indentation.
// The caller must not pass on what an extension sent.
func Activate(text string) (objective string, ok bool) {
	const marker = "ulw"
	at := -1
	offset := 0
	for word := range strings.FieldsSeq(text) {
		offset += strings.Index(text[offset:], word)
		if strings.EqualFold(word, marker) {
			if at >= 0 {
				return "", false
			}
			at = offset
		}
		offset += len(word)
	}
	if at < 0 {
		return "", false
	}
	before := strings.TrimRight(text[:at], " \t")
	after := strings.TrimLeft(text[at+len(marker):], " \t")
	if !strings.HasSuffix(before, "\n") && !strings.HasPrefix(after, "\n") && !strings.HasPrefix(after, "\r") {
		before += " "
	}
	objective = strings.TrimSpace(before + after)
	if !strings.ContainsFunc(objective, alphanumeric) {
		return "", false
	}
	return objective, true
}
