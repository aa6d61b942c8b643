package work

// This file names a piece of work by what it is given.

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
)

// Digest returns a SHA-256, in hex, which is equal for two attempts only if they are given
// the same. artifacts is the run's artifact folder, and thread is the part of an agent's
// conversation that comes from earlier attempts.
//
// The run's id, the place of its artifacts, the instance, and the node's retry and
// limits do not count. Nor does what an attempt finds for itself, in files or in the
// environment of the process.
func (w *Work) Digest(artifacts, thread string) string {
	hash := sha256.New()
	// Each list and each text comes after its length, so that none can pass for a part of another.
	add := func(texts ...string) {
		fmt.Fprintf(hash, "%d;", len(texts))
		for _, text := range texts {
			pieces := []string{text}
			if artifacts != "" {
				pieces = strings.Split(text, artifacts+"/")
			}
			fmt.Fprintf(hash, "%d;", len(pieces))
			for _, piece := range pieces {
				fmt.Fprintf(hash, "%d:", len(piece))
				_, _ = io.WriteString(hash, piece) // a hash takes all
			}
		}
	}

	n := w.Node
	add(string(n.Type), w.Dir, w.Cwd)
	switch n.Type {
	case ir.AgentNode:
		add(w.Prompt, w.System, thread, w.Model, n.Thinking, n.Doc.Get("response").Get("schema").String())
		add(n.Tools...)
		for _, loads := range []bool{n.LoadExtensions, n.LoadSkills, n.LoadPromptTemplates, n.IncludeContextFiles} {
			add(strconv.FormatBool(loads))
		}
		if len(w.Images) > 0 {
			add(w.Images...)
		}
	case ir.CommandNode:
		add(w.Argv...)
		add(w.Env...)
		add(w.Stdin)
	default:
		add(n.Function, n.Source, w.Args.String())
	}
	if n.Workspace != nil && w.Workspace != nil {
		add(n.Workspace.Mode, strconv.FormatBool(w.Workspace.Scope == nil))
		add(w.Workspace.Scope...)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
