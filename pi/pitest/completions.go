package pitest

// This file speaks OpenAI's chat completions. It stands for the many servers that copy that API, so it is lenient
// about schemas.

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type completions struct{}

// A function is a tool as both of OpenAI's APIs declare it.
type function struct {
	Name       string `json:"name"`
	Parameters object `json:"parameters"`
	Strict     bool   `json:"strict"`
}

func (completions) parse(r *Request) error {
	var wire struct {
		Model    string `json:"model"`
		Effort   string `json:"reasoning_effort"`
		Messages []struct {
			Role    string         `json:"role"`
			Content jsontext.Value `json:"content"`
			CallID  string         `json:"tool_call_id"`
			Calls   []struct {
				ID string `json:"id"`
			} `json:"tool_calls"`
		} `json:"messages"`
		Tools []struct {
			Function function `json:"function"`
		} `json:"tools"`
	}
	if err := json.Unmarshal(r.Body, &wire); err != nil {
		return err
	}
	r.Model, r.Thinking = wire.Model, wire.Effort
	for _, tool := range wire.Tools {
		r.offer(tool.Function.Name, tool.Function.Parameters)
	}
	for _, m := range wire.Messages {
		var calls []string
		if m.Role == "tool" {
			calls = []string{m.CallID}
		}
		for _, call := range m.Calls {
			calls = append(calls, call.ID)
		}
		r.add(Message{m.Role, contentText(m.Content)}, calls...)
	}
	return checkShared(*r)
}

func (completions) chunk(r *reply, delta object, finish, usage any) {
	r.event(object{
		"id": "scripted", "object": "chat.completion.chunk", "usage": usage, "model": r.Model,
		"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}},
	})
}

func (c completions) begin(r *reply) {
	c.chunk(r, object{"role": "assistant", "reasoning_content": r.Thinking}, nil, nil)
}

func (c completions) text(r *reply) { c.chunk(r, object{"content": r.Text}, nil, nil) }

func (c completions) end(r *reply) {
	for i, call := range r.Calls {
		c.chunk(r, object{"tool_calls": []object{{
			"index": i, "id": r.id("call", i), "type": "function",
			"function": object{"name": call.Name, "arguments": call.arguments()},
		}}}, nil, nil)
	}
	finish := "stop"
	switch {
	case r.Refusal:
		finish = "content_filter"
	case r.Length:
		finish = "length"
	case len(r.Calls) > 0:
		finish = "tool_calls"
	}
	c.chunk(r, object{}, finish, object{
		"prompt_tokens": r.Input + r.CacheRead + r.CacheWrite, "completion_tokens": r.Output,
		"prompt_tokens_details": object{"cached_tokens": r.CacheRead, "cache_write_tokens": r.CacheWrite},
	})
	fmt.Fprint(r.w, "data: [DONE]\n\n")
}
