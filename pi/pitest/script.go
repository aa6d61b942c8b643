package pitest

// This file says what the scripted model answers.

import (
	"fmt"
	"path"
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
	// Model, if set, keeps the rule to requests for this model, such as [Model].
	Model string `json:"model,omitzero"`
	// Turns are the replies that follow the matched message. The position in the
	// conversation picks one, so conversations may share a rule. The last repeats.
	Turns []Turn `json:"turns"`
	// Times, if set, retires the rule after so many requests. Put a second rule
	// after it to script a retry, or the next round of a loop.
	Times int `json:"times,omitzero"`
	// Func, if set, is used instead of Turns. It is called from many goroutines.
	Func func(Request) Turn `json:"-"`

	// PerSecond, if set, is how many requests the rule takes in any one second.
	// The others get HTTP 429 with a retry-after header.
	PerSecond int `json:"perSecond,omitzero"`
	// Unruly throws in trouble by chance.
	Unruly Unruly `json:"unruly,omitzero"`

	recent window
}

// A Turn is one reply of the model.
type Turn struct {
	Text  string `json:"text,omitzero"`
	Echo  bool   `json:"echo,omitzero"` // the text is the request's prompt
	Calls []Call `json:"calls,omitempty"`
	// Thinking is a block of reasoning before the text.
	Thinking string `json:"thinking,omitzero"`
	// Sloppy, if set, garbles the text or the calls.
	Sloppy Habit `json:"sloppy,omitzero"`

	// First are sent in this turn's stead, one each time, the first times that its [Place] is asked for.
	First []Turn `json:"first,omitempty"`

	// Input and Output are the tokens reported: 10 and 5 if both are zero.
	// See [InputPrice] for their cost.
	Input  int `json:"input,omitzero"`
	Output int `json:"output,omitzero"`
	// CacheRead and CacheWrite are further tokens of input, read from the provider's cache and written to it.
	CacheRead  int `json:"cacheRead,omitzero"`
	CacheWrite int `json:"cacheWrite,omitzero"`

	// Billed replaces those three counts of input with what a provider with a prompt cache would
	// report: by Anthropic's rules for [MessagesModel], and else by matching prefixes. What a
	// request puts in the cache is there once its reply begins, and stays.
	Billed bool `json:"billed,omitzero"`

	// Model, if set, is the model that the reply says it is from, as a router's does.
	Model string `json:"model,omitzero"`

	// DelayMs is a wait before the reply starts.
	DelayMs int `json:"delayMs,omitzero"`
	// Hold stalls the reply after its text until [Server.Release] is called with
	// this name, or the client leaves.
	Hold string `json:"hold,omitzero"`

	// Fault, if set, names one of the [Faults] to answer with. WaitMs replaces the wait that it names.
	Fault  string `json:"fault,omitzero"`
	WaitMs int    `json:"waitMs,omitzero"`

	// Status, if set, is an HTTP error to answer with, and Error its message.
	Status int    `json:"status,omitzero"`
	Error  string `json:"error,omitzero"`
	// Body, if set, is the whole body of that error. A JSON string is sent without its quotes.
	Body jsontext.Value `json:"body,omitempty"`
	// Headers are added to the response.
	Headers map[string]string `json:"headers,omitempty"`
	// Event, if set, is an event that ends the stream after the text, as an error in mid-reply does.
	Event jsontext.Value `json:"event,omitempty"`

	Cut     bool `json:"cut,omitzero"`     // the stream stops after the text
	Drop    bool `json:"drop,omitzero"`    // the connection breaks after the text
	Length  bool `json:"length,omitzero"`  // the reply ends at the output limit
	Refusal bool `json:"refusal,omitzero"` // the reply ends at the provider's content filter
	Flood   bool `json:"flood,omitzero"`   // the text repeats until the client leaves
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
//	 {"match": "Plan", "turns": [{"first": [{"fault": "openai-rate", "waitMs": 50}], "text": "a plan"}]},
//	 {"match": "Item", "perSecond": 5, "unruly": {"seed": 1, "drops": 0.1}, "turns": [{"text": "done"}]},
//	 {"turns": [{"echo": true}]}]
func Parse(data []byte) ([]Rule, error) {
	var rules []Rule
	if err := json.Unmarshal(data, &rules, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("model script: %w", err)
	}
	for i, rule := range rules {
		if len(rule.Turns) == 0 {
			return nil, fmt.Errorf("model script: rule %d has no turns", i+1)
		}
		if err := checkTurns(rule.Turns); err != nil {
			return nil, fmt.Errorf("model script: rule %d: %w", i+1, err)
		}
	}
	return rules, nil
}

func checkTurns(turns []Turn) error {
	for _, turn := range turns {
		if _, err := findFault(turn.Fault); err != nil && turn.Fault != "" {
			return err
		}
		if turn.Sloppy != "" && !slices.Contains(habits, turn.Sloppy) {
			return fmt.Errorf("there is no habit %q", turn.Sloppy)
		}
		if err := checkTurns(turn.First); err != nil {
			return err
		}
	}
	return nil
}

// serves reports whether the rule is for the model with this id.
func (r Rule) serves(id string) bool { return r.Model == "" || path.Base(r.Model) == id }

// choose returns the index of the rule for a request, or -1, and the turn that is asked for.
func choose(rules []Rule, request Request) (int, Place) {
	replies, newest := 0, -1
	for _, m := range slices.Backward(request.Messages) {
		switch m.Role {
		case "assistant":
			replies++
		case "user":
			i := slices.IndexFunc(rules, func(r Rule) bool {
				matches := r.Match != "" && strings.Contains(m.Text, r.Match) && r.serves(request.Model)
				return matches && (newest < 0 || replies < len(r.Turns))
			})
			if i >= 0 {
				return i, Place{m.Text, replies}
			}
			if newest < 0 {
				newest = replies
			}
		}
	}
	i := slices.IndexFunc(rules, func(r Rule) bool { return r.Match == "" && r.serves(request.Model) })
	return i, Place{request.Prompt, max(newest, 0)}
}
