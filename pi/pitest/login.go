package pitest

// This file refreshes the OAuth login of the model plan/member. As with real providers, a
// refresh token works only once.

import (
	"net/http"

	"github.com/go-json-experiment/json"
)

// Refresh is the Prompt of the [Request] that records a refresh. The token is
// spent by then, and the answer waits for a [Server.Release] of this name.
// The new refresh token is the old one followed by "-renewed".
const Refresh = "refresh"

func (s *Server) serveToken(w http.ResponseWriter, req *http.Request) {
	token := req.PostFormValue("refresh_token")
	var spent bool
	s.update(func() {
		s.requests = append(s.requests, &Request{Prompt: Refresh})
		spent = s.spent[token]
		s.spent[token] = true
	})
	w.Header().Set("Content-Type", "application/json")
	if spent {
		w.WriteHeader(http.StatusBadRequest)
		_ = json.MarshalWrite(w, object{"error": "invalid_grant"})
		return
	}
	if s.until(req.Context(), func() bool { return s.released[Refresh] }) != nil {
		return
	}
	_ = json.MarshalWrite(w, object{
		"access_token": "fresh", "token_type": "Bearer", "refresh_token": token + "-renewed", "expires_in": 3600,
	})
}
