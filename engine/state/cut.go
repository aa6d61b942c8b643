package state

// This file cuts text to a number of bytes without splitting a character.

import "unicode/utf8"

// Head returns the start of s, in whole characters and at most n bytes.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:max(n, 0)]
}

// Tail returns the end of s, in whole characters and at most n bytes.
func Tail(s string, n int) string {
	start := max(len(s)-max(n, 0), 0)
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return s[start:]
}
