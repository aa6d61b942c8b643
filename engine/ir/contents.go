package ir

// This file says of which paths a node or a condition needs the contents.

import "github.com/pi-graph/pigraph/engine/state"

// contentsOf returns [Node.Contents].
func contentsOf(n *Node) []state.Path {
	all := templatePaths(n)
	if n.Type == AgentNode {
		all = append(all, n.Reads...)
	}
	if n.Context.MessagesPath != nil {
		all = append(all, n.Context.MessagesPath)
	}
	if n.Graph == nil || n.Graph.InputSchema != nil {
		for _, arg := range n.Args {
			all = append(all, arg.Path)
		}
	}
	return all
}

// comparedPaths returns [Case.Contents].
func comparedPaths(when *state.Condition) (all []state.Path) {
	for _, c := range comparisonsIn(when) {
		// Whether a stream was cut is itself a matter of its contents.
		asksIfCut := len(c.Path) > 0 && c.Path[len(c.Path)-1] == "truncated"
		if asksIfCut || c.Op != "exists" && c.Op != "truthy" {
			all = append(all, c.Paths()...)
		}
	}
	return all
}
