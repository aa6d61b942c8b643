package app

// This file deals with one-off graphs, which a model writes as Starlark that has no file.

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

// oneOffName stands for the file in the diagnostics of a one-off graph.
const oneOffName = "source"

// OneOff compiles Starlark that has no file, and refuses it unless it is fit to run.
//
// Its author is not trusted, so it can read no file and have no policy. It runs with nobody in
// attendance only if it changes nothing. Nobody would see its warnings before it ran, so they
// refuse it as errors do. The run keeps the text, for [App.Save].
func (a *App) OneOff(ctx context.Context, text string) (*Source, error) {
	if text == "" {
		return nil, refusef(CodeUsage, "the source is empty")
	}
	f := a.starlarkFile(oneOffName)
	f.Text = text
	compiled := a.sandbox.Compile(ctx, f, nil)
	s := &Source{Text: text, Graph: compiled.Graph, Diagnostics: compiled.Diagnostics.WithoutAdvice()}
	if err := s.Err(); err != nil {
		return nil, err
	}
	s.Name = s.Graph.Name
	if s.Graph.Doc.Get("policy").Exists() {
		return nil, refusef(CodeInvalidGraph, "a one-off graph cannot have a policy; leave it out")
	}
	if len(s.Diagnostics) > 0 {
		refusal := refusef(CodeInvalidGraph, "a one-off graph runs only once its warnings are mended")
		refusal.Diagnostics = s.Diagnostics
		return nil, refusal
	}
	return s, nil
}

// checkUnattended is [App.checkPolicy] for a one-off graph, which has no policy to allow changes.
func checkUnattended(s *Source, mutations []Mutation) error {
	if len(mutations) == 0 {
		return nil
	}
	const cause = "the one-off graph %q makes changes, which a person must confirm, and there is nobody to ask"
	refusal := refusef(CodeNonInteractive, cause, s.Graph.Name)
	refusal.Mutations = mutations
	return refusal
}

// Save writes the Starlark of a run's one-off graph to a new file, and returns the file's absolute path.
// If file is empty, it is made in the user's folder of graphs, and the graph then runs by its name.
func (a *App) Save(ctx context.Context, runID, file string) (string, error) {
	if _, err := a.permit(ctx, Proposal{Action: ActionSave}); err != nil {
		return "", err
	}
	stored, err := a.Inspect(runID, engine.AllSteps)
	if err != nil {
		return "", err
	}
	if stored.Run == nil || sourceOf(stored.Run).Text == "" {
		return "", refusef(CodeUsage, "run %q is not of a one-off graph, so it has no source to save", stored.RunID)
	}
	s := sourceOf(stored.Run)
	if file == "" {
		file, err = a.userFileFor(ctx, s.Name)
		if err != nil {
			return "", err
		}
	}
	if !discover.IsStarlark(file) {
		return "", refusef(CodeUsage, "the name %s must end in .star", file)
	}
	file = a.Site.Abs(file)
	return file, CreateFile(file, strings.TrimSuffix(s.Text, "\n")+"\n")
}

var unfitForFileName = regexp.MustCompile(`[^\pL\pN]+`)

// userFileFor returns the path for a new graph of the user's. It refuses a name that is taken,
// since one graph would then hide the other.
func (a *App) userFileFor(ctx context.Context, name string) (string, error) {
	if other, err := a.Find(ctx, name); err == nil {
		const cause = "%s is already the graph %q; name a file to save this one in"
		return "", refusef(CodeFileExists, cause, other.File, name)
	}
	// Discovery passes over some names with a dot or an underscore, and a slash would leave the folder.
	stem := strings.Trim(unfitForFileName.ReplaceAllString(name, "-"), "-")
	if stem == "" {
		stem = "graph"
	}
	return filepath.Join(a.Site.UserFolder().Path, stem+".star"), nil
}

// CreateFile writes a file that must be new, and makes its folder if need be.
func CreateFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return refusef(CodeFileExists, "%s exists, and is left as it is", path)
	} else if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
