package machine

// This file gives whatever reads the state all of each stream that it reads, or
// else a failure. See streams.go.

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A reading is the state as one reader gets it.
type reading struct {
	view state.Value
	// printed holds the bytes of each stream in view, which differ from its text where they are not UTF-8.
	printed map[state.Value]string
}

// exactly is like [state.Value.Display], but gives a stream byte for byte.
func (r reading) exactly(v state.Value) string {
	if bytes, isStream := r.printed[v]; isStream {
		return bytes
	}
	return v.Display()
}

// read returns view with all that paths lead to made whole, for a reader in the graph s.
// The failure has a sentence that lacks its subject, which is the reader.
func (m *Machine) read(s *scope, view state.Value, paths []state.Path) (reading, *event.Failure) {
	return m.run.read(view, paths, m.limits(s).MaxStateBytes, m.ReadFile)
}

// read is like [Machine.read], for streams of limit bytes in all.
func (r *Run) read(view state.Value, paths []state.Path, limit int, files FileReader) (reading, *event.Failure) {
	if len(paths) == 0 || r.standIns == nil && !slices.ContainsFunc(paths, namesPreview) {
		return reading{view: view}, nil
	}
	// The first pass only looks, so that nothing is loaded in vain and a failure can say how much is needed.
	var met []state.Value
	found := map[state.Value]standIn{}
	r.replaceStandIns(view, paths, func(text state.Value, in standIn) state.Value {
		if _, twice := found[text]; !twice {
			found[text] = in
			met = append(met, text)
		}
		return text
	})
	var total int64
	var largest standIn
	for _, text := range met {
		switch in := found[text]; {
		case r.cutSince(in) > 0:
		case in.isLost(files):
			return reading{}, in.lost()
		case !in.reference:
			total += in.Bytes
			if in.Bytes > largest.Bytes {
				largest = in
			}
		}
	}
	if total > int64(limit) {
		return reading{}, event.Failf(event.CodeMaxStateBytes, "reads %d bytes that commands printed, over maxStateBytes (%d); "+
			"the %s of %q takes %d", total, limit, largest.Name, largest.command, largest.Bytes)
	}

	result := reading{printed: map[state.Value]string{}}
	whole := map[state.Value]state.Value{}
	for _, text := range met {
		printed, err := r.load(text.Text(), found[text], files)
		if err != nil {
			in := found[text]
			return reading{}, event.Failf(event.CodeStreamLost, "reads the %s of %q, whose file cannot be used: %v; %s",
				in.Name, in.command, err, in.remedy())
		}
		whole[text] = state.String(printed)
		result.printed[whole[text]] = printed
	}
	result.view = r.replaceStandIns(view, paths, func(text state.Value, _ standIn) state.Value { return whole[text] })
	return result, nil
}

// withSubject returns the failure of [Machine.read] with its subject.
func withSubject(f *event.Failure, format string, args ...any) *event.Failure {
	return event.Failf(f.Code, "%s %s", fmt.Sprintf(format, args...), f.Message)
}

// load returns what a reader gets for the text of a stand-in.
func (r *Run) load(text string, in standIn, files FileReader) (string, error) {
	if in.reference {
		return text, nil
	}
	switch limit := r.cutSince(in); {
	case limit > 0 && in.File == "":
		return clip.Shorten(text, clip.Gap(in.Bytes, ""), limit), nil
	case limit > 0:
		half := int64(limit / 2)
		head, err1 := files(in.File, 0, half)
		tail, err2 := files(in.File, in.Bytes-half, half)
		gap := clip.Gap(in.Bytes, "")
		return clip.Shorten(head+gap+tail, gap, limit), cmp.Or(err1, err2)
	}
	printed, err := files(in.File, 0, in.Bytes)
	if err == nil && StreamFile(printed) != in.File {
		err = errors.New("it has been changed")
	}
	return r.relocated(printed, in.artifacts), err
}

// relocated does for a text from outside the state what [Run.relocate] has done for the
// state since the artifacts were in the folder old.
func (r *Run) relocated(text, old string) string {
	if old == "" || old == r.artifacts {
		return text
	}
	return strings.ReplaceAll(text, old+"/", r.artifacts+"/")
}

// cutSince returns the response.maxBytes with which a change of graph has accepted
// the cut of a stream, or 0.
func (r *Run) cutSince(in standIn) int {
	var n *ir.Node
	g := r.Graph
	for _, level := range in.command.Segments() {
		if g == nil || g.Node(level.ID) == nil {
			return 0
		}
		n = g.Node(level.ID)
		g = n.Graph
	}
	if n.Type != ir.CommandNode || !in.reference && in.Bytes > 0 && in.Bytes <= int64(n.Response.MaxBytes) {
		return 0
	}
	return n.Response.MaxBytes
}

// isLost reports whether only the two ends of the stream were kept.
func (in standIn) isLost(files FileReader) bool {
	if !in.reference {
		return in.File == ""
	}
	const ending = "\"truncated\": true\n}"
	size := int64(len(ending))
	found, _ := files(in.File, in.Bytes-size, size) // a reader finds out for itself that an artifact is gone
	return found == ending
}

func (in standIn) lost() *event.Failure {
	size := ""
	if in.Bytes > 0 && !in.reference {
		size = fmt.Sprintf(" (%d bytes)", in.Bytes)
	}
	why := ""
	if in.Bytes > bounds.KeptStreamBytes && !in.reference {
		why = fmt.Sprintf("; a stream of over %d MiB is kept only if it fits in maxStateBytes", bounds.KeptStreamBytes>>20)
	}
	return event.Failf(event.CodeStreamLost, "reads the %s of %q%s, of which only the start and the end were kept%s; %s",
		in.Name, in.command, size, why, in.remedy())
}

func (in standIn) remedy() string {
	return fmt.Sprintf("fork the run at step %d to run the command again, "+
		"or give it a response.maxBytes to make do with the start and the end", in.step)
}

// replaceStandIns returns v with each stand-in that paths lead to replaced. Wherever they
// lead to the truncated of an output, that says whether a reader would get a stream cut.
func (r *Run) replaceStandIns(
	v state.Value, paths []state.Path, replace func(state.Value, standIn) state.Value,
) state.Value {
	all := slices.ContainsFunc(paths, func(p state.Path) bool { return len(p) == 0 })
	if in, found := r.standIn(v); found && all {
		return replace(v, in)
	}
	result := v
	for key, below := range membersRead(v, paths, all) {
		old := v.Lookup(state.Path{key})
		var member state.Value
		switch {
		case key == "truncated" && old.Bool():
			member = state.Bool(r.isCutForReaders(v))
		case key == "preview" && !all && v.Get("kind").Text() == "artifact":
			member = markedPreview(v)
		default:
			member = r.replaceStandIns(old, below, replace)
		}
		if member != old {
			result = withMember(result, key, member)
		}
	}
	return result
}

func (r *Run) standIn(v state.Value) (standIn, bool) {
	if v.Kind() != state.StringKind || r.standIns == nil {
		return standIn{}, false
	}
	in, found := r.standIns[r.standInKey(v.Text())]
	return in, found
}

// isCutForReaders reports whether an object that says it is truncated is so even once its streams are put back.
func (r *Run) isCutForReaders(output state.Value) bool {
	cut := true
	for _, name := range StreamNames {
		in, found := r.standIn(output.Get(name))
		if found && (in.Truncated || in.File == "" || r.cutSince(in) > 0) {
			return true
		}
		cut = cut && !found
	}
	return cut
}

// membersRead yields the key of each member or item of v that paths lead into, with what is
// left of those paths. If all is true, one of them ends at v.
func membersRead(v state.Value, paths []state.Path, all bool) iter.Seq2[string, []state.Path] {
	var keys []string
	below := map[string][]state.Path{}
	switch {
	case !all:
		for _, p := range paths {
			if below[p[0]] == nil {
				keys = append(keys, p[0])
			}
			below[p[0]] = append(below[p[0]], p[1:])
		}
	case v.Kind() == state.ListKind:
		for i := range v.Len() {
			keys = append(keys, strconv.Itoa(i))
		}
	default:
		keys = v.Keys()
	}
	return func(yield func(string, []state.Path) bool) {
		for _, key := range keys {
			rest := below[key]
			if all {
				rest = []state.Path{nil}
			}
			if !yield(key, rest) {
				return
			}
		}
	}
}

// withMember is like [state.Value.With], and takes a list and an index too.
func withMember(v state.Value, key string, member state.Value) state.Value {
	if v.Kind() != state.ListKind {
		return v.With(key, member)
	}
	items := make([]state.Value, v.Len())
	for i, item := range v.Items() {
		items[i] = item
	}
	index, _ := strconv.Atoi(key) // it has been looked up
	items[index] = member
	return state.List(items...)
}

func namesPreview(p state.Path) bool { return len(p) > 0 && p[len(p)-1] == "preview" }

// markedPreview returns the preview of an artifact for a reader that does not see the rest of the reference.
func markedPreview(reference state.Value) state.Value {
	preview := reference.Get("preview")
	size := reference.Get("bytes").Int()
	if preview.Kind() != state.StringKind || len(preview.Text()) >= size {
		return preview
	}
	return state.String(preview.Text() + clip.Gap(int64(size), ""))
}

// A router follows the routes of a run, whose conditions may read streams from files.
type router struct {
	run   *Run
	files FileReader
}

func (m *Machine) router() router { return router{m.run, m.ReadFile} }

// follow returns the way that a route of the graph s takes in the state v.
func (x router) follow(s *scope, route *ir.Route, v state.Value) (event.RouteTaken, error) {
	for i, c := range route.Cases {
		read, failure := x.run.read(v, c.Contents, x.run.limitsOf(s).MaxStateBytes, x.files)
		if failure != nil {
			return event.RouteTaken{}, withSubject(failure, "its condition")
		}
		if ok, err := c.When.Eval(read.view); ok || err != nil {
			return event.RouteTaken{From: route.From, Case: i, To: c.To}, err
		}
	}
	return event.RouteTaken{From: route.From, Case: event.DefaultCase, To: route.Default}, nil
}

// complete ends a run whose graph has finished. The event holds the result if the state has only part of it.
func (m *Machine) complete() {
	root := m.run.root
	e := event.Event{Type: event.RunEnded, Status: event.Completed}
	if m.run.standIns != nil {
		result := project(root.graph, m.run.State())
		read, failure := m.read(root, result, []state.Path{nil})
		if failure != nil {
			m.end(event.Failed, withSubject(failure, "the graph's result"))
			return
		}
		if read.view != result {
			e.Output = read.view
		}
	}
	m.emit(e)
	m.out.Sync = true
}

// A wholeResult is the Output of the latest RunEnded event, and where the artifacts were then.
type wholeResult struct {
	value     state.Value
	artifacts string
}

// wholeResult returns the result of a completed run if the state has only part of it, and else nothing.
func (r *Run) wholeResult() state.Value {
	if r.Status != event.Completed {
		return state.Value{}
	}
	return r.result.value.MapText(func(text string) string { return r.relocated(text, r.result.artifacts) })
}
