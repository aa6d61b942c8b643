package viewer

// This file turns values into titled texts, and finds in them what is better read by itself:
// long texts, artifacts, patches and the streams of commands.

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/state"
)

const (
	// A text inside a value is also shown by itself if it has this many bytes, up to maxTexts of them.
	longText = 200
	maxTexts = 50
)

// A form says how the page shows a text. The zero form is prose, which may be Markdown.
type form string

const (
	jsonForm     form = "json"
	terminalForm form = "terminal"
	patchForm    form = "patch"
	timeForm     form = "time" // RFC 3339, for the page to put on its reader's clock
)

// A field is a titled text. Values go to the page as text, so that it rounds no number.
type field struct {
	Title string `json:"title"`
	Note  string `json:"note,omitzero"`
	Text  string `json:"text"`
	Form  form   `json:"form,omitzero"`
	// File, if set, names the whole for [Server.file]. Text is then only a preview.
	File string `json:"file,omitzero"`
	// Folded is true for what the reader has to open.
	Folded bool `json:"folded,omitzero"`
}

func formOf(v state.Value) form {
	if v.Kind() == state.StringKind {
		return ""
	}
	return jsonForm
}

type fields []field

// add appends a value, unless it is missing.
func (fs *fields) add(title string, v state.Value) {
	if v.Exists() {
		*fs = append(*fs, field{Title: title, Text: v.Display(), Form: formOf(v)})
	}
}

// addField appends a field, unless its text is empty.
func (fs *fields) addField(f field) {
	if f.Text != "" {
		*fs = append(*fs, f)
	}
}

// addText appends a text, unless it is empty.
func (fs *fields) addText(title, text string) { fs.addField(field{Title: title, Text: text}) }

// addFolded is like addText, for a text that is seldom read.
func (fs *fields) addFolded(title, text string) {
	fs.addField(field{Title: title, Text: text, Folded: true})
}

// addWithTexts appends what is hard to read as part of a value's JSON, and then the value. That is folded
// if little else is in it. streams say where those of a command are kept whole.
func (fs *fields) addWithTexts(title string, v state.Value, streams []event.Stream) {
	s := textSearch{title: title, streams: streams}
	s.search(nil, v)
	*fs = append(*fs, s.found...)
	fs.add(title, v)
	if s.bytes > v.Size()/2 {
		(*fs)[len(*fs)-1].Folded = true
	}
}

// A textSearch collects the parts of a value that get a field of their own.
type textSearch struct {
	title   string
	streams []event.Stream
	found   fields
	bytes   int // of the value, that those stand for
}

func (s *textSearch) search(path state.Path, v state.Value) {
	before := len(s.found)
	switch {
	case before >= maxTexts:
	case v.Get("kind").Text() == "artifact" && isArtifact(v.Get("uri").Text()):
		s.found = append(s.found, artifactField(s.titleOf(path), v))
	case isPatch(v.Get("patch").Text()):
		s.found = append(s.found, patchField(s.titleOf(append(path, "patch")), v.Get("patch").Text(), v))
		s.searchInside(path, v.With("patch", state.Value{}))
		return
	case isPatch(v.Text()):
		s.found = append(s.found, patchField(s.titleOf(append(path, "diff")), v.Text(), state.Value{}))
	case v.Get("exitCode").Exists() && v.Get("stdout").Kind() == state.StringKind:
		s.addStream(path, v, "stdout")
		s.addStream(path, v, "stderr")
	case len(path) > 0 && v.Kind() == state.StringKind && v.Size() >= longText:
		s.found.addText(s.titleOf(path), v.Text())
	default:
		s.searchInside(path, v)
		return
	}
	if len(s.found) > before {
		s.bytes += v.Size()
	}
}

func (s *textSearch) searchInside(path state.Path, v state.Value) {
	for key, member := range v.Members() {
		s.search(append(path, key), member)
	}
	for i, item := range v.Items() {
		s.search(append(path, strconv.Itoa(i)), item)
	}
}

func (s *textSearch) titleOf(path state.Path) string {
	if len(path) == 0 {
		return s.title + " · text"
	}
	return s.title + " · " + path.String()
}

func (s *textSearch) addStream(path state.Path, output state.Value, name string) {
	f := field{Title: s.titleOf(append(path, name)), Text: output.Get(name).Text(), Form: terminalForm}
	f.Note = fmt.Sprint("exit code ", output.Get("exitCode").Int())
	for _, kept := range s.streams {
		if kept.Name == name {
			f.File = kept.File
		}
	}
	s.found.addField(f)
}

// isArtifact reports whether a text is the path of an artifact. Its folder may be that of the
// run which this one was forked from, so only its name is of use.
func isArtifact(path string) bool {
	return filepath.IsAbs(path) && filepath.Base(filepath.Dir(filepath.Dir(path))) == string(engine.Artifacts)
}

func isPatch(path string) bool { return strings.HasSuffix(path, ".patch") && isArtifact(path) }

func artifactField(title string, ref state.Value) field {
	f := field{
		Title: title,
		Note:  "an artifact of " + report.Bytes(ref.Get("bytes").Int()),
		Text:  ref.Get("preview").Text(),
		File:  filepath.Base(ref.Get("uri").Text()),
	}
	if len(f.Text) < ref.Get("bytes").Int() {
		f.Text += "…"
	}
	if strings.HasSuffix(ref.Get("mediaType").Text(), "json") {
		f.Form = jsonForm
	}
	return f
}

// patchField returns the field of a kept patch. Its preview is the paths in a workspace's output, if those are known.
func patchField(title, path string, output state.Value) field {
	f := field{Title: title, Text: path, Form: patchForm, File: filepath.Base(path)}
	if paths := output.Get("paths").Texts(); len(paths) > 0 {
		f.Text = listPaths(paths)
	}
	return f
}

func listPaths(paths []string) string {
	if len(paths) <= maxTexts {
		return strings.Join(paths, "\n")
	}
	return fmt.Sprintf("%s\nand %d more", strings.Join(paths[:maxTexts], "\n"), len(paths)-maxTexts)
}
