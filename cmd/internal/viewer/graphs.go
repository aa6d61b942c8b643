package viewer

// This file previews graphs that are not running.

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// previews holds the graphs that the page has shown, by the name that it uses.
type previews struct {
	mu     sync.Mutex
	graphs map[string]*preview
}

type preview struct {
	source *app.Source
	stamp  string
	// valid is the last version without errors, which is drawn while they are mended.
	valid   *ir.Graph
	layouts layouts
}

// source loads the graph of the command line, or a discovered one. The page cannot name any other file.
func (s *Server) source(ctx context.Context, name string) (*app.Source, error) {
	if name != "" && name == s.options.Graph {
		return s.app.Open(ctx, name)
	}
	return s.app.Find(ctx, name)
}

func (p *previews) stamp(name string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.graphs[name] == nil {
		return ""
	}
	return stampOf(p.graphs[name].source)
}

// stampOf returns a text that changes when one of a graph's files is saved, made or removed.
func stampOf(source *app.Source) string {
	var stamp strings.Builder
	for _, path := range source.Files {
		fmt.Fprintln(&stamp, path)
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&stamp, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}

type finding struct {
	Level   string `json:"level"`
	Title   string `json:"title"`
	Message string `json:"message"`
	Excerpt string `json:"excerpt"` // the author's line, and any notes
}

// findings returns the errors, and then the warnings.
func findings(ds ir.Diagnostics) []finding {
	var errs, rest []finding
	for _, d := range ds {
		_, excerpt, _ := strings.Cut(d.String(), "\n")
		f := finding{Level: d.Level, Title: filepath.Base(d.File), Message: d.Message, Excerpt: excerpt}
		if d.Line > 0 {
			f.Title += fmt.Sprintf(":%d:%d", d.Line, d.Column)
		}
		f.Title += " · " + d.Code
		if d.Level == ir.Error {
			errs = append(errs, f)
		} else {
			rest = append(rest, f)
		}
	}
	return append(errs, rest...)
}

// A graphView is a graph that is not running, with the detail of one node.
type graphView struct {
	Name     string    `json:"name"`
	File     string    `json:"file"`
	Valid    bool      `json:"valid"`
	Findings []finding `json:"findings"`
	Picture  *picture  `json:"picture,omitzero"`
	Detail   *detail   `json:"detail,omitzero"`
}

func (s *Server) showGraph(r *http.Request) (any, error) {
	query := r.URL.Query()
	name := query.Get("graph")
	s.previews.mu.Lock()
	defer s.previews.mu.Unlock()
	p := s.previews.graphs[name]
	if p == nil {
		p = &preview{source: &app.Source{}}
	}
	// Taken before the graph is read, the stamp cannot hide a save in between.
	stamp := stampOf(p.source)
	if p.source.File == "" || stamp != p.stamp {
		source, err := s.source(context.WithoutCancel(r.Context()), name)
		if err != nil {
			return nil, err
		}
		p.source, p.stamp = source, stamp
		if source.Graph != nil {
			p.valid = source.Graph
		}
		if s.previews.graphs == nil {
			s.previews.graphs = map[string]*preview{}
		}
		s.previews.graphs[name] = p
	}
	view := graphView{
		Name:     p.source.Name,
		File:     p.source.File,
		Valid:    p.source.Graph != nil,
		Findings: findings(p.source.Diagnostics),
	}
	if p.valid != nil {
		in := engine.Instance(query.Get("node"))
		view.Picture = p.layouts.picture(p.valid, folding{open: query["open"]})
		view.Detail, _ = describe(p.valid, in) // a save may have removed the node
		if n := in.NodeIn(p.valid); n != nil {
			view.Detail.Fields.addText("Prompt", n.Prompt.Source)
		}
	}
	return view, nil
}

func (s *Server) listGraphs(r *http.Request) (any, error) {
	type row struct {
		Ref         string     `json:"ref"`
		Name        string     `json:"name"`
		Scope       string     `json:"scope"`
		Description string     `json:"description"`
		Valid       bool       `json:"valid"`
		Input       *inputForm `json:"input,omitzero"`
	}
	var rows []row
	add := func(ref string, source *app.Source) {
		next := row{Ref: ref, Name: source.Name, Scope: string(source.Scope), Valid: source.Graph != nil}
		if next.Valid {
			next.Description = source.Graph.Description
			next.Input = inputFormOf(source.Graph, state.Value{})
		}
		rows = append(rows, next)
	}
	if ref := s.options.Graph; ref != "" {
		if named, err := s.source(r.Context(), ref); err == nil {
			add(ref, named)
		}
	}
	catalog, err := s.app.Catalog(r.Context())
	for _, source := range catalog.Graphs {
		if !source.Shadowed && source.Name != s.options.Graph {
			add(source.Name, source)
		}
	}
	var note string
	if catalog.Withheld != "" {
		note = s.options.Voice.Untrusted(catalog.Withheld)
	}
	return map[string]any{"graphs": rows, "note": note}, err
}
