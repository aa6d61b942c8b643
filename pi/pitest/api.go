package pitest

// This file has what the APIs share: how a reply is streamed, and the rules that all hold a request to.

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
)

type object = map[string]any

// An api is one provider's wire format. A reply is begin, text any number of times, and end.
type api interface {
	// parse fills in the request from its Body. An error is why the real API would refuse it.
	parse(*Request) error
	// begin sends all that comes before the text.
	begin(*reply)
	text(*reply)
	// end sends the tool calls, the reason for stopping and the usage.
	end(*reply)
}

// A reply is a turn on its way to the client, as server-sent events.
type reply struct {
	Turn
	request Request
	w       http.ResponseWriter
}

// event sends one event, which is named after its type if it has one. Writes fail only when the client has left.
func (r *reply) event(data object) {
	if name, ok := data["type"]; ok {
		fmt.Fprintf(r.w, "event: %s\n", name)
	}
	fmt.Fprintf(r.w, "data: %s\n\n", encode(data))
	_ = http.NewResponseController(r.w).Flush()
}

// id returns a name for the ith part of the reply that no other part of the conversation has.
func (r *reply) id(prefix string, i int) string {
	return fmt.Sprintf("%s_%d_%d", prefix, len(r.request.Messages), i)
}

func (c Call) arguments() string { return cmp.Or(string(c.Args), "{}") }

func encode(value any) string {
	data, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		panic(err) // the script holds invalid UTF-8
	}
	return string(data)
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// checkShared refuses what every provider does: a bad tool, or a tool call and a result that are not a pair.
func checkShared(r Request) error {
	for i, name := range r.Tools {
		switch {
		case !toolName.MatchString(name):
			return fmt.Errorf("tools.%d.name: String should match pattern '%s'", i, toolName)
		case slices.Index(r.Tools, name) != i:
			return fmt.Errorf("tools.%d.name: Tool names must be unique", i)
		case r.Schemas[name]["type"] != "object":
			return fmt.Errorf("invalid schema for function '%s': it must be of type \"object\"", name)
		}
	}
	var open []string
	for i, m := range r.Messages {
		switch {
		case m.Role != "tool" && len(open) > 0:
			return fmt.Errorf("messages.%d: no tool result found for the tool calls %v", i, open)
		case m.Role != "tool":
			open = slices.Clone(r.calls[i])
		case !slices.Contains(open, r.calls[i][0]):
			return fmt.Errorf("messages.%d: no tool call found for the tool result %v", i, r.calls[i])
		default:
			open = slices.DeleteFunc(open, func(id string) bool { return id == r.calls[i][0] })
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("messages: no tool result found for the tool calls %v", open)
	}
	return nil
}

// eachSchema calls check with a schema and every schema inside it, until one fails.
func eachSchema(value any, check func(object) error) error {
	var inner []any
	switch schema := value.(type) {
	case []any:
		inner = schema
	case object:
		if err := check(schema); err != nil {
			return err
		}
		for _, keyword := range []string{"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"} {
			inner = append(inner, schema[keyword])
		}
		for _, keyword := range []string{"properties", "$defs", "definitions"} {
			named, _ := schema[keyword].(object)
			inner = slices.AppendSeq(inner, maps.Values(named))
		}
	}
	for _, schema := range inner {
		if err := eachSchema(schema, check); err != nil {
			return err
		}
	}
	return nil
}

// optional returns the properties of an object's schema that are not required.
func optional(schema object) []string {
	properties, _ := schema["properties"].(object)
	required, _ := schema["required"].([]any)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(properties)), func(name string) bool {
		return slices.Contains(required, any(name))
	})
}
