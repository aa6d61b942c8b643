// Package display prepares an author's text for a terminal or a picture.
package display

import (
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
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
func Cells(s string) (n int) {
	for _, r := range s {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n += 2
		} else if !unicode.Is(unicode.Mn, r) {
			n++
		}
	}
	return n
}
