package pitest

// This file speaks OpenAI's Responses API, which Codex uses too.

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type responses struct{}

// codex differs from responses only in its address and its faults.
type codex struct{ responses }

func (responses) parse(r *Request) error {
	var wire struct {
		Model        string `json:"model"`
		Instructions string `json:"instructions"`
		Reasoning    struct {
			Effort string `json:"effort"`
		} `json:"reasoning"`
		Input []struct {
			Type    string         `json:"type"`
			Role    string         `json:"role"`
			Content jsontext.Value `json:"content"`
			CallID  string         `json:"call_id"`
			Output  jsontext.Value `json:"output"`
		} `json:"input"`
		Tools []function `json:"tools"`
	}
	if err := json.Unmarshal(r.Body, &wire); err != nil {
		return err
	}
	r.Model, r.System = wire.Model, wire.Instructions
	if wire.Reasoning.Effort != "none" {
		r.Thinking = wire.Reasoning.Effort
	}
	var problem error
	for _, tool := range wire.Tools {
		r.offer(tool.Name, tool.Parameters)
		if err := checkFunction(tool); err != nil {
			problem = fmt.Errorf("invalid schema for function '%s': %w", tool.Name, err)
		}
	}
	for i, item := range wire.Input {
		switch item.Type {
		case "reasoning":
			if i+1 == len(wire.Input) || wire.Input[i+1].Role == "user" {
				problem = errors.New("item of type 'reasoning' was provided without its required following item")
			}
		case "function_call":
			// The text and the calls of one reply are separate items.
			if n := len(r.Messages); n == 0 || r.Messages[n-1].Role != "assistant" {
				r.add(Message{Role: "assistant"})
			}
			last := len(r.calls) - 1
			r.calls[last] = append(r.calls[last], item.CallID)
		case "function_call_output":
			r.add(Message{"tool", contentText(item.Output)}, item.CallID)
		default:
			r.add(Message{Role: item.Role, Text: contentText(item.Content)})
		}
	}
	return cmp.Or(checkShared(*r), problem)
}

func checkFunction(tool function) error {
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "enum", "not"} {
		if tool.Parameters[keyword] != nil {
			return fmt.Errorf("schema must not have '%s' at the top level", keyword)
		}
	}
	return eachSchema(tool.Parameters, func(schema object) error {
		strictObject := tool.Strict && schema["type"] == "object"
		switch {
		case schema["type"] == "array" && schema["items"] == nil:
			return errors.New("array schema missing items")
		case strictObject && schema["additionalProperties"] != false:
			return errors.New("'additionalProperties' is required to be supplied and to be false")
		case strictObject && len(optional(schema)) > 0:
			return errors.New("'required' is required to be an array including every key in properties")
		}
		return nil
	})
}

// item announces an item of the reply as "added" or "done".
func (responses) item(r *reply, state string, index int, item object) {
	r.event(object{"type": "response.output_item." + state, "output_index": index, "item": item})
}

func (a responses) begin(r *reply) {
	r.event(object{"type": "response.created", "response": object{"id": r.id("resp", 0)}})
	if r.Thinking != "" {
		item := object{"type": "reasoning", "id": r.id("rs", 0)}
		a.item(r, "added", thinkingIndex, item)
		item["summary"] = []object{{"type": "summary_text", "text": r.Thinking}}
		item["encrypted_content"] = sign(r.Thinking)
		a.item(r, "done", thinkingIndex, item)
	}
	if r.Text != "" {
		a.item(r, "added", textIndex, object{"type": "message", "id": r.id("msg", 0), "role": "assistant"})
	}
}

func (responses) text(r *reply) {
	r.event(object{"type": "response.output_text.delta", "output_index": textIndex, "delta": r.Text})
}

func (a responses) end(r *reply) {
	if r.Text != "" {
		a.item(r, "done", textIndex, object{
			"type": "message", "id": r.id("msg", 0), "role": "assistant",
			"content": []object{{"type": "output_text", "text": r.Text}},
		})
	}
	for i, call := range r.Calls {
		item := object{"type": "function_call", "id": r.id("fc", i), "call_id": r.id("call", i), "name": call.Name}
		a.item(r, "added", firstCallIndex+i, item)
		item["arguments"] = call.arguments()
		a.item(r, "done", firstCallIndex+i, item)
	}
	status := "completed"
	var incomplete any
	switch {
	case r.Refusal:
		status, incomplete = "incomplete", object{"reason": "content_filter"}
	case r.Length:
		status, incomplete = "incomplete", object{"reason": "max_output_tokens"}
	}
	input := r.Input + r.CacheRead + r.CacheWrite
	r.event(object{"type": "response." + status, "response": object{
		"id": r.id("resp", 0), "model": cmp.Or(r.Model, r.request.Model),
		"status": status, "incomplete_details": incomplete,
		"usage": object{
			"input_tokens": input, "output_tokens": r.Output, "total_tokens": input + r.Output,
			"input_tokens_details": object{"cached_tokens": r.CacheRead, "cache_write_tokens": r.CacheWrite},
		},
	}})
}
