package app

// This file makes a run's input.

import (
	"io"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/state"
)

// Task returns the input that a graph reads as {{input.task}}.
func Task(text string) state.Value { return state.Object().With("task", state.String(text)) }

// ReadJSON reads JSON that a person saved. Errors call it by the given name.
func ReadJSON(name string, r io.Reader) (v state.Value, err error) {
	data, err := state.ReadText(r)
	if err == nil {
		v, err = state.Parse(data)
	}
	if err != nil {
		return v, refusef(engine.CodeInvalidInput, "%s: %v", name, err)
	}
	return v, nil
}

// Input makes a run's input from an object, which may be missing, and what a
// person typed: another object, which is merged over it, or else the task.
func Input(base state.Value, typed string) (state.Value, error) {
	base = base.Or(state.Object())
	if base.Kind() != state.ObjectKind {
		return base, refusef(engine.CodeInvalidInput, "the input is %s; want an object", base.Kind().Phrase())
	}
	if typed == "" {
		return base, nil
	}
	if strings.HasPrefix(strings.TrimSpace(typed), "{") {
		if object, words := leadingObject(typed); object.Exists() && strings.TrimSpace(words) != "" {
			return base, wordsAndObject(words, object, wrapTheTask)
		}
		object, err := event.ParseTyped(typed)
		if err != nil {
			const cause = `the input looks like JSON and is not: %v; to send it as text, pass {"task": "…"}`
			return base, refusef(engine.CodeInvalidInput, cause, err)
		}
		if object.Exists() {
			return state.Merge(base, object), nil
		}
	}
	return base.With("task", state.String(typed)), nil
}
