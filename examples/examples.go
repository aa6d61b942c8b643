// Package examples holds the example graphs, from which "pi-graph new" gives a start.
package examples

import (
	"embed"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

//go:embed *.star *.replies.json
var folder embed.FS

// First is the example to begin with.
const First = "research-review"

// Names returns the names of the examples, in order.
func Names() (names []string) {
	tests, _ := fs.Glob(folder, "*_test.star") // the pattern is sound
	for _, test := range tests {
		names = append(names, strings.TrimSuffix(test, "_test.star"))
	}
	slices.Sort(names)
	return names
}

var loadPattern = regexp.MustCompile(`load\("\./([^"]+)"`)

// Files returns the text of each file of an example, by its name: the graph, its test, any replies
// for a rehearsal, and what those load. It returns nil if there is no such example.
func Files(name string) map[string]string {
	if !slices.Contains(Names(), name) {
		return nil
	}
	files := map[string]string{}
	var add func(file string)
	add = func(file string) {
		text, err := folder.ReadFile(file)
		if err != nil { // not every example has replies
			return
		}
		files[file] = string(text)
		for _, match := range loadPattern.FindAllStringSubmatch(files[file], -1) {
			add(match[1])
		}
	}
	add(name + "_test.star")
	add(name + ".replies.json")
	return files
}
