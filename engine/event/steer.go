package event

// This file defines a message for an agent that is at work.

// MaxSteerBytes bounds the text of a [Steer].
const MaxSteerBytes = 64 << 10

// A Steer is a message that is sent to an agent while it works.
type Steer struct {
	// ID, if set, makes it safe to send the message again: an agent takes each id once.
	ID   string `json:"id,omitzero"`
	Text string `json:"text"`
	// By says who sent it, for the audit.
	By string `json:"by,omitzero"`
	// Read is set by the run, once the model has answered a request that held the message.
	Read bool `json:"read,omitzero"`
}
