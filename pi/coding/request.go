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
}

// Input checks the request, and returns it as a run's input.
func (r Request) Input() (state.Value, error) {
	s, err := r.withDefaults()
	if err != nil {
		return state.Value{}, err
	}
	return state.From(Request{s.Objective, s.Pattern, &s.MaxIterations, s.Approval})
}

// withDefaults fills in the defaults, and classifies the objective.
func (r Request) withDefaults() (*setup, error) {
	s := &setup{
		Objective: strings.TrimSpace(r.Objective),
		Pattern:   cmp.Or(r.Workflow, Auto),
		Approval:  cmp.Or(r.Approval, "none"),
	}
	s.MaxIterations = *cmp.Or(r.MaxIterations, new(2))
	length := utf8.RuneCountInString(s.Objective)
	switch {
	case length < 1 || length > 12_000:
		return nil, engine.Failf(engine.CodeInvalidInput, "the objective has %d characters; want 1 to 12000", length)
	case !slices.Contains([]string{Auto, Delivery, Review}, s.Pattern):
		return nil, engine.Failf(engine.CodeInvalidInput,
			"the workflow is %q; want auto, delivery or review", s.Pattern)
	case s.MaxIterations < 0 || s.MaxIterations > 5:
		return nil, engine.Failf(engine.CodeInvalidInput,
			"the number of iterations is %d; want 0 to 5", s.MaxIterations)
	case s.Approval != "none" && s.Approval != BeforeChanges:
		return nil, engine.Failf(engine.CodeInvalidInput, "the approval is %q; want none or before_changes", s.Approval)
	}
	if s.Pattern == Auto {
		s.Pattern = patternOf(s.Objective)
	}
	if s.Pattern == Review {
		s.MaxIterations = 0
		s.Approval = "none"
	}
	return s, nil
}

func alphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func patternOf(objective string) string {
	words := strings.FieldsFunc(strings.ToLower(objective), func(r rune) bool { return !alphanumeric(r) && r != '_' })
	hasOne := func(of string) bool {
		return slices.ContainsFunc(strings.Fields(of), func(word string) bool { return slices.Contains(words, word) })
	}
	if hasOne("review audit analyse analyze investigate explain research assess inspect") &&
		!hasOne("implement fix build create add update migrate refactor change write ship") {
		return Review
	}
	return Delivery
}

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
