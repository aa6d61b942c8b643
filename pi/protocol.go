package pi

// This file defines the messages between Go and the host.
//
// A job is one conversation. Go gives it orders, each of which ends in a "done" note:
//
//	hello   the versions of Pi and Node, and whether the host has all that it needs
//	load    read settings and resources, and resolve the model
//	open    make the session
//	prompt  send a message, and run until the agent rests
//	resume  run on from where the conversation stops
//	close   stop whatever runs, and forget the job
//	reread  make calls of the tools that only read, with no session
//
// The order "drop" gets no note. It cuts off a job that does not close.
//
// Meanwhile the host sends notes. Three are questions, which wait for an "answer" order:
//
//	request  may a model request go out?
//	submit   what is the result of this call of the submit tool?
//	write    may a file tool write this path?
//	message  a finished reply or tool result; it is in the conversation file by now
//	fault    a request has failed; its message, if it has one, follows
//	begun    a reply has begun to arrive
//	usage    a cost that belongs to no message
//	tool     a tool starts
//	delta    nothing but the streamed text that any note may carry

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// lenient lets through the half characters that JavaScript's strings can hold.
var lenient = jsontext.AllowInvalidUTF8(true)

type order struct {
	Job int    `json:"job"`
	Op  string `json:"op"`

	// load. Project is the directory whose saved trust applies to Cwd.
	Cwd          string      `json:"cwd,omitzero"`
	Project      string      `json:"project,omitzero"`
	Model        string      `json:"model,omitzero"`
	ModelObject  state.Value `json:"modelObject,omitzero"`
	Thinking     string      `json:"thinking,omitzero"`
	System       string      `json:"system,omitzero"`
	Extensions   bool        `json:"extensions,omitzero"`
	Skills       bool        `json:"skills,omitzero"`
	Templates    bool        `json:"templates,omitzero"`
	ContextFiles bool        `json:"contextFiles,omitzero"`

	// open
	File       string    `json:"file,omitzero"`
	Tools      []string  `json:"tools,omitzero"`
	AllTools   bool      `json:"allTools,omitzero"`
	Excluded   []string  `json:"excluded,omitzero"`
	Submit     *toolSpec `json:"submit,omitzero"`
	MaxReply   int       `json:"maxReply,omitzero"`   // the length at which a reply is cut off
	ToolOutput bool      `json:"toolOutput,omitzero"` // whether notes carry the text of tool results
	SilenceMs  int64     `json:"silenceMs,omitzero"`  // after which a request is ended
	Sharing    *sharing  `json:"sharing,omitzero"`
	// GuardWrites makes the file tools ask before they write.
	GuardWrites bool `json:"guardWrites,omitzero"`
	// ShellEnv holds the NAME=value pairs that the shell tool has in place of the host's.
	ShellEnv []string `json:"shellEnv,omitzero"`

	// prompt, answer
	Text     string `json:"text,omitzero"`
	Expand   bool   `json:"expand,omitzero"` // whether a leading "/name" is a template, skill or command
	Question int    `json:"question,omitzero"`
	OK       bool   `json:"ok,omitzero"`

	// reread, which also has Cwd
	Calls []call `json:"calls,omitzero"`

	// prompt
	Images []image `json:"images,omitempty"`

	// close
	Kill bool `json:"kill,omitzero"` // also end what finished shell commands left running
}

type toolSpec struct {
	Name        string      `json:"name"`
	Description string      `json:"description"`
	Parameters  state.Value `json:"parameters"`
	Sampling    state.Value `json:"constrainedSampling,omitzero"`
}

type note struct {
	Job  int    `json:"job"`
	Type string `json:"type"`
	// Text is more of the reply. Streamed is its length plus that of new thinking and arguments.
	Text     string `json:"text"`
	Streamed int    `json:"streamed"`

	Question   int     `json:"question"`
	Compacting bool    `json:"compacting"`
	Call       string  `json:"call"`
	Tool       string  `json:"tool"`
	Path       string  `json:"path"`
	Message    message `json:"message"`
	Usage      usage   `json:"usage"`
	Fault      *fault  `json:"fault"`

	Op    string `json:"op"`
	Error string `json:"error"`
	Facts facts  `json:"facts"`
}

// facts are what an order found out.
type facts struct {
	// hello. Node is empty in a Pi that was compiled with its own runtime.
	Pi                string   `json:"pi"`
	Node              string   `json:"node"`
	Missing           []string `json:"missing"` // names that the host uses
	Pipes             []string `json:"pipes"`   // the inodes behind the descriptors of the watchdogs
	LoginsUnprotected bool     `json:"loginsUnprotected"`

	// load
	Model           string        `json:"model"`
	Thinking        string        `json:"thinking"`
	Context         string        `json:"context"`      // a digest of the context files and other resources
	ContextBytes    int           `json:"contextBytes"` // how much those add to a request
	Saved           string        `json:"saved"`        // the default model in Pi's settings
	Objection       string        `json:"objection"`    // the resolver's error or warning
	Authorized      bool          `json:"authorized"`
	Available       []string      `json:"available"` // only when the model is unusable
	ModelsError     string        `json:"modelsError"`
	ExtensionErrors []string      `json:"extensionErrors"`
	ProviderErrors  []string      `json:"providerErrors"` // of extensions that were loaded only for their providers
	Subscription    bool          `json:"subscription"`   // whether a plan pays for the model
	CachePays       bool          `json:"cachePays"`      // whether cached input costs less
	Roles           []state.Value `json:"roles"`          // modelRoles of the user's settings, and of the project's

	// open
	Tools []string `json:"tools"`

	// reread
	Results []message `json:"results"`
}

// A message is one of Pi's, as in its docs/message-types.md.
type message struct {
	Role       string  `json:"role"`
	Content    content `json:"content"`
	Usage      usage   `json:"usage"`
	StopReason string  `json:"stopReason"`
	Error      string  `json:"errorMessage"`
	API        string  `json:"api"`
	Provider   string  `json:"provider"`
	Model      string  `json:"model"`
	// ResponseModel is the model that the provider says has answered, as a router does.
	ResponseModel string `json:"responseModel"`
	CallID        string `json:"toolCallId"`
	Tool          string `json:"toolName"`
	IsError       bool   `json:"isError"`
}

// spent returns what the message cost. Only a whole reply is a turn.
func (m *message) spent() engine.Usage {
	u := m.Usage.spent()
	if m.Role == "assistant" && !m.broken() {
		u.Turns = 1
	}
	return u
}

// answeredBy returns the provider/id of the model that wrote a reply.
func (m *message) answeredBy() string { return m.Provider + "/" + cmp.Or(m.ResponseModel, m.Model) }

// broken reports whether a reply was cut short. Pi leaves those out of the model's context.
func (m *message) broken() bool { return m.StopReason == "error" || m.StopReason == "aborted" }

type content []block

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
	Data string `json:"data"` // of an image

	// Tool calls.
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Args      jsontext.Value `json:"arguments"`
	ArgsError string         `json:"argumentsError"`
	// ArgsText is Args as the model wrote it, where Pi may have rounded an integer or dropped a repeated key.
	ArgsText string `json:"argumentsText"`
}

// args returns the arguments of a tool call.
func (b *block) args() (state.Value, error) {
	if b.ArgsText != "" {
		return state.Parse([]byte(b.ArgsText))
	}
	return state.Parse(b.Args)
}

// UnmarshalJSONFrom reads a list of blocks, or a string that stands for one.
func (c *content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return json.UnmarshalDecode(dec, &(*c)[0].Text)
}

func (c content) text() string {
	var parts []string
	for _, b := range c.only("text") {
		parts = append(parts, b.Text)
	}
	return strings.Join(parts, "\n")
}

func (c content) only(kind string) (blocks []block) {
	for _, b := range c {
		if b.Type == kind {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

type usage struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
	Cost       struct {
		Total float64 `json:"total"`
	} `json:"cost"`
}

func (u usage) spent() engine.Usage {
	return engine.Usage{
		InputTokens: int(u.Input), OutputTokens: int(u.Output),
		CacheReadTokens: int(u.CacheRead), CacheWriteTokens: int(u.CacheWrite), CostUSD: u.Cost.Total,
	}
}
