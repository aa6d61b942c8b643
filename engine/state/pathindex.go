package state

// This file finds things by the paths that overlap theirs.

// A PathIndex finds the things that were added under a path, a path inside it, or one that it lies in.
// The zero value is empty.
type PathIndex[T any] struct {
	here, below []T
	inner       map[string]*PathIndex[T]
}

// Add files a thing under a path.
func (x *PathIndex[T]) Add(p Path, thing T) {
	for _, key := range p {
		x.below = append(x.below, thing)
		if x.inner == nil {
			x.inner = map[string]*PathIndex[T]{}
		}
		if x.inner[key] == nil {
			x.inner[key] = &PathIndex[T]{}
		}
		x = x.inner[key]
	}
	x.here = append(x.here, thing)
}

// Overlapping returns the things under the paths that overlap p, which is not empty, those of outer paths first.
func (x *PathIndex[T]) Overlapping(p Path) (things []T) {
	for _, key := range p {
		x = x.inner[key]
		if x == nil {
			return things
		}
		things = append(things, x.here...)
	}
	return append(things, x.below...)
}
