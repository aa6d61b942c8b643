package temporal

// This file is what coordinators and workers say to each other.

import (
	"time"
	"unicode/utf8"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// protocol changes with any change of meaning in this file.
const protocol = 3

// The names of workflows, of their activities, and of the query.
const (
	attemptName = "pi-graph-attempt"
	checkName   = "pi-graph-check"
	partName    = "pi-graph-part"
	witnessName = "pi-graph-witness"
	reportName  = "report"
)

// A ticket is the input of a workflow and of its activity.
type ticket struct {
	Protocol  int
	Queue     string
	Heartbeat time.Duration
	Pace      time.Duration // as in [verdict], until the first of those
	// Wait is how long a check may wait for a worker.
	Wait time.Duration
	// Parcel holds an order or, for a check, a survey.
	Parcel parcel
}

// A node is an [ir.Node] as its author wrote it.
type node struct {
	ID  string      `json:"id"`
	Doc state.Value `json:"doc"`
}

// decode returns the node by itself, with no edges and no route.
func (n node) decode() *ir.Node {
	graph := state.Object().With("nodes", state.Object().With(n.ID, n.Doc))
	return ir.Decode(graph).Node(n.ID)
}

// A survey asks a worker whether it could run some nodes.
type survey struct {
	Nodes []node `json:"nodes"`
	// Info has only the members that choose models.
	Info engine.Info `json:"info"`
}

// An order is one leg of an attempt. The paths in it are the coordinator's.
type order struct {
	Work engine.Work `json:"work"`
	Node node        `json:"node"`
	// Conversation is the whole of the file at Work.Conversation.
	Conversation []byte `json:"conversation"`
	// Artifacts are the files in ArtifactDir that the work mentions, by name.
	ArtifactDir string            `json:"artifactDir"`
	Artifacts   map[string][]byte `json:"artifacts"`
	// Binary belongs in the [texts] of Work.
	Binary binary `json:"binary,omitempty"`
}

// An outcome is how a leg ended on its worker.
type outcome struct {
	Reply   engine.Reply    `json:"reply"`
	Failure *engine.Failure `json:"failure"`
	// Stopped is true if it was told to stop, and so can be taken up again.
	Stopped bool `json:"stopped"`
	// Spent is the usage of the whole attempt, over all its legs.
	Spent engine.Usage `json:"spent"`
	// Transcript is the conversation from Work.Offset on, or nil if it is unknown.
	Transcript []byte `json:"transcript,omitzero"`
	// Progress is what had not been reported yet.
	Progress []engine.Progress `json:"progress"`
	// Binary belongs in the Text and the Stderr of Reply.
	Binary binary `json:"binary,omitempty"`
}

// A binary holds, by their position in a list, the texts that are not UTF-8, which JSON would change.
type binary map[int][]byte

// takeBinary empties those of texts that it returns.
func takeBinary(texts ...*string) binary {
	taken := binary{}
	for i, text := range texts {
		if !utf8.ValidString(*text) {
			taken[i] = []byte(*text)
			*text = ""
		}
	}
	return taken
}

func (b binary) putBack(texts ...*string) {
	for i, text := range texts {
		if b[i] != nil {
			*text = string(b[i])
		}
	}
}

// A heartbeatDetail is the detail of a heartbeat. The server has one before the work begins.
type heartbeatDetail struct {
	Worker string
	Spent  engine.Usage
}

// A fate says how a leg ended.
type fate string

const (
	delivered fate = "delivered" // its worker sent an outcome
	unbegun   fate = "unbegun"   // no worker touched it
	dropped   fate = "dropped"   // it was cancelled, and its worker did not say how far it got
	lost      fate = "lost"      // its worker fell silent
	forgotten fate = "forgotten" // it was ended in Temporal, or the server has no record of its end
)

// An ending is the result of an attempt's workflow.
type ending struct {
	Fate    fate
	Outcome parcel
	Last    heartbeatDetail // if there is no outcome
	Problem string          // why no worker could take it, or what ended it
	Order   parcel          // without its content, so that its parts can be released
}

// A report tells the coordinator how a leg stands. It can be repeated or missed
// without harm.
type report struct {
	Spent engine.Usage // as in [outcome]
	// Ask is true if the agent is waiting to hear whether it may go on.
	Ask bool
	// Piece belongs at offset At of the conversation.
	At       int64
	Piece    []byte
	Progress []engine.Progress
}

// A verdict answers a report.
type verdict struct {
	// Have is how much of the conversation the coordinator has.
	Have int64
	// Refusal is why no further model request may be made, or nil.
	Refusal *engine.Failure
	// Pace is how long to leave between reports that ask nothing.
	Pace time.Duration
}

// rejoinQueue is where a leg is offered again to the one worker that has it.
func rejoinQueue(workflowRun string) string { return "pi-graph-rejoin/" + workflowRun }
