package app

// This file spells the parts of messages.

import (
	"fmt"
	"strings"
	"unicode"
)

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

func brief(s string, most int) string {
	line := []rune(oneLine(s))
	if len(line) > most {
		return string(line[:most-1]) + "…"
	}
	return string(line)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func listNames[S ~string](names []S) string {
	const most = 10
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, brief(string(name), 60))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}

// shellWord quotes s, if it needs it, so that a POSIX shell reads it as one word.
func shellWord(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:@+,=", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// shellWords spells a command so that a POSIX shell reads the same arguments.
func shellWords(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = shellWord(arg)
	}
	return strings.Join(words, " ")
}
