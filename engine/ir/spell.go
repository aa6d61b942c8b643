package ir

// This file suggests the name that a misspelling was meant to be.

import (
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("_", "", "-", "")

// Nearest returns the candidate that name is most likely a misspelling of, or
// "" if none is close. Case, hyphens and underscores do not count, a swap of
// neighbouring letters is one slip, and the first candidate wins a tie. It
// never returns name itself.
func Nearest(name string, candidates []string) string {
	const longest = 256 // the distance takes quadratic time
	if name == "" || len(name) > longest {
		return ""
	}
	fold := func(s string) string { return separators.Replace(strings.ToLower(s)) }
	folded := fold(name)
	length := utf8.RuneCountInString(folded)
	nearest := ""
	limit := min(length/3, 3) + 1
	for _, candidate := range candidates {
		other := fold(candidate)
		if gap := utf8.RuneCountInString(other) - length; candidate == name || max(gap, -gap) >= limit {
			continue
		}
		distance := levenshtein.ComputeDistance(folded, other)
		if distance == 2 && swapped(folded, other) {
			distance = 1
		}
		if distance < limit {
			nearest = candidate
			limit = distance
		}
	}
	return nearest
}

// swapped reports whether exchanging two neighbouring bytes of a gives b.
func swapped(a, b string) bool {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
