package event

// This file defines gates, and the answers that they take.

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Gate is a question that a human node has put.
type Gate struct {
	// ID is the instance, "@" and a count, so it names one asking only.
	ID       string   `json:"id"`
	Instance Instance `json:"instance"`
	NodeID   string   `json:"nodeId"`
	Kind     string   `json:"kind"`
	Prompt   string   `json:"prompt"`
	Options  []string `json:"options,omitempty"`
	// Earlier is the answer that the gate got in the run that is being rerun.
	Earlier state.Value `json:"earlier,omitzero"`
	// Effect is true if no human node asks, but a rerun, about an effect that it cannot reuse.
	// The answers are [RepeatEffect] and, if the effect left a result, [EffectIsDone].
	Effect bool `json:"effect,omitzero"`
	// CreatedAt and ExpiresAt are spelt as by [Millis.String].
	CreatedAt string `json:"createdAt"`
	ExpiresAt string `json:"expiresAt,omitzero"`
}

// An Answer is a person's reply to a gate.
type Answer struct {
	// Gate is the gate's id, or an instance or node id that fits only one open
	// gate. It may be empty if only one is open.
	Gate string `json:"gate,omitzero"`
	// Value is the answer. If it is missing, Text is what the person typed.
	Value state.Value `json:"value,omitzero"`
	Text  string      `json:"text,omitzero"`
	// By says who answered, for the audit.
	By string `json:"by,omitzero"`
}

// Question returns the prompt, with the answer that the gate got in the run that is being rerun.
func (g *Gate) Question() string {
	if !g.Earlier.Exists() {
		return g.Prompt
	}
	answer := g.Earlier.Display()
	if g.Kind == "confirm" {
		answer = map[bool]string{true: "yes", false: "no"}[g.Earlier.Bool()]
	}
	return strings.TrimRight(g.Prompt, "\n") + "\nThe earlier answer: " + answer
}

// Accept returns the value that an answer gives the gate's node, or
// INVALID_ANSWER with the reason.
func (g *Gate) Accept(a Answer) (state.Value, error) {
	v := a.Value
	typed := a.Text
	if !v.Exists() {
		var err error
		v, err = ParseTyped(typed)
		if err != nil && g.Kind == "input" {
			return v, Failf(CodeInvalidAnswer, "the answer to gate %s looks like JSON and is not: %v; "+
				"to send it as text, make it a JSON string", g.ID, err)
		}
		v = v.Or(state.String(typed))
	} else if v.Depth() > state.MaxDepth {
		return state.Value{}, Failf(CodeInvalidAnswer,
			"the answer is nested deeper than the limit of %d levels", state.MaxDepth)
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
		return state.Value{}, Failf(CodeInvalidAnswer,
			"gate %s takes yes or no (true or false), not %q", g.ID, clip.Head(text, 80))
	case "select":
		for _, candidate := range [...]string{cmp.Or(typed, text), text, strings.TrimSpace(text)} {
			if slices.Contains(g.Options, candidate) {
				return state.String(candidate), nil
			}
		}
		return state.Value{}, Failf(CodeInvalidAnswer,
			"gate %s takes one of %s, not %q", g.ID, state.Strings(g.Options...), clip.Head(text, 80))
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
func (g *Gate) Expired(now time.Time) bool {
	if g.ExpiresAt == "" {
		return false
	}
	expiry, _ := ParseMillis(g.ExpiresAt) // the engine wrote it
	return At(now) > expiry
}
