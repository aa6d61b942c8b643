package viewer

// This file serves the page's reading view: the whole of a run's file, and the layout of a text.

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// maxMarkdown is the size of the longest text that is laid out as Markdown.
const maxMarkdown = 1 << 20

// file answers with the artifact that "name" names, or with [totalPatch], as a download.
func (s *Server) file(w http.ResponseWriter, r *http.Request) {
	content, err := s.openFile(r)
	if err != nil {
		s.refuse(w, engine.AsFailure(err, app.CodePathNotFound))
		return
	}
	if file, isFile := content.(*os.File); isFile {
		defer file.Close()
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Disposition", "attachment")
	http.ServeContent(w, r, "", time.Time{}, content)
}

func (s *Server) openFile(r *http.Request) (io.ReadSeeker, error) {
	folder, publications, err := s.artifactsOf(r)
	if err != nil {
		return nil, err
	}
	name := r.URL.Query().Get("name")
	if name == totalPatch {
		return total(folder, publications)
	}
	file, err := os.OpenInRoot(folder, name)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		file.Close()
		return nil, fmt.Errorf("%q is a folder", name)
	}
	return file, nil
}

// artifactsOf returns the folder of a run's artifacts, and the patches published by the moment that is asked for.
func (s *Server) artifactsOf(r *http.Request) (folder string, publications []string, err error) {
	w, err := s.runs.open(s.app.Journal, r.URL.Query().Get("run"))
	if err != nil {
		return "", nil, err
	}
	defer w.mu.Unlock()
	m, err := w.moment(r)
	if err != nil {
		return "", nil, err
	}
	return w.files.Dir(engine.Artifacts), m.publications(), nil
}

type layoutRequest struct {
	Form form   `json:"form"`
	Text string `json:"text"`
}

// A layout is a text as Markdown or as a patch. Problem says why some or all of it is missing.
type layout struct {
	Markdown []element  `json:"markdown,omitzero"`
	Files    []fileDiff `json:"files,omitzero"`
	Problem  string     `json:"problem,omitzero"`
}

func layOut(_ context.Context, body layoutRequest) (any, error) {
	switch {
	case body.Form == patchForm:
		files, err := layOutPatch(body.Text)
		if err != nil {
			return layout{Files: files, Problem: "The rest of the patch cannot be read: " + err.Error()}, nil
		}
		return layout{Files: files}, nil
	case len(body.Text) > maxMarkdown:
		return layout{Problem: "The text is too long to lay out, so this is its source."}, nil
	}
	return layout{Markdown: markdown(body.Text)}, nil
}
