package app_test

// This file builds the program in docs/go.md, and runs it on the real Pi.

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/pi/pitest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// documented returns the fenced block of docs/go.md that holds a file.
func documented(t *testing.T, name string) string {
	t.Helper()
	_, rest, found := strings.Cut(read(t, "../../docs/go.md"), " file="+name+"\n")
	if !found {
		t.Fatalf("docs/go.md has no %s", name)
	}
	block, _, _ := strings.Cut(rest, "```")
	return block
}

func TestTheExampleIsTheDocumentedProgram(t *testing.T) {
	_, body, _ := strings.Cut(documented(t, "main.go"), "func main() {")
	if !strings.Contains(read(t, "example_test.go"), "func Example() {"+body) {
		t.Errorf("Example must have the body of main in docs/go.md:%s", body)
	}
}

func TestTheDocumentedProgram(t *testing.T) {
	pitest.Require(t)
	home, dir := t.TempDir(), t.TempDir()
	source, program := filepath.Join(home, "main.go"), filepath.Join(home, "program")
	must(t, os.WriteFile(source, []byte(documented(t, "main.go")), 0o600))
	if out, err := exec.Command("go", "build", "-o", program, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	model := pitest.NewServer()
	defer model.Close()
	env, err := model.Env(home)
	must(t, err)

	// run checks how a command ends, and that its output has a text.
	run := func(succeeds bool, want string, argv ...string) {
		t.Helper()
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir = dir
		cmd.Env = env
		out, err := cmd.CombinedOutput()
		if (err == nil) != succeeds || !strings.Contains(string(out), want) {
			t.Fatalf("%s: %v; want success: %t, and %q in:\n%s", argv, err, succeeds, want, out)
		}
	}
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	expect := func(readme string, requests int) {
		t.Helper()
		got := read(t, filepath.Join(dir, "README.md"))
		if got != readme || len(model.Requests()) != requests {
			t.Fatalf("got %q after %d requests; want %q after %d", got, len(model.Requests()), readme, requests)
		}
	}
	write("README.md", "teh")
	run(true, "", "git", "init", "-q")
	run(true, "", "git", "add", ".")
	run(true, "", "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "start")
	graph := documented(t, "fix.star")
	edit := pitest.Use("write", `{"path": "README.md", "content": "the"}`)

	// The sandbox stops a runaway script, and the policy a graph that may not change files.
	write("fix.star", "x = list(range(1 << 30))")
	run(false, "512 MiB of memory", program)
	write("fix.star", strings.Replace(graph, "mutations = True", "mutations = False", 1))
	run(false, "does not allow it to run, and make changes", program)
	expect("teh", 0)

	// A failure is an error, and the edit stays in the agent's workspace.
	write("fix.star", graph)
	model.Script(pitest.On("Fix the typos", edit, pitest.Turn{Status: 401}))
	run(false, `run "typos": failed`, program)
	expect("teh", 2)

	// The same program carries on with the run, and later has nothing to pay for.
	model.Script(pitest.On("", edit, pitest.Say("Fixed one.")))
	run(true, `{"result":"Fixed one."}`, program)
	model.Script()
	run(true, `{"result":"Fixed one."}`, program)
	expect("the", 0)
}
