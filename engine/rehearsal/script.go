// Package rehearsal answers a run from a script of replies, so that it needs no
// model and touches nothing outside. [New] makes the executor, and [Record]
// turns a real run into a script.
//
// A script is a JSON object. A key is an instance ("build[2]/test"), an
// instance without its indexes ("build/test") or a node id ("test"), and the
// first of these that fits an attempt counts. A value is a list with one entry
// for each attempt of an instance, the last repeating; one entry needs no list.
// An entry is a string, which is the reply, or an object:
//
//	text, json, error   one of them: the reply, the reply as a value, or why the attempt fails
//	code                the code of the error
//	waitMs              the wait that a provider's fault asks for; the attempt then goes on with the next entry
//	exitCode, stderr    of a command, which then needs none of the first three
//	truncated           whether a command's output was cut; without response.maxBytes, nothing can then read it
//	tokens, costUsd     what the attempt spends
//	delayMs             how long it takes
package rehearsal

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

const (
	// CodeInvalidReplies refuses a script that is malformed or does not fit its graph.
	CodeInvalidReplies = "INVALID_REPLIES"
	// CodeNoReply fails an attempt for which the script has nothing. It is not retried.
	CodeNoReply = "NO_REPLY"
)

// fields gives the kind of each member of an entry. Missing stands for any.
var fields = []struct {
	name string
	kind state.Kind
}{
	{"text", state.StringKind}, {"json", state.Missing}, {"error", state.StringKind}, {"code", state.StringKind},
	{"exitCode", state.NumberKind}, {"stderr", state.StringKind}, {"truncated", state.BoolKind},
	{"tokens", state.NumberKind}, {"costUsd", state.NumberKind}, {"delayMs", state.NumberKind},
	{"waitMs", state.NumberKind},
}

// waitCodes are those of the faults that are waited out.
var waitCodes = []string{engine.CodeProviderBusy, engine.CodeProviderQuota}

var commandFields = []string{"exitCode", "stderr", "truncated"}

func invalid(format string, args ...any) error {
	return engine.Failf(CodeInvalidReplies, format, args...)
}

// parse checks the shape of a script, and returns each key's entries as objects.
func parse(replies state.Value) (map[string][]state.Value, error) {
	if replies.Kind() != state.ObjectKind {
		return nil, invalid("the replies are %s; want an object that maps node ids to lists of replies",
			replies.Kind().Phrase())
	}
	script := make(map[string][]state.Value, replies.Len())
	for key, list := range replies.Members() {
		if list.Kind() != state.ListKind {
			list = state.List(list)
		}
		if list.Len() == 0 {
			return nil, invalid("the list of replies for %q is empty", key)
		}
		for i, entry := range list.Items() {
			if entry.Kind() == state.StringKind {
				entry = state.Object().With("text", entry)
			} else if err := checkEntry(entry); err != nil {
				return nil, invalid("reply %d for %q %v", i+1, key, err)
			}
			script[key] = append(script[key], entry)
		}
	}
	return script, nil
}

func checkEntry(entry state.Value) error {
	if entry.Kind() != state.ObjectKind {
		return fmt.Errorf(`is %s; want a string, or an object such as {"json": …}`, entry.Kind().Phrase())
	}
	for name, v := range entry.Members() {
		if err := checkField(name, v); err != nil {
			return err
		}
	}
	outcomes := present(entry, "text", "json", "error")
	ran := present(entry, commandFields...)
	switch {
	case len(outcomes) > 1:
		return fmt.Errorf("has both %s and %s; want one", outcomes[0], outcomes[1])
	case len(outcomes) == 0 && len(ran) == 0:
		return fmt.Errorf("needs one of text, json and error")
	case entry.Get("error").Exists() && len(ran) > 0:
		return fmt.Errorf("has both error and %s; want one", ran[0])
	case entry.Get("code").Exists() && !entry.Get("error").Exists():
		return fmt.Errorf("has a code and no error; a command's status is exitCode")
	case entry.Get("waitMs").Exists() && !slices.Contains(waitCodes, entry.Get("code").Text()):
		return fmt.Errorf("has waitMs, which needs the code %s", strings.Join(waitCodes, " or "))
	}
	return nil
}

func checkField(name string, v state.Value) error {
	var names []string
	for _, field := range fields {
		names = append(names, field.name)
		if field.name != name {
			continue
		}
		switch number := v.Float(); {
		case field.kind != state.Missing && v.Kind() != field.kind:
			return fmt.Errorf("has %s as its %s; want %s", v.Kind().Phrase(), name, field.kind.Phrase())
		case number < 0 && name != "json" && name != "exitCode":
			return fmt.Errorf("has %s as its %s; want 0 or more", v, name)
		case number != math.Trunc(number) && (name == "tokens" || name == "waitMs" || name == "exitCode"):
			return fmt.Errorf("has %s as its %s; want a whole number", v, name)
		}
		return nil
	}
	if nearest := ir.Nearest(name, names); nearest != "" {
		return fmt.Errorf("has the unknown field %q; did you mean %q?", name, nearest)
	}
	return fmt.Errorf(`has the unknown field %q; write a JSON reply as {"json": {%[1]q: …}}`, name)
}

// present returns those of names that entry has.
func present(entry state.Value, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !entry.Get(name).Exists() })
}

// scripted reports whether a script can answer a node.
func scripted(n *ir.Node) bool {
	return n.Type == ir.AgentNode || n.Type == ir.CommandNode || n.Function != ""
}

// fit checks that each key of a script names nodes of g that its entries can answer.
func (x *Executor) fit(g *ir.Graph) error {
	byID := map[string][]*ir.Node{}
	g.Walk(func(n *ir.Node) { byID[n.ID] = append(byID[n.ID], n) })
	for _, key := range x.keys {
		nodes := byID[key]
		if n := Resolve(g, engine.Instance(key)); n != nil {
			nodes = append([]*ir.Node{n}, nodes...)
		}
		if len(nodes) == 0 {
			return unknownKey(g, key)
		}
		if !slices.ContainsFunc(nodes, scripted) {
			return invalid("the replies name %q, which %s", key, whyNot(nodes[0]))
		}
		if slices.ContainsFunc(nodes, func(n *ir.Node) bool { return n.Type == ir.CommandNode }) {
			continue
		}
		for i, entry := range x.script[key] {
			if ran := present(entry, commandFields...); len(ran) > 0 {
				return invalid("reply %d for %q has %s, which only a command takes", i+1, key, ran[0])
			}
		}
	}
	return nil
}

// Keys returns the keys that name an instance, the closest first.
func Keys(in engine.Instance) []string {
	keys := []string{string(in)}
	if in.Authored() != in {
		return append(keys, Keys(in.Authored())...)
	}
	if at := strings.LastIndexByte(string(in), '['); at > 0 && strings.HasSuffix(string(in), "]") {
		keys = append(keys, string(in[:at])) // all the items of one forEach
	}
	return append(keys, string(in.Plain()), in.Node())
}

// Resolve returns the node of an instance, which may lack all its indexes, or else nil.
func Resolve(g *ir.Graph, in engine.Instance) (n *ir.Node) {
	var spelt engine.Instance // as it would be if each forEach, and no other node, had an index
	levels := in.Segments()
	indexed := in.Plain() != in
	for i, level := range levels {
		if g == nil {
			return nil
		}
		n = g.AuthoredNode(level.ID)
		if n == nil {
			return nil
		}
		spelt = spelt.Child(level.ID)
		g = n.Graph
		if indexed && n.ForEach != nil && (level.Index >= 0 || i < len(levels)-1) {
			spelt = spelt.Item(max(level.Index, 0))
		}
	}
	if spelt != in {
		return nil
	}
	return n
}

// whyNot says why a script cannot answer a node.
func whyNot(n *ir.Node) string {
	switch n.Type {
	case ir.HumanNode:
		return "is a gate: a person answers it, in a rehearsal too"
	case ir.GraphNode:
		first := n.Graph.Entry[0]
		n.Graph.Walk(func(inner *ir.Node) {
			if ir.IsGenerated(first) && scripted(inner) {
				first = inner.ID
			}
		})
		example := engine.Instance("").Child(n.ID).Child(first)
		return fmt.Sprintf("is a subgraph: name a node inside it, as in %q", example)
	}
	return fmt.Sprintf("is a %s node and runs as it is written", n.Type)
}

// unknownKey refuses a key that names no node, and suggests one that does.
func unknownKey(g *ir.Graph, key string) error {
	var paths, ids []string
	var collect func(*ir.Graph, engine.Instance)
	collect = func(g *ir.Graph, owner engine.Instance) {
		for _, n := range g.Nodes {
			if n.Graph != nil {
				collect(n.Graph, owner.Child(n.ID))
			} else if scripted(n) {
				paths = append(paths, string(owner.Child(n.ID).Authored()))
				ids = append(ids, n.ID)
			}
		}
	}
	collect(g, "")
	bare := string(engine.Instance(key).Plain())
	hint := ""
	if slices.Contains(paths, bare) {
		hint = fmt.Sprintf("; did you mean %q? An index goes after every node that has forEach, and no other", bare)
	} else if nearest := ir.Nearest(bare, append(ids, paths...)); nearest != "" {
		hint = fmt.Sprintf("; did you mean %q?", nearest)
	} else if len(paths) > 0 && len(paths) <= 12 {
		hint = "; these take replies: " + strings.Join(paths, ", ")
	}
	return invalid("the replies name %q, which is no node of %q%s", key, g.Name, hint)
}
