package starlarkgraph

// This file is the keyword profile of agent, which takes settings from a named agent's Markdown file.

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.yaml.in/yaml/v3"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// CodeUntrustedProfile is the code of a profile that lies in a folder which is not trusted yet.
const CodeUntrustedProfile = "PROFILE_NOT_TRUSTED"

const (
	codeProfile        = "PROFILE"
	codeProfileDropped = "PROFILE_DROPPED"
	profileKeyword     = "profile"
)

// A ProfileFolder holds named agents: Markdown files whose body is a system prompt, and whose
// YAML front matter may have a name, a description, tools, a model and a level of thinking.
type ProfileFolder struct {
	Path string
	// Untrusted makes it an error to use a profile of the folder. To pass over the folder instead
	// would run another agent than the one that its owner means.
	Untrusted bool
}

// builtInTools are those that an agent has without extensions.
var builtInTools = append(ir.ReadOnlyTools(), "bash", "edit", "write")

// A profile is the file of a named agent.
type profile struct {
	file   string
	front  map[string]yaml.Node
	prompt string
}

// withProfile returns the keyword arguments of an agent, with what its profile gives in the place
// of that keyword. What the author has written wins.
func (in *Interpreter) withProfile(kwargs []starlark.Tuple) ([]starlark.Tuple, error) {
	written := map[string]starlark.Value{}
	for _, pair := range kwargs {
		if pair[1] != starlark.None {
			written[string(pair[0].(starlark.String))] = pair[1]
		}
	}
	kwargs = slices.DeleteFunc(slices.Clone(kwargs), func(pair starlark.Tuple) bool {
		return pair[0] == starlark.String(profileKeyword) || pair[1] == starlark.None
	})
	if written[profileKeyword] == nil {
		return kwargs, nil
	}
	at := &target{argument: argument{keyword: profileKeyword}}
	p, err := in.findProfile(written[profileKeyword])
	var settings starlark.StringDict
	var dropped []string
	if err == nil {
		settings, dropped, err = p.settings(written)
	}
	if err != nil {
		message := fmt.Sprintf("agent: profile %s: %v", written[profileKeyword], err)
		return nil, &fault{code: codeOf(err, codeProfile), message: message, at: at}
	}
	for _, what := range dropped {
		in.warn(&fault{code: codeProfileDropped, message: p.file + ": " + what, at: at})
	}
	for _, keyword := range settings.Keys() {
		if written[keyword] == nil {
			kwargs = append(kwargs, starlark.Tuple{starlark.String(keyword), settings[keyword]})
		}
	}
	return kwargs, nil
}

// warn records a warning at the running call, unless the same has been given already.
func (in *Interpreter) warn(f *fault) {
	d := in.diagnostic(f, in.thread.CallStack())
	d.Level = ir.Warning
	if !slices.ContainsFunc(in.warnings, func(other ir.Diagnostic) bool { return other.Message == d.Message }) {
		in.warnings = append(in.warnings, d)
	}
}

func (in *Interpreter) findProfile(v starlark.Value) (*profile, error) {
	name, isText := starlark.AsString(v)
	switch {
	case in.opts.NoFiles:
		return nil, errNoFiles
	case !isText || name == "" || strings.Contains(name, "/"):
		return nil, errors.New(`want the name of an agent, such as "reviewer"`)
	case len(in.opts.Library.Profiles) == 0:
		return nil, errors.New("this program has no folder of named agents")
	}
	var folders, names []string
	for _, folder := range in.opts.Library.Profiles {
		if in.profiles[folder.Path] == nil {
			in.profiles[folder.Path] = profilesIn(folder.Path)
		}
		files := in.profiles[folder.Path]
		path := cmp.Or(files[name], filepath.Join(folder.Path, name+".md"))
		in.sought[path] = true
		switch {
		case files[name] != "" && folder.Untrusted:
			return nil, faultf(CodeUntrustedProfile, "%s is the project's, and the project is not trusted yet", path)
		case files[name] != "":
			return readProfile(path)
		}
		folders = append(folders, folder.Path)
		names = append(names, slices.Sorted(maps.Keys(files))...)
	}
	return nil, fmt.Errorf("there is no such agent in %s%s", strings.Join(folders, " or "), suggest(name, names))
}

// profilesIn returns the files of a folder by their stems and, where no stem is the same, by the
// names in their front matter.
func profilesIn(folder string) map[string]string {
	byStem := map[string]string{}
	byName := map[string]string{}
	for _, base := range namesIn(os.DirFS(folder), ".") {
		stem, isMarkdown := strings.CutSuffix(base, ".md")
		if !isMarkdown {
			continue
		}
		path := filepath.Join(folder, base)
		byStem[stem] = path
		if p, err := readProfile(path); err == nil { // a broken file matters only if it is asked for
			byName[cmp.Or(p.front["name"].Value, stem)] = path
		}
	}
	maps.Copy(byName, byStem)
	return byName
}

func readProfile(path string) (*profile, error) {
	text, err := readText(path, os.Stat, os.Open)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	p := &profile{file: path}
	if strings.HasPrefix(text, "---") {
		front, rest, closed := strings.Cut(text, "\n---")
		if !closed {
			return nil, fmt.Errorf("%s: no line of --- ends the front matter", path)
		}
		if err := yaml.Unmarshal([]byte(front), &p.front); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		_, text, _ = strings.Cut(rest, "\n")
	}
	p.prompt = strings.TrimSpace(text)
	return p, nil
}

// settings returns the profile as keyword arguments, and says what of it an agent with the written ones cannot have.
func (p *profile) settings(written map[string]starlark.Value) (_ starlark.StringDict, dropped []string, err error) {
	settings := starlark.StringDict{}
	if p.prompt != "" && written["system_prompt"] == nil {
		prompt := withoutPlaceholders(p.prompt)
		if prompt != p.prompt {
			dropped = append(dropped, `a profile cannot read the state, so each "{{" in it becomes "{ {"`)
		}
		settings["system_prompt"] = starlark.String(prompt)
	}
	for _, key := range slices.Sorted(maps.Keys(p.front)) {
		value := p.front[key]
		isEmpty := value.ShortTag() == "!!null"
		switch {
		case key == "name", key == "description", isEmpty: // the first two help to choose an agent
		case key != "model" && key != "thinking" && key != "tools":
			dropped = append(dropped, fmt.Sprintf("the key %q is dropped, as pi-graph has no use for it", key))
		case written[key] != nil:
		case key == "tools":
			tools, lacking, err := toolsOf(&value, written)
			if err != nil {
				return nil, nil, fmt.Errorf("%s:%d: %w", p.file, value.Line, err)
			}
			settings[key] = ToStarlark(state.Strings(tools...))
			dropped = append(dropped, lacking...)
		case value.Kind != yaml.ScalarNode:
			return nil, nil, fmt.Errorf("%s:%d: %s must be one word", p.file, value.Line, key)
		default:
			settings[key] = starlark.String(value.Value)
		}
	}
	return settings, dropped, nil
}

// withoutPlaceholders returns a text that a template shows as it is. Templates have no escape for braces.
func withoutPlaceholders(text string) string {
	if template, err := state.ParseTemplate(text); err == nil && template.Paths == nil {
		return text
	}
	for strings.Contains(text, "{{") {
		text = strings.ReplaceAll(text, "{{", "{ {")
	}
	return text
}

// toolsOf reads a list of tools, or a text with commas. It leaves out those that an agent with the
// written keywords cannot have, and says so unless the author has asked for a read-only agent.
func toolsOf(value *yaml.Node, written map[string]starlark.Value) (tools, dropped []string, err error) {
	names := strings.Split(value.Value, ",")
	if value.Kind != yaml.ScalarNode && value.Decode(&names) != nil {
		return nil, nil, errors.New("tools must be names with commas between them, or a list of names")
	}
	for _, name := range names {
		name = strings.TrimSpace(name)
		switch {
		case name == "":
		case !slices.Contains(builtInTools, name) && written["load_extensions"] != starlark.True:
			dropped = append(dropped, fmt.Sprintf("the tool %q is dropped, as it is none of Pi's own; "+
				"for an extension's tool, add load_extensions = True", name))
		case written["read_only"] != starlark.True || slices.Contains(ir.ReadOnlyTools(), name):
			tools = append(tools, name)
		}
	}
	return tools, dropped, nil
}
