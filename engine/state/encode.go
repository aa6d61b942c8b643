package state

// This file turns values into JSON text.

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// escapes holds the bytes that quoting adds for each byte of a string.
var escapes = func() (extra [256]uint8) {
	for c := range ' ' {
		extra[c] = uint8(len(`\u0000`) - 1)
	}
	for _, c := range "\"\\\b\f\n\r\t" {
		extra[c] = 1
	}
	return extra
}()

func quotedSize(s string) int {
	size := len(s) + 2
	for i := range len(s) {
		size += int(escapes[s[i]])
	}
	return size
}

func appendQuoted(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // fails only on invalid UTF-8, which no value holds
	return dst
}

func (v Value) appendScalar(dst []byte) []byte {
	switch x := v.v.(type) {
	case bool:
		return strconv.AppendBool(dst, x)
	case float64:
		if n := int64(x); float64(n) == x && -maxExact <= n && n <= maxExact {
			return strconv.AppendInt(dst, n, 10)
		}
		return jsontext.AppendFloat(dst, x, 64)
	case integer:
		return append(dst, x...)
	}
	return append(dst, "null"...)
}

// A layout is one way to write JSON.
type layout struct {
	indented, sorted bool
}

// line starts a new line at some level of nesting, if the layout has lines.
func (l layout) line(dst []byte, level int) []byte {
	if l.indented {
		dst = append(dst, '\n')
		for range level {
			dst = append(dst, "  "...)
		}
	}
	return dst
}

func (l layout) append(dst []byte, v Value, level int) []byte {
	var closer byte
	switch x := v.v.(type) {
	case *text:
		if x.size == len(x.s)+2 {
			return append(append(append(dst, '"'), x.s...), '"')
		}
		return appendQuoted(dst, x.s)
	case *list:
		dst = append(dst, '[')
		closer = ']'
		for i, item := range x.items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = l.append(l.line(dst, level+1), item, level+1)
		}
	case *object:
		dst = append(dst, '{')
		closer = '}'
		members := x.ordered()
		if l.sorted {
			members = slices.Clone(members)
			slices.SortFunc(members, func(a, b member) int { return compareText(a.key, b.key) })
		}
		for i, m := range members {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = append(appendQuoted(l.line(dst, level+1), m.key), ':')
			if l.indented {
				dst = append(dst, ' ')
			}
			dst = l.append(dst, m.value, level+1)
		}
	default:
		return v.appendScalar(dst)
	}
	if v.Len() > 0 {
		dst = l.line(dst, level)
	}
	return append(dst, closer)
}

// AppendJSON appends v as compact JSON, with ECMAScript's spelling of numbers
// and no HTML escaping. A missing value is written as null.
func (v Value) AppendJSON(dst []byte) []byte {
	return layout{}.append(slices.Grow(dst, v.Size()), v, 0)
}

// String returns v as compact JSON. For the contents of a string, use [Value.Text].
func (v Value) String() string { return string(v.AppendJSON(nil)) }

// Indented returns v as JSON indented by two spaces.
func (v Value) Indented() string { return string(layout{indented: true}.append(nil, v, 0)) }

// Display returns v as a template shows it: a string as it is, nothing for a
// missing value, and anything else as indented JSON.
func (v Value) Display() string {
	if kind := v.Kind(); kind == Missing || kind == StringKind {
		return v.Text()
	}
	return v.Indented()
}

// Hash returns the SHA-256, in hex, of v in canonical form: RFC 8785, except
// that integers beyond 2^53 keep their digits.
func (v Value) Hash() string {
	sum := sha256.Sum256(layout{sorted: true}.append(make([]byte, 0, v.Size()), v, 0))
	return hex.EncodeToString(sum[:])
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// MarshalJSONTo implements json.MarshalerTo. A large value goes in parts, so
// that an encoder which writes to a file never holds all of it.
func (v Value) MarshalJSONTo(enc *jsontext.Encoder) error {
	const large = 256 << 10
	kind := v.Kind()
	if v.Size() < large || kind != ListKind && kind != ObjectKind {
		return enc.WriteValue(v.AppendJSON(enc.AvailableBuffer()))
	}
	if kind == ListKind {
		return json.MarshalEncode(enc, v.v.(*list).items)
	}
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for key, member := range v.Members() {
		if err := cmp.Or(enc.WriteToken(jsontext.String(key)), member.MarshalJSONTo(enc)); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndObject)
}
