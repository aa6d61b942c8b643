// Package ir defines graphs: their schemaVersion-2 JSON, the types it decodes
// to, and every rule that a graph must meet before it runs.
package ir

import (
	"regexp"
	"sync"
	"time"

	"github.com/pi-graph/pigraph/engine/state"
)

// End is the target that ends a branch.
const End = "__end__"

// A Graph is a decoded graph, with defaults filled in and paths and templates
// parsed. It must not be changed, and is then safe for concurrent use.
type Graph struct {
	// Doc is the JSON as written.
	Doc state.Value

	Name         string
	Description  string
	Entry        []string
	InitialState state.Value // an object
	InputSchema  *Schema     // or nil
	// Ready is true under schedule "ready", and false for supersteps.
	Ready bool
	// WaitsActive is true if any edge has wait "active".
	WaitsActive bool
	// Commands counts the nodes that are commands, or have one in their subgraph.
	Commands int

	Nodes  []*Node  // in file order
	Edges  []*Edge  // in file order
	Routes []*Route // including those written among the edges
	// Reducers maps the String of a path to its reducer. It includes the
	// implicit reducers of shared channels.
	Reducers map[string]state.Reducer
	// Channels are the shared channels that keep a bounded number of messages.
	Channels []PathLimit
	// PathBytes are the byte limits of statePolicy.
	PathBytes []PathLimit

	Limits Limits
	Policy Policy
	Result Result

	byID   map[string]*Node
	hash   func() string
	order  func() *order
	causes func() *causeIndex
}

// Node returns the node with the given id, or nil.
func (g *Graph) Node(id string) *Node { return g.byID[id] }

// AuthoredNode is like [Graph.Node], but also looks into the subgraphs that a flow was compiled to.
func (g *Graph) AuthoredNode(id string) *Node {
	found := g.Node(id)
	for _, n := range g.Nodes {
		if found == nil && n.Graph != nil && IsGenerated(n.ID) {
			found = n.Graph.AuthoredNode(id)
		}
		if found != nil {
			break
		}
	}
	return found
}

// Hash returns the SHA-256 of the graph's JSON in canonical form.
func (g *Graph) Hash() string { return g.hash() }

// Walk calls visit for each node of g and of its subgraphs, parents first.
func (g *Graph) Walk(visit func(*Node)) {
	for _, n := range g.Nodes {
		visit(n)
		if n.Graph != nil {
			n.Graph.Walk(visit)
		}
	}
}

func newGraph(doc state.Value) *Graph {
	g := &Graph{Doc: doc, byID: map[string]*Node{}, Reducers: map[string]state.Reducer{}}
	g.hash = sync.OnceValue(doc.Hash)
	g.order = sync.OnceValue(func() *order { return newOrder(g) })
	g.causes = sync.OnceValue(func() *causeIndex { return newCauseIndex(g) })
	return g
}

// A PathLimit bounds what one path holds.
type PathLimit struct {
	Path state.Path
	Max  int
}

// Limits bound a run.
type Limits struct {
	MaxSteps       int
	MaxNodeRuns    int
	MaxConcurrency int
	MaxCostUSD     float64
	MaxTokens      int
	Timeout        time.Duration
	MaxStateBytes  int
	// MaxPromptBytes is 0 if the graph sets none; see [Limits.PromptBytes].
	MaxPromptBytes int
}

// PromptBytes returns the limit on a node's prompt: the smaller of the graph's
// and the node's, or the default if neither sets one.
func (l Limits) PromptBytes(n *Node) int {
	graph := l.MaxPromptBytes
	node := n.Limits.MaxPromptBytes
	switch {
	case graph == 0 && node == 0:
		return 4 << 20
	case graph == 0 || node == 0:
		return graph + node
	}
	return min(graph, node)
}

// A Policy says what a graph may do with nobody watching, and what to confirm
// when somebody is.
type Policy struct {
	AllowNonInteractive          bool
	AllowNonInteractiveMutations bool
	ConfirmProjectGraph          bool
	ConfirmMutatingNodes         bool
}

// Result selects what a finished run returns.
type Result struct {
	Paths []state.Path // nil for the default choice
	// FailIf, unless it is nil, flags a completed run in whose state it holds. See [Result.Flags].
	FailIf *state.Condition
	// Bare makes the value at the only path the result, and not an object that holds it.
	Bare bool
	// AllowGaps makes a run that completes with work missing count as a success.
	AllowGaps bool
	// IncludeState and MaxBytes shape only text shown to a person or a model.
	IncludeState bool
	MaxBytes     int
}

// An Edge schedules its targets after its source. One with several distinct
// sources is a barrier, and waits for them.
type Edge struct {
	Index int      // in the JSON's edges
	From  []string // without repeats
	To    []string
	// Active is true for wait "active": wait only for sources that can still run.
	Active bool
}

// IsBarrier reports whether the edge joins several sources.
func (e *Edge) IsBarrier() bool { return len(e.From) > 1 }

// A Route schedules the targets of its first matching case, or else Default.
type Route struct {
	// Field ("routes" or "edges") and Index give the route's place in the JSON.
	Field   string
	Index   int
	From    string
	Cases   []Case
	Default []string
}

// A Case is one branch of a route.
type Case struct {
	When *state.Condition
	To   []string
	// Contents are the paths whose values When compares, and not just looks for.
	Contents []state.Path
}

var generatedCounter = regexp.MustCompile(GeneratedPrefix + `\w+`)

// Label returns the condition for a person to read. The count that a flow keeps for a loop reads "passes".
func (c Case) Label() string { return generatedCounter.ReplaceAllString(c.When.String(), "passes") }
