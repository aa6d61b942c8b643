package pitest

// This file says what the scripted model answers.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Rule scripts the conversations whose prompt contains Match.
//
// A request is answered by the first rule that matches its newest user message.
// Failing that, an earlier message's rule goes on while it has turns left, so
// one rule can script a correction too. Rules with an empty Match come last.
// A request that no rule fits gets HTTP 400.
type Rule struct {
	Match string `json:"match,omitzero"`
	// Turns are the replies that follow the matched message. The position in the
	// conversation picks one, so conversations may share a rule. The last repeats.
	Turns []Turn `json:"turns"`
	// Times, if set, retires the rule after so many requests. Put a second rule
	// after it to script a retry, or the next round of a loop.
	Times int `json:"times,omitzero"`
	// Func, if set, is used instead of Turns. It is called from many goroutines.
	Func func(Request) Turn `json:"-"`
}

// A Turn is one reply of the model.
type Turn struct {
	Text  string `json:"text,omitzero"`
	Echo  bool   `json:"echo,omitzero"` // the text is the request's prompt
	Calls []Call `json:"calls,omitempty"`

	// Input and Output are the tokens reported: 10 and 5 if both are zero.
	// See [InputPrice] for their cost.
	Input  int `json:"input,omitzero"`
	Output int `json:"output,omitzero"`

	// Model, if set, is the model that the reply says it is from, as a router's does.
	Model string `json:"model,omitzero"`

	// DelayMs is a wait before the reply starts.
	DelayMs int `json:"delayMs,omitzero"`
	// Hold stalls the reply after its text until [Server.Release] is called with
	// this name, or the client leaves.
	Hold string `json:"hold,omitzero"`

	// Status, if set, is an HTTP error to answer with, and Error its message.
	Status int    `json:"status,omitzero"`
	Error  string `json:"error,omitzero"`
	Cut    bool   `json:"cut,omitzero"`    // the stream stops after the text
	Length bool   `json:"length,omitzero"` // the reply ends at the output limit
	Flood  bool   `json:"flood,omitzero"`  // the text repeats until the client leaves
}

// A Call is a tool call.
type Call struct {
	Name string         `json:"name"`
	Args jsontext.Value `json:"args"`
}

// On returns the rule that answers prompts containing match with turns.
func On(match string, turns ...Turn) Rule { return Rule{Match: match, Turns: turns} }

// Say returns a turn that ends the conversation with text.
func Say(text string) Turn { return Turn{Text: text} }

// Use returns a turn that calls a tool with arguments written in JSON.
func Use(tool, args string) Turn { return Turn{Calls: []Call{{tool, jsontext.Value(args)}}} }

// Bash returns a turn that runs a shell command.
func Bash(command string) Turn {
	quoted, _ := jsontext.AppendQuote(nil, command) // invalid UTF-8 is replaced
	return Use("bash", `{"command":`+string(quoted)+`}`)
}

// Parse reads rules from JSON, such as
//
//	[{"match": "Review", "times": 1, "turns": [{"status": 500, "error": "overloaded"}]},
//	 {"match": "Review", "turns": [{"calls": [{"name": "read", "args": {"path": "a.go"}}]}, {"text": "fine"}]},
//	 {"turns": [{"echo": true}]}]
func Parse(data []byte) ([]Rule, error) {
	var rules []Rule
	if err := json.Unmarshal(data, &rules, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("model script: %w", err)
	}
	if i := slices.IndexFunc(rules, func(r Rule) bool { return len(r.Turns) == 0 }); i >= 0 {
		return nil, fmt.Errorf("model script: rule %d has no turns", i+1)
	}
	return rules, nil
}

// choose returns the index of the rule for a conversation, or -1, and how many
// replies have followed the message that it matched.
func choose(rules []Rule, messages []Message) (rule, position int) {
	replies, newest := 0, -1
	for _, m := range slices.Backward(messages) {
		switch m.Role {
		case "assistant":
			replies++
		case "user":
			i := slices.IndexFunc(rules, func(r Rule) bool {
				return r.Match != "" && strings.Contains(m.Text, r.Match) && (newest < 0 || replies < len(r.Turns))
			})
			if i >= 0 {
				return i, replies
			}
			if newest < 0 {
				newest = replies
			}
		}
	}
	return slices.IndexFunc(rules, func(r Rule) bool { return r.Match == "" }), max(newest, 0)
}
