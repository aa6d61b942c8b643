package pitest

// This file speaks Bedrock's ConverseStream, as far as text, tool calls and the prompt cache go.

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// bedrockID is the only model of this API, which names it in the URL. Pi sets cache points only for such a name.
const bedrockID = "anthropic.claude-sonnet-4-5"

type converse struct{}

// A converseBlock has one of its members.
type converseBlock struct {
	Text       string        `json:"text"`
	CachePoint object        `json:"cachePoint"`
	Call       *converseTool `json:"toolUse"`
	Result     *converseTool `json:"toolResult"`
	Tool       *converseTool `json:"toolSpec"`
}

type converseTool struct {
	ID      string            `json:"toolUseId"`
	Name    string            `json:"name"`
	Content jsontext.Value    `json:"content"`
	Schema  map[string]object `json:"inputSchema"`
}

// parse reads a request as the one to Anthropic's API that it stands for, since the same rules hold.
func (converse) parse(r *Request) error {
	var wire struct {
		Config struct {
			Tools []converseBlock `json:"tools"`
		} `json:"toolConfig"`
		System   []converseBlock `json:"system"`
		Messages []struct {
			Role    string          `json:"role"`
			Content []converseBlock `json:"content"`
		} `json:"messages"`
	}
	if err := json.Unmarshal(r.Body, &wire); err != nil {
		return err
	}
	var problem error
	convert := func(content []converseBlock) (all blocks) {
		for _, b := range content {
			switch {
			case b.CachePoint != nil && (len(all) == 0 || b.Text != ""):
				problem = fmt.Errorf("the cachePoint %v must be a block of its own, after another", b.CachePoint)
			case b.CachePoint != nil:
				all[len(all)-1].CacheMark = b.CachePoint
			case b.Call != nil:
				all = append(all, block{Type: "tool_use", ID: b.Call.ID, Name: b.Call.Name})
			case b.Result != nil:
				all = append(all, block{Type: "tool_result", CallID: b.Result.ID, Content: b.Result.Content})
			case b.Tool != nil:
				all = append(all, block{Name: b.Tool.Name, Schema: b.Tool.Schema["json"]})
			default:
				all = append(all, block{Type: "text", Text: b.Text})
			}
		}
		return all
	}
	same := messagesRequest{Model: bedrockID, Tools: convert(wire.Config.Tools), System: convert(wire.System)}
	for _, m := range wire.Messages {
		same.Messages = append(same.Messages, blockMessage{m.Role, convert(m.Content)})
	}
	return cmp.Or(problem, same.fill(r))
}

// send writes an event in AWS's event stream encoding: two lengths and their checksum, the headers,
// the payload, and a checksum of all that. Writes fail only when the client has left.
func (converse) send(r *reply, name string, data object) {
	const stringValue, framing = 7, 16
	be := binary.BigEndian
	var headers []byte
	for key, value := range map[string]string{":message-type": "event", ":event-type": name} {
		headers = append(append(headers, byte(len(key))), key...)
		headers = be.AppendUint16(append(headers, stringValue), uint16(len(value)))
		headers = append(headers, value...)
	}
	payload := encode(data)
	frame := be.AppendUint32(nil, uint32(framing+len(headers)+len(payload)))
	frame = be.AppendUint32(frame, uint32(len(headers)))
	frame = be.AppendUint32(frame, crc32.ChecksumIEEE(frame))
	frame = append(append(frame, headers...), payload...)
	_, _ = r.w.Write(be.AppendUint32(frame, crc32.ChecksumIEEE(frame)))
	_ = http.NewResponseController(r.w).Flush()
}

func (c converse) begin(r *reply) {
	r.w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	c.send(r, "messageStart", object{"role": "assistant"})
}

func (c converse) text(r *reply) {
	c.send(r, "contentBlockDelta", object{"contentBlockIndex": textIndex, "delta": object{"text": r.Text}})
}

func (c converse) end(r *reply) {
	c.send(r, "contentBlockStop", object{"contentBlockIndex": textIndex})
	reason := "end_turn"
	for i, call := range r.Calls {
		index := firstCallIndex + i
		start := object{"toolUse": object{"toolUseId": r.id("tooluse", i), "name": call.Name}}
		delta := object{"toolUse": object{"input": call.arguments()}}
		c.send(r, "contentBlockStart", object{"contentBlockIndex": index, "start": start})
		c.send(r, "contentBlockDelta", object{"contentBlockIndex": index, "delta": delta})
		c.send(r, "contentBlockStop", object{"contentBlockIndex": index})
		reason = "tool_use"
	}
	c.send(r, "messageStop", object{"stopReason": reason})
	c.send(r, "metadata", object{"usage": object{
		"inputTokens": r.Input, "outputTokens": r.Output,
		"cacheReadInputTokens": r.CacheRead, "cacheWriteInputTokens": r.CacheWrite,
	}})
}
