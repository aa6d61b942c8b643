// Package safe makes text from users, models and commands fit to show: it
// cannot move a terminal's cursor, reorder a line or run when pasted in a shell.
package safe

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/pi-graph/pigraph/engine/state"
)

// acts reports whether a terminal would act on r instead of showing it.
func acts(r rune) bool {
	if r >= ' ' && r <= '~' || r == '\n' || r == '\t' {
		return false
	}
	reorders := r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069
	return unicode.IsControl(r) || reorders
}

// escape spells each character that acts as in JSON, and mends invalid UTF-8.
func escape(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, acts) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if acts(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Text returns s with every control character but newline and tab spelt out,
// as in \u001b. JSON keeps its value, so it can pass through too.
func Text(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n")) }

// Line is like [Text], and also turns each run of white space into one space.
func Line(s string) string { return escape(strings.Join(strings.Fields(s), " ")) }

// Clip shortens a line to at most the given number of columns, marking the cut.
// It never cuts inside what shows as one character, such as a flag or an accented letter.
func Clip(line string, columns int) string {
	used, cut := 0, 0
	for characters := uniseg.NewGraphemes(line); characters.Next(); {
		if used < columns { // there is room for the mark
			cut, _ = characters.Positions()
		}
		used += characters.Width()
		if used <= columns {
			continue
		}
		if columns < 1 {
			return ""
		}
		return line[:cut] + "…"
	}
	return line
}

// Brief returns the start of any text as one safe line of at most the given columns.
func Brief(s string, columns int) string {
	if start := state.Head(s, 8*columns); len(start) < len(s) {
		s = start + "…"
	}
	return Clip(Line(s), columns)
}

// Width returns the number of columns that a line takes in a terminal.
func Width(line string) int { return uniseg.StringWidth(line) }

// Pad adds spaces to a line until it takes the given number of columns.
func Pad(line string, columns int) string {
	return line + strings.Repeat(" ", max(0, columns-Width(line)))
}

// Word quotes s, if it needs it, so that a POSIX shell reads it as one word.
func Word(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:@+,=", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Words spells a command so that a POSIX shell reads the same arguments.
func Words(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = Word(arg)
	}
	return strings.Join(words, " ")
}
