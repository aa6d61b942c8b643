// Package work defines what the engine gives an executor for one attempt, and what it takes back.
//
// Package engine has aliases for the common names, so most programs need not import this one.
package work

import (
	"path/filepath"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Work is one attempt of an agent, command or call node, with all templates
// rendered. An executor must not change it; a wrapper passes on a copy.
type Work struct {
	// ID is made of the run's id, the instance and Try. It is the same when an
	// attempt that was cut off is taken up again.
	ID       string         `json:"id"`
	RunID    string         `json:"runId"`
	Instance event.Instance `json:"instance"`
	// Try counts the attempts of this instance in the whole run, from 1.
	Try  int      `json:"try"`
	Node *ir.Node `json:"-"`

	// Continued is true if the attempt was cut off before, or carries on from one that failed. An agent
	// should then carry on from what its conversation holds after Offset, and be sent the prompt only
	// if that is nothing. Spent is the usage counted for all of that. Earlier is the part of Spent
	// that failed attempts used, which the node's limits no longer count.
	Continued bool        `json:"continued,omitzero"`
	Spent     event.Usage `json:"spent,omitzero"`
	Earlier   event.Usage `json:"earlier,omitzero"`
	// FollowUps are all the messages for an agent that come after its prompt, in order. It is to be sent
	// those that its conversation lacks, even if it has answered, and to answer the last.
	FollowUps []string `json:"followUps,omitempty"`
	// Setbacks counts the times in the whole run that an attempt of this instance came back, and the
	// engine had it go on: after a provider's fault, or with a follow-up. A cancel or a crash is none.
	Setbacks int `json:"setbacks,omitzero"`
	// WorkedMs is the part of the node's timeout that the attempt took before a provider's fault.
	WorkedMs int64 `json:"workedMs,omitzero"`
	// Unsafe is true for work with effects that is not declared safe to repeat.
	// See engine.Options.Collects.
	Unsafe bool `json:"unsafe,omitzero"`
	// Share and Epoch are set under engine.Options.Collects. For the first, see
	// [Work.Unattended]. The second names the execution in which the attempt
	// first began, by the time of its start, and so tells copies of a run apart.
	Share Budget       `json:"share,omitzero"`
	Epoch event.Millis `json:"epoch,omitzero"`

	// Dir is the run's directory or, in a workspace, its copy. Cwd is the node's
	// own setting. See [Work.WorkDir].
	Dir string `json:"dir,omitzero"`
	Cwd string `json:"cwd,omitzero"`
	// Workspace is the innermost workspace around the node, or nil. The engine
	// has opened it.
	Workspace *Workspace `json:"-"`
	// BeforeWrite, if it is set, must be given the absolute path of each file that a tool of
	// an agent is about to write. Its error refuses the write, and is for the agent to read.
	BeforeWrite func(file string) error `json:"-"`
	// Relocate, if it is set, takes the NAME=value pairs that a program would inherit. It returns
	// those to set instead, because they lead into the user's tree and not the copy, as PATH may.
	Relocate func(env []string) []string `json:"-"`

	// Agents. Model is the one of [event.Info.Models] to ask, and may differ each time that
	// the attempt is continued. System is appended to Pi's own system prompt.
	Model  string `json:"model,omitzero"`
	Prompt string `json:"prompt,omitzero"`
	System string `json:"system,omitzero"`
	// Images go with the prompt. Each should be a data URL.
	Images []string `json:"images,omitempty"`
	// Thinking is the run's level for Model, which counts if the node sets none.
	Thinking string `json:"thinking,omitzero"`
	// Shared is set if the requests of other agents of the run begin as this one does, if only with a little.
	Shared *Shared `json:"shared,omitzero"`
	// Conversation is the Pi session file to use, which exists and may be empty.
	// Its first Offset bytes come from earlier attempts. If the path is empty, as
	// in a rehearsal, keep no file.
	Conversation string `json:"conversation,omitzero"`
	Offset       int64  `json:"offset,omitzero"`

	// Commands. Env holds NAME=value pairs to add to the environment. What another
	// command printed is passed on byte for byte, so these need not be UTF-8.
	Argv  []string `json:"argv,omitempty"`
	Env   []string `json:"env,omitempty"`
	Stdin string   `json:"stdin,omitzero"`
	// StateBytes is the largest maxStateBytes of the graphs around the node. See [Work.KeptBytes].
	StateBytes int `json:"stateBytes,omitzero"`

	// Calls: an object.
	Args state.Value `json:"args,omitzero"`
}

// WorkDir returns the directory in which the attempt runs.
func (w *Work) WorkDir() string {
	if filepath.IsAbs(w.Cwd) {
		return w.Cwd
	}
	return filepath.Join(w.Dir, w.Cwd)
}

// KeptBytes returns the length of the longest stream that the reply of a command must hold
// whole, if its node sets no response.maxBytes.
func (w *Work) KeptBytes() int { return max(bounds.KeptStreamBytes, w.StateBytes) }

// A Reply is what an attempt gave, before the engine reads it.
type Reply struct {
	// Text is an agent's last message, or a command's standard output.
	Text string `json:"text,omitzero"`
	// Value is a call's result, or what an agent handed in for its schema.
	Value state.Value `json:"value,omitzero"`

	// Model is the provider/id that gave an agent's last reply. It counts even with an error.
	Model string `json:"model,omitzero"`
	// WorkedMs is set by [Work.Timed] if an attempt fails, and includes [Work.WorkedMs].
	WorkedMs int64 `json:"workedMs,omitzero"`
	// Tools names the tools that an agent called, each once.
	Tools []string `json:"tools,omitempty"`
	// Basis is set by a [Witness]. Without one, an agent's result is never reused.
	Basis *event.Basis `json:"-"`
	// Messages are an agent's messages before its last, needed only for capture "full".
	Messages []Message `json:"messages,omitempty"`

	// Commands. Truncated says that a stream was cut, for being longer than the node's
	// response.maxBytes or else than [Work.KeptBytes]. For JSON only Text counts.
	ExitCode  int    `json:"exitCode,omitzero"`
	Stderr    string `json:"stderr,omitzero"`
	Truncated bool   `json:"truncated,omitzero"`
}

// A Message is a part of an agent's conversation.
type Message struct {
	Role    string `json:"role"`          // "assistant" or "tool"
	Name    string `json:"name,omitzero"` // of the tool
	Content string `json:"content"`
}

// Effects is what the machine needs to know of a Go function. See engine.Function.
type Effects struct {
	// Any is false for a pure function.
	Any bool
	// Idempotent says that they are safe to repeat.
	Idempotent bool
}

// A Workspace asks for a private copy of a Git working tree, for one attempt.
type Workspace struct {
	// ID is the [Work.ID] of the attempt, and so survives a crash. For a graph
	// node it is that of the attempt that began the subgraph.
	ID   string
	Node *ir.Node
	// Parent is the workspace of an enclosing graph node, which is then the tree
	// to copy and to publish to. If it is nil, that is the tree around Dir.
	Parent *Workspace
	// Dir is the run's directory.
	Dir string
	// Scope holds the node's patterns, rendered, with a backslash before each
	// glob character in inserted text. It is nil for the whole tree.
	Scope []string
	// Thread tells the node's thread from any other in the run, or is empty.
	// The workspaces of one thread should have one path, since its agent remembers it.
	Thread string
	// Rechecks is true once a resume has passed a fail node inside the workspace. If that
	// has been closed meanwhile, opening it should bring in what the user has mended.
	Rechecks bool
	// GoesOn is true if the copy is to start from the work of an earlier attempt, and Patch
	// names the artifact that holds it, if there is any. A retry of a failed subgraph sets them.
	GoesOn bool
	Patch  string
	// MaySendBack allows closing the workspace to end in a [SendBack].
	MaySendBack bool
	// HasGaps is true if a subgraph that is being closed lacks work. Its changes are then
	// saved in every mode, so that a retry can go on from them.
	HasGaps bool
}

// A SendBack is the error of a workspace that refuses some work and stays open, so that it can be put right.
// The agent that did it goes on with its conversation. In a subgraph, the nodes after it then run again.
type SendBack struct {
	Why     *event.Failure
	Message string // for the agent
}

func (b *SendBack) Error() string { return b.Why.Message }

// Unwrap returns the refusal.
func (b *SendBack) Unwrap() error { return b.Why }
