package prompt

// This file writes to shared channels and reads them back into prompts.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// An Exchange is what passed in one successful attempt of an agent.
type Exchange struct {
	Node     *ir.Node
	Instance event.Instance
	View     state.Value // the state that the prompt was rendered with
	Messages []Message   // those before the last
	Last     string      // the last message, or the value that the agent handed in
	Output   state.Value
	Time     event.Millis
}

// A Message is a part of an agent's conversation.
type Message struct{ Role, Name, Content string }

// Capture returns the messages that an exchange adds to its node's channel.
func Capture(x Exchange) state.Value {
	n := x.Node
	message := func(role, name, content string) state.Value {
		var m state.Builder
		m.Add("role", state.String(role))
		m.Add("content", state.String(cutMessage(content, n.Context.MaxMessageBytes)))
		m.Add("nodeId", state.String(n.ID))
		m.Add("name", state.String(cmp.Or(name, string(x.Instance))))
		m.Add("createdAt", state.String(x.Time.String()))
		return m.Object()
	}
	switch n.Context.Capture {
	case ir.CaptureCompact:
		label := message("assistant", "", fmt.Sprintf("The output of %s is at %s.", x.Instance, n.Output))
		label = label.With("statePath", state.String(n.Output.String()))
		label = label.With("stateHash", state.String(event.ContentHash(x.Output)))
		return state.List(label)
	case ir.CaptureFull:
		all := state.List(message("user", "", n.Prompt.Render(x.View)))
		for _, m := range x.Messages {
			all = all.Append(message(m.Role, m.Name, m.Content))
		}
		return all.Append(message("assistant", "", x.Last))
	}
	return state.List(message("assistant", "", x.Last))
}

// cutMessage returns the start of a message in at most limit bytes, and says that there was more.
func cutMessage(content string, limit int) string {
	gap := clip.Gap(int64(len(content)), "")
	if len(content) <= limit || limit < 2*len(gap) {
		return clip.Head(content, limit)
	}
	return state.Head(content, limit-len(gap)) + gap
}

// Repoint returns captured messages, of which the compact ones stand for the output at path.
func Repoint(messages state.Value, path state.Path) state.Value {
	all := state.List()
	for _, m := range messages.Items() {
		if m.Get("statePath").Exists() {
			m = m.With("statePath", state.String(path.String()))
		}
		all = all.Append(m)
	}
	return all
}

// sharedTranscript returns the end of a node's channel as text. shown are the
// paths that the rest of the prompt shows.
func sharedTranscript(c *ir.Context, view state.Value, shown []state.Path) (string, error) {
	if c.Mode != ir.Shared {
		return "", nil
	}
	channel := view.Lookup(c.MessagesPath)
	if channel.Exists() && channel.Kind() != state.ListKind {
		return "", event.Failf(event.CodeSharedInvalid,
			"the shared channel %q holds %s, not a list of messages", c.MessagesPath, channel.Kind().Phrase())
	}
	const separator = "\n\n"
	var entries []string
	var omissions []string
	room := c.MaxPromptBytes
	known := hashes{}
	for i := channel.Len() - 1; i >= max(0, channel.Len()-c.MaxMessages); i-- {
		m := channel.Index(i)
		role := m.Get("role").Text()
		if role != "user" && role != "assistant" && role != "tool" || m.Get("content").Kind() != state.StringKind {
			return "", event.Failf(event.CodeSharedInvalid,
				"message %d of %q needs a role (user, assistant or tool) and a string as its content",
				i, c.MessagesPath)
		}
		speaker := strings.TrimSpace(role + " " + cmp.Or(m.Get("name").Text(), m.Get("nodeId").Text()))
		label := "[" + speaker + "]\n"
		content := expand(m, view, shown, known)
		if len(label)+len(content) > room {
			if len(entries) == 0 {
				entries = append(entries, state.Tail(label+"…"+state.Tail(content, room-len(label)-len("…")), room))
				omissions = append(omissions, "The start of the newest message is left out below.\n")
			}
			break
		}
		entries = append(entries, label+content)
		room -= len(label) + len(content) + len(separator)
	}
	if len(entries) == 0 {
		return "", nil
	}
	if len(entries) < channel.Len() {
		omissions = append(omissions, fmt.Sprintf("Of the %d messages in this conversation, "+
			"the oldest %d are left out below.\n", channel.Len(), channel.Len()-len(entries)))
	}
	slices.Reverse(entries)
	transcript := "<shared-conversation>\n" + strings.Join(entries, separator) + "\n</shared-conversation>"
	return strings.Join(omissions, "") + transcript, nil
}

// expand returns the content of a message, or the output that it stands for.
func expand(message, view state.Value, shown []state.Path, known hashes) string {
	label := message.Get("content").Text()
	path, err := state.ParsePath(message.Get("statePath").Text())
	if err != nil {
		return label
	}
	value := view.Lookup(path)
	hash := message.Get("stateHash").Text()
	if !value.Exists() {
		return label + " That value is gone."
	}
	if hash != "" {
		value = known.find(value, hash)
		if !value.Exists() {
			return label + " That value has changed since."
		}
	}
	if slices.ContainsFunc(shown, func(p state.Path) bool { return p.Contains(path) }) {
		return label + " It is shown elsewhere in this prompt."
	}
	return value.Display()
}

// hashes remembers content hashes, since many messages point at one path.
type hashes map[state.Value]string

// find returns v if it has the hash, or else its item that has. A reducer or a
// forEach makes an output one item of what is at its path.
func (h hashes) find(v state.Value, hash string) state.Value {
	fits := func(v state.Value) bool {
		if h[v] == "" {
			h[v] = event.ContentHash(v)
		}
		return h[v] == hash
	}
	// A list may have grown long, and the item is most likely near its end.
	for i := v.Len() - 1; i >= 0 && v.Kind() == state.ListKind; i-- {
		if fits(v.Index(i)) {
			return v.Index(i)
		}
	}
	if fits(v) {
		return v
	}
	return state.Value{}
}
