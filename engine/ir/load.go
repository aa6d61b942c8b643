package ir

// This file reads a graph from JSON text, and finds places in that text.

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine/state"
)

// Load reads and validates a JSON graph. file is the name that diagnostics
// give. The graph is nil if any of them is an error.
func Load(file string, r io.Reader) (*Graph, Diagnostics) {
	doc, locate, ds := ReadJSON(file, r)
	if ds != nil {
		return nil, ds
	}
	return Compile(doc, locate)
}

// ReadJSON is the first half of [Load]. It returns either what [Compile] takes,
// or the errors that make the text unreadable.
func ReadJSON(file string, r io.Reader) (state.Value, Locator, Diagnostics) {
	data, err := state.ReadText(r)
	if err != nil {
		return state.Value{}, nil, unreadable("FILE_UNREADABLE", file, nil, err)
	}
	index := sync.OnceValue(func() *textIndex { return newTextIndex(file, data) })
	doc, err := state.Parse(data)
	if errors.Is(err, jsontext.ErrDuplicateName) && index().repeats != nil {
		return state.Value{}, nil, index().repeats
	} else if err != nil {
		return state.Value{}, nil, unreadable("JSON_SYNTAX", file, data, err)
	}
	return doc, func(path []string) Position { return index().locate(path) }, nil
}

func unreadable(code, file string, data []byte, err error) Diagnostics {
	d := Diagnostic{Level: Error, Code: code, Message: err.Error(), Position: Position{File: file, Line: 1, Column: 1}}
	if syntax, ok := errors.AsType[*state.SyntaxError](err); ok {
		d.Message = syntax.Err.Error()
		d.Line = syntax.Line
		d.Column = syntax.Column
		if data != nil {
			offset := min(syntax.Offset, len(data))
			d.Source = lineAt(string(data[bytes.LastIndexByte(data[:offset], '\n')+1:]))
			d.Message += syntaxHint(string(data[offset:]))
		}
	}
	return Diagnostics{d}
}

// syntaxHint names the habits from other languages that JSON refuses.
func syntaxHint(rest string) string {
	next := strings.TrimLeft(strings.TrimPrefix(rest, ","), " \t\r\n")
	switch {
	case strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "/*"), strings.HasPrefix(rest, "#"):
		return "; JSON has no comments"
	case strings.HasPrefix(rest, "'"):
		return "; JSON strings take double quotes"
	case strings.HasPrefix(rest, ",") && strings.IndexAny(next, "]}") == 0:
		return "; JSON allows no trailing comma"
	}
	return ""
}

func lineAt(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r")
}

// A textIndex knows where each member's key and each list item begins.
type textIndex struct {
	spots   map[spotKey]int // indexes into places; the whole value is place 0
	places  []Position
	repeats Diagnostics

	text   string
	dec    *jsontext.Decoder
	offset int      // of cursor
	cursor Position // only moves forward
}

type spotKey struct {
	parent int
	key    string
}

func newTextIndex(file string, data []byte) *textIndex {
	x := &textIndex{spots: map[spotKey]int{}, text: string(data)}
	x.dec = jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	x.cursor = Position{File: file, Line: 1, Column: 1, Source: lineAt(x.text)}
	x.scan(x.mark(), nil)
	return x
}

// mark records the place of the next token.
func (x *textIndex) mark() int {
	next := len(x.text) - len(strings.TrimLeft(x.text[x.dec.InputOffset():], " \t\r\n,:"))
	for i, r := range x.text[x.offset:next] {
		x.cursor.Column++
		if r == '\n' {
			x.cursor.Line++
			x.cursor.Column = 1
			x.cursor.Source = lineAt(x.text[x.offset+i+1:])
		}
	}
	x.offset = next
	x.places = append(x.places, x.cursor)
	return len(x.places) - 1
}

// scan indexes one value, and reports whether the text could be read to its end.
func (x *textIndex) scan(self int, at place) bool {
	token, err := x.dec.ReadToken()
	kind := token.Kind()
	if err != nil || len(at) > state.MaxDepth {
		return false
	}
	if kind != '{' && kind != '[' {
		return true
	}
	for i := 0; x.dec.PeekKind() != '}' && x.dec.PeekKind() != ']'; i++ {
		child := x.mark()
		key := strconv.Itoa(i)
		if kind == '{' {
			token, err = x.dec.ReadToken()
			if err != nil {
				return false
			}
			key = token.String()
		}
		if first, ok := x.spots[spotKey{self, key}]; !ok {
			x.spots[spotKey{self, key}] = child
		} else if len(x.repeats) < maxDiagnostics {
			x.repeats = append(x.repeats, Diagnostic{
				Level: Error, Code: "DUPLICATE_KEY", Message: "the key " + quote(key) + " is repeated",
				Path: strings.Join(at.in(key), "."), Position: x.places[child],
				Notes: []Note{{"it first appears here", x.places[first]}},
			})
		}
		if !x.scan(child, append(at, key)) {
			return false
		}
	}
	_, err = x.dec.ReadToken()
	return err == nil
}

func (x *textIndex) locate(path []string) Position {
	spot := 0
	for _, key := range path {
		next, ok := x.spots[spotKey{spot, key}]
		if !ok {
			break
		}
		spot = next
	}
	return x.places[spot]
}
