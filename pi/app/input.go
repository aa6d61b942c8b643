package app

import (
	"io"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// ReadJSON reads JSON that a person saved. Errors name it as given.
func ReadJSON(name string, r io.Reader) (v state.Value, err error) {
	data, err := state.ReadText(r)
	if err == nil {
		v, err = state.Parse(data)
	}
	if name == "-" {
		name = "stdin"
	}
	if err != nil {
		return v, engine.Failf(engine.CodeInvalidInput, "%s: %v", name, err)
	}
	return v, nil
}

// Input makes a run's input from an object, which may be missing, and what a
// person typed: another object, which is merged over it, or else the task.
func Input(base state.Value, typed string) (state.Value, error) {
	if base = base.Or(state.Object()); base.Kind() != state.ObjectKind {
		return base, engine.Failf(engine.CodeInvalidInput, "the input is %s; want an object", base.Kind().Phrase())
	}
	if typed == "" {
		return base, nil
	}
	if strings.HasPrefix(strings.TrimSpace(typed), "{") {
		if object, words := leadingObject(typed); object.Exists() && strings.TrimSpace(words) != "" {
			return base, wordsAndObject(words, object, wrapTheTask)
		}
		object, err := engine.ParseTyped(typed)
		if err != nil {
			return base, engine.Failf(engine.CodeInvalidInput, `the input looks like JSON and is not: %v; to send it as text, pass {"task": "…"}`, err)
		} else if object.Exists() {
			return state.Merge(base, object), nil
		}
	}
	return base.With("task", state.String(typed)), nil
}

// ParseLimits reads the NAME=NUMBER pairs of --limit. It returns a missing value for none.
func ParseLimits(pairs []string) (limits state.Value, err error) {
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		n, err := state.Parse([]byte(text))
		if err != nil || n.Kind() != state.NumberKind {
			return state.Value{}, engine.Failf(CodeUsage, "--limit %s: want NAME=NUMBER, as in maxTokens=2000000", pair)
		}
		limits = limits.Or(state.Object()).With(name, n)
	}
	return limits, nil
}
