package checks

// This file reads what a check runs, as far as one can tell without running it.

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// script returns the text that a check begins with.
func (c Check) script(root string) string {
	switch {
	case matches(strings.Join(c.Argv, " "), "{npm,pnpm,yarn} test", "{npm,pnpm,yarn,bun} run *"):
		return readPackage(filepath.Join(root, c.Dir)).Scripts[c.Argv[min(2, len(c.Argv)-1)]]
	case c.Argv[0] == "make":
		return readAll(filepath.Join(root, c.Dir), "{GNUm,m,M}akefile")
	}
	return strings.Join(c.Argv, " ")
}

// followed returns a check's script together with the package scripts and shell scripts that it leads to.
func (c Check) followed(root string) string {
	folder := filepath.Join(root, c.Dir)
	call := regexp.MustCompile(`\b(?:npm|pnpm|yarn|bun) +(?:run +)?(?:-\S+ +)*([\w:.-]+)|[\w./-]+`)
	shell := regexp.MustCompile(`^#!.*\b(ba|da|z)?sh\b`)
	scripts := readPackage(folder).Scripts
	texts := []string{c.script(root)}
	seen := map[string]bool{"": true, texts[0]: true}
	for i := 0; i < len(texts); i++ {
		for _, m := range call.FindAllStringSubmatch(texts[i], -1) {
			text := scripts[m[1]]
			if m[1] == "" && filepath.IsLocal(m[0]) && matches(path.Ext(path.Base(m[0])), "", ".sh", ".bash") {
				text = read(folder, m[0])
				if path.Ext(m[0]) == "" && !shell.MatchString(text) {
					continue
				}
			}
			if !seen[text] {
				seen[text] = true
				texts = append(texts, text)
			}
		}
	}
	return strings.Join(texts, "\n")
}

// startedBy reports whether a file is a script that runs a check, and not a source that the check is given.
// One that another calls may be either. It runs the check if its name says so, or if it starts a runner from a shell.
func startedBy(c Check, root, file string) bool {
	name := path.Base(file)
	const words = `(run|self|unit|all)?tests?|checks?|verify|lint|ci`
	testing := regexp.MustCompile(`(^|[._-])(` + words + `)([._-]|$)`).MatchString(name)
	isShell := matches(name, "*.{sh,bash}")
	switch {
	case path.Join(c.Dir, c.Argv[0]) == file, (testing || isShell) && strings.Contains(c.script(root), name):
		return true
	case !testing && !isShell && path.Ext(name) != "":
		return false
	}
	const runner = `pytest|unittest|jest|vitest|mocha|bats|ctest|(go|cargo|npm|pnpm|yarn|make|node) (run |--)?test`
	starts := regexp.MustCompile(`(?m)^[^#\n]*\b(` + runner + `)\b`)
	return (testing || starts.MatchString(read(root, file))) && strings.Contains(c.followed(root), name)
}
