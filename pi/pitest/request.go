package pitest

// This file says what a request to a model holds, whichever API it came by.

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Request is one request that the server received.
type Request struct {
	Model    string
	Thinking string    // the reasoning effort, if any; for Anthropic's API it is "enabled"
	Tools    []string  // the names of the tools on offer
	System   string    // the system prompt
	Prompt   string    // the newest user message
	Messages []Message // the conversation, without the system prompt
	Body     []byte    // the request as sent
	Time     time.Time // when it arrived

	// Schemas holds the schema of each tool's arguments, by the tool's name.
	Schemas map[string]map[string]any
	// Place is the turn of the script that the request asks for.
	Place Place
	// Rejected says why the real API would not take the request. It got HTTP 400.
	Rejected string
	// Answered is set once the end of a reply that is no fault is about to be sent.
	Answered bool

	// calls has, for each message, the ids of its tool calls or of the call whose result it is.
	calls [][]string
	// parts are the blocks of a request to Anthropic's API.
	parts []part
}

// A Place is a turn of a scripted conversation.
type Place struct {
	Prompt  string // the user message that the rule matched
	Replies int    // how many replies follow it
}

// A Message is a part of a request's conversation.
type Message struct {
	Role string // "user", "assistant" or "tool"
	Text string
}

// Contains reports whether any message of the conversation holds text.
func (r Request) Contains(text string) bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return strings.Contains(m.Text, text) })
}

// add appends a message to the system prompt or the conversation, as its role says.
func (r *Request) add(m Message, calls ...string) {
	switch m.Role {
	case "system", "developer":
		r.System += m.Text
		return
	case "user":
		r.Prompt = m.Text
	}
	r.Messages = append(r.Messages, m)
	r.calls = append(r.calls, calls)
}

func (r *Request) offer(tool string, schema object) {
	if r.Schemas == nil {
		r.Schemas = map[string]object{}
	}
	r.Tools = append(r.Tools, tool)
	r.Schemas[tool] = schema
}

// contentText reads content that is a string, a list of parts, or neither.
func contentText(content jsontext.Value) (text string) {
	var parts []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(content, &text) == nil || json.Unmarshal(content, &parts) != nil {
		return text
	}
	var all strings.Builder
	for _, part := range parts {
		all.WriteString(part.Text)
	}
	return all.String()
}
