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

// A runner is a program that can list tests, on its streams or in a file.
type runner struct {
	script  string // a regular expression for the scripts that it can be asked through
	options string // what asks it; REPORT stands for the file, and REPORTER for [nodeReporter]
	via     string // where the options go: [inserted], [appended], or into the environment variable of this name
	parse   func(*output) (tests []test, listed bool)
}

// lastCommand matches a script that ends by running a program, which therefore gets any further arguments.
func lastCommand(program string) string {
	return `(^|[\s/])` + program + `(\.js)?( [^;&|<>#\n]*)?$`
}

// nodeReporter is one of our own, since those of node:test do not all say which file a test is in.
//
//go:embed reporter.mjs
var nodeReporter []byte

const (
	inserted = "after the subcommand"
	appended = "at the end"

	pytestOptions = `--maxfail=0 --junitxml="REPORT" -o junit_family=xunit1 --continue-on-collection-errors`
	nodeOptions   = "--test-reporter=spec --test-reporter-destination=stdout " +
		"--test-reporter=REPORTER --test-reporter-destination=stderr"
)

var runners = []runner{
	// Go's cache does not know what the programs that a test starts have read.
	{`^go test\b`, "-json -count=1", inserted, parseGo},
	{`^cargo test\b`, "--no-fail-fast", inserted, parseCargo},
	{`^[^\n;&|]* -m unittest\b[^\n;&|]*$`, "-v", appended, parseUnittest},
	{lastCommand("jest"), "--json --outputFile=REPORT", appended, parseJest},
	{lastCommand("vitest"), "--reporter=default --reporter=json --outputFile.json=REPORT", appended, parseJest},
	{lastCommand("mocha"), "--reporter=json --reporter-option=output=REPORT", appended, parseMocha},
	{`\bpytest\b`, pytestOptions, "PYTEST_ADDOPTS", parsePytest},
	{`(^|[\s/])(node|tsx)\s`, nodeOptions, "NODE_OPTIONS", parseNode},
}

// runnerOf returns nil for a check that can only be judged as a whole. A variable reaches a runner behind any
// number of scripts. Arguments are passed on only by the script that a check begins with.
func runnerOf(c Check, root string) *runner {
	whole := c.followed(root)
	// A second pytest would overwrite the report, and Node refuses reporters that do not each have a destination.
	if c.static || strings.Count(whole, "pytest") > 1 || strings.Contains(whole, "--test-reporter") {
		return nil
	}
	for i, r := range runners {
		script := whole
		if r.via == inserted || r.via == appended {
			script = strings.TrimSpace(c.script(root))
		}
		if regexp.MustCompile(r.script).MatchString(script) {
			return &runners[i]
		}
	}
	return nil
}

// ask changes a command so that it lists its tests.
func (r *runner) ask(w *engine.Work, report string) error {
	reporter := &url.URL{Scheme: "file", Path: filepath.Join(filepath.Dir(report), "reporter.mjs")}
	names := strings.NewReplacer("REPORTER", reporter.String(), "REPORT", report)
	var options []string
	for option := range strings.FieldsSeq(r.options) {
		options = append(options, names.Replace(option))
	}
	program := filepath.Base(w.Argv[0])
	switch {
	case r.via == inserted && matches(program, "{go,cargo}"):
		w.Argv = slices.Insert(w.Argv, 2, only(options, func(o string) bool { return !slices.Contains(w.Argv, o) })...)
		w.Node.Response.MaxBytes = reportBytes
	case r.via == inserted, r.via == appended && matches(program, "{make,sh,bash}"): // they would not reach it
	case r.via == appended && program == "npm" && !slices.Contains(w.Argv, "--"):
		w.Argv = slices.Concat(w.Argv, []string{"--"}, options)
	case r.via == appended:
		w.Argv = append(w.Argv, options...)
	default:
		w.Env = append(w.Env, r.via+"="+variable(w, r.via)+" "+strings.Join(options, " "))
		return os.WriteFile(reporter.Path, nodeReporter, 0o600)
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
