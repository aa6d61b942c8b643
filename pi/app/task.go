package app

// This file makes a run's input from what a person typed. It refuses words and a
// JSON object together, since the object would silently become part of the task.

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// InputOfArguments is [Input] for the arguments of a command line. An object that
// is the last of several is refused, and one inside a quoted sentence is not.
func InputOfArguments(base state.Value, args []string) (state.Value, error) {
	// A shell splits an object that has no quotes around it at its spaces.
	for i, arg := range slices.Backward(args) {
		if !strings.HasPrefix(strings.TrimSpace(arg), "{") {
			continue
		}
		words := strings.Join(args[:i], " ")
		last := strings.TrimSpace(strings.Join(args[i:], " "))
		object, err := event.ParseTyped(last)
		if strings.TrimSpace(words) != "" && strings.HasSuffix(last, "}") && (object.Exists() || err != nil) {
			return base, wordsAndObject(words, object, "quote the whole task as one argument")
		}
		break
	}
	return Input(base, strings.Join(args, " "))
}

// InputOfLine is [Input] for text that no shell has split. An object at its end may
// be part of a sentence, so it is refused only if it has a key of g's input, or is
// in single quotes as for a shell.
func InputOfLine(g *ir.Graph, line string) (state.Value, error) {
	text := strings.TrimSpace(line)
	if inside, quoted := strings.CutPrefix(text, "'"); quoted {
		object, rest := leadingObject(inside)
		if words, closed := strings.CutPrefix(rest, "'"); closed && object.Exists() {
			return state.Value{}, wordsAndObject(words, object, wrapTheTask)
		}
	}
	inside, quoted := strings.CutSuffix(text, "'")
	words, object := trailingObject(inside)
	if quoted {
		words, quoted = strings.CutSuffix(words, "'")
	}
	named, _ := g.KeysIn(state.Path{"input"})
	named = append(named, g.InitialState.Get("input").Keys()...)
	isInput := func(key string) bool { return key != "task" && slices.Contains(named, key) }
	if words != "" && (quoted || slices.ContainsFunc(object.Keys(), isInput)) {
		return state.Value{}, wordsAndObject(words, object, wrapTheTask)
	}
	return Input(state.Value{}, line)
}

const wrapTheTask = `pass the whole task as {"task": "…"}`

// wordsAndObject returns the refusal, with the input that was probably meant. The
// object is missing if it has a slip in it. asText says how to keep it in the task.
func wordsAndObject(words string, object state.Value, asText string) error {
	words = strings.TrimSpace(words)
	if words == "" {
		return engine.Failf(engine.CodeInvalidInput, "the input object is in quotes; write it without them")
	}
	meant := `{"task": "…", …}`
	whole := state.Merge(state.Object().With("task", state.String(words)), object.With("task", state.Value{}))
	if object.Exists() && whole.Size() <= 400 {
		meant = whole.String()
	}
	return engine.Failf(engine.CodeInvalidInput, "the input is both words and a JSON object\n"+
		"Pass one object, with the words as its task: %s\nIf the object is part of the task, %s.", meant, asText)
}

// leadingObject returns the JSON object that text begins with, or a missing value, and what follows it.
func leadingObject(text string) (object state.Value, rest string) {
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	raw, err := decoder.ReadValue()
	if err != nil || raw.Kind() != '{' {
		return state.Value{}, text
	}
	object, _ = state.Parse(raw) // one that is nested too deeply counts as none
	return object, text[decoder.InputOffset():]
}

// trailingObject returns the JSON object that text ends with, and what comes before
// it. Both are empty if there is none, or if it is part of a word, as in x={"a": 1}.
func trailingObject(text string) (before string, object state.Value) {
	if !strings.HasSuffix(text, "}") {
		return "", state.Value{}
	}
	data := []byte(text)
	for i := range data {
		if data[i] != '{' || !jsontext.Value(data[i:]).IsValid() {
			continue
		}
		previous, width := utf8.DecodeLastRuneInString(strings.TrimSuffix(text[:i], "'"))
		object, _ = state.Parse(data[i:]) // one that is nested too deeply counts as none
		if object.Exists() && (width == 0 || unicode.IsSpace(previous)) {
			return text[:i], object
		}
		break
	}
	return "", state.Value{}
}
