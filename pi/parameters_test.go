package pi_test

import (
	"testing"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// What a provider is sent must allow and refuse the same values as the node's schema.
func TestSchemasKeepTheirMeaningOnTheWire(t *testing.T) {
	for name, c := range map[string]struct {
		schema, good, bad string
		wrapped           bool
	}{
		"a tree": {
			`{"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}}`,
			`{"kids":[{"kids":[]}]}`, `{"kids":[5]}`, false,
		},
		"a list of itself": {`{"type": "array", "items": {"$ref": "#"}}`, `[[],[[]]]`, `[{"value":[]}]`, true},
		"a pointer": {
			`{"$id": "https://example.com/s", "type": "array", "items": {"properties": {"a": {"type": "integer"},
				"b": {"$ref": "https://example.com/s#/items/properties/a"}, "c": {"$ref": "#/$defs/all"},
				"$ref": {"const": {"$ref": "#"}}}}, "$defs": {"all": {"$ref": "#"}}}`,
			`[{"b":1,"c":[],"$ref":{"$ref":"#"}}]`, `[{"c":[{"b":"1"}]}]`, true,
		},
		"an older draft": {
			`{"$schema": "http://json-schema.org/draft-07/schema#", "type": "array",
				"items": [{"type": "integer"}, {"$ref": "#/items/0"}]}`,
			`[1,2]`, `[1,"2"]`, true,
		},
		"a keyword that Pi drops": {`{"type": "object", "minProperties": 1}`, `{"a":1}`, `{}`, true},
		"a list of anything":      {`{"type": "array", "minItems": 1}`, `[1]`, `[]`, true},
		"an open object": {
			`{"type": "object", "properties": {"any": {"type": "object"}}}`, `{"any":{"a":1}}`, `{"any":1}`, false,
		},
	} {
		for _, model := range []string{pitest.MessagesModel, pitest.ResponsesModel} {
			if name == "a pointer" && model == pitest.MessagesModel {
				continue // "$ref" is no name for Anthropic
			}
			t.Run(name+" to "+model, func(t *testing.T) {
				arguments := func(value string) state.Value {
					if c.wrapped {
						return state.Object().With("value", state.MustParse(value))
					}
					return state.MustParse(value)
				}
				r := newRig(t, on("", pitest.Use("submit_result", arguments(c.good).String())))
				run := r.run(chain(`"prompt": "x", "model": "`+model+`", "response": {"schema": `+c.schema+`}`), "")
				equal(t, "output", output(run).String(), c.good)
				doc, _ := state.From(r.requests(1)[0].Schemas["submit_result"])
				sent := ir.NewSchema(doc)
				equal(t, "the fault of a good value", sent.Validate(arguments(c.good)), nil)
				equal(t, "a bad value passes", sent.Validate(arguments(c.bad)) == nil, false)
			})
		}
	}
}

func TestSloppyArgumentsAreMended(t *testing.T) {
	const schema = `{"type": "object", "required": ["list"], "properties": {"text": {"type": "string"},
		"maybe": {"type": ["string", "null"]}, "n": {"type": "integer"},
		"list": {"type": "array", "items": {"type": "object", "properties": {"note": {"type": "string"}}}}}}`
	for args, want := range map[string]string{
		`{"list": "[{\"note\": null}]", "text": "[1]"}`: `{"list":[{}],"text":"[1]"}`,
		`{"list": [], "maybe": null, "n": null}`:        `{"list":[],"maybe":null}`,
		`{"list": ["{}"]}`:                              `{"list":[{}]}`,
		`{"list": null}`:                                "corrected",
		`{"list": "[{}] or so"}`:                        "corrected",
		`{"list": [], "n": "7"}`:                        "corrected",
		`{"list": [null], "n": null}`:                   "corrected",
	} {
		r := newRig(t, on("", pitest.Use("submit_result", args), say(`{"list": [], "text": "corrected"}`)))
		got := output(r.run(chain(`"prompt": "x", "model": "codex/coder", "response": {"schema": `+schema+`}`), ""))
		if want == "corrected" {
			equal(t, args, got.Get("text").Text(), want)
		} else {
			equal(t, args, got.String(), want)
		}
	}
}
