package pi_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/pi"
)

// Pi parses a call from Google's API before the host sees it, which rounds large integers.
func TestRoundedIntegerIsAskedForAsText(t *testing.T) {
	google := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		part := `{"functionCall": {"name": "submit_result", "args": {"id": 9007199254740993}}}`
		switch {
		case strings.Contains(string(body), "Do not call submit_result"):
			part = `{"text": "{\"id\": 9007199254740993}"}`
		case strings.Contains(string(body), "quoted"):
			part = `{"functionCall": {"name": "submit_result", "args": {"id": "9007199254740993"}}}`
		}
		w.Header().Set("Content-Type", "text/event-stream")
		const event = `data: {"candidates": [{"content": {"role": "model", "parts": [%s]}, "finishReason": "STOP"}]}`
		fmt.Fprintf(w, event, part)
		fmt.Fprint(w, "\n\n")
	}))
	defer google.Close()
	r := newRig(t).apart(pi.Options{})
	r.configure("models.json", fmt.Sprintf(`{"providers": {"test": {"baseUrl": %q,
		"api": "google-generative-ai", "apiKey": "scripted", "models": [{"id": "small"}]}}}`, google.URL))

	const rest = `, "readOnly": true, "response": {"schema": {"type": "object", "required": ["id"]}}`
	run := r.run(chain(`"prompt": "The id?"`+rest), "")
	equal(t, "number", fmt.Sprint(output(run), run.Usage.Turns), `{"id":9007199254740993} 2`)
	run = r.run(chain(`"prompt": "The id, quoted?"`+rest), "")
	equal(t, "string", fmt.Sprint(output(run), run.Usage.Turns), `{"id":"9007199254740993"} 1`)
}
