package bridge

// This file splits what a person typed after /pi-graph. No shell has been over it, and a task
// or an answer must arrive as it was typed, with its quotes, apostrophes and spaces.

import (
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/cmd/internal/options"
)

// wordPattern matches a word. Quotes hold it together only at its start or after
// an equals sign, so that the apostrophe in "it's" opens nothing.
var wordPattern = regexp.MustCompile(`(?s)(?:[^\s'"]*=)?(?:'[^']*'|"(?:\\.|[^"\\])*"|\\')+\S*|\S+`)

// A word is a part of a line.
type word struct {
	typed string
	// start is where it begins in the line.
	start int
}

func splitWords(line string) (words []word) {
	for _, span := range wordPattern.FindAllStringIndex(line, -1) {
		words = append(words, word{line[span[0]:span[1]], span[0]})
	}
	return words
}

// value returns the word without its quotes, as a shell reads them.
func (w word) value() string {
	if !strings.ContainsAny(w.typed, `'"`) {
		return w.typed
	}
	parts, err := shellquote.Split(w.typed)
	if err != nil || len(parts) != 1 {
		return w.typed
	}
	return parts[0]
}

// flagLength returns how many words the flag at the start of words takes, with its value.
// It is 0 if there is no flag there. known is false for one that the set does not have.
func flagLength(flags *pflag.FlagSet, words []word) (length int, known bool) {
	rest, isFlag := strings.CutPrefix(words[0].typed, "--")
	if !isFlag || rest == "" {
		return 0, false
	}
	name, _, hasValue := strings.Cut(rest, "=")
	flag := flags.Lookup(name)
	if flag != nil && flag.NoOptDefVal == "" && !hasValue {
		return min(2, len(words)), true
	}
	return 1, flag != nil
}

// onlyFlags reports whether words are nothing but flags of the set, with their values.
func onlyFlags(flags *pflag.FlagSet, words []word) bool {
	for len(words) > 0 {
		length, known := flagLength(flags, words)
		if !known {
			return false
		}
		words = words[length:]
	}
	return true
}

// A tail says what a verb takes after its first argument.
type tail int

const (
	// moreArguments are words, among which flags may stand.
	moreArguments tail = iota
	// answerText is one text as typed, which flags may follow.
	answerText
	// taskText is one text as typed. It is refused if it ends in flags, since a task may
	// speak of those, and a wrong guess would start a real run in place of a rehearsal.
	taskText
	// messageText is like answerText, but starts at the first word unless that names a run.
	messageText
)

// parseLine sets the flags that a line has, and returns its arguments. A word of two dashes ends the flags.
func parseLine(flags *pflag.FlagSet, line string, tail tail, namesRun func(string) bool) (args []string, err error) {
	var flagWords []string
	words := splitWords(line)
	flagsEnded := false
	for len(words) > 0 {
		length, known := flagLength(flags, words)
		atText := tail != moreArguments && len(args) == 1
		if tail == messageText && len(args) == 0 {
			atText = !namesRun(words[0].value())
		}
		switch {
		case !flagsEnded && words[0].typed == "--":
			flagsEnded = true
			length = 1
		case !flagsEnded && length > 0 && (known || !atText || tail != taskText):
			for _, w := range words[:length] {
				flagWords = append(flagWords, w.value())
			}
		case atText:
			length = len(words)
			if !flagsEnded {
				length = textLength(flags, words)
			}
			if length < len(words) && tail == taskText {
				const format = "put flags before the task; if %s is part of it, put -- before the task"
				return nil, usagef(format, words[length].typed)
			}
			last := words[length-1]
			args = append(args, line[words[0].start:last.start+len(last.typed)])
		default:
			args = append(args, words[0].value())
			length = 1
		}
		words = words[length:]
	}
	if err := flags.Parse(flagWords); err != nil {
		return nil, usagef("%v%s", err, options.NearestFlag(flags, err))
	}
	return args, nil
}

// textLength returns how many words come before the flags at the end, and is at least 1.
func textLength(flags *pflag.FlagSet, words []word) int {
	length := 1
	for !onlyFlags(flags, words[length:]) {
		length++
	}
	return length
}
