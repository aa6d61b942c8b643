package state

// This file makes values from JSON text and from Go data.

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
)

const (
	// MaxDepth is the deepest nesting that [Parse] accepts.
	MaxDepth = 256
	// MaxStoredDepth is the deepest nesting that a run's state may reach, and
	// that the Unmarshal methods accept.
	MaxStoredDepth = 1024
	// MaxFileBytes is the size of the largest file that [ReadText] accepts.
	MaxFileBytes = 16 << 20
)

// A SyntaxError is a fault at some place in a text.
type SyntaxError struct {
	Offset       int // in bytes, from 0
	Line, Column int // from 1; columns count characters
	// Pointer is the innermost JSON value that holds the fault.
	Pointer jsontext.Pointer
	// Err is the cause; for a repeated key, [jsontext.ErrDuplicateName].
	Err error
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %v", e.Line, e.Column, e.Err)
}

func (e *SyntaxError) Unwrap() error { return e.Err }

func syntaxError(data []byte, offset int, at jsontext.Pointer, err error) *SyntaxError {
	before := data[:min(offset, len(data))]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return &SyntaxError{
		Offset:  offset,
		Line:    bytes.Count(before, []byte("\n")) + 1,
		Column:  utf8.RuneCount(line) + 1,
		Pointer: at,
		Err:     err,
	}
}

// ReadText reads a file that a person saved, as UTF-8 or, if it has a byte
// order mark, UTF-16. It returns UTF-8 without the mark. A byte that is not
// text gives a [*SyntaxError].
func ReadText(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("file is larger than the limit of %d MiB", MaxFileBytes>>20)
	}
	data, err = dropMark(data)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(data); {
		c, n := utf8.DecodeRune(data[i:])
		if c == 0 || c == utf8.RuneError && n == 1 {
			cause := fmt.Errorf("byte 0x%02X is not UTF-8 text; save the file as UTF-8", data[i])
			return nil, syntaxError(data, i, "", cause)
		}
		i += n
	}
	return data, nil
}

// dropMark turns text that has a byte order mark into UTF-8 that has none.
func dropMark(data []byte) ([]byte, error) {
	order := unicode.LittleEndian
	if bytes.HasPrefix(data, []byte("\xfe\xff")) {
		order = unicode.BigEndian
	} else if !bytes.HasPrefix(data, []byte("\xff\xfe")) {
		return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
	}
	wide := unicode.UTF16(order, unicode.IgnoreBOM)
	text, err := wide.NewDecoder().Bytes(data[2:])
	// The decoder replaces what is malformed, so only the way back shows it.
	back, backErr := wide.NewEncoder().Bytes(text)
	if err != nil || backErr != nil || !bytes.Equal(back, data[2:]) {
		return nil, errors.New("the file begins as UTF-16, but is cut short or damaged; save it as UTF-8")
	}
	return text, nil
}

// Parse reads exactly one JSON value. It refuses repeated keys and nesting
// past [MaxDepth]. Any error is a [*SyntaxError].
func Parse(data []byte) (Value, error) { return parse(data, MaxDepth) }

// MustParse is [Parse] for text that is part of the program. It panics on an error.
func MustParse(text string) Value {
	v, err := Parse([]byte(text))
	if err != nil {
		panic(err)
	}
	return v
}

func parse(data []byte, depth int) (Value, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data))
	v, err := decode(dec, depth)
	if err == nil {
		rest := bytes.TrimLeft(data[dec.InputOffset():], " \t\r\n")
		if len(rest) == 0 {
			return v, nil
		}
		return Value{}, syntaxError(data, len(data)-len(rest), "", errors.New("unexpected text after the JSON value"))
	}
	offset := int(dec.InputOffset())
	at := dec.StackPointer()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = int(syntax.ByteOffset)
		at = syntax.JSONPointer
		err = syntax.Err
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		offset = len(data)
		err = errors.New("unexpected end of the JSON text")
	case errors.Is(err, errTooDeep):
		err = fmt.Errorf("%w than the limit of %d levels", err, depth)
	}
	return Value{}, syntaxError(data, offset, at, err)
}

var errTooDeep = errors.New("nested deeper")

// decode reads the next value, which may nest room levels deep.
func decode(dec *jsontext.Decoder, room int) (Value, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return Value{}, err
	}
	kind := token.Kind()
	switch kind {
	case 'n':
		return Null(), nil
	case 't', 'f':
		return Bool(token.Bool()), nil
	case '"':
		s := token.String()
		return Value{&text{s, quotedSize(s)}}, nil
	case '0':
		return Number(token.String())
	}
	if room == 0 {
		return Value{}, errTooDeep
	}
	var items []Value
	var members Builder
	for next := dec.PeekKind(); next != ']' && next != '}'; next = dec.PeekKind() {
		var key string
		if kind == '{' {
			token, err = dec.ReadToken()
			if err != nil {
				return Value{}, err
			}
			key = token.String()
		}
		v, err := decode(dec, room-1)
		if err != nil {
			return Value{}, err
		}
		if kind == '{' {
			members.Add(key, v)
		} else {
			items = append(items, v)
		}
	}
	if _, err := dec.ReadToken(); err != nil {
		return Value{}, err
	}
	if kind == '{' {
		return members.Object(), nil
	}
	return ownList(items), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	*v, err = parse(data, MaxStoredDepth)
	return err
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (v *Value) UnmarshalJSONFrom(dec *jsontext.Decoder) (err error) {
	*v, err = decode(dec, MaxStoredDepth)
	return err
}

// From converts Go data to a value as JSON would carry it, honouring json
// struct tags. The keys of a map are sorted.
func From(data any) (Value, error) {
	switch x := data.(type) {
	case Value:
		return x, nil
	case string:
		return String(x), nil
	case bool:
		return Bool(x), nil
	case int:
		return Int(x), nil
	case float64:
		return Float(x)
	}
	encoded, err := json.Marshal(data, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return Value{}, err
	}
	return parse(encoded, MaxStoredDepth)
}

// Decode stores v in the Go data that target points to, as JSON would.
func (v Value) Decode(target any) error { return json.Unmarshal(v.AppendJSON(nil), target) }
