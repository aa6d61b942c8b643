package viewer

// This file words a refusal for the page, with its remedies as buttons.

import (
	"net/http"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app"
)

// The codes of this package's refusals.
const (
	codeForbidden  = "FORBIDDEN"
	codeToken      = "BAD_TOKEN"
	codeBadRequest = "BAD_REQUEST"
	codeNoRoute    = "ROUTE_NOT_FOUND"
)

type refusal struct {
	// Message has the cause, and the remedies that the page has no button for.
	Message string   `json:"error"`
	Code    string   `json:"errorCode"`
	Buttons []button `json:"remedies,omitempty"`
}

// A button takes a remedy by posting Body to Route. If that is the route which
// refused, the page adds Body to what it had posted, so that an answer is not lost.
type button struct {
	Action  app.Action `json:"action"`
	Label   string     `json:"label"`
	Purpose string     `json:"purpose"`
	Route   string     `json:"route"`
	Body    any        `json:"body"`
}

// buttonFor returns the button of a remedy. Its route is empty if there is none.
func buttonFor(r app.Remedy) button {
	b := button{Action: r.Action, Purpose: report.Purpose(r)}
	resume := resumeRequest{Run: r.Run, RetryFailed: r.RetryFailed}
	switch r.Action {
	case app.ActionResume:
		b.Label = "Resume that run"
	case app.ActionForceGraph:
		b.Label = "Use the new graph"
		resume.ForceGraph = true
	case app.ActionStoredGraph:
		b.Label = "Keep the stored graph"
		resume.StoredGraph = true
	case app.ActionAcceptDrift:
		b.Label = "Carry on regardless"
		resume.AcceptDrift = true
	case app.ActionRerun:
		if r.Graph == "" {
			b.Label = "Rerun"
			b.Route, b.Body = "rerun", rerunRequest{Run: r.Run}
		}
		return b
	case app.ActionFork:
		b.Label = "Fork"
		b.Route, b.Body = "fork", forkRequest{Run: r.Run, Step: r.Step, NewGraph: r.Graph != ""}
		return b
	default:
		return b
	}
	b.Route, b.Body = "resume", resume
	return b
}

// controls names where the page takes the remedies that need more than a press.
var controls = map[app.Action]string{
	app.ActionNameRun:     "the Run id box, under More",
	app.ActionChangeDir:   "the Folder box, under More",
	app.ActionLocateGraph: "the Graph box of Resume, under More",
	app.ActionDelete:      "the Delete button on its page",
}

// spell is the page's [report.Voice]. What the page cannot do, it spells as a command.
func (s *Server) spell(r app.Remedy) string {
	if buttonFor(r).Route != "" {
		return ""
	}
	if control, found := controls[r.Action]; found {
		return control
	}
	return s.options.Voice(r)
}

func (s *Server) refuse(w http.ResponseWriter, err error) {
	worded := report.Voice(s.spell).Refusal(err)
	answer := refusal{Message: worded.Message, Code: worded.Code}
	for _, remedy := range app.AsRefusal(err).Remedies {
		if b := buttonFor(remedy); b.Route != "" {
			answer.Buttons = append(answer.Buttons, b)
		}
	}
	reply(w, httpStatus(worded.Code), answer)
}

func httpStatus(code string) int {
	switch code {
	case codeForbidden:
		return http.StatusForbidden
	case codeToken:
		return http.StatusUnauthorized
	case codeBadRequest, journal.CodeInvalidID,
		engine.CodeInvalidInput, engine.CodeInvalidAnswer, engine.CodeInvalidStep:
		return http.StatusBadRequest
	case codeNoRoute, journal.CodeNotFound, app.CodeGraphNotFound, app.CodePathNotFound:
		return http.StatusNotFound
	}
	return http.StatusConflict
}
