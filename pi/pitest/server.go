// Package pitest runs the real Pi against a scripted model, for tests.
//
// A [Server] speaks OpenAI's chat completions on loopback and answers by
// [Rule]s, which are written in Go or in JSON ([Parse]). [Server.Env] gives an
// environment in which Pi knows no other model and no key of the user's.
package pitest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

// A Server is a scripted model. Its methods may be called from any goroutine.
type Server struct {
	// URL is the base URL of the API.
	URL string

	http     *httptest.Server
	mu       sync.Mutex
	rules    []Rule
	requests []Request
	released map[string]bool
	spent    map[string]bool // refresh tokens
	changed  chan struct{}   // closed and replaced at each request and release
}

// NewServer starts a server, which the caller must close.
func NewServer(rules ...Rule) *Server {
	s := &Server{changed: make(chan struct{})}
	s.Script(rules...)
	routes := http.NewServeMux()
	routes.HandleFunc("/", s.serve)
	routes.HandleFunc("/v1/oauth/token", s.serveToken)
	s.http = httptest.NewServer(routes)
	s.URL = s.http.URL + "/v1"
	return s
}

// Close cuts off the replies under way and stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Script replaces the rules, and forgets the requests, releases and spent tokens so far.
func (s *Server) Script(rules ...Rule) {
	s.update(func() {
		s.rules = slices.Clone(rules)
		s.requests = nil
		s.released = map[string]bool{}
		s.spent = map[string]bool{}
	})
}

// Release lets the turns that hold on name go on, now and later.
func (s *Server) Release(name string) { s.update(func() { s.released[name] = true }) }

// Requests returns the requests so far, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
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
func (s *Server) answer(r Request) Turn {
	var rule Rule
	var position int
	s.update(func() {
		s.requests = append(s.requests, r)
		var i int
		i, position = choose(s.rules, r.Messages)
		if i < 0 {
			return
		}
		rule = s.rules[i]
		s.rules[i].Times--
		if rule.Times == 1 {
			s.rules = slices.Delete(s.rules, i, i+1)
		}
	})
	switch {
	case rule.Func != nil:
		return rule.Func(r)
	case len(rule.Turns) == 0:
		return Turn{Status: http.StatusBadRequest, Error: fmt.Sprintf("no rule matches the prompt %.200q", r.Prompt)}
	}
	return rule.Turns[min(position, len(rule.Turns)-1)]
}

type object = map[string]any

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body) // a part of a body fails to parse
	r, err := parseRequest(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	turn := s.answer(r)
	if turn.Echo {
		turn.Text = r.Prompt
	}
	select {
	case <-time.After(time.Duration(turn.DelayMs) * time.Millisecond):
	case <-req.Context().Done():
		return
	}
	if turn.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(turn.Status)
		_ = json.MarshalWrite(w, object{"error": object{"message": cmp.Or(turn.Error, http.StatusText(turn.Status))}})
		return
	}
	s.stream(req.Context(), w, turn, len(r.Messages))
}

// stream sends a turn as server-sent events. Writes fail only when the client has left.
func (s *Server) stream(ctx context.Context, w http.ResponseWriter, turn Turn, position int) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(delta object, finish, usage any) {
		data, err := json.Marshal(object{
			"id": "scripted", "object": "chat.completion.chunk", "usage": usage, "model": turn.Model,
			"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}},
		})
		if err != nil {
			panic(err) // the script holds invalid UTF-8
		}
		fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
	send(object{"role": "assistant", "content": turn.Text}, nil, nil)
	for turn.Flood && ctx.Err() == nil {
		send(object{"content": turn.Text}, nil, nil)
	}
	if turn.Hold != "" && s.until(ctx, func() bool { return s.released[turn.Hold] }) != nil || turn.Cut {
		return
	}
	finish := "stop"
	for i, call := range turn.Calls {
		finish = "tool_calls"
		send(object{"tool_calls": []object{{
			"index": i, "id": fmt.Sprintf("call_%d_%d", position, i), "type": "function",
			"function": object{"name": call.Name, "arguments": cmp.Or(string(call.Args), "{}")},
		}}}, nil, nil)
	}
	if turn.Length {
		finish = "length"
	}
	if turn.Input == 0 && turn.Output == 0 {
		turn.Input, turn.Output = 10, 5
	}
	send(object{}, finish, object{"prompt_tokens": turn.Input, "completion_tokens": turn.Output})
	fmt.Fprint(w, "data: [DONE]\n\n")
}
