package state

// This file holds the reducers.

import "fmt"

// A Reducer combines the writes that one step makes to a path.
type Reducer string

// The reducers.
const (
	Replace   Reducer = "replace" // the last write
	Append    Reducer = "append"  // each write as one more item
	Concat    Reducer = "concat"  // like Append, but a written list is spread
	Collect   Reducer = "collect" // this step's writes as a list
	DeepMerge Reducer = "merge"   // objects, merged deeply
	Sum       Reducer = "sum"
	Min       Reducer = "min"
	Max       Reducer = "max"
)

// Reduce returns what a path holds after writes, of which there is at least
// one. old is what it held before, and may be missing.
func (r Reducer) Reduce(old Value, writes []Value) (Value, error) {
	switch r {
	case Replace:
		return writes[len(writes)-1], nil
	case Collect:
		return List(writes...), nil
	case Append, Concat:
		if old.Exists() && old.Kind() != ListKind {
			old = List(old)
		}
		for _, w := range writes {
			if r == Concat && w.Kind() == ListKind {
				old = old.Append(w.items()...)
			} else {
				old = old.Append(w)
			}
		}
		return old, nil
	case DeepMerge:
		return r.fold(ObjectKind, old, writes)
	case Sum, Min, Max:
		return r.fold(NumberKind, old, writes)
	}
	return Value{}, fmt.Errorf("unknown reducer %q", string(r))
}

// fold combines writes, which must all be of one kind, into a running total.
func (r Reducer) fold(want Kind, total Value, writes []Value) (Value, error) {
	if total.Exists() && total.Kind() != want {
		return Value{}, fmt.Errorf("reducer %s needs %s, but the path holds %s",
			r, want.Phrase(), total.Kind().Phrase())
	}
	for _, w := range writes {
		var err error
		switch {
		case w.Kind() != want:
			err = fmt.Errorf("needs %s, but %s was written", want.Phrase(), w.Kind().Phrase())
		case r == Sum:
			total, err = Float(total.Float() + w.Float())
		case r == DeepMerge:
			total = Merge(total, w)
		case !total.Exists(), r == Min && compareNumbers(w, total) < 0, r == Max && compareNumbers(w, total) > 0:
			total = w
		}
		if err != nil {
			return Value{}, fmt.Errorf("reducer %s: %w", r, err)
		}
	}
	return total, nil
}
