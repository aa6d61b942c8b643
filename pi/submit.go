package pi

// This file takes in the value of a node that has response.schema.

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

const submitTool = "submit_result"

// errRounded refuses a call from one of Google's APIs, which pass a tool's numbers as floats.
var errRounded = errors.New("it has a number of 2^53 or more, whose last digits a tool call loses")

// A submission judges what an agent hands in through the tool. A nil one accepts nothing.
type submission struct {
	work *engine.Work
	// wrapped is true if the value is the tool's argument "value". See [needsWrapping].
	wrapped bool

	value    state.Value      // what was accepted
	verdicts map[string]error // of the newest reply, by call
}

func newSubmission(w *engine.Work) *submission {
	schema := w.Node.Response.Schema
	if schema == nil {
		return nil
	}
	return &submission{work: w, wrapped: needsWrapping(schema.Doc)}
}

// tool describes the tool through which the agent hands its value in.
func (s *submission) tool() *toolSpec {
	schema := s.work.Node.Response.Schema
	tool := &toolSpec{
		Name:        submitTool,
		Description: "Hand in your final answer. Call this once, by itself, when the work is done; it ends your task.",
		Parameters:  parameters(schema, s.wrapped),
	}
	if about := schema.Doc.Get("description").Text(); about != "" && !s.wrapped {
		tool.Description += " The answer: " + about // Pi drops it from the parameters for Anthropic
	}
	if mayBeStrict(tool.Parameters) {
		tool.Sampling = state.MustParse(`{"type": "json_schema", "strict": "prefer"}`)
	}
	return tool
}

// judge reads the calls of the tool in a whole reply. If there are some and none
// is accepted, it returns what is wrong with the last.
func (s *submission) judge(m *message) (wrong error) {
	if s == nil {
		return nil
	}
	s.verdicts = map[string]error{}
	for _, call := range m.Content.only("toolCall") {
		if call.Name != submitTool {
			continue
		}
		value, err := s.read(call, m.API)
		s.verdicts[call.ID] = err
		if err != nil {
			wrong = err
		} else {
			s.value = value
		}
	}
	if s.accepted() {
		return nil
	}
	return wrong
}

func (s *submission) read(call block, api string) (state.Value, error) {
	if call.ArgsError != "" { // Pi keeps the part that it could parse
		return state.Value{}, errors.New(call.ArgsError)
	}
	if strings.HasPrefix(api, "google-") && hasHugeNumber(call.Args) {
		return state.Value{}, errRounded
	}
	value, err := call.args()
	if err != nil {
		return value, err
	}
	if s.wrapped {
		value = value.Get("value")
		if !value.Exists() {
			return value, errors.New(`the argument "value" is missing`)
		}
	}
	return s.work.Read(engine.Reply{Value: s.work.Node.Response.Schema.Mend(value)})
}

// hasHugeNumber reports whether a value holds a number that a float may have rounded to another integer.
func hasHugeNumber(value jsontext.Value) bool {
	tokens := jsontext.NewDecoder(bytes.NewReader(value), lenient)
	for {
		token, err := tokens.ReadToken()
		if err != nil {
			return false
		}
		if token.Kind() != '0' {
			continue
		}
		if number, _ := strconv.ParseFloat(token.String(), 64); math.Abs(number) >= 1<<53 {
			return true
		}
	}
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
		return false, correction(s.work.Node, err)
	}
	return true, "Accepted."
}
