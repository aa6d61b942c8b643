// Package display prepares an author's text for a terminal or a picture.
package display

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
)

// Printable spells out the characters that would not simply be shown, such as
// escapes and line breaks, and turns a tab into spaces.
func Printable(s string) string {
	var out strings.Builder
	for _, r := range s {
		switch {
		case r == '\t':
			out.WriteString("    ")
		case unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Cells returns the width of printable text in a monospaced font.
func Cells(s string) int { return uniseg.StringWidth(s) }

// Clip shortens s to about n characters by cutting out its middle.
func Clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	runes := []rune(s)
	if len(runes) <= n {
		return s
	}
	return string(runes[:n/2]) + "…" + string(runes[len(runes)-n/2:])
}
