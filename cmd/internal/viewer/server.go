// Package viewer serves the page on which people watch runs and act on them.
//
// It reads journals as any other process may, follows their attempts with package
// history, and sends the page what to draw. Actions go through [app.App].
// The page is the plain files of the folder "page", which are embedded.
package viewer

// This file listens, guards each request, and routes it.

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// DefaultPort is where the viewer listens unless it is told otherwise.
const DefaultPort = 8788

// headers go with every answer. They keep the page from loading, running or leaking anything.
var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'",
	"X-Content-Type-Options":       "nosniff",
	"Cache-Control":                "no-store",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
}

// Options say where a viewer listens and what it shows first: a run, a graph or, by default, the newest run.
type Options struct {
	Port int    // 0 picks a free one
	Run  string // an id
	// Graph is a path or a discovered name. It is the only graph that the page can
	// reach without its being discovered.
	Graph string
	// User is whom the audit names for an answer.
	User string
	// Voice spells the remedies that the page shows as commands. The default is a shell's.
	Voice report.Voice
}

// A Server is a viewer on a port of the loopback interface.
type Server struct {
	app      *app.App
	options  Options
	listener net.Listener
	port     string
	token    string

	list     runList
	runs     watchList
	previews previews
}

// Listen takes the port, and makes a new token.
func Listen(a *app.App, o Options) (*Server, error) {
	l, err := net.Listen("tcp4", net.JoinHostPort("127.0.0.1", strconv.Itoa(o.Port)))
	if err != nil {
		return nil, err
	}
	if o.Voice == nil {
		o.Voice = report.Shell{}.Spell
	}
	port := strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
	return &Server{app: a, options: o, listener: l, port: port, token: rand.Text()}, nil
}

// URL returns the address of the page, with the token.
func (s *Server) URL() string { return "http://127.0.0.1:" + s.port + "/?token=" + s.token }

// Serve serves until ctx ends. The runs that the page has started go on.
func (s *Server) Serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := &http.Server{Handler: s.guard(s.routes()), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// A route returns a value to answer with as JSON, or a refusal.
type route = func(*http.Request) (any, error)

// routes returns the handler of all that needs the token.
func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, answer := range map[string]route{
		"GET /api/home":     s.home,
		"GET /api/runs":     s.listRuns,
		"GET /api/run/{id}": s.ofRun((*watch).frame),
		"GET /api/run":      s.ofRun((*watch).frame),
		"GET /api/node":     s.ofRun((*watch).node),
		"GET /api/state":    s.ofRun((*watch).state),
		"GET /api/timeline": s.ofRun((*watch).timeline),
		"POST /api/layout":  posted(layOut),
		"GET /api/setup":    s.ofRun((*watch).setup),
		"GET /api/graphs":   s.listGraphs,
		"GET /api/graph":    s.showGraph,
		"POST /api/start":   posted(s.start),
		"POST /api/resume":  posted(s.resume),
		"POST /api/rerun":   posted(s.rerun),
		"POST /api/preview": posted(s.previewRerun),
		"POST /api/fork":    posted(s.fork),
		"POST /api/cancel":  posted(s.cancel),
		"POST /api/delete":  posted(s.delete),
		"POST /api/steer":   posted(s.steer),
		"POST /api/stop":    posted(s.stop),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			v, err := answer(r)
			if err != nil {
				s.refuse(w, err)
				return
			}
			reply(w, http.StatusOK, v)
		})
	}
	mux.HandleFunc("GET /api/file", s.file)
	mux.HandleFunc("GET /events", s.events)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.refuse(w, engine.Failf(codeNoRoute, "there is no route %s %.80q", r.Method, r.URL.Path))
	})
	return mux
}

// guard serves the page's files, and passes on the other requests that come from the page with the token.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		origin := r.Header.Get("Origin")
		switch {
		case r.Host != "127.0.0.1:"+s.port && r.Host != "localhost:"+s.port:
			s.refuse(w, engine.Failf(codeForbidden, "the viewer answers only as 127.0.0.1:%s", s.port))
		case origin != "" && origin != "http://"+r.Host:
			s.refuse(w, engine.Failf(codeForbidden, "the viewer answers only its own page"))
		case serveFile(w, r):
		case subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("token")), []byte(s.token)) != 1:
			s.refuse(w, engine.Failf(codeToken,
				"the token is missing or wrong; open the address that pi-graph view printed"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func encode(v any) ([]byte, error) {
	return json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

func reply(w http.ResponseWriter, status int, v any) {
	data, err := encode(v)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(data) // the browser may have left
}

// posted makes a route of a function that takes the request's body.
func posted[T any](act func(context.Context, T) (any, error)) route {
	return func(r *http.Request) (any, error) {
		var body T
		bounded := http.MaxBytesReader(nil, r.Body, 16<<20)
		if err := json.UnmarshalRead(bounded, &body, json.RejectUnknownMembers(true)); err != nil {
			return nil, engine.Failf(codeBadRequest, "cannot read the request: %v", err)
		}
		return act(r.Context(), body)
	}
}

// number returns a parameter that counts something, or -1 if it is not given.
func number(r *http.Request, name string) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return -1, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, engine.Failf(codeBadRequest, "%s is %.40q; want a whole number from 0", name, text)
	}
	return n, nil
}

// home tells the page what to show first.
func (s *Server) home(*http.Request) (any, error) {
	return map[string]string{
		"run":     s.options.Run,
		"graph":   s.options.Graph,
		"dir":     s.app.Site.Dir,
		"dataDir": s.app.Journal.Dir(),
	}, nil
}
