package ir

// This file turns a graph's JSON into its types, and holds every default.

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine/state"
)

// Decode reads a graph without judging it: what is malformed is passed over.
// It serves for a graph that was valid when a run stored it; any other should
// go through validation.
func Decode(doc state.Value) *Graph {
	g := newGraph(doc)
	g.Name = doc.Get("name").Text()
	g.Description = doc.Get("description").Text()
	g.Entry = doc.Get("entry").Texts()
	g.InitialState = doc.Get("initialState").Or(state.Object())
	g.InputSchema = NewSchema(doc.Get("inputSchema"))
	g.Ready = doc.Get("schedule").Text() == "ready"
	g.Limits = Limits{
		MaxSteps:       32,
		MaxNodeRuns:    128,
		MaxConcurrency: 4,
		MaxCostUSD:     10,
		MaxTokens:      100_000_000,
		Timeout:        24 * time.Hour,
		MaxStateBytes:  64 << 20,
	}.With(doc.Get("limits"))

	policy := doc.Get("policy")
	g.Policy = Policy{
		AllowNonInteractive:          policy.Get("allowNonInteractive").Bool(),
		AllowNonInteractiveMutations: policy.Get("allowNonInteractiveMutations").Bool(),
		ConfirmProjectGraph:          unlessFalse(policy.Get("confirmProjectGraph")),
		ConfirmMutatingNodes:         unlessFalse(policy.Get("confirmMutatingNodes")),
	}
	result := doc.Get("result")
	g.Result = Result{
		Paths:        paths(result.Get("paths")),
		AllowGaps:    result.Get("allowGaps").Bool(),
		IncludeState: result.Get("includeState").Bool(),
		MaxBytes:     intOr(result.Get("maxBytes"), 16<<10),
	}
	if failIf := result.Get("failIf"); failIf.Exists() {
		g.Result.FailIf = state.ParseCondition(failIf)
	}
	if value := result.Get("value"); value.Exists() {
		g.Result.Paths = []state.Path{path(value.Text())}
		g.Result.Bare = true
	}

	for key, name := range doc.Get("reducers").Members() {
		g.Reducers[path(key).String()] = state.Reducer(name.Text())
	}
	for key, rule := range doc.Get("statePolicy").Get("paths").Members() {
		if limit := rule.Get("maxBytes"); limit.Exists() {
			g.PathBytes = append(g.PathBytes, PathLimit{path(key), limit.Int()})
		}
	}
	for id, node := range doc.Get("nodes").Members() {
		g.addNode(DecodeNode(id, node))
	}
	for i, edge := range doc.Get("edges").Items() {
		if edge.Get("cases").Exists() {
			g.addRoute("edges", i, edge)
		} else {
			g.addEdge(i, edge)
		}
	}
	for i, route := range doc.Get("routes").Items() {
		g.addRoute("routes", i, route)
	}
	g.fillResumeAt()
	return g
}

// With returns l changed by the members of a JSON limits object.
func (l Limits) With(doc state.Value) Limits {
	l.MaxSteps = intOr(doc.Get("maxSteps"), l.MaxSteps)
	l.MaxNodeRuns = intOr(doc.Get("maxNodeRuns"), l.MaxNodeRuns)
	l.MaxConcurrency = intOr(doc.Get("maxConcurrency"), l.MaxConcurrency)
	l.MaxCostUSD = floatOr(doc.Get("maxCostUsd"), l.MaxCostUSD)
	l.MaxTokens = intOr(doc.Get("maxTokens"), l.MaxTokens)
	l.Timeout = durationOr(doc.Get("timeoutMs"), l.Timeout)
	l.MaxStateBytes = intOr(doc.Get("maxStateBytes"), l.MaxStateBytes)
	l.MaxPromptBytes = intOr(doc.Get("maxPromptBytes"), l.MaxPromptBytes)
	return l
}

func (g *Graph) addNode(n *Node) {
	n.Index = len(g.Nodes)
	g.Nodes = append(g.Nodes, n)
	g.byID[n.ID] = n
	if n.Type == CommandNode || n.Graph != nil && n.Graph.Commands > 0 {
		g.Commands++
	}

	channel := n.Context.MessagesPath
	if n.Context.Captures() && g.Reducers[channel.String()] == "" {
		g.Reducers[channel.String()] = state.Concat
	}
	if keep := n.Context.MaxStoredMessages; keep > 0 {
		if i := slices.IndexFunc(g.Channels, func(c PathLimit) bool { return c.Path.Equal(channel) }); i >= 0 {
			g.Channels[i].Max = min(g.Channels[i].Max, keep)
		} else {
			g.Channels = append(g.Channels, PathLimit{channel, keep})
		}
	}
}

func (g *Graph) addEdge(index int, doc state.Value) {
	e := &Edge{Index: index, To: doc.Get("to").Texts(), Active: doc.Get("wait").Text() == "active"}
	g.Edges = append(g.Edges, e)
	g.WaitsActive = g.WaitsActive || e.Active
	seen := map[string]bool{}
	for _, id := range doc.Get("from").Texts() {
		if seen[id] {
			continue
		}
		seen[id] = true
		e.From = append(e.From, id)
		if n := g.Node(id); n != nil {
			n.Out = append(n.Out, e)
		}
	}
	for _, id := range e.To {
		if n := g.Node(id); n != nil && (n.In == nil || n.In[len(n.In)-1] != e) {
			n.In = append(n.In, e)
		}
	}
}

func (g *Graph) addRoute(field string, index int, doc state.Value) {
	r := &Route{Field: field, Index: index, From: doc.Get("from").Text(), Default: doc.Get("default").Texts()}
	for _, c := range doc.Get("cases").Items() {
		when := state.ParseCondition(c.Get("when"))
		r.Cases = append(r.Cases, Case{When: when, To: c.Get("to").Texts(), Contents: comparedPaths(when)})
	}
	g.Routes = append(g.Routes, r)
	if n := g.Node(r.From); n != nil && n.Route == nil {
		n.Route = r
	}
}

// DecodeNode reads one node without judging it. The node has no edges and no route.
func DecodeNode(id string, doc state.Value) *Node {
	retry := doc.Get("retry")
	onError := doc.Get("onError")
	limits := doc.Get("limits")
	n := &Node{
		Doc: doc, ID: id, Type: NodeType(doc.Get("type").Text()),
		Description: doc.Get("description").Text(),
		Title:       doc.Get("title").Text(),
		Hidden:      doc.Get("hidden").Bool(),
		Reads:       paths(doc.Get("reads")),
		Output:      path(textOr(doc.Get("output"), "outputs."+id)),
		Idempotent:  doc.Get("idempotent").Bool(),
		Retry: Retry{
			MaxAttempts:       intOr(retry.Get("maxAttempts"), 1),
			BackoffMs:         retry.Get("backoffMs").Float(),
			BackoffMultiplier: floatOr(retry.Get("backoffMultiplier"), 2),
		},
		OnError: OnError{
			Strategy: textOr(onError.Get("strategy"), Fail),
			To:       onError.Get("to").Texts(),
			Output:   path(textOr(onError.Get("output"), "errors."+id)),

			UnsetOutput: onError.Get("unsetOutput").Bool(),
			Also:        onError.Get("also").Texts(),
		},
		Limits: NodeLimits{
			MaxTurns:       limits.Get("maxTurns").Int(),
			MaxTokens:      limits.Get("maxTokens").Int(),
			MaxCostUSD:     floatOr(limits.Get("maxCostUsd"), math.Inf(1)),
			MaxPromptBytes: limits.Get("maxPromptBytes").Int(),
		},
		ForEach:   decodeForEach(doc.Get("forEach")),
		Workspace: decodeWorkspace(doc.Get("workspace")),
		Prompt:    template(doc.Get("prompt")),
		ReadOnly:  doc.Get("readOnly").Bool(),
		Cwd:       template(doc.Get("cwd")),
		Response:  decodeResponse(doc.Get("response")),
		Context:   decodeContext(id, doc.Get("context")),
	}
	var timeout time.Duration
	switch n.Type {
	case AgentNode:
		timeout = 2 * time.Hour
		n.decodeAgent(doc)
	case SetNode:
		for _, a := range doc.Get("assign").Items() {
			n.Assign = append(n.Assign, decodeAssignment(a))
		}
	case HumanNode:
		n.Kind = textOr(doc.Get("kind"), "input")
		n.Options = doc.Get("options").Texts()
		n.Pause = doc.Get("pause").Bool()
	case CommandNode:
		timeout = 2 * time.Hour
		n.Response.MaxBytes = doc.Get("response").Get("maxBytes").Int()
		n.Argv = templates(doc.Get("argv"))
		n.Stdin = template(doc.Get("stdin"))
		n.AllowFailure = doc.Get("allowFailure").Bool()
		for name, value := range doc.Get("env").Members() {
			n.Env = append(n.Env, EnvVar{name, template(value)})
		}
	case CallNode:
		n.Function = doc.Get("function").Text()
		n.Source = doc.Get("source").Text()
		n.Args = bindings(doc.Get("args"))
	case GraphNode:
		n.Graph = Decode(doc.Get("graph"))
		n.Args = bindings(doc.Get("input"))
	case FailNode:
		n.Message = template(doc.Get("message"))
		n.Code = template(doc.Get("code"))
		n.ResumeAt = doc.Get("resumeAt").Texts()
	}
	n.Limits.Timeout = durationOr(limits.Get("timeoutMs"), timeout)
	n.Contents = contentsOf(n)
	return n
}

func (n *Node) decodeAgent(doc state.Value) {
	n.SystemPrompt = template(doc.Get("systemPrompt"))
	for _, image := range doc.Get("images").Items() {
		n.Images = append(n.Images, template(image))
	}
	n.Reviewer = doc.Get("purpose").Text() == "reviewer"
	n.Model = doc.Get("model").Text()
	n.FallbackModels = doc.Get("fallbackModels").Texts()
	n.Thinking = doc.Get("thinking").Text()
	n.LoadExtensions = doc.Get("loadExtensions").Bool()
	n.Cache = doc.Get("cache").Bool()
	n.LoadSkills = doc.Get("loadSkills").Bool()
	n.LoadPromptTemplates = doc.Get("loadPromptTemplates").Bool()
	n.IncludeContextFiles = unlessFalse(doc.Get("includeContextFiles"))
	tools := doc.Get("tools")
	switch {
	case tools.Exists():
		n.Tools = tools.Texts()
	case n.ReadOnly:
		n.Tools = ReadOnlyTools()
	default:
		n.Tools = []string{"read", "bash", "edit", "write"}
	}
}

func decodeContext(id string, doc state.Value) Context {
	c := Context{Mode: textOr(doc.Get("mode"), Isolated)}
	switch c.Mode {
	case Thread:
		c.ThreadKey = textOr(doc.Get("threadKey"), id)
	case Shared:
		c.MessagesPath = path(textOr(doc.Get("messagesPath"), "messages"))
		c.MaxMessages = intOr(doc.Get("maxMessages"), 32)
		c.MaxPromptBytes = intOr(doc.Get("maxPromptBytes"), 64<<10)
		c.MaxMessageBytes = intOr(doc.Get("maxMessageBytes"), 8<<10)
		c.MaxStoredMessages = doc.Get("maxStoredMessages").Int()
		c.Capture = textOr(doc.Get("capture"), CaptureCompact)
	}
	return c
}

func decodeResponse(doc state.Value) Response {
	r := Response{
		Schema:       NewSchema(doc.Get("schema")),
		MaxBytes:     intOr(doc.Get("maxBytes"), 1<<20),
		StoreOutput:  unlessFalse(doc.Get("storeOutput")),
		Artifact:     doc.Get("storage").Text() == "artifact",
		MediaType:    "text/plain",
		PreviewBytes: intOr(doc.Get("previewBytes"), 2<<10),
	}
	r.JSON = r.Schema != nil || doc.Get("format").Text() == "json"
	if r.JSON {
		r.MediaType = "application/json"
	}
	r.MediaType = textOr(doc.Get("mediaType"), r.MediaType)
	return r
}

func decodeAssignment(doc state.Value) Assignment {
	a := Assignment{Path: path(doc.Get("path").Text()), Value: doc.Get("value"), Optional: doc.Get("optional").Bool()}
	if mode := doc.Get("mode").Text(); mode != "reduce" {
		a.Mode = WriteMode(mode)
	}
	if source := doc.Get("template"); source.Exists() {
		a.Template = new(template(source))
	}
	if from := doc.Get("from"); from.Exists() {
		a.From = path(from.Text())
	}
	return a
}

func decodeForEach(doc state.Value) *ForEach {
	if !doc.Exists() {
		return nil
	}
	as := path(textOr(doc.Get("as"), "item"))
	return &ForEach{
		Path: path(doc.Get("path").Text()), As: as, AsIndex: path(as.String() + "Index"),
		MaxItems: intOr(doc.Get("maxItems"), 1000), MaxConcurrency: doc.Get("maxConcurrency").Int(),
		MaxFailures: doc.Get("maxFailures").Int(),
	}
}

func decodeWorkspace(doc state.Value) *Workspace {
	if !doc.Exists() {
		return nil
	}
	return &Workspace{doc.Get("mode").Text(), templates(doc.Get("scope")), path(doc.Get("output").Text())}
}

func bindings(doc state.Value) (all []Binding) {
	for key, p := range doc.Members() {
		all = append(all, Binding{key, path(p.Text())})
	}
	return all
}

func path(s string) state.Path {
	p, _ := state.ParsePath(s) // validation reports the fault
	return p
}

func paths(doc state.Value) []state.Path {
	if !doc.Exists() {
		return nil
	}
	all := []state.Path{}
	for _, item := range doc.Items() {
		all = append(all, path(item.Text()))
	}
	return all
}

func template(doc state.Value) state.Template {
	if !doc.Exists() {
		return state.Template{}
	}
	t, _ := state.ParseTemplate(doc.Text()) // validation reports the fault
	return t
}

func templates(doc state.Value) (all []state.Template) {
	for _, item := range doc.Items() {
		all = append(all, template(item))
	}
	return all
}

func unlessFalse(v state.Value) bool { return v.Bool() || !v.Exists() }

func textOr(v state.Value, fallback string) string { return cmp.Or(v.Text(), fallback) }

func intOr(v state.Value, fallback int) int {
	if v.Exists() {
		return v.Int()
	}
	return fallback
}

func floatOr(v state.Value, fallback float64) float64 {
	if v.Exists() {
		return v.Float()
	}
	return fallback
}

// durationOr reads milliseconds, up to a century.
func durationOr(v state.Value, fallback time.Duration) time.Duration {
	if v.Exists() {
		return time.Duration(min(v.Int(), 100*365*24*3600*1000)) * time.Millisecond
	}
	return fallback
}
