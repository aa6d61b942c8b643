package mirror

// This file converts the references to artifacts in a checkpoint.

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// replaceHashes changes how the messages of shared channels identify an artifact.
//
// A compact message has the hash of the output that it stands for. In a mirror,
// that of an artifact covers the whole reference. The engine leaves out the
// reference's uri, so that the hash still holds in a fork or a folder that has moved.
func replaceHashes(c *event.Checkpoint, oldHash, newHash func(state.Value) string) {
	hashes := map[string]string{}
	for _, reference := range artifactsIn(c) {
		hashes[oldHash(reference)] = newHash(reference)
	}
	if len(hashes) > 0 {
		mapText(c, func(text string) string { return cmp.Or(hashes[text], text) })
	}
}

// sharesArtifacts reports whether a message in a run of g can stand for an artifact.
// Few graphs allow that, and the others need no search of their state.
func sharesArtifacts(g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Response.Artifact && n.Context.Captures() })
}

// followArtifacts makes the references to the run's artifacts name dir, if the files have been copied there.
func followArtifacts(c *event.Checkpoint, dir string) {
	for _, reference := range artifactsIn(c) {
		uri := reference.Get("uri").Text()
		oldDir := filepath.Dir(uri)
		// The input may refer to an artifact of another run, which has a folder of another name.
		if !filepath.IsAbs(uri) || oldDir == dir || filepath.Base(oldDir) != filepath.Base(dir) {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, filepath.Base(uri))); err == nil {
			mapText(c, strings.NewReplacer(oldDir+"/", dir+"/").Replace)
			return
		}
	}
}

// artifactsIn returns the references to artifacts in the state, and in the writes that have not committed.
func artifactsIn(c *event.Checkpoint) []state.Value {
	references := appendArtifacts(nil, c.State)
	for _, task := range c.Tasks {
		for _, w := range task.Writes {
			references = appendArtifacts(references, w.Value)
		}
	}
	return references
}

func appendArtifacts(references []state.Value, v state.Value) []state.Value {
	if v.Get("kind").Text() == "artifact" {
		return append(references, v)
	}
	for _, member := range v.Members() {
		references = appendArtifacts(references, member)
	}
	for _, item := range v.Items() {
		references = appendArtifacts(references, item)
	}
	return references
}

// mapText rewrites the strings in all values of a checkpoint.
func mapText(c *event.Checkpoint, rewrite func(string) string) {
	c.State = c.State.MapText(rewrite)
	for i := range c.Tasks {
		task := &c.Tasks[i]
		task.Output = task.Output.MapText(rewrite)
		task.Writes = slices.Clone(task.Writes) // a run shares them with its checkpoint
		for j, w := range task.Writes {
			task.Writes[j].Value = w.Value.MapText(rewrite)
		}
	}
}
