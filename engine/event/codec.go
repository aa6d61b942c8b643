package event

// This file turns events into JSON, and back.

import (
	"cmp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine/state"
)

var encoding = json.JoinOptions(
	json.Deterministic(true),
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
)

// DecodeEvent sets e to the event in data, and keeps no reference to data.
func DecodeEvent(data []byte, e *Event) error {
	*e = Event{}
	return json.Unmarshal(data, e, encoding)
}

// AppendEvent appends e as one line's worth of JSON, with no newline.
//
// It gives what json.Marshal would, and a test holds it to that for every field. Most fields of an event
// are empty, and to find that out by reflection would take longer than all the rest of a quick step.
func AppendEvent(dst []byte, e *Event) ([]byte, error) {
	w := &writer{buf: append(dst, '{')}
	w.name("type").quote(string(e.Type))
	w.name("time").digits(int64(e.Time))
	w.text("instance", string(e.Instance))
	w.number("step", int64(e.Step))
	w.texts("nodes", e.Nodes)
	w.routes(e.Routes)
	w.marshal("joins", len(e.Joins) > 0, &e.Joins)
	w.texts("next", e.Next)
	w.marshal("arrived", len(e.Arrived) > 0, e.Arrived)
	w.number("visit", int64(e.Visit))
	w.number("attempt", int64(e.Attempt))
	w.number("items", int64(e.Items))
	w.marshal("request", e.Request != nil, e.Request)
	w.marshal("conversation", e.Conversation != nil, e.Conversation)
	w.marshal("gate", e.Gate != nil, e.Gate)
	w.marshal("usage", e.Usage != nil, e.Usage)
	w.writes(e.Writes)
	w.value("output", e.Output)
	w.marshal("streams", len(e.Streams) > 0, &e.Streams)
	w.texts("tools", e.Tools)
	w.text("model", e.Model)
	w.value("changes", e.Changes)
	w.text("by", e.By)
	w.marshal("recall", e.Recall != nil, e.Recall)
	w.marshal("basis", e.Basis != nil, e.Basis)
	w.marshal("tree", e.Tree != nil, e.Tree)
	w.marshal("error", e.Error != nil, e.Error)
	w.text("then", string(e.Then))
	w.number("retryAt", int64(e.RetryAt))
	w.marshal("kept", e.Kept, true)
	w.text("followUp", e.FollowUp)
	w.marshal("steer", e.Steer != nil, e.Steer)
	w.number("told", int64(e.Told))
	w.text("to", string(e.To))
	w.number("sleptMs", e.SleptMs)
	w.text("status", string(e.Status))
	w.marshal("handedOver", e.HandedOver, true)
	w.marshal("setup", e.Setup != nil, e.Setup)
	w.marshal("flagged", e.Flagged, true)
	return append(w.buf, '}'), w.err
}

// A writer appends the members of JSON objects. Its methods that take a name and a value leave out an empty one.
type writer struct {
	buf []byte
	err error // the first
}

// separate appends a comma, unless an object or a list has just begun.
func (w *writer) separate() {
	if last := w.buf[len(w.buf)-1]; last != '{' && last != '[' {
		w.put(',')
	}
}

func (w *writer) name(name string) *writer {
	w.separate()
	w.put('"')
	w.buf = append(w.buf, name...)
	w.buf = append(w.buf, '"', ':')
	return w
}

func (w *writer) put(c byte)     { w.buf = append(w.buf, c) }
func (w *writer) digits(n int64) { w.buf = strconv.AppendInt(w.buf, n, 10) }

func (w *writer) quote(s string) {
	w.buf, _ = jsontext.AppendQuote(w.buf, s) // the error says that it has replaced invalid UTF-8, as we want
}

func (w *writer) text(name, s string) {
	if s != "" {
		w.name(name).quote(s)
	}
}

func (w *writer) number(name string, n int64) {
	if n != 0 {
		w.name(name).digits(n)
	}
}

func (w *writer) value(name string, v state.Value) {
	if v.Exists() {
		w.name(name)
		w.buf = v.AppendJSON(w.buf)
	}
}

// marshal leaves a value to the library, if it is present.
func (w *writer) marshal(name string, present bool, v any) {
	if present {
		data, err := json.Marshal(v, encoding)
		w.name(name)
		w.buf = append(w.buf, data...)
		w.err = cmp.Or(w.err, err)
	}
}

// list appends a list of so many items, each by a call of item.
func (w *writer) list(name string, length int, item func(i int)) {
	if length == 0 {
		return
	}
	w.name(name).put('[')
	for i := range length {
		w.separate()
		item(i)
	}
	w.put(']')
}

func (w *writer) texts(name string, texts []string) {
	w.list(name, len(texts), func(i int) { w.quote(texts[i]) })
}

func (w *writer) routes(routes []RouteTaken) {
	w.list("routes", len(routes), func(i int) {
		w.put('{')
		w.name("from").quote(routes[i].From)
		w.name("case").digits(int64(routes[i].Case))
		w.texts("to", routes[i].To)
		w.put('}')
	})
}

func (w *writer) writes(writes []Write) {
	w.list("writes", len(writes), func(i int) {
		w.put('{')
		w.name("path").quote(writes[i].Path.String())
		w.text("mode", string(writes[i].Mode))
		w.value("value", writes[i].Value)
		w.text("from", writes[i].From.String())
		w.put('}')
	})
}
