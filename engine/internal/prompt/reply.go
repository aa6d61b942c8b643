package prompt

// This file reads replies, real or rehearsed.

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// ReadAgent returns the output of an agent, from its last message or the value that it handed in.
func ReadAgent(response *ir.Response, text string, value state.Value) (state.Value, error) {
	answer := DropReasoning(text)
	if response.JSON {
		answer = dropUnopenedBlock(answer)
	}
	size := cmp.Or(value.Size(), len(answer))
	switch {
	case size > response.MaxBytes:
		return state.Value{}, event.Failf(event.CodeOutputLimit,
			"the reply takes %d bytes, over response.maxBytes (%d)", size, response.MaxBytes)
	case value.Exists():
		return value, nil
	case trimReply(text) == "":
		return state.Value{}, event.Failf(event.CodeEmptyOutput, "the reply is empty")
	case answer == "":
		return state.Value{}, event.Failf(event.CodeEmptyOutput, "the reply holds reasoning, and no answer after it")
	case !response.JSON:
		return state.String(answer), nil
	}
	v, err := parseAnswer(answer)
	if err != nil {
		return v, notJSON(response, "the reply", answer, err)
	}
	return v, nil
}

func notJSON(response *ir.Response, what, text string, err error) error {
	code := event.CodeNotJSON
	if response.Schema != nil {
		code = event.CodeInvalidOutput
	}
	return event.Failf(code,
		"%s is not valid JSON: %v; it begins %q", what, err, clip.Head(strings.TrimSpace(text), 120))
}

// parseAnswer returns the JSON value that an answer is. All of the text must be the value, bare or in
// one code fence. A value amid prose never counts, since it may be an example or a quotation.
func parseAnswer(answer string) (state.Value, error) {
	return state.Parse([]byte(unfence(trimReply(answer))))
}

// unfence returns what is inside the code fence that text consists of. Any
// other text, such as a fence that is never closed, is returned as it is.
func unfence(text string) string {
	fence := leadingFence(text)
	body := text[len(fence):]
	if fence == "" || !strings.HasSuffix(body, fence) {
		return text
	}
	body = strings.TrimRight(body, fence[:1]) // the closing fence may be the longer one
	body = strings.TrimLeft(body, " \t")
	if jsontext.Value(body).IsValid() {
		return body // its first word, such as true, is no language
	}
	firstLine, rest, _ := strings.Cut(body, "\n")
	if isLanguage(strings.TrimSpace(firstLine)) {
		return rest
	}
	body, _ = cutPrefixFold(body, "json") // as in ```json {"ok": true}```
	return body
}

// leadingFence returns the run of three or more backticks or tildes that begins text, or "".
func leadingFence(text string) string {
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return ""
	}
	rest := strings.TrimLeft(text, text[:1])
	return text[:len(text)-len(rest)]
}

// isLanguage reports whether word could name the language of a fence, as json5 does.
func isLanguage(word string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	word = strings.ToLower(word)
	return strings.IndexAny(word, letters) == 0 && strings.Trim(word, letters+"0123456789+-/") == ""
}

// trimReply removes the white space and byte order marks around text.
func trimReply(text string) string { return strings.TrimFunc(text, isBlank) }

func isBlank(c rune) bool { return unicode.IsSpace(c) || c == '\uFEFF' }

// cutPrefixFold is [strings.CutPrefix] without regard to case.
func cutPrefixFold(text, prefix string) (rest string, found bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return text, false
	}
	return text[len(prefix):], true
}
