// Package control is the socket of a live run. Through it another process
// gives the run its orders, and reads the output of attempts that are still
// running, which no journal holds.
//
// The process that holds a run has a [Server], which passes orders on to the
// run's [engine.Control]. Any other process of the same user is a [Client].
// Package journal makes both, and puts the socket beside the run's log.
//
// A connection carries three JSON objects: the server's greeting, one request,
// and its reply. A client sends nothing until it is greeted. So a process that
// is suspended cannot wake up to an order whose sender has given up.
package control

import (
	"io"
	"net"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
)

// CodeVersion refuses a request to a process of a release that speaks another protocol.
const CodeVersion = "CONTROL_VERSION"

const (
	// protocol is in the greeting. Raise it with any change that an older side would get wrong.
	// A new kind of request needs none, since a server refuses those that it does not know.
	protocol = 1
	// patience is how long either side waits for the other to read or write a message.
	patience = 2 * time.Second
	// maxRequest bounds what a server reads from one client, in bytes.
	maxRequest = 64 << 20
)

type greeting struct {
	Protocol int `json:"protocol"`
}

// The kinds of request.
const (
	answerRequest     = "answer"
	cancelRequest     = "cancel"
	steerRequest      = "steer"
	cancelNodeRequest = "cancelNode"
	handOverRequest   = "handOver"
	streamsRequest    = "streams"
)

type request struct {
	Kind     string          `json:"kind"`
	Answers  []engine.Answer `json:"answers,omitempty"`
	Steer    engine.Steer    `json:"steer,omitzero"`
	By       string          `json:"by,omitzero"`
	Instance engine.Instance `json:"instance,omitzero"`
}

type reply struct {
	Error   *engine.Failure            `json:"error,omitzero"`
	Streams map[engine.Instance]Stream `json:"streams,omitempty"`
}

// A wire is one end of a connection.
type wire struct {
	conn net.Conn
	in   *jsontext.Decoder
}

// newWire returns a wire that reads the other end's messages from in.
func newWire(conn net.Conn, in io.Reader) wire { return wire{conn, jsontext.NewDecoder(in)} }

// send writes a message. What commands print and people type need not be UTF-8,
// and such bytes become U+FFFD, as they do in a run's state.
func (w wire) send(message any) error {
	if err := w.conn.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	data, err := json.Marshal(message, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = w.conn.Write(data)
	return err
}

// receive reads a message, which must come within the given time.
func (w wire) receive(message any, within time.Duration) error {
	if err := w.conn.SetReadDeadline(time.Now().Add(within)); err != nil {
		return err
	}
	return json.UnmarshalDecode(w.in, message)
}
