package pi

// This file reads Pi's conversation files, which its docs/session-format.md describes.

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine/state"
)

// The kinds of [Part].
const (
	PromptPart     = "prompt"     // what the agent was told
	ReplyPart      = "reply"      // what it said
	ToolPart       = "tool"       // a tool call, with its result as the text
	ErrorPart      = "error"      // why a reply broke off
	CompactionPart = "compaction" // the summary that replaced older messages
)

// A Part is one item of a transcript. Its text is as written, control characters included.
type Part struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
	// Model is the provider/id that made a reply, a call or an error.
	Model string `json:"model,omitzero"`

	// Tool calls. One that was cut off is Unfinished, and has no text.
	Tool       string      `json:"tool,omitzero"`
	Args       state.Value `json:"args,omitzero"`
	Failed     bool        `json:"failed,omitzero"`
	Unfinished bool        `json:"unfinished,omitzero"`
}

// ReadTranscript reads the bytes of a conversation file from start up to end,
// or up to the end of the file if end is negative. Like Pi, it skips a line that
// a crash has torn, so the file may be one that is being written.
func ReadTranscript(file io.ReaderAt, start, end int64) ([]Part, error) {
	var parts []Part
	calls := map[string]int{}
	err := readEntries(file, start, end, func(e *entry) {
		m := &e.Message
		text := m.Content.text()
		switch {
		case e.Type == "compaction":
			parts = append(parts, Part{Kind: CompactionPart, Text: e.Summary})
		case m.Role == "user":
			parts = append(parts, Part{Kind: PromptPart, Text: text})
		case m.Role == "toolResult":
			if i, ok := calls[m.CallID]; ok {
				parts[i].Text = text
				parts[i].Failed = m.IsError
				parts[i].Unfinished = false
			}
		case m.Role == "assistant":
			model := m.answeredBy()
			if text != "" {
				parts = append(parts, Part{Kind: ReplyPart, Text: text, Model: model})
			}
			if m.broken() {
				parts = append(parts, Part{Kind: ErrorPart, Text: m.Error, Model: model})
				return
			}
			for _, call := range m.Content.only("toolCall") {
				args, err := call.args()
				if err != nil {
					args = state.String(string(call.Args))
				}
				calls[call.ID] = len(parts)
				parts = append(parts, Part{Kind: ToolPart, Model: model, Tool: call.Name, Args: args, Unfinished: true})
			}
		}
	})
	return parts, err
}

// An entry is a line of a conversation file.
type entry struct {
	Type    string  `json:"type"`
	Message message `json:"message"`
	Usage   usage   `json:"usage"` // of a compaction, or other spending outside a message
	Summary string  `json:"summary"`
}

func readEntries(file io.ReaderAt, start, end int64, visit func(*entry)) error {
	if end < 0 {
		end = math.MaxInt64
	}
	lines := bufio.NewReader(io.NewSectionReader(file, start, max(0, end-start)))
	for {
		line, err := lines.ReadBytes('\n')
		var e entry
		if json.Unmarshal(line, &e, lenient) == nil {
			visit(&e)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read conversation: %w", err)
		}
	}
}
