package bridge_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/pi/dag"
	"github.com/pi-graph/pigraph/pi/extension"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// types lists the parameters of a schema by their paths, each with its type and its choices.
func types(path string, schema state.Value) (list []string) {
	for name, member := range schema.Get("items").Or(schema).Get("properties").Members() {
		list = append(list, fmt.Sprint(path, name, member.Get("type"), member.Get("enum").Texts()))
		if name != "decision" { // the result that calls for one spells it out
			list = append(list, types(path+name+".", member)...)
		}
	}
	return list
}

func TestToolsHaveTheParametersOfTheirWorkflows(t *testing.T) {
	data, err := extension.Files.ReadFile("tools.json")
	if err != nil {
		t.Fatal(err)
	}
	schemas := map[string]state.Value{}
	for _, tool := range state.MustParse(string(data)).Items() {
		parameters := tool.Get("parameters")
		own := parameters.Get("properties").With("background", state.Value{})
		schemas[tool.Get("name").Text()] = parameters.With("properties", own)
	}
	wanted := map[string]state.Value{dag.Name: dag.Schema(), coding.ToolName: state.MustParse(coding.Parameters)}
	for name, schema := range wanted {
		if got, want := types("", schemas[name]), types("", schema); !slices.Equal(got, want) {
			t.Errorf("the parameters of %s in tools.json:\n got: %s\nwant: %s", name, got, want)
		}
	}
}

func TestBytesAddedToEachRequest(t *testing.T) {
	const most = 3400
	w := newWorld(t)
	models := []string{pitest.Model, pitest.MessagesModel, pitest.ResponsesModel}
	requests := func() []pitest.Request {
		s := w.open()
		w.script(nil)
		for _, model := range models {
			provider, id, _ := strings.Cut(model, "/")
			s.do("set_model", object{"provider": provider, "modelId": id})
			s.say("hello")
		}
		return w.model.Requests()
	}
	with := requests()
	skill := filepath.Join(extension.Dir(w.agent), "skills", "pi-graph", "SKILL.md")
	w.has(w.read(skill), "# Writing a graph")
	w.shell("pi-graph", "install", "--remove")
	without := requests()
	for i, model := range models {
		w.is("tools added", len(with[i].Tools)-len(without[i].Tools), 5)
		w.has(string(with[i].Body), skill)
		added := len(with[i].Body) - len(without[i].Body)
		t.Logf("%s: %d bytes, of which %d are the skill's path", model, added, len(skill))
		if added > most {
			t.Errorf("%s: the extension adds %d bytes; want at most %d", model, added, most)
		}
	}
}

func TestTheProgram(t *testing.T) {
	w := newWorld(t)
	w.shell("pi-graph", "install", "--remove")
	source, err := filepath.Abs("../../../pi/extension")
	w.check(err)
	w.shell("pi", "install", source)
	program := filepath.Join(w.dir, "program")
	w.env = append(w.env, "PI_GRAPH_BIN="+program)
	ours, err := exec.LookPath("pi-graph")
	w.check(err)

	w.write(program, "#!/bin/sh\ntouch touched\nexec '"+ours+"' \"$@\"\n")
	s := w.open()
	w.step("is not started by Pi's start, or by ordinary input", func() {
		w.script(nil)
		s.say("hello, bulkwork ulwfoo")
		w.is("started", w.touched(), false)
		tools := strings.Join(w.model.Requests()[0].Tools, " ")
		w.has(tools, "pi_graph_run", "pi_graph_resume", "pi_graph_inspect", "graph_run")
		w.works(s.say("/pi-graph list"), "There are no graphs")
		w.is("started", w.touched(), true)
	})
	w.step("is of another version", func() {
		for _, script := range []string{
			`echo '{"protocol":99}'; exec sleep 600`,
			`echo 'unknown command' >&2; exit 2`,
		} {
			w.write(program, "#!/bin/sh\n"+script)
			w.fails(s.say("/pi-graph list"), "different versions", "pi-graph install")
		}
	})
	w.step("dies", func() {
		w.write(program, "#!/bin/sh\necho '{\"protocol\":4}'\necho '{\"board\":[{\"text\":\"x\"}]}'\nkill -9 $$")
		o := s.say("/pi-graph list")
		w.fails(o, "ended early (SIGKILL)")
		w.is("boards", len(o.boards), 2)
	})
	w.step("is missing", func() {
		w.check(os.Remove(program))
		w.fails(s.say("/pi-graph list"), "needs the pi-graph program")
		w.fails(s.use("pi_graph_inspect", "{}"), "needs the pi-graph program")
	})
}

func TestReplacedExtensionsKeepTheirNames(t *testing.T) {
	w := newWorld(t)
	for file, tool := range map[string]string{"old-pi-graph.js": "pi_graph_run", "pi-graph-tool.js": "graph_run"} {
		w.write(filepath.Join(w.agent, "extensions", file), `export default (pi) => pi.registerTool({
					name: "`+tool+`", description: "old",
			parameters: {type: "object"}, execute: async () => ({content: [{type: "text", text: "the old one"}]})})`)
	}
	s := w.open()
	w.is("messages", len(s.seen.notices), 1)
	w.has(strings.Join(s.seen.notices, ""), "old-pi-graph.js", "pi-graph-tool.js", "pi remove")
	w.works(s.use("graph_run", "{}"), "the old one")
	w.is("ours beside them", slices.Contains(w.model.Requests()[0].Tools, "pi_graph_inspect"), true)
}
