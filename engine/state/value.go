// Package state holds the data a graph works on: immutable JSON values, and
// the paths, templates, reducers and conditions that read and combine them.
//
// Values share structure and know their encoded size, so a change costs what
// it changes and not what the whole state holds. Everything here is safe for
// concurrent use.
package state

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A Kind is the JSON type of a [Value].
type Kind uint8

// The kinds of value. Missing is the kind of the zero Value.
const (
	Missing Kind = iota
	NullKind
	BoolKind
	NumberKind
	StringKind
	ListKind
	ObjectKind
)

func (k Kind) String() string {
	return [...]string{"nothing", "null", "boolean", "number", "string", "list", "object"}[k]
}

// Phrase returns the kind as it reads in a sentence, such as "an object".
func (k Kind) Phrase() string {
	switch k {
	case Missing, NullKind:
		return k.String()
	case ObjectKind:
		return "an object"
	}
	return "a " + k.String()
}

// A Value is an immutable JSON value. The zero Value is missing, which is not
// null. An accessor called on the wrong kind returns its zero result, so
// lookups can be chained. Use [Equal] to compare contents: == only tells
// whether two values are the very same one.
type Value struct {
	v any // nil, null, bool, float64, integer, *text, *list or *object
}

type null struct{}

// An integer holds the digits of a whole number that float64 may not carry.
type integer string

// A text is a string with its size as JSON.
type text struct {
	s    string
	size int
}

// maxExact is the largest integer up to which float64 holds every integer.
const maxExact = 1 << 53

// ErrOverflow reports a number that JSON cannot hold.
var ErrOverflow = errors.New("number is out of range")

// Null returns JSON null.
func Null() Value { return Value{null{}} }

// Bool returns a boolean.
func Bool(b bool) Value { return Value{b} }

// Int returns a whole number, exactly.
func Int[T int | int64](n T) Value {
	if int64(n) > maxExact || int64(n) < -maxExact {
		return Value{integer(strconv.FormatInt(int64(n), 10))}
	}
	return Value{float64(n)}
}

// Float returns a number, or [ErrOverflow] for an infinity or a NaN.
func Float(f float64) (Value, error) {
	abs := math.Abs(f)
	switch {
	case math.IsInf(f, 0) || math.IsNaN(f):
		return Value{}, ErrOverflow
	case f == 0: // drops the sign of -0, which JSON text does not keep
		return Value{0.0}, nil
	case abs > maxExact && abs < 1e21:
		// These print as plain digits, so hold what would be read back.
		return Value{integer(strconv.FormatFloat(f, 'f', -1, 64))}, nil
	}
	return Value{f}, nil
}

// Number reads a JSON number literal. One with no fraction or exponent keeps
// all its digits; any other becomes a float64.
func Number(literal string) (Value, error) {
	if !strings.ContainsAny(literal, ".eE") {
		n, err := strconv.ParseInt(literal, 10, 64)
		if errors.Is(err, strconv.ErrRange) {
			return Value{integer(literal)}, nil
		} else if err != nil {
			return Value{}, err
		}
		return Int(n), nil
	}
	f, err := strconv.ParseFloat(literal, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return Value{}, err
	}
	return Float(f)
}

// String returns a string. Bytes that are not UTF-8 become U+FFFD.
func String(s string) Value {
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	return Value{&text{s, quotedSize(s)}}
}

// Kind returns the type of v.
func (v Value) Kind() Kind {
	switch v.v.(type) {
	case null:
		return NullKind
	case bool:
		return BoolKind
	case float64, integer:
		return NumberKind
	case *text:
		return StringKind
	case *list:
		return ListKind
	case *object:
		return ObjectKind
	}
	return Missing
}

// Exists reports whether v is not missing. Null exists.
func (v Value) Exists() bool { return v.v != nil }

// Or returns v, or fallback if v is missing.
func (v Value) Or(fallback Value) Value {
	if v.Exists() {
		return v
	}
	return fallback
}

// Bool reports whether v is the boolean true.
func (v Value) Bool() bool {
	b, _ := v.v.(bool)
	return b
}

// Float returns a number as the nearest float64.
func (v Value) Float() float64 {
	if digits, ok := v.v.(integer); ok {
		f, _ := strconv.ParseFloat(string(digits), 64) // too many digits give an infinity
		return f
	}
	f, _ := v.v.(float64)
	return f
}

// Int returns a number without its fraction, clamped to ±2^53.
func (v Value) Int() int { return int(max(-maxExact, min(maxExact, v.Float()))) }

// Text returns the contents of a string.
func (v Value) Text() string {
	if t, ok := v.v.(*text); ok {
		return t.s
	}
	return ""
}

// Len returns the number of items in a list or of members in an object.
func (v Value) Len() int {
	switch x := v.v.(type) {
	case *list:
		return len(x.items)
	case *object:
		return x.count
	}
	return 0
}

// Size returns the length of v as compact JSON, without encoding it.
func (v Value) Size() int {
	switch x := v.v.(type) {
	case nil:
		return 0
	case *text:
		return x.size
	case *list:
		return x.bytes + max(len(x.items), 1) + 1
	case *object:
		return x.bytes + max(x.count, 1) + 1
	}
	var buf [32]byte
	return len(v.appendScalar(buf[:0]))
}

// Depth returns how deeply lists and objects nest in v: 0 for a scalar.
func (v Value) Depth() int {
	switch x := v.v.(type) {
	case *list:
		return x.depth + 1
	case *object:
		return x.root.depth + 1
	}
	return 0
}

// Truthy reports whether v exists and is not false, 0, "" or null.
func (v Value) Truthy() bool {
	switch x := v.v.(type) {
	case nil, null:
		return false
	case bool:
		return x
	case float64:
		return x != 0
	case *text:
		return x.s != ""
	}
	return true
}

// Equal reports deep equality, ignoring the order of keys. Nothing is coerced.
func Equal(a, b Value) bool {
	if a == b {
		return true
	}
	if a.Kind() != b.Kind() || a.Len() != b.Len() {
		return false
	}
	switch a.Kind() {
	case NumberKind:
		return compareNumbers(a, b) == 0
	case StringKind:
		return a.Text() == b.Text()
	case ListKind:
		for i, item := range a.Items() {
			if !Equal(item, b.Index(i)) {
				return false
			}
		}
		return true
	case ObjectKind:
		for key, member := range a.Members() {
			if !Equal(member, b.Get(key)) {
				return false
			}
		}
		return true
	}
	return false
}

// MapText returns v with every string value replaced by f of it.
func (v Value) MapText(f func(string) string) Value {
	switch v.Kind() {
	case StringKind:
		if s := f(v.Text()); s != v.Text() {
			return String(s)
		}
	case ListKind:
		items := make([]Value, v.Len())
		for i, item := range v.Items() {
			items[i] = item.MapText(f)
		}
		return ownList(items)
	case ObjectKind:
		for key, member := range v.Members() {
			if mapped := member.MapText(f); mapped != member {
				v = v.With(key, mapped)
			}
		}
	}
	return v
}

func compareNumbers(a, b Value) int {
	x, xok := a.v.(float64)
	y, yok := b.v.(float64)
	if xok && yok {
		return cmp.Compare(x, y)
	}
	exact := func(v Value) *big.Rat {
		r, _ := new(big.Rat).SetString(v.String())
		return r
	}
	return exact(a).Cmp(exact(b))
}

// compareText orders strings by UTF-16 code unit, as ECMAScript and RFC 8785 do.
func compareText(a, b string) int {
	unit := func(r rune) rune {
		if high, _ := utf16.EncodeRune(r); high != utf8.RuneError {
			return high
		}
		return r
	}
	for a != "" && b != "" {
		x, n := utf8.DecodeRuneInString(a)
		y, m := utf8.DecodeRuneInString(b)
		if x != y {
			return cmp.Or(cmp.Compare(unit(x), unit(y)), cmp.Compare(x, y))
		}
		a = a[n:]
		b = b[m:]
	}
	return cmp.Compare(len(a), len(b))
}
