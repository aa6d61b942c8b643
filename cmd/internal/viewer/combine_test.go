package viewer

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// Diffs of successive versions of a file, in any order, combine to one that leads from the first to the last.
func TestCombinedDiffHasTheEffectOfAll(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var lines []string
		for i := range random.IntN(60) {
			lines = append(lines, fmt.Sprintln("line", i))
		}
		first := strings.Join(lines, "")
		last := first
		var diffs []*gitdiff.File
		for version := range 2 + random.IntN(4) {
			for edit := range 1 + random.IntN(3) {
				from := random.IntN(len(lines) + 1)
				to := min(from+random.IntN(4), len(lines))
				lines = slices.Replace(lines, from, to, fmt.Sprintln("edit", version, edit))
			}
			next := strings.Join(lines, "")
			diffs = append(diffs, &gitdiff.File{
				OldName: "f", NewName: "f", OldMode: 0o100644, TextFragments: compareTexts(last, next),
				OldOIDPrefix: fmt.Sprintf("%x", sha1.Sum([]byte(last))),
				NewOIDPrefix: fmt.Sprintf("%x", sha1.Sum([]byte(next))),
			})
			last = next
		}
		random.Shuffle(len(diffs), func(i, j int) { diffs[i], diffs[j] = diffs[j], diffs[i] })
		combined := combine(diffs)
		read, _, err := gitdiff.Parse(strings.NewReader(combined[0].String()))
		var got bytes.Buffer
		if err == nil {
			err = gitdiff.Apply(&got, strings.NewReader(first), read[0])
		}
		if err != nil || len(combined) != 1 || got.String() != last {
			t.Fatalf("seed %d: %v; %d diffs, of which the first is\n%s", seed, err, len(combined), combined[0])
		}
	}
}

// No text makes an element that fetches or runs anything, or a link that is not to the web or a mailbox.
func FuzzMarkdown(f *testing.F) {
	f.Add("[a](JavaScript:x) <javascript:x> ![b](//c/d) [e][f] www.g.test h@i.test\n\n[f]: data:text/html,x\n\n<p>")
	f.Add(strings.Repeat("> ", 500) + "*deep*")
	tags := strings.Fields(`a abbr blockquote code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong
		table tbody td th tr ul`)
	f.Fuzz(func(t *testing.T, text string) {
		level := markdown(text)
		for depth := 0; len(level) > 0; depth++ {
			var next []element
			for _, e := range level {
				tag, _, _ := strings.Cut(e.Tag, ".")
				scheme, _, _ := strings.Cut(e.Href, ":")
				isBadLink := tag == "a" && !slices.Contains([]string{"http", "https", "mailto"}, scheme)
				if isBadLink || tag != "" && !slices.Contains(tags, tag) || depth > maxNesting {
					t.Fatalf("%q gives %+v at depth %d", text, e, depth)
				}
				next = append(next, e.Children...)
			}
			level = next
		}
	})
}
