package reuse

// This file defines an earlier result, the key by which it is found, and the reply that it gives.

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/disk"
	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/rehearsal"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// A kind says which rule applies to a result. It goes by what the attempt did, and not by what it might have done.
type kind string

const (
	reader kind = "reader" // an agent that only read
	probe  kind = "probe"  // a command that is read-only or idempotent
	effect kind = "effect"
	gate   kind = "gate"
	pure   kind = "pure" // a call of a Go function without effects
)

// A result is how one task of an earlier run ended. Its JSON is stored with a rerun, and in the cache.
type result struct {
	// ID stays the same when the result is reused. Run is the run that paid for it.
	ID       string          `json:"id"`
	Run      string          `json:"run"`
	At       engine.Millis   `json:"at"`
	Instance engine.Instance `json:"instance"`
	// Item is the hash of the item of the innermost forEach around the task.
	Item    string  `json:"item,omitzero"`
	Kind    kind    `json:"kind"`
	Request request `json:"request"`

	// Status is Completed, Failed, or Cancelled for a task that was cut off or can be carried on.
	Status engine.Status `json:"status"`
	// Spoiled, if set, is why the result cannot be reused, whatever else holds.
	Spoiled string `json:"spoiled,omitzero"`
	// Incomplete is true for a subgraph with work missing inside it, which must never pass for done.
	Incomplete bool `json:"incomplete,omitzero"`
	// Steered is true if its agent, or one inside it, was sent a message that the request lacks.
	Steered bool `json:"steered,omitzero"`
	// Foreign is true if the run that is retried only had the result from another, and never checked it.
	Foreign bool `json:"foreign,omitzero"`
	// Pinned is true if a retry may give it only to its own instance, as a failure beside it may have an equal request.
	Pinned bool `json:"pinned,omitzero"`
	// Harmless is true for an effect that is safe to repeat.
	Harmless bool `json:"harmless,omitzero"`
	// Acted is true for a subgraph in which a command or a call has had effects, even if it did not complete.
	Acted bool `json:"acted,omitzero"`
	// InCopy is true if it could change the copy of a subgraph around it, which is unfinished. GoesOn is
	// true for such a subgraph if a retry is to start from its work, which is in Patch if there is any.
	InCopy bool   `json:"inCopy,omitzero"`
	GoesOn bool   `json:"goesOn,omitzero"`
	Patch  string `json:"patch,omitzero"`
	// TooLongFor is the response.maxBytes for which the reply of an unfinished agent was refused.
	TooLongFor int `json:"tooLongFor,omitzero"`
	// Failure is set only if a retry is to fail in the same way, after that many Attempts.
	Failure  *engine.Failure `json:"failure,omitzero"`
	Attempts int             `json:"attempts,omitzero"`

	// Output is a reference if IsArtifact is true. Artifacts is the folder that paths in it lead to.
	Output     state.Value    `json:"output,omitzero"`
	IsArtifact bool           `json:"isArtifact,omitzero"`
	Artifacts  string         `json:"artifacts,omitzero"`
	Streams    []event.Stream `json:"streams,omitempty"`
	Changes    state.Value    `json:"changes,omitzero"`
	// Captured are the messages that an agent added to a shared channel.
	Captured state.Value  `json:"captured,omitzero"`
	Model    string       `json:"model,omitzero"`
	Tools    []string     `json:"tools,omitempty"`
	Usage    engine.Usage `json:"usage,omitzero"`
	Basis    *event.Basis `json:"basis,omitzero"`
	// Conversation has the length that the file had afterwards, or -1 for all of it. The task's part begins at Offset.
	Conversation event.Conversation `json:"conversation,omitzero"`
	Offset       int64              `json:"offset,omitzero"`

	// Tree is the state of the working tree in which an effect is known to be in place.
	Tree string `json:"tree,omitzero"`
	// Edit names the stretch of the run in which an effect ran, if the tree changed meanwhile.
	// For any other result it names the first such stretch after it.
	Edit string `json:"edit,omitzero"`
	// Edits is true if the effect is itself known to have changed files.
	Edits bool `json:"edits,omitzero"`
	// Beside is true if an idempotent command ran in the same stretch.
	Beside bool `json:"beside,omitzero"`

	// cached is the file of the conversation, if the result comes from the cache.
	cached string
}

// A request sums up what a task was given.
type request struct {
	// Key is equal for two tasks only if they were given the same, but for the members below and an agent's setting.
	Key string `json:"key"`
	Dir string `json:"dir"`
	// Thread is the digest of an agent's earlier conversation, if it has one.
	Thread string `json:"thread,omitzero"`
	// Script is the digest of the replies that a rehearsal has for the task.
	Script string `json:"script,omitzero"`
	// Parts has a short digest of each main part, by the name that people know it by.
	Parts map[string]string `json:"parts,omitempty"`
}

// requestOf sums up some work, of a run that keeps its artifacts in the given folder.
func requestOf(w *engine.Work, info engine.Info, artifacts string) request {
	n := *w.Node
	// Like the model, these are compared as the executor resolves them.
	n.Thinking = ""
	n.IncludeContextFiles = false
	plain := *w
	plain.Node = &n
	plain.Model = ""
	plain.Dir = ""

	r := request{Dir: w.Dir, Parts: map[string]string{}}
	add := func(part string, texts ...string) {
		if text := strings.Join(texts, "\x00"); text != "" {
			r.Parts[part] = digest(text, artifacts)[:8]
		}
	}
	add("prompt", w.Prompt)
	add("system prompt", w.System)
	add("tools", n.Tools...)
	add("command", w.Argv...)
	add("input", append([]string{w.Stdin, w.Args.Or(state.Null()).String()}, w.Env...)...)
	add("folder", w.Cwd)

	// A result is kept as it was read, so what decides how much of the reply that holds counts too.
	rest := []any{n.Response.JSON}
	switch {
	case n.Type == ir.CommandNode:
		rest = append(rest, n.Response.MaxBytes)
	case n.Type == ir.HumanNode:
		rest = append(rest, w.Prompt, n.Kind, n.Options)
	case n.Type == ir.GraphNode:
		rest = append(rest, n.Graph.Hash())
		add("subgraph", n.Graph.Hash())
	case keepsMessages(&n):
		rest = append(rest, n.Context.Capture, n.Context.MaxMessageBytes)
	}
	r.Key = digest(plain.Digest(artifacts, "")+fmt.Sprintf("%#v", rest), artifacts)
	if info.Rehearsal() {
		r.Script = scriptOf(w, info)
	}
	return r
}

// scriptOf returns the digest of what stands in a rehearsal for a task's model or program.
func scriptOf(w *engine.Work, info engine.Info) string {
	if w.Node.Type == ir.GraphNode {
		return info.Replies.Hash()
	}
	for _, key := range rehearsal.Keys(w.Instance) {
		if replies := info.Replies.Get(key); replies.Exists() {
			return state.List(replies, state.Strings(w.Model, w.Node.Thinking)).Hash()
		}
	}
	return ""
}

func keepsMessages(n *ir.Node) bool {
	return n.Context.Captures() && n.Context.Capture != ir.CaptureCompact
}

// hashOf returns the hash of an item, or "" if it is missing.
func hashOf(item state.Value) string {
	if !item.Exists() {
		return ""
	}
	return item.Hash()
}

// digest returns the SHA-256 of a text, wherever the artifacts that it names are.
func digest(text, artifacts string) string { return stream.HexDigest(mover(artifacts, "\x00")(text)) }

// mover returns the function that makes paths which lead through one folder lead through another.
func mover(from, to string) func(string) string {
	return func(text string) string {
		if from == "" || from == to {
			return text
		}
		return strings.ReplaceAll(text, from+"/", to+"/")
	}
}

// threadOf returns the digest of the start of a conversation, or "" if that is empty.
func threadOf(files engine.Files, c event.Conversation, artifacts string) (string, error) {
	if c.Bytes == 0 {
		return "", nil
	}
	text, err := disk.Reader(files)(c.File(), 0, c.Bytes)
	return digest(text, artifacts), err
}

// differenceFrom says how a request differs from an earlier one.
func (r request) differenceFrom(earlier request) string {
	for _, part := range []string{"folder", "prompt", "system prompt", "tools", "command", "input", "subgraph"} {
		if r.Parts[part] != earlier.Parts[part] {
			return "its " + part + " changed"
		}
	}
	if r.Key == earlier.Key {
		return "the earlier part of its thread changed"
	}
	return "its schema or its settings changed"
}

// recollect returns a result as the engine takes it, for a run that keeps its artifacts in the given folder.
// The reply is read by today's rules, so it is refused if it no longer fits. shelf has the result's files.
func (r *result) recollect(w *engine.Work, shelf engine.Files, artifacts string) (found work.Recollection, err error) {
	move := mover(r.Artifacts, artifacts)
	found.Recall = event.Recall{Reused: true, Result: r.ID, Run: r.Run, Saved: r.Usage, Steered: r.Steered}
	found.Reply = work.Reply{Model: r.Model, Tools: r.Tools, Basis: r.Basis}
	found.Changes = r.Changes.MapText(move)
	if r.Failure != nil {
		found.Failure = r.Failure
		found.Attempts = r.Attempts
		return found, nil
	}
	output, err := r.wholeOutput(shelf)
	if err != nil {
		return found, err
	}
	output = output.MapText(move)
	reply := &found.Reply
	switch n := w.Node; {
	case n.Type == ir.HumanNode || n.Type == ir.GraphNode:
		found.Output = output
		return found, nil
	case n.Type == ir.CallNode || n.Type == ir.AgentNode && n.Response.Schema != nil:
		reply.Value = output
	case n.Response.JSON:
		reply.Text = output.String()
	case n.Type == ir.AgentNode:
		reply.Text = output.Text()
	default:
		err = r.fillExit(reply, output, shelf)
	}
	if err == nil {
		found.Output, err = w.Read(*reply)
	}
	if keepsMessages(w.Node) {
		r.fillMessages(reply, move)
	}
	return found, err
}

// wholeOutput returns the output, or what it refers to.
func (r *result) wholeOutput(shelf engine.Files) (state.Value, error) {
	if !r.IsArtifact {
		return r.Output, nil
	}
	name := filepath.Base(r.Output.Get("uri").Text())
	content, err := readArtifact(shelf, name)
	if err != nil || filepath.Ext(name) != ".json" {
		return state.String(content), err
	}
	return state.Parse([]byte(content))
}

// readArtifact reads a file that is named by its content.
func readArtifact(shelf engine.Files, name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(shelf.Dir(engine.Artifacts), name))
	if err != nil || !strings.HasPrefix(name, stream.HexDigest(string(data))) {
		return "", errors.New("the file with its output is gone, or has been changed")
	}
	return string(data), nil
}

// fillExit gives a reply the exit code and the streams of a command's output.
func (r *result) fillExit(reply *work.Reply, output state.Value, shelf engine.Files) (err error) {
	reply.ExitCode = output.Get("exitCode").Int()
	reply.Text = output.Get("stdout").Text()
	reply.Stderr = output.Get("stderr").Text()
	wasCut := false
	for _, s := range r.Streams {
		whole := map[string]*string{"stdout": &reply.Text, "stderr": &reply.Stderr}[s.Name]
		wasCut = wasCut || s.File == "" || s.Truncated
		if s.File != "" && err == nil {
			*whole, err = readArtifact(shelf, s.File)
		}
	}
	reply.Truncated = wasCut || r.Streams == nil && output.Get("truncated").Bool()
	return err
}

// fillMessages gives a reply the messages that were captured of it. The first of several is the prompt.
func (r *result) fillMessages(reply *work.Reply, move func(string) string) {
	last := r.Captured.Len() - 1
	for i, message := range r.Captured.Items() {
		m := work.Message{Role: message.Get("role").Text(), Content: move(message.Get("content").Text())}
		if m.Role == "tool" {
			m.Name = message.Get("name").Text()
		}
		if i == last {
			reply.Text = m.Content
		} else if i > 0 {
			reply.Messages = append(reply.Messages, m)
		}
	}
}

// transcript returns where a task's part of its conversation is, for work that is done in dir.
func (r *result) transcript(shelf engine.Files, dir, artifacts string) work.Transcript {
	t := work.Transcript{File: r.cached, Start: r.Offset, End: r.Conversation.Bytes}
	if t.File == "" {
		t.File = filepath.Join(shelf.Dir(engine.Threads), r.Conversation.File())
	}
	basis := cmp.Or(r.Basis, &event.Basis{})
	moveArtifacts := mover(cmp.Or(basis.Artifacts, r.Artifacts), artifacts)
	t.Move = func(text string) string {
		if basis.Dir == "" || basis.Dir == dir {
			return moveArtifacts(text)
		}
		return strings.ReplaceAll(moveArtifacts(text), basis.Dir, dir)
	}
	return t
}
