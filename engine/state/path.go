package state

// This file holds paths, and reads and writes values by them.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Path names a place in a value by its keys. The nil Path is the value itself.
type Path []string

// Reserved reports whether name may not be a path segment, a node id or a thread key.
func Reserved(name string) bool {
	return name == "__proto__" || name == "prototype" || name == "constructor"
}

// ParsePath reads a dot-separated path, trimming each segment.
func ParsePath(s string) (Path, error) {
	p := Path(strings.Split(s, "."))
	if len(p) > MaxDepth {
		return nil, fmt.Errorf("path has %d segments; the limit is %d", len(p), MaxDepth)
	}
	for i := range p {
		p[i] = strings.TrimSpace(p[i])
		if p[i] == "" {
			return nil, fmt.Errorf("path %q has an empty segment", s)
		}
		if Reserved(p[i]) {
			return nil, fmt.Errorf("path %q uses the reserved name %q", s, p[i])
		}
	}
	return p, nil
}

func (p Path) String() string { return strings.Join(p, ".") }

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePath(string(text))
	return err
}

// Equal reports whether p and q name the same place.
func (p Path) Equal(q Path) bool { return slices.Equal(p, q) }

// Contains reports whether p is q or an ancestor of q.
func (p Path) Contains(q Path) bool { return len(p) <= len(q) && p.Equal(q[:len(p)]) }

// Overlaps reports whether either path contains the other.
func (p Path) Overlaps(q Path) bool { return p.Contains(q) || q.Contains(p) }

// Lookup returns the value at p, which is missing if there is none. A segment
// of digits indexes a list.
func (v Value) Lookup(p Path) Value {
	for _, key := range p {
		if v.Kind() != ListKind {
			v = v.Get(key)
		} else if i, err := strconv.Atoi(key); err == nil && strconv.Itoa(i) == key {
			v = v.Index(i)
		} else {
			return Value{}
		}
	}
	return v
}

// Set returns v with value at p, creating missing parents. A missing value
// removes what is at p and creates nothing. It is an error for a parent to
// exist and not be an object.
func (v Value) Set(p Path, value Value) (Value, error) { return v.set(p, 0, value) }

func (v Value) set(p Path, i int, value Value) (Value, error) {
	switch {
	case i == len(p):
		return value, nil
	case !v.Exists() && !value.Exists():
		return v, nil
	case v.Exists() && v.Kind() != ObjectKind:
		return Value{}, fmt.Errorf("cannot write %q: %q holds %s, not an object", p, p[:i], v.Kind().Phrase())
	}
	child, err := v.Get(p[i]).set(p, i+1, value)
	if err != nil {
		return Value{}, err
	}
	return v.With(p[i], child), nil
}
