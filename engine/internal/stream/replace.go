package stream

// This file walks the parts of a state that are read, and replaces the stand-ins in them. It also
// corrects the two members that say whether a text is whole: "truncated" and "preview".

import (
	"slices"
	"strconv"

	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/state"
)

// A replacer returns the value that takes the place of a stand-in.
type replacer func(use) state.Value

// replaceAt returns v with each stand-in replaced that lies at one of paths, or inside it.
func (r *Reader) replaceAt(v state.Value, paths []state.Path, replace replacer) state.Value {
	var keys []string
	below := map[string][]state.Path{} // what is left of the paths after each key
	for _, p := range paths {
		if len(p) == 0 {
			return r.replaceAll(v, replace)
		}
		if below[p[0]] == nil {
			keys = append(keys, p[0])
		}
		below[p[0]] = append(below[p[0]], p[1:])
	}
	result := v
	for _, key := range keys {
		old := v.Lookup(state.Path{key})
		var member state.Value
		switch {
		case key == "truncated" && old.Bool():
			member = state.Bool(r.staysTruncated(v))
		case key == "preview" && v.Get("kind").Text() == "artifact":
			member = markedPreview(v)
		default:
			member = r.replaceAt(old, below[key], replace)
		}
		if member != old {
			result = withMember(result, key, member)
		}
	}
	return result
}

// replaceAll returns v with every stand-in replaced. It returns the very same value if nothing changes.
func (r *Reader) replaceAll(v state.Value, replace replacer) state.Value {
	if in, found := r.Index.find(v, r.Artifacts); found {
		return replace(use{standIn: in, text: v})
	}
	if v.Kind() == state.ListKind {
		old := itemsOf(v)
		items := make([]state.Value, len(old))
		for i, item := range old {
			items[i] = r.replaceAll(item, replace)
		}
		if slices.Equal(items, old) {
			return v
		}
		return state.List(items...)
	}
	result := v
	for key, member := range v.Members() {
		if key == "truncated" && member.Bool() {
			result = result.With(key, state.Bool(r.staysTruncated(v)))
		} else {
			result = result.With(key, r.replaceAll(member, replace))
		}
	}
	return result
}

// staysTruncated reports whether an object that says it is truncated is still so once its streams are put back.
func (r *Reader) staysTruncated(output state.Value) bool {
	hasStandIn := false
	for _, name := range Names {
		in, found := r.Index.find(output.Get(name), r.Artifacts)
		if !found {
			continue
		}
		if in.Truncated || in.File == "" || r.acceptedCut(in) > 0 {
			return true
		}
		hasStandIn = true
	}
	return !hasStandIn // with none, it was cut by something else
}

func namesPreview(p state.Path) bool { return len(p) > 0 && p[len(p)-1] == "preview" }

// markedPreview returns the preview of an artifact with a note that it is cut, if it is. That is
// for a reader that does not see the rest of the reference, and so cannot tell.
func markedPreview(reference state.Value) state.Value {
	preview := reference.Get("preview")
	size := reference.Get("bytes").Int()
	if preview.Kind() != state.StringKind || len(preview.Text()) >= size {
		return preview
	}
	return state.String(preview.Text() + clip.Gap(int64(size), ""))
}

// withMember is like [state.Value.With], and also takes a list and one of its indexes.
func withMember(v state.Value, key string, member state.Value) state.Value {
	if v.Kind() != state.ListKind {
		return v.With(key, member)
	}
	index, _ := strconv.Atoi(key) // it has been looked up
	items := itemsOf(v)
	items[index] = member
	return state.List(items...)
}

func itemsOf(list state.Value) []state.Value {
	items := make([]state.Value, list.Len())
	for i, item := range list.Items() {
		items[i] = item
	}
	return items
}
