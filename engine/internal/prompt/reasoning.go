package prompt

// This file separates a model's reasoning from its answer. Open models write
// both into one text, and the reasoning often holds drafts of the answer.

import (
	"strings"
)

// thinkOpen may be missing from a reply, because a chat template has written it.
const (
	thinkOpen  = "<think>"
	thinkClose = "</think>"
)

// reasoningTags are the marks that models put around their reasoning, in any case.
var reasoningTags = []struct{ open, close string }{
	{thinkOpen, thinkClose},
	{"<thinking>", "</thinking>"},
	{"<thought>", "</thought>"},
	{"<reasoning>", "</reasoning>"},
	{"<seed:think>", "</seed:think>"},
	{"[THINK]", "[/THINK]"},
	{"◁think▷", "◁/think▷"},
}

// DropReasoning returns a model's reply without the reasoning blocks at its
// start, such as <think>…</think>. It returns "" if nothing follows them, or if
// one is never closed. A reply that begins with none is returned unchanged.
func DropReasoning(text string) string {
	for {
		rest, found := cutBlock(text)
		if !found {
			return text
		}
		text = trimBlankLines(rest)
	}
}

// cutBlock returns what follows the reasoning block that text begins with.
func cutBlock(text string) (rest string, found bool) {
	text = strings.TrimLeftFunc(text, isBlank)
	for _, tag := range reasoningTags {
		if inside, opened := cutPrefixFold(text, tag.open); opened {
			return afterTag(inside, tag.close), true
		}
	}
	return "", false
}

// afterTag returns what follows the first tag in text, or "" if there is none.
func afterTag(text, tag string) string {
	for i := range len(text) {
		if text[i] != tag[0] {
			continue
		}
		if rest, found := cutPrefixFold(text[i:], tag); found {
			return rest
		}
	}
	return ""
}

// dropUnopenedBlock returns what follows a block that the chat template opened, which ends at a
// </think> with a line to itself. Plain text may merely quote such a line, so this is only for
// replies in which a JSON value must be all that follows.
func dropUnopenedBlock(text string) string {
	before, rest, found := strings.Cut(text, "\n"+thinkClose)
	restOfLine, _, _ := strings.Cut(rest, "\n")
	if !found || trimReply(restOfLine) != "" || strings.Contains(before, thinkOpen) || endsInFence(before) {
		return text
	}
	return rest
}

// endsInFence reports whether text opens a code fence that it does not close.
func endsInFence(text string) bool {
	open := ""
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		fence := leadingFence(line)
		switch {
		case open == "" && !strings.Contains(line[len(fence):], "`"):
			open = fence
		case line == fence && strings.HasPrefix(fence, open):
			open = ""
		}
	}
	return open != ""
}

// trimBlankLines removes the space between a block and the answer. It keeps the
// indentation of an answer that starts on a line of its own.
func trimBlankLines(text string) string {
	answer := strings.TrimLeftFunc(text, isBlank)
	space := text[:len(text)-len(answer)]
	newline := strings.LastIndexByte(space, '\n')
	if answer == "" || newline < 0 {
		return answer
	}
	return text[newline+1:]
}
