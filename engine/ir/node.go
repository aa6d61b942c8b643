package ir

// This file defines a decoded node and its settings.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine/state"
)

// A NodeType says what a node does.
type NodeType string

// The node types.
const (
	AgentNode   NodeType = "agent"
	SetNode     NodeType = "set"
	HumanNode   NodeType = "human"
	CommandNode NodeType = "command"
	CallNode    NodeType = "call"
	GraphNode   NodeType = "graph"
	FailNode    NodeType = "fail"
)

// A Node is one unit of work. Fields that its type lacks hold their defaults.
// A path that did not parse is nil, which only an invalid graph can show.
type Node struct {
	// Doc is the JSON as written.
	Doc state.Value

	ID          string
	Index       int // in Graph.Nodes
	Type        NodeType
	Description string
	Reads       []state.Path
	Output      state.Path
	Retry       Retry
	OnError     OnError
	Limits      NodeLimits
	Idempotent  bool
	ForEach     *ForEach   // or nil
	Workspace   *Workspace // or nil

	// Title and Hidden are for displays alone, and change nothing that the node does. A display
	// shows [Node.Label], and leaves a hidden node out unless it fails or waits for a person.
	Title  string
	Hidden bool

	// Contents are the paths whose values an attempt looks into. They leave out what
	// the node only passes on: a copy, the list of a forEach, a subgraph's unchecked input.
	Contents []state.Path

	// Route is the node's route, or nil. Out and In are the edges that have
	// the node among their sources and among their targets, in file order.
	Route   *Route
	Out, In []*Edge

	Prompt   state.Template // agent, human
	ReadOnly bool           // agent, command
	Cwd      state.Template // command; for an agent only its Source counts
	Response Response       // agent, command

	// Agent nodes.
	SystemPrompt        state.Template
	Images              []state.Template
	Reviewer            bool
	Cache               bool
	Model               string // or a role, such as "@fast"
	FallbackModels      []string
	Thinking            string
	Tools               []string // the default set if the graph names none
	LoadExtensions      bool
	LoadSkills          bool
	LoadPromptTemplates bool
	IncludeContextFiles bool
	Context             Context

	// Set nodes.
	Assign []Assignment

	// Human nodes.
	Kind    string // "input", "confirm" or "select"
	Options []string
	Pause   bool

	// Command nodes.
	Argv         []state.Template
	Stdin        state.Template
	Env          []EnvVar
	AllowFailure bool

	// Call nodes have one of Function and Source.
	Function string
	Source   string
	// Args are a call's args, or a graph node's input.
	Args []Binding

	// Graph nodes.
	Graph *Graph

	// Fail nodes. ResumeAt are the nodes that a resume goes back to, as written or else by
	// default. If there are none, a resume fails here again.
	Message  state.Template
	Code     state.Template
	ResumeAt []string
}

// GeneratedPrefix starts the id of a node that a flow was compiled to, and that its author did not write.
const GeneratedPrefix = "flow:"

// IsGenerated reports whether a node id has the [GeneratedPrefix]. Nothing that a run does depends on it,
// but messages, replies and displays speak of the author's nodes in its place.
func IsGenerated(id string) bool { return strings.HasPrefix(id, GeneratedPrefix) }

// Label returns what a display calls the node: its title, or else its id.
func (n *Node) Label() string {
	if n.Type == FailNode && IsGenerated(n.ID) {
		return cmp.Or(n.Title, "stop")
	}
	return cmp.Or(n.Title, n.ID)
}

// Name returns what a message calls the node: its id or, if its author did not write it, its label.
func (n *Node) Name() string {
	if IsGenerated(n.ID) {
		return n.Label()
	}
	return n.ID
}

// ReadOnlyTools returns the tools that a read-only agent may have.
func ReadOnlyTools() []string { return []string{"read", "grep", "find", "ls"} }

// Mutates reports whether the node itself may change things outside the run.
// It does not look inside a subgraph, and cannot know what a Go function does.
func (n *Node) Mutates() bool {
	switch n.Type {
	case AgentNode:
		return n.LoadExtensions || slices.ContainsFunc(n.Tools, func(tool string) bool {
			return !slices.Contains(ReadOnlyTools(), tool)
		})
	case CommandNode:
		return !n.ReadOnly
	}
	return false
}

// Successors returns every id that n can schedule, by its edges, its route, its
// error route or a resume. It may hold repeats and [End].
func (n *Node) Successors() []string { return n.SuccessorsBut(nil) }

// SuccessorsBut is like [Node.Successors], but does not follow the edges that are closed.
// With nil, none is.
func (n *Node) SuccessorsBut(closed func(*Edge) bool) []string {
	ids := n.afterFailure()
	if n.Route != nil {
		for _, c := range n.Route.Cases {
			ids = append(ids, c.To...)
		}
		ids = append(ids, n.Route.Default...)
	}
	for _, e := range n.Out {
		if closed == nil || !closed(e) {
			ids = append(ids, e.To...)
		}
	}
	return ids
}

// afterFailure returns the ids that n schedules only once it has failed.
func (n *Node) afterFailure() []string { return slices.Concat(n.OnError.To, n.ResumeAt) }

// Retry says how often a retryable failure is tried, and how long to wait between.
type Retry struct {
	MaxAttempts       int
	BackoffMs         float64
	BackoffMultiplier float64
}

// The strategies of [OnError].
const (
	Fail     = "fail"
	Continue = "continue"
	RouteTo  = "route"
)

// OnError says what a node's failure means for the run.
type OnError struct {
	Strategy string
	To       []string
	Output   state.Path
	// UnsetOutput makes a handled failure remove what an earlier visit left at the node's output.
	UnsetOutput bool
	// Also lists the faults of a provider that fail the node, and are not waited out.
	Also []string
}

// NodeLimits bound one attempt. Zero means no limit, except for the cost.
type NodeLimits struct {
	Timeout        time.Duration
	MaxTurns       int
	MaxTokens      int
	MaxCostUSD     float64 // infinite if the node sets none
	MaxPromptBytes int
}

// ForEach runs a node once for each item of a list.
type ForEach struct {
	Path           state.Path
	As, AsIndex    state.Path // where an instance sees its item and its position
	MaxItems       int
	MaxConcurrency int // 0 if the node sets none
	MaxFailures    int // likewise
}

// The modes of a [Workspace].
const (
	Discard = "discard"
	Keep    = "keep"
	Publish = "publish"
)

// A Workspace runs a node in a private copy of the Git working tree.
type Workspace struct {
	Mode   string
	Scope  []state.Template // nil for the whole tree
	Output state.Path       // or nil
}

// The modes of a [Context].
const (
	Isolated = "isolated"
	Thread   = "thread"
	Shared   = "shared"
)

// What a shared node adds to its channel.
const (
	CaptureNone      = "none"
	CaptureCompact   = "compact"
	CaptureAssistant = "assistant-only"
	CaptureFull      = "full"
)

// A Context says what an agent remembers.
type Context struct {
	Mode      string
	ThreadKey string // empty unless Mode is Thread

	// The rest is set only if Mode is Shared.
	MessagesPath      state.Path
	MaxMessages       int
	MaxPromptBytes    int
	MaxMessageBytes   int
	MaxStoredMessages int // 0 for no bound
	Capture           string
}

// Captures reports whether the node writes to a shared channel.
func (c *Context) Captures() bool { return c.Mode == Shared && c.Capture != CaptureNone }

// A Response says how a reply is read and kept.
type Response struct {
	JSON         bool    // format "json", or a schema
	Schema       *Schema // or nil
	MaxBytes     int     // 0 for a command that sets none
	StoreOutput  bool
	Artifact     bool // storage "artifact"
	MediaType    string
	PreviewBytes int
}

// A WriteMode says how a write meets the reducer of its path.
type WriteMode string

// The write modes. Reduce is the zero value, and "reduce" in a graph's JSON.
const (
	Reduce    WriteMode = ""
	Overwrite WriteMode = "overwrite"
	Unset     WriteMode = "unset"
)

// An Assignment is one write of a set node. Unless its mode is Unset it has
// exactly one of Value, Template and From.
type Assignment struct {
	Path     state.Path
	Mode     WriteMode
	Value    state.Value
	Template *state.Template
	From     state.Path
	// Optional makes a copy of a missing path remove Path, where it would otherwise fail.
	Optional bool
}

// A Binding passes the value at a path under a key.
type Binding struct {
	Key  string
	Path state.Path
}

// An EnvVar is one environment variable of a command.
type EnvVar struct {
	Name  string
	Value state.Template
}
