package viewer

// This file serves the files of the page. It joins the scripts into one, and the styles too,
// since each request costs a browser more than the file that it brings.

import (
	"embed"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

//go:embed page
var page embed.FS

// A pageFile is something that a browser asks for.
type pageFile struct{ contentType, text string }

// pageFiles returns them all, by their paths.
var pageFiles = sync.OnceValue(func() map[string]pageFile {
	return map[string]pageFile{
		"/":         {"text/html", readPage("index.html")},
		"/icon.svg": {"image/svg+xml", readPage("icon.svg")},
		"/page.css": {"text/css", readPage("base.css", "text.css", "panes.css", "canvas.css", "forms.css")},
		"/page.js":  {"text/javascript", joinModules("main.js")},
	}
})

// serveFile reports whether r asked for a file of the page. Those hold no data, so need no token.
func serveFile(w http.ResponseWriter, r *http.Request) bool {
	file, found := pageFiles()[r.URL.Path]
	if !found || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	w.Header().Set("Content-Type", file.contentType+"; charset=utf-8")
	_, _ = io.WriteString(w, file.text) // the browser may have left
	return true
}

// readPage returns files of the folder "page", one after another. A name that it lacks is a bug.
func readPage(names ...string) string {
	var all []byte
	for _, name := range names {
		content, err := page.ReadFile("page/" + name)
		if err != nil {
			panic(err)
		}
		all = append(all, content...)
	}
	return string(all)
}

// joinModules returns one script that runs a module after all that it imports, each in a function of its own.
// It knows imports by name, and exported functions, constants and classes. With any other form, or with
// a cycle of imports, the script fails as it loads.
func joinModules(main string) string {
	imports := regexp.MustCompile(`\nimport (\{[^}]*\}) from "\./([^"]+)";`)
	exports := regexp.MustCompile(`\nexport ((?:async function|function|const|class) (\w+))`)
	var script strings.Builder
	script.WriteString("const modules = {};\n")
	added := map[string]bool{}
	var add func(module string)
	add = func(module string) {
		if added[module] {
			return
		}
		added[module] = true
		text := readPage(module)
		for _, match := range imports.FindAllStringSubmatch(text, -1) {
			add(match[2])
		}
		var names []string
		for _, match := range exports.FindAllStringSubmatch(text, -1) {
			names = append(names, match[2])
		}
		text = imports.ReplaceAllString(text, "\nconst $1 = modules[\"$2\"];")
		text = exports.ReplaceAllString(text, "\n$1")
		const wrapped = "modules[%q] = (() => {\n%sreturn { %s };\n})();\n"
		fmt.Fprintf(&script, wrapped, module, text, strings.Join(names, ", "))
	}
	add(main)
	return script.String()
}
