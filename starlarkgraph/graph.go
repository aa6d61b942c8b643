package starlarkgraph

// This file gathers the nodes of a graph, and notices what no graph took.

import (
	"cmp"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// graph makes the part, with its fields in the order of the schema.
func (b *building) graph() error {
	docs := map[string]state.Value{"schemaVersion": state.Int(2)}
	var listed []*part
	for _, a := range b.origin.args {
		var made piece
		var err error
		if a.field == "nodes" {
			listed, err = b.listedNodes(a.value)
			err = b.blame(a, err)
		} else {
			made, err = b.convert(a, b.maker.shapes[a.field])
		}
		if err != nil {
			return err
		}
		docs[a.field] = made.doc
		b.origin.hold(a.field, made.origin)
	}
	if !docs["entry"].Exists() && len(b.in.mistakes) == 0 {
		return b.maker.faultf(nil, "missing entry; write entry = the node that runs first")
	}
	var nodes state.Builder
	made := &origin{}
	for _, n := range b.gather(listed) {
		nodes.Add(n.id, n.doc)
		made.hold(n.id, n.origin)
	}
	docs["nodes"] = nodes.Object()
	b.origin.hold("nodes", made)

	var fields state.Builder
	for _, field := range definition("graph").fields() {
		fields.Add(field, docs[field])
	}
	b.doc = fields.Object()
	if b.doc.Size() > state.MaxFileBytes {
		return errTooLarge
	}
	return nil
}

// listedNodes reads the nodes keyword: a list of nodes, or a dict by id as in the JSON.
func (b *building) listedNodes(v starlark.Value) (listed []*part, err error) {
	byID, ok := v.(*starlark.Dict)
	if !ok {
		err = b.flatten(v, 0, func(item starlark.Value) error {
			n, ok := item.(*part)
			if !ok || n.kind != "node" {
				return mismatch(item, "node")
			}
			listed = append(listed, n)
			return nil
		})
		return listed, err
	}
	for key, value := range byID.Entries() {
		id, err := keyOf(key)
		if err != nil {
			return nil, err
		}
		made, err := b.converter.piece(value, definition("node"), 0)
		if err != nil {
			return nil, err
		}
		n, ok := value.(*part)
		if !ok {
			n = &part{piece: made, id: id, serial: b.serial}
		} else if n.id != id {
			return nil, fmt.Errorf("the key %q holds the node %q; give the nodes as a list", id, n.id)
		}
		listed = append(listed, n)
	}
	return listed, nil
}

// gather returns the listed nodes and all that are mentioned, in the order in
// which they were built, unless the list has them all and so gives the order.
func (b *building) gather(listed []*part) (nodes []*part) {
	seen := map[*part]bool{}
	add := func(more []*part) {
		for _, n := range more {
			b.work++
			if !seen[n] {
				seen[n] = true
				n.used = true
				nodes = append(nodes, n)
			}
		}
	}
	add(listed)
	count := len(nodes)
	add(b.nodes)
	for i := 0; i < len(nodes); i++ { //nolint:intrange // nodes grows
		add(nodes[i].mentions)
	}
	if len(nodes) > count {
		slices.SortStableFunc(nodes, func(x, y *part) int { return cmp.Compare(x.serial, y.serial) })
	}
	byID := make(map[string]*part, len(nodes))
	return slices.DeleteFunc(nodes, func(n *part) bool {
		first, taken := byID[n.id]
		if taken {
			b.duplicate(first, n)
		} else {
			byID[n.id] = n
		}
		return taken
	})
}

func (b *building) duplicate(first, second *part) {
	if len(b.in.mistakes) >= maxFindings {
		return
	}
	stackOf := func(n *part) starlark.CallStack {
		if n.maker == nil { // written as a dict
			return b.origin.stack
		}
		return n.origin.stack
	}
	f := faultf(codeDuplicate,
		"the node id %q is used twice; give each node its own id, or use one node in both places",
		second.id)
	d := b.in.diagnostic(f, stackOf(second))
	at, callers := b.in.place(stackOf(first), nil)
	d.Path = "nodes." + second.id
	d.Notes = slices.Concat(d.Notes, []ir.Note{{Message: "it is first used here", Position: at}}, callers)
	b.in.mistakes = append(b.in.mistakes, d)
}

// track remembers a part that should end up in a graph. What a loaded file
// builds by itself is there to be chosen from, and is left out.
func (in *Interpreter) track(p *part) {
	if p.kind != "node" && p.kind != "edge" && p.kind != "route" && p.kind != "graph" {
		return
	}
	stack := p.origin.stack
	isFile := func(f starlark.CallFrame) bool { return f.Name == "<toplevel>" }
	if isFile(stack[0]) && !slices.ContainsFunc(stack[1:], isFile) {
		in.built = append(in.built, p)
	}
}

func (in *Interpreter) unused() (warnings ir.Diagnostics) {
	for _, p := range in.built {
		if p.used || p.kind == "graph" || len(warnings) == maxFindings {
			continue
		}
		f := faultf(codeUnusedFlow, "this %[1]s is built but never used; add it to the graph's %[1]ss = [...]", p.kind)
		if p.kind == "node" {
			f = faultf(codeUnusedNode,
				"node %q is built but never used; mention its value in entry, an edge or a route, "+
					"or add it to nodes = [...]", p.id)
		}
		d := in.diagnostic(f, p.origin.stack)
		d.Level = ir.Warning
		warnings = append(warnings, d)
	}
	return warnings
}
