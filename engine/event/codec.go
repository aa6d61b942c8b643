package event

// This file turns events into JSON, and back.

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var encoding = json.JoinOptions(
	json.Deterministic(true),
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
)

// AppendEvent appends e as one line's worth of JSON, with no newline.
func AppendEvent(dst []byte, e *Event) ([]byte, error) {
	data, err := json.Marshal(e, encoding)
	return append(dst, data...), err
}

// DecodeEvent sets e to the event in data, and keeps no reference to data.
func DecodeEvent(data []byte, e *Event) error {
	*e = Event{}
	return json.Unmarshal(data, e, encoding)
}
