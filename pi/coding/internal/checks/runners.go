package checks

// This file asks test runners to list their tests, and reads the lists.

import (
	"cmp"
	_ "embed" // for the reporter
	"encoding/xml"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/kballard/go-shellquote"

	"github.com/pi-graph/pigraph/engine"
)

// How a test ended. One that is expected to fail counts as skipped.
const (
	absent  = ""
	passed  = "passed"
	failed  = "failed"
	skipped = "skipped"
	empty   = "empty" // a unit that works, and says that it has no tests
)

// A test is one entry of a runner's list.
type test struct {
	Name   string `json:"name"`          // its file or package, its suites and its title, joined by "::"
	Case   string `json:"case,omitzero"` // a subtest, "/empty", or parameters, "[1-2]"
	Status string `json:"status"`
	Output string `json:"output,omitzero"`
	// Unit marks a file or package. It is listed if it fails for a reason of its own, such as a syntax error.
	Unit bool `json:"unit,omitzero"`
}

func (t test) id() string { return t.Name + t.Case }

// An output is what a runner left. A parser makes stdout fit to read, if it is not.
type output struct {
	dir            string
	stdout, stderr string
	report         []byte
}

// test returns an entry for a file, given by its absolute path. With no titles it is the file's own.
func (o *output) test(file string, titles []string, status, text string) test {
	if relative, err := filepath.Rel(o.dir, file); err == nil {
		file = relative
	}
	name := strings.Join(append([]string{file}, titles...), "::")
	return test{Name: name, Status: status, Output: text, Unit: len(titles) == 0}
}

// A runner is a program that can list tests.
type runner struct {
	script string // a regular expression for the scripts that it can be asked through
	// ask changes a command so that it lists its tests, on its streams or in the file report.
	ask   func(w *engine.Work, report string) error
	parse func(*output) (tests []test, listed bool)
}

// lastCommand matches a script that ends by running a program, which therefore gets any further arguments.
func lastCommand(program string) string {
	return `(^|[\s/])` + program + `(\.js)?( [^;&|<>#\n]*)?$`
}

// These are asked through their arguments, which only the script that a check begins with can pass on.
var directRunners = []runner{
	{`^go test\b`, askGo, parseGo},
	{`^cargo test\b`, askCargo, parseCargo},
	{`^[^\n;&|]* -m unittest\b[^\n;&|]*$`, appending("-v"), parseUnittest},
	{lastCommand("jest"), appending("--json", "--outputFile=REPORT"), parseJest},
	{lastCommand("vitest"), appending("--reporter=default", "--reporter=json", "--outputFile.json=REPORT"), parseJest},
	{lastCommand("mocha"), appending("--reporter=json", "--reporter-option=output=REPORT"), parseMocha},
}

// These are asked through the environment, which reaches them behind any number of scripts.
var nestedRunners = []runner{
	{`\bpytest\b`, askPytest, parsePytest},
	{`(^|[\s/])(node|tsx)\s`, askNode, parseNode},
}

// runnerOf returns nil for a check that can only be judged as a whole.
func runnerOf(c Check, root string) *runner {
	whole := c.followed(root)
	// A second pytest would overwrite the report, and Node refuses reporters that do not each have a destination.
	if c.static || strings.Count(whole, "pytest") > 1 || strings.Contains(whole, "--test-reporter") {
		return nil
	}
	return cmp.Or(firstIn(directRunners, strings.TrimSpace(c.script(root))), firstIn(nestedRunners, whole))
}

func firstIn(runners []runner, script string) *runner {
	for i, r := range runners {
		if regexp.MustCompile(r.script).MatchString(script) {
			return &runners[i]
		}
	}
	return nil
}

// appending returns an ask that adds arguments, in which REPORT stands for the file.
func appending(arguments ...string) func(*engine.Work, string) error {
	return func(w *engine.Work, report string) error {
		if matches(filepath.Base(w.Argv[0]), "{make,sh,bash}") {
			return nil // they would not reach the runner
		}
		if w.Argv[0] == "npm" && !slices.Contains(w.Argv, "--") {
			w.Argv = append(w.Argv, "--")
		}
		for _, argument := range arguments {
			w.Argv = append(w.Argv, strings.Replace(argument, "REPORT", report, 1))
		}
		return nil
	}
}

// askGo also turns off the cache, which does not know what the programs that a test starts have read.
func askGo(w *engine.Work, _ string) error {
	if w.Argv[0] == "go" {
		w.Argv = slices.Insert(w.Argv, 2, "-json", "-count=1")
		w.Node.Response.MaxBytes = reportBytes
	}
	return nil
}

func parseGo(o *output) (tests []test, listed bool) {
	var readable strings.Builder
	printed := map[[2]string][]string{}
	explained := map[string]bool{} // the packages in which a test failed
	for line := range strings.Lines(o.stdout) {
		var e struct{ Action, Package, Test, Output, ImportPath, FailedBuild string }
		if json.Unmarshal([]byte(line), &e, tolerant) != nil {
			readable.WriteString(line)
			continue
		}
		listed = true
		key := [2]string{cmp.Or(e.ImportPath, e.Package), e.Test}
		if e.Output != "" && !strings.HasPrefix(e.Output, "=== ") {
			printed[key] = append(printed[key], e.Output)
		}
		t := test{Name: e.Package, Unit: e.Test == ""}
		t.Status = map[string]string{"pass": passed, "fail": failed, "skip": skipped}[e.Action]
		if t.Status == failed || t.Unit && t.Status != absent {
			t.Output = strings.Join(slices.Concat(printed[[2]string{e.FailedBuild}], printed[key]), "")
			readable.WriteString(t.Output)
		}
		if t.Unit && (t.Status == skipped || t.Status == passed && strings.Contains(t.Output, "[no tests to run]")) {
			t.Status = empty
		}
		if t.Status == absent || t.Unit && (t.Status == passed || explained[e.Package]) {
			continue
		}
		if !t.Unit {
			parent, _, _ := strings.Cut(e.Test, "/")
			t.Name += "::" + parent
			t.Case = e.Test[len(parent):]
			explained[e.Package] = explained[e.Package] || t.Status == failed
		}
		tests = append(tests, t)
	}
	o.stdout = readable.String()
	return tests, listed
}

func askCargo(w *engine.Work, _ string) error {
	if w.Argv[0] == "cargo" && !slices.Contains(w.Argv, "--no-fail-fast") {
		w.Argv = slices.Insert(w.Argv, 2, "--no-fail-fast")
	}
	w.Node.Response.MaxBytes = reportBytes
	return nil
}

// parseCargo reads the text of Rust's test harness, whose other formats are not stable.
func parseCargo(o *output) (tests []test, listed bool) {
	result := regexp.MustCompile(`(?m)^test (.+?)( - should panic| - compile.*?)? \.\.\. (ok|FAILED|ignored)`)
	doc := regexp.MustCompile(`^(.+) - (.*)\(line \d+\)$`)
	for _, m := range result.FindAllStringSubmatch(o.stdout, -1) {
		t := test{Name: doc.ReplaceAllString(m[1], "$1::$2(doc)")}
		t.Status = map[string]string{"ok": passed, "FAILED": failed, "ignored": skipped}[m[3]]
		if t.Status == failed {
			t.Output = between(o.stdout, "---- "+m[1]+" stdout ----\n", "\n---- ", "\nfailures:")
		}
		tests = append(tests, t)
	}
	begun := len(regexp.MustCompile(`(?m)^running \d+ tests?$`).FindAllString(o.stdout, -1))
	if begun > strings.Count(o.stdout, "\ntest result: ") {
		tests = append(tests, test{Unit: true, Status: failed, Output: o.stderr + "a test program ended early"})
	}
	return tests, begun > 0
}

// between returns the text after start, up to the first of ends.
func between(text, start string, ends ...string) string {
	_, text, _ = strings.Cut(text, start)
	for _, end := range ends {
		text, _, _ = strings.Cut(text, end)
	}
	return text
}

// parseUnittest takes the tests from the lines that announce them, and the failures from the summary,
// since a test may print anything between its name and its outcome.
func parseUnittest(o *output) (tests []test, listed bool) {
	progress, summary, _ := strings.Cut(o.stderr, "\n"+strings.Repeat("=", 70))
	heading := regexp.MustCompile(`(?m)^([\w.]+) \(([\w.]+)\)`)
	skip := regexp.MustCompile(`(?m)(skipped ['"].*|expected failure)$`)
	printed := heading.Split(progress, -1)[1:]
	for i, m := range heading.FindAllStringSubmatch(progress, -1) {
		class := strings.TrimSuffix(m[2], "."+m[1])
		t := test{Name: class + "." + m[1], Status: passed}
		if strings.HasPrefix(class, "unittest.loader.") {
			t = test{Name: m[1], Unit: true}
		} else if matches(m[1], "{setUp,tearDown}{Class,Module}") {
			t = test{Name: class, Unit: true}
		}
		t.Name = strings.ReplaceAll(t.Name, ".", "::")
		if t.Output = between(summary, ": "+m[0], "\n=====", "\nRan "); t.Output != "" {
			t.Status = failed
		} else if skip.MatchString(printed[i]) {
			t.Status = skipped
		}
		tests = append(tests, t)
	}
	return tests, strings.Contains(o.stderr, "\nRan ")
}

func askPytest(w *engine.Work, report string) error {
	options := shellquote.Join("--junitxml="+report, "-o", "junit_family=xunit1", "--continue-on-collection-errors")
	w.Env = append(w.Env, "PYTEST_ADDOPTS="+variable(w, "PYTEST_ADDOPTS")+" --maxfail=0 "+options)
	return nil
}

func parsePytest(o *output) (tests []test, listed bool) {
	var report struct {
		Cases []struct {
			File     string   `xml:"file,attr"`
			Class    string   `xml:"classname,attr"`
			Name     string   `xml:"name,attr"`
			Failures []string `xml:"failure"`
			Errors   []string `xml:"error"`
			Skips    []string `xml:"skipped"`
		} `xml:"testsuite>testcase"`
	}
	err := xml.Unmarshal(o.report, &report)
	for _, c := range report.Cases {
		// The class is the dotted path of the module, and then any classes. The file is that of the definition.
		place := c.Class
		module := strings.ReplaceAll(strings.TrimSuffix(c.File, ".py"), "/", ".")
		if classes, ok := strings.CutPrefix(c.Class, module); ok {
			place = c.File + strings.ReplaceAll(classes, ".", "::")
		}
		title, _, _ := strings.Cut(c.Name, "[")
		t := test{Name: place + "::" + title, Case: c.Name[len(title):], Status: passed}
		if c.Class == "" {
			t = test{Name: cmp.Or(c.File, c.Name), Unit: true, Status: skipped}
		}
		if faults := slices.Concat(c.Failures, c.Errors); faults != nil {
			t.Status = failed
			t.Output = strings.Join(faults, "\n")
		} else if c.Skips != nil {
			t.Status = skipped
		}
		tests = append(tests, t)
	}
	return tests, err == nil
}

// parseJest reads the report of Jest, which Vitest writes too.
func parseJest(o *output) (tests []test, listed bool) {
	var report struct {
		TestResults []struct {
			Name, Status, Message string
			AssertionResults      []struct {
				Title, Status                   string
				AncestorTitles, FailureMessages []string
			}
		}
	}
	err := json.Unmarshal(o.report, &report, tolerant, json.MatchCaseInsensitiveNames(true))
	for _, file := range report.TestResults {
		explained := file.Status != failed
		for _, a := range file.AssertionResults {
			if a.Status != passed && a.Status != failed {
				a.Status = skipped // or pending, todo, disabled
			}
			explained = explained || a.Status == failed
			text := strings.Join(a.FailureMessages, "\n")
			tests = append(tests, o.test(file.Name, append(a.AncestorTitles, a.Title), a.Status, text))
		}
		if !explained {
			tests = append(tests, o.test(file.Name, nil, failed, file.Message))
		}
	}
	return tests, err == nil
}

func parseMocha(o *output) (tests []test, listed bool) {
	type entries []struct {
		File, Title, FullTitle string
		Err                    struct{ Stack string }
	}
	var report struct{ Passes, Failures, Pending entries }
	err := json.Unmarshal(o.report, &report, tolerant, json.MatchCaseInsensitiveNames(true))
	add := func(list entries, status string) {
		for _, e := range list {
			titles := []string{strings.TrimSpace(strings.TrimSuffix(e.FullTitle, e.Title)), e.Title}
			if titles[0] == "" {
				titles = titles[1:]
			}
			if status == failed {
				o.stdout += e.FullTitle + "\n" + e.Err.Stack + "\n" // its only reporter wrote to the file
				if strings.HasPrefix(e.Title, `"`) && strings.Contains(e.Title, `" hook`) {
					titles = nil
				}
			}
			tests = append(tests, o.test(e.File, titles, status, e.Err.Stack))
		}
	}
	add(report.Passes, passed)
	add(report.Failures, failed)
	add(report.Pending, skipped)
	return tests, err == nil
}

//go:embed reporter.mjs
var nodeReporter []byte

// askNode adds a reporter of our own, since those of node:test do not all say which file a test is in.
func askNode(w *engine.Work, report string) error {
	file := &url.URL{Scheme: "file", Path: report + "er.mjs"}
	w.Env = append(w.Env, "NODE_OPTIONS="+variable(w, "NODE_OPTIONS")+
		" --test-reporter=spec --test-reporter-destination=stdout"+
		" --test-reporter="+file.String()+" --test-reporter-destination=stderr")
	return os.WriteFile(file.Path, nodeReporter, 0o600)
}

func parseNode(o *output) (tests []test, listed bool) {
	for line := range strings.Lines(string(o.report)) {
		var e struct {
			File, Status, Output string
			Titles               []string
		}
		if json.Unmarshal([]byte(line), &e, tolerant, json.MatchCaseInsensitiveNames(true)) != nil {
			return nil, false
		}
		// A plain script is one test. A file that was to define tests, and passed without any, has lost them.
		if len(e.Titles) > 0 || e.Status != passed || !strings.Contains(read(e.File), "node:test") {
			tests = append(tests, o.test(e.File, e.Titles, e.Status, e.Output))
		}
	}
	return tests, o.report != nil
}
