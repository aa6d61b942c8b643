package reuse

// This file works out from a run's marks which states of the working tree its results belong to.

import (
	"cmp"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
)

// A timeline follows the working tree through a run. Between two marks the tree either rests, or is in a
// stretch in which work can change it. What changes while it rests is somebody else's doing, and cuts
// all that came before off from all that follows.
type timeline struct {
	tree     string // at the last mark
	changing bool
	// stretch has what could change the tree in the stretch under way.
	stretch []*result
	// inPlace has the effects that are in place in the tree of the last mark.
	inPlace []*result
	// unedited has the results that no edit has followed yet.
	unedited []*result
}

// add takes in a result that has just come. mutates is true if it could have changed the tree.
func (t *timeline) add(r *result, mutates bool, recall *event.Recall) {
	reused := recall != nil && recall.Reused
	switch {
	case reused && r.Kind == effect && !t.changing:
		t.rest(recall.Tree)
		t.stretch = []*result{r}
		t.close(recall.Tree, recall.Edit)
	case reused && recall.Edit != "" && r.Kind != effect: // it came before an edit of an earlier run
		r.Edit = recall.Edit
	case mutates && (!reused || r.Kind == effect):
		t.stretch = append(t.stretch, r)
	default:
		t.unedited = append(t.unedited, r)
	}
}

// mark takes in the state of the tree. name is for the stretch that this ends.
func (t *timeline) mark(m event.TreeMark, name string) {
	switch {
	case !t.changing:
		t.rest(m.ID)
	case m.ID == "" || t.tree == "":
		t.end()
		t.close(m.ID, "")
	case m.ID == t.tree:
		t.close(m.ID, "")
	default:
		t.close(m.ID, name)
	}
	t.changing = m.Changing
}

// rest takes in the state of a tree that the run has not touched since the last mark.
func (t *timeline) rest(tree string) {
	if tree != t.tree || tree == "" {
		t.end()
	}
	t.tree = tree
	t.stretch = nil
}

// close ends a stretch. edit is its name if it has changed the tree, and else empty.
func (t *timeline) close(tree, edit string) {
	if edit != "" {
		for _, r := range t.unedited {
			r.Edit = cmp.Or(r.Edit, edit)
		}
		t.unedited = nil
	}
	// If a command that runs every time was at work too, the change may be its own.
	shared := slices.ContainsFunc(t.stretch, func(r *result) bool { return r.Kind != effect })
	for _, r := range t.stretch {
		if r.Kind == effect {
			r.Edit = edit
			r.Beside = shared
			t.inPlace = append(t.inPlace, r)
			continue
		}
		t.unedited = append(t.unedited, r)
	}
	t.stretch = nil
	t.tree = tree
}

// interrupt is called when an execution begins. A crash may have left a stretch without its end.
func (t *timeline) interrupt() {
	t.stretch = nil
	t.changing = false
}

// end says that nothing which came so far has to do with a later state of the tree.
func (t *timeline) end() {
	for _, r := range t.inPlace {
		r.Tree = t.tree
	}
	t.inPlace = nil
	t.unedited = nil
}
