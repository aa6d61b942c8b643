package pitest

// This file speaks Anthropic's Messages API.

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type messages struct{}

// A block is a part of a message or of the system prompt, or a tool.
type block struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Thinking  string         `json:"thinking"`
	Signature string         `json:"signature"`
	ID        string         `json:"id"`
	CallID    string         `json:"tool_use_id"`
	Content   jsontext.Value `json:"content"`
	Name      string         `json:"name"`
	Schema    object         `json:"input_schema"`
	CacheMark object         `json:"cache_control"`
}

// blocks is content, which may be sent as a plain string.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '"' {
		*b = blocks{{Type: "text", Text: contentText(data)}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(b))
}

type messagesRequest struct {
	Model    string         `json:"model"`
	Thinking block          `json:"thinking"`
	Tools    blocks         `json:"tools"`
	System   blocks         `json:"system"`
	Messages []blockMessage `json:"messages"`
}

type blockMessage struct {
	Role    string `json:"role"`
	Content blocks `json:"content"`
}

func (messages) parse(r *Request) error {
	var wire messagesRequest
	if err := json.Unmarshal(r.Body, &wire); err != nil {
		return err
	}
	return wire.fill(r)
}

// fill is the rest of parse.
func (wire messagesRequest) fill(r *Request) error {
	r.Model = wire.Model
	if wire.Thinking.Type != "disabled" {
		r.Thinking = wire.Thinking.Type
	}
	for _, tool := range wire.Tools {
		r.offer(tool.Name, tool.Schema)
	}
	r.addBlocks("system", wire.System)
	all := slices.Concat(wire.Tools, wire.System)
	for _, m := range wire.Messages {
		r.addBlocks(m.Role, m.Content)
		all = append(all, m.Content...)
	}
	for _, b := range all {
		text := b.Type + b.Text + b.Thinking + b.Name + b.ID + b.CallID + contentText(b.Content)
		if b.Schema != nil {
			text += encode(b.Schema)
		}
		r.parts = append(r.parts, part{text, b.CacheMark != nil})
	}
	if n := len(r.Messages); n == 0 || r.Messages[n-1].Role == "assistant" {
		return errors.New("messages: The conversation must end with a user message")
	}
	return cmp.Or(checkShared(*r), checkBlocks(all))
}

// addBlocks adds a message. The tool results in it become messages of their own, as in the other APIs.
func (r *Request) addBlocks(role string, content blocks) {
	m := Message{Role: role}
	var calls []string
	for _, b := range content {
		m.Text += b.Text
		switch b.Type {
		case "tool_use":
			calls = append(calls, b.ID)
		case "tool_result":
			r.add(Message{"tool", contentText(b.Content)}, b.CallID)
		}
	}
	if role != "user" || m.Text != "" {
		r.add(m, calls...)
	}
}

func checkBlocks(all blocks) error {
	marks := 0
	called := map[string]bool{}
	for _, b := range all {
		switch {
		case b.Type == "text" && strings.TrimSpace(b.Text) == "":
			return errors.New("messages: text content blocks must contain non-whitespace text")
		case b.Type == "thinking" && b.Signature != sign(b.Thinking):
			return errors.New("messages: Invalid `signature` in `thinking` block")
		case b.Type == "tool_use" && called[b.ID]:
			return errors.New("messages: `tool_use` ids must be unique")
		case b.Type == "tool_use" && !toolName.MatchString(b.ID):
			return fmt.Errorf("messages: tool_use.id: String should match pattern '%s'", toolName)
		}
		if err := eachSchema(b.Schema, checkPropertyNames); err != nil {
			return err
		}
		called[b.ID] = true
		if b.CacheMark != nil {
			marks++
		}
	}
	if marks > 4 {
		return fmt.Errorf("a maximum of 4 blocks with cache_control may be provided. Found %d", marks)
	}
	return nil
}

var propertyName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func checkPropertyNames(schema object) error {
	properties, _ := schema["properties"].(object)
	for name := range properties {
		if !propertyName.MatchString(name) {
			return fmt.Errorf("tools.input_schema.properties: Property keys should match pattern '%s'", propertyName)
		}
	}
	return nil
}

// sign returns the signature that a thinking block must come back with.
func sign(thinking string) string {
	return fmt.Sprintf("signed%x", crc32.ChecksumIEEE([]byte(thinking)))
}

// The indexes of a reply's blocks or items. Pi does not mind that one is missing.
const (
	thinkingIndex = iota
	textIndex
	firstCallIndex
)

// block sends a whole block.
func (messages) block(r *reply, index int, start object, deltas ...object) {
	r.event(object{"type": "content_block_start", "index": index, "content_block": start})
	for _, delta := range deltas {
		r.event(object{"type": "content_block_delta", "index": index, "delta": delta})
	}
	r.event(object{"type": "content_block_stop", "index": index})
}

func (m messages) begin(r *reply) {
	r.event(object{"type": "message_start", "message": object{
		"id": r.id("msg", 0), "role": "assistant", "model": cmp.Or(r.Model, r.request.Model),
		"usage": object{
			"input_tokens":                r.Input,
			"cache_read_input_tokens":     r.CacheRead,
			"cache_creation_input_tokens": r.CacheWrite,
		},
	}})
	if r.Thinking != "" {
		m.block(r, thinkingIndex, object{"type": "thinking"},
			object{"type": "thinking_delta", "thinking": r.Thinking},
			object{"type": "signature_delta", "signature": sign(r.Thinking)})
	}
	if r.Text != "" {
		r.event(object{"type": "content_block_start", "index": textIndex, "content_block": object{"type": "text"}})
	}
}

func (messages) text(r *reply) {
	delta := object{"type": "text_delta", "text": r.Text}
	r.event(object{"type": "content_block_delta", "index": textIndex, "delta": delta})
}

func (m messages) end(r *reply) {
	if r.Text != "" {
		r.event(object{"type": "content_block_stop", "index": textIndex})
	}
	for i, call := range r.Calls {
		m.block(r, firstCallIndex+i, object{"type": "tool_use", "id": r.id("toolu", i), "name": call.Name},
			object{"type": "input_json_delta", "partial_json": call.arguments()})
	}
	reason := "end_turn"
	switch {
	case r.Refusal:
		reason = "refusal"
	case r.Length:
		reason = "max_tokens"
	case len(r.Calls) > 0:
		reason = "tool_use"
	}
	r.event(object{
		"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": object{"output_tokens": r.Output},
	})
	r.event(object{"type": "message_stop"})
}
