package pitest

// This file holds the server's wire formats to the real Pi.

import (
	"io"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A piReply is an assistant's message as Pi reports it.
type piReply struct {
	Role         string
	ErrorMessage string
	Content      []struct{ Text, Thinking string }
	Usage        struct{ Input, Output, CacheRead, CacheWrite int }
}

// startPi starts a Pi that uses the server. It returns a function that sends a command, waits for an event of the
// given type, and returns the last reply on the way.
func startPi(t *testing.T, s *Server) func(command object, until string) piReply {
	Require(t)
	cmd := exec.CommandContext(t.Context(), "pi", "--mode", "rpc", "--no-session", "--no-extensions")
	cmd.Dir = t.TempDir()
	var err error
	cmd.Env, err = s.Env(cmd.Dir)
	if err != nil {
		t.Fatal(err)
	}
	in, _ := cmd.StdinPipe() // Start reports what is wrong
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	events := jsontext.NewDecoder(out)
	return func(command object, until string) (last piReply) {
		if _, err := io.WriteString(in, encode(command)+"\n"); err != nil {
			t.Fatal(err)
		}
		for {
			var event struct {
				Type, Error string
				Message     jsontext.Value
			}
			err := json.UnmarshalDecode(events, &event, json.MatchCaseInsensitiveNames(true))
			if err != nil || event.Error != "" {
				t.Fatal(command, err, event.Error)
			}
			var m piReply
			if json.Unmarshal(event.Message, &m, json.MatchCaseInsensitiveNames(true)) == nil && m.Role == "assistant" {
				last = m
			}
			if event.Type == until {
				return last
			}
		}
	}
}

func TestPiReadsEveryAPIAndFault(t *testing.T) {
	s := NewServer()
	defer s.Close()
	send := startPi(t, s)
	ask := func(model, prompt string) piReply {
		send(object{"type": "set_model", "provider": path.Dir(model), "modelId": path.Base(model)}, "response")
		return send(object{"type": "prompt", "message": prompt}, "agent_settled")
	}

	// One conversation goes through all the APIs and back, so each is sent what the others said.
	work := Bash("echo $((6*7))")
	work.Thinking, work.Text = "a sum", "wait"
	done := Turn{Thinking: "it is 42", Text: "done", Input: 1, Output: 2, CacheRead: 3, CacheWrite: 4}
	for _, model := range []string{LargeModel, MessagesModel, ResponsesModel, CodexModel, MessagesModel} {
		s.Script(On("sum", work, done))
		got := ask(model, "sum")
		const want = `{"Role":"assistant","ErrorMessage":"",` +
			`"Content":[{"Text":"","Thinking":"it is 42"},{"Text":"done","Thinking":""}],` +
			`"Usage":{"Input":1,"Output":2,"CacheRead":3,"CacheWrite":4}}`
		r := s.Requests()
		if encode(got) != want || len(r) != 2 || !r[1].Answered || r[1].System == "" || r[1].Schemas["bash"] == nil {
			t.Fatalf("%s: got %s after %d requests", model, encode(got), len(r))
		}
		if result := r[1].Messages[len(r[1].Messages)-1]; result.Role != "tool" || result.Text != "42\n" {
			t.Errorf("%s: the tool's result is %+v", model, result)
		}
	}

	for _, fault := range Faults() {
		s.Script(On("", Fail(fault.Name)))
		send(object{"type": "new_session"}, "response")
		got := ask(fault.Model, "go").ErrorMessage
		t.Logf("%s: %s", fault.Name, got)
		if !strings.Contains(got, fault.Words) || strings.Contains(got, "‹") || s.Requests()[0].Answered {
			t.Errorf("%s: Pi says %q, want %q", fault.Name, got, fault.Words)
		}
	}
}
