package app

// This file finds the run that a command is to change. A name that is no run's id may be a
// prefix, or the whole id of a run that is gone: "build-1" must not delete or approve "build-12".

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
)

// runToChange returns the id of the run that ref names, if ref is that id or a prefix that allowed accepts.
func (a *App) runToChange(ref string, allowed func(id, prefix string) bool) (string, error) {
	id, err := a.Journal.Resolve(ref)
	if err != nil || id == ref || allowed(id, ref) {
		return id, err
	}
	return "", engine.Failf(journal.CodeNotFound, "no run %q; if you mean %q, give its whole id", ref, id)
}

// shortensUUID reports whether id was generated, and prefix is not a small number, such as a job's.
func shortensUUID(id, prefix string) bool {
	smallNumber := len(prefix) < 4 && strings.TrimFunc(prefix, unicode.IsDigit) == ""
	return uuid.Validate(id) == nil && !smallNumber
}

// abbreviates reports whether prefix shortens a UUID, or ends in the middle of a word of id.
func abbreviates(id, prefix string) bool {
	last, _ := utf8.DecodeLastRuneInString(prefix)
	next, _ := utf8.DecodeRuneInString(id[len(prefix):])
	return shortensUUID(id, prefix) || unicode.IsLetter(last) && unicode.IsLetter(next)
}
