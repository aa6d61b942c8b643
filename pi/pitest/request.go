package pitest

// This file reads what Pi sends to a model.

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Request is one request that the server received.
type Request struct {
	Model    string
	Thinking string    // the reasoning effort, if any
	Tools    []string  // the names of the tools on offer
	System   string    // the system prompt
	Prompt   string    // the newest user message
	Messages []Message // the conversation, without the system prompt
	Body     []byte    // the request as sent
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

func parseRequest(body []byte) (Request, error) {
	var wire struct {
		Model    string `json:"model"`
		Effort   string `json:"reasoning_effort"`
		Messages []struct {
			Role    string         `json:"role"`
			Content jsontext.Value `json:"content"`
		} `json:"messages"`
		Tools []struct {
			Function Call `json:"function"`
		} `json:"tools"`
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	r := Request{Model: wire.Model, Thinking: wire.Effort, Body: body}
	for _, tool := range wire.Tools {
		r.Tools = append(r.Tools, tool.Function.Name)
	}
	for _, m := range wire.Messages {
		text := contentText(m.Content)
		switch m.Role {
		case "system", "developer":
			r.System += text
			continue
		case "user":
			r.Prompt = text
		}
		r.Messages = append(r.Messages, Message{m.Role, text})
	}
	return r, nil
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
