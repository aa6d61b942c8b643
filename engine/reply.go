package engine

// This file reads replies, real or rehearsed.

import (
	"cmp"
	"errors"
	"strings"
	"unicode"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Read returns the output that a reply gives the node, or the [*Failure] that
// makes it unusable. The message is fit to tell the agent.
func (w *Work) Read(r Reply) (state.Value, error) {
	var v state.Value
	var err error
	switch w.Node.Type {
	case ir.AgentNode:
		v, err = readAgent(&w.Node.Response, r)
	case ir.CommandNode:
		v, err = readCommand(w, r)
	default:
		v = r.Value.Or(state.Null())
	}
	if err != nil {
		return state.Value{}, err
	}
	if v.Depth() > maxStateDepth {
		return state.Value{}, Failf(CodeOutputLimit, "the output is nested deeper than the limit of %d levels", maxStateDepth)
	}
	if schema := w.Node.Response.Schema; schema != nil {
		if err := schema.Validate(v); err != nil {
			return state.Value{}, Failf(CodeInvalidOutput, "the output does not fit its schema: %v", err)
		}
	}
	return v, nil
}

func readAgent(response *ir.Response, r Reply) (state.Value, error) {
	size := cmp.Or(r.Value.Size(), len(r.Text))
	switch {
	case size > response.MaxBytes:
		return state.Value{}, Failf(CodeOutputLimit, "the reply takes %d bytes, over response.maxBytes (%d)", size, response.MaxBytes)
	case r.Value.Exists():
		return r.Value, nil
	case strings.TrimSpace(r.Text) == "":
		return state.Value{}, Failf(CodeEmptyOutput, "the reply is empty")
	case !response.JSON:
		return state.String(r.Text), nil
	}
	v, err := ParseReply(r.Text)
	if err != nil {
		return v, notJSON(response, "the reply", r.Text, err)
	}
	return v, nil
}

func notJSON(response *ir.Response, what, text string, err error) error {
	code := CodeNotJSON
	if response.Schema != nil {
		code = CodeInvalidOutput
	}
	return Failf(code, "%s is not valid JSON: %v; it begins %q", what, err, clip(strings.TrimSpace(text), 120))
}

// ParseReply finds the JSON value in a model's reply. That is the whole reply,
// the whole of a code fence that is the reply, or the only object or list in
// prose. A part of JSON that is malformed or cut short is never taken for it.
func ParseReply(text string) (state.Value, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	body := text
	if fenced, ok := strings.CutPrefix(text, "```"); ok && strings.HasSuffix(fenced, "```") {
		body = strings.TrimSuffix(fenced, "```")
		if first, rest, lines := strings.Cut(body, "\n"); lines && strings.EqualFold(strings.TrimSpace(first), "json") {
			body = rest
		}
	}
	if v, err := state.Parse([]byte(body)); err == nil {
		return v, nil
	}
	var found state.Value
	for strays := 0; ; {
		start := strings.IndexAny(text, "{[")
		if start < 0 {
			break
		}
		text = text[start:]
		end := closing(text)
		v, err := state.Parse([]byte(text[:cmp.Or(end, len(text))]))
		switch {
		case err == nil && found.Exists():
			return state.Value{}, errors.New("it holds more than one JSON value")
		case err == nil:
			found = v
		case meantAsJSON(text) || strays > 32:
			return state.Value{}, err
		case end == 0:
			strays, end = strays+1, 1
		}
		text = text[end:]
	}
	if !found.Exists() {
		return found, errors.New("it holds no JSON object or list")
	}
	return found, nil
}

// closing returns the length of the bracketed text at the start of s, or 0 if
// the bracket is never closed.
func closing(s string) int {
	depth, quoted := 0, false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// meantAsJSON tells the start of malformed JSON from a bracket in prose.
func meantAsJSON(s string) bool {
	rest := strings.TrimLeft(s[1:], " \t\r\n")
	if s[0] == '{' { // a key and its colon, quoted or not
		rest = strings.TrimLeftFunc(rest, func(c rune) bool { return c == '_' || c == '\'' || unicode.IsLetter(c) })
		return rest != "" && (rest[0] == '"' || rest[0] == ':')
	}
	return rest != "" && (rest[0] == '"' || rest[0] == '{' || rest[0] == '[')
}
