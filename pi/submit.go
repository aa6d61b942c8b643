package pi

// This file takes in the value of a node that has response.schema.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

const (
	submitTool     = "submit_result"
	maxCorrections = 2
)

// A submission judges what an agent hands in. A nil one accepts and fails nothing.
type submission struct {
	work *engine.Work
	// wrapped is true if the value is the tool's argument "value", since
	// providers take only a plain object's schema as a tool's parameters.
	wrapped bool

	value    state.Value      // what was accepted
	verdicts map[string]error // of the newest reply, by call
	misses   int              // replies that handed in something wrong
	wrong    error            // what was wrong with the newest of them
}

func newSubmission(w *engine.Work) *submission {
	schema := w.Node.Response.Schema
	if schema == nil {
		return nil
	}
	has := func(keyword string) bool { return schema.Doc.Get(keyword).Exists() }
	plain := schema.Doc.Get("type").Text() == "object" &&
		!slices.ContainsFunc([]string{"anyOf", "oneOf", "allOf", "not", "enum", "const", "$ref"}, has)
	return &submission{work: w, wrapped: !plain}
}

func (s *submission) tool() *toolSpec {
	parameters := s.work.Node.Response.Schema.Doc
	if s.wrapped {
		inner := parameters
		parameters = state.MustParse(`{"type": "object", "required": ["value"]}`)
		for _, key := range []string{"$defs", "definitions"} { // references start at the root
			if defs := inner.Get(key); defs.Exists() {
				parameters, inner = parameters.With(key, defs), inner.With(key, state.Value{})
			}
		}
		parameters = parameters.With("properties", state.Object().With("value", inner))
	} else {
		parameters = parameters.With("properties", parameters.Get("properties").Or(state.Object()))
	}
	return &toolSpec{
		Name: submitTool, Parameters: parameters,
		Description: "Hand in your final answer. Call this once, by itself, when the work is done; it ends your task.",
	}
}

// judge reads the calls of the tool in a whole reply or, if it calls no tool, its text.
func (s *submission) judge(m *message) {
	if s == nil || m.StopReason == "length" || s.accepted() {
		return
	}
	s.verdicts = map[string]error{}
	var wrong error
	take := func(value state.Value, err error) error {
		if err != nil {
			wrong = err
		} else {
			s.value = value
		}
		return err
	}
	calls := m.Content.only("toolCall")
	if len(calls) == 0 {
		_ = take(s.work.Read(engine.Reply{Text: m.Content.text()}))
	}
	for _, call := range calls {
		if call.Name == submitTool {
			s.verdicts[call.ID] = take(s.read(call))
		}
	}
	if wrong != nil && !s.accepted() {
		s.misses, s.wrong = s.misses+1, wrong
	}
}

func (s *submission) read(call block) (state.Value, error) {
	if call.ArgsError != "" { // Pi keeps the part that it could parse
		return state.Value{}, errors.New(call.ArgsError)
	}
	value, err := call.args()
	if err != nil {
		return value, err
	}
	if s.wrapped {
		if value = value.Get("value"); !value.Exists() {
			return value, errors.New(`the argument "value" is missing`)
		}
	}
	return s.work.Read(engine.Reply{Value: value})
}

func (s *submission) accepted() bool { return s != nil && s.value.Exists() }

// withdraw forgets a value that came with work that was then cut off.
func (s *submission) withdraw() {
	if s != nil {
		s.value = state.Value{}
	}
}

// verdict returns the result of a call of the tool.
func (s *submission) verdict(call string) (ok bool, text string) {
	err, judged := s.verdicts[call]
	switch {
	case !judged:
		return false, "Call " + submitTool + " directly, not through another tool."
	case err != nil:
		return false, correction(err)
	}
	return true, "Accepted."
}

// correction returns the message for an agent whose text reply was not accepted.
func (s *submission) correction() string { return correction(s.wrong) }

func correction(err error) string {
	return fmt.Sprintf("Your answer was not accepted: %v\nCall %s with a corrected answer.", err, submitTool)
}

// failure returns an error once the agent has used up its corrections.
func (s *submission) failure() error {
	if s == nil || s.misses <= maxCorrections || s.accepted() {
		return nil
	}
	code := engine.CodeInvalidOutput
	if engine.AsFailure(s.wrong, code).Code == engine.CodeOutputLimit {
		code = engine.CodeOutputLimit
	}
	return engine.Failf(code, "after %d corrections: %v", maxCorrections, s.wrong)
}
