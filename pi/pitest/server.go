// Package pitest runs the real Pi against a scripted model, for tests.
//
// A [Server] speaks OpenAI's chat completions and Responses, Anthropic's Messages
// and the text and tool calls of Bedrock's Converse, on loopback. It answers by [Rule]s,
// which are written in Go or in JSON ([Parse]), and refuses the requests that those APIs refuse. It can fail
// as real providers do: on cue ([Faults]), or by chance ([Unruly]).
// [Server.Env] gives an environment in which Pi knows no other model and no key
// of the user's.
package pitest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"
)

// A Server is a scripted model. Its methods may be called from any goroutine.
type Server struct {
	// URL is the base URL of the API.
	URL string

	http     *httptest.Server
	mu       sync.Mutex
	rules    []Rule
	requests []*Request
	asked    map[Place]int
	released map[string]bool
	spent    map[string]bool // refresh tokens
	cached   map[[sha256.Size]byte]bool
	changed  chan struct{} // closed and replaced at each request and release
}

// NewServer starts a server, which the caller must close.
func NewServer(rules ...Rule) *Server {
	s := &Server{changed: make(chan struct{})}
	s.Script(rules...)
	routes := http.NewServeMux()
	routes.Handle("POST /", s.serve(completions{}))
	routes.Handle("POST /v1/messages", s.serve(messages{}))
	routes.Handle("POST /v1/responses", s.serve(responses{}))
	routes.Handle("POST /v1/codex/responses", s.serve(codex{}))
	routes.Handle("POST /model/"+bedrockID+"/converse-stream", s.serve(converse{}))
	routes.HandleFunc("POST /v1/oauth/token", s.serveToken)
	s.http = httptest.NewUnstartedServer(routes)
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true) // for Bedrock's client
	s.http.Config.Protocols = protocols
	s.http.Start()
	s.URL = s.http.URL + "/v1"
	return s
}

// Close cuts off the replies under way and stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Script replaces the rules, and forgets the requests, releases, spent tokens and cache so far.
func (s *Server) Script(rules ...Rule) {
	s.update(func() {
		s.rules = slices.Clone(rules)
		s.requests = nil
		s.asked = map[Place]int{}
		s.released = map[string]bool{}
		s.spent = map[string]bool{}
		s.cached = map[[sha256.Size]byte]bool{}
	})
}

// Release lets the turns that hold on name go on, now and later.
func (s *Server) Release(name string) { s.update(func() { s.released[name] = true }) }

// Requests returns the requests so far, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	var requests []Request
	for _, r := range s.requests {
		requests = append(requests, *r)
	}
	return requests
}

// Repeated returns the turns that were asked for again after they had been answered.
// It tells turns apart by their [Place], so each conversation needs a prompt of its own.
func (s *Server) Repeated() []Place {
	var repeated []Place
	answered := map[Place]bool{}
	for _, r := range s.Requests() {
		if answered[r.Place] {
			repeated = append(repeated, r.Place)
		}
		answered[r.Place] = answered[r.Place] || r.Answered
	}
	return repeated
}

// Wait returns once n requests have arrived, or with ctx's error.
func (s *Server) Wait(ctx context.Context, n int) error {
	return s.until(ctx, func() bool { return len(s.requests) >= n })
}

func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) until(ctx context.Context, holds func() bool) error {
	for {
		s.mu.Lock()
		ok, changed := holds(), s.changed
		s.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// answer records a request and picks its turn.
func (s *Server) answer(wire api, r *Request) Turn {
	var rule Rule
	var asked int
	var wait time.Duration
	s.update(func() {
		r.Time = time.Now()
		s.requests = append(s.requests, r)
		var i int
		i, r.Place = choose(s.rules, *r)
		if i < 0 || r.Rejected != "" {
			return
		}
		rule = s.rules[i]
		if rule.PerSecond > 0 {
			wait = s.rules[i].recent.admit(r.Time, rule.PerSecond)
		}
		if wait > 0 {
			return
		}
		asked = s.asked[r.Place]
		s.asked[r.Place]++
		s.rules[i].Times--
		if rule.Times == 1 {
			s.rules = slices.Delete(s.rules, i, i+1)
		}
	})
	var turn Turn
	switch {
	case r.Rejected != "":
		return Turn{Status: http.StatusBadRequest, Error: r.Rejected}
	case wait > 0:
		return Turn{Fault: "anthropic-rate", WaitMs: int(wait.Milliseconds()) + 1}
	case rule.Func != nil:
		turn = rule.Func(*r)
	case len(rule.Turns) == 0:
		return Turn{Status: http.StatusBadRequest, Error: fmt.Sprintf("no rule matches the prompt %.200q", r.Prompt)}
	default:
		turn = rule.Turns[min(r.Place.Replies, len(rule.Turns)-1)]
	}
	if asked < len(turn.First) {
		return turn.First[asked]
	}
	return rule.Unruly.disturb(turn, wire, r.Place, asked)
}

func (s *Server) serve(wire api) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		body, err := readBody(req)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r := &Request{Body: body}
		if err := wire.parse(r); err != nil {
			r.Rejected = err.Error()
		}
		turn := s.answer(wire, r)
		var entries []cut
		if turn.Billed {
			s.update(func() { entries = s.bill(r, &turn) })
		}
		select {
		case <-time.After(time.Duration(turn.DelayMs) * time.Millisecond):
		case <-req.Context().Done():
			return
		}
		out := &reply{Turn: spellOut(turn, *r), request: *r, w: w}
		w.Header().Set("Content-Type", "application/json")
		for name, value := range out.Headers {
			w.Header().Set(name, value)
		}
		if out.Status != 0 {
			w.WriteHeader(out.Status)
			fmt.Fprint(w, cmp.Or(contentText(out.Body), string(out.Body), errorBody(out.Turn)))
			return
		}
		s.update(func() {
			for _, entry := range entries {
				s.cached[entry.hash] = true
			}
		})
		if s.streamText(req.Context(), wire, out) {
			s.update(func() { r.Answered = !out.Refusal })
			wire.end(out)
		}
	}
}

// readBody returns a request's body, which Pi compresses for Codex.
func readBody(req *http.Request) ([]byte, error) {
	if req.Header.Get("Content-Encoding") != "zstd" {
		return io.ReadAll(req.Body)
	}
	plain, err := zstd.NewReader(req.Body, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	return io.ReadAll(plain)
}

// spellOut replaces a turn's shorthands and defaults with what is sent.
func spellOut(turn Turn, r Request) Turn {
	if turn.Fault != "" {
		fault, err := findFault(turn.Fault)
		if err != nil {
			return Turn{Status: http.StatusBadRequest, Error: err.Error()}
		}
		turn = fault.naming(time.Duration(cmp.Or(turn.WaitMs, fault.WaitMs)) * time.Millisecond)
	}
	if turn.Echo {
		turn.Text = r.Prompt
	}
	if turn.Input == 0 && turn.Output == 0 {
		turn.Input, turn.Output = 10, 5
	}
	return garble(turn, r)
}

func errorBody(turn Turn) string {
	return encode(object{"error": object{"message": cmp.Or(turn.Error, http.StatusText(turn.Status))}})
}

// streamText sends a reply as far as its text, and reports whether the rest is to follow.
func (s *Server) streamText(ctx context.Context, wire api, r *reply) bool {
	r.w.Header().Set("Content-Type", "text/event-stream")
	wire.begin(r)
	if r.Text != "" {
		wire.text(r)
	}
	for r.Flood && ctx.Err() == nil {
		wire.text(r)
	}
	if r.Hold != "" {
		_ = s.until(ctx, func() bool { return s.released[r.Hold] }) // ctx is looked at below
	}
	if r.Drop {
		panic(http.ErrAbortHandler)
	}
	var last object
	if json.Unmarshal(r.Event, &last) == nil {
		r.event(last)
		return false
	}
	return !r.Cut && ctx.Err() == nil
}
