package ir_test

import (
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

func TestWithDefaults(t *testing.T) {
	const depth = `{'properties': {'depth': {'default': 2}}}`
	for _, c := range []struct{ name, schema, given, want string }{
		{"left out", depth, `{}`, `{'depth':2}`},
		{"given", depth, `{'depth': 0}`, `{'depth':0}`},
		{"given as null", depth, `{'depth': null}`, `{'depth':null}`},
		{"in an object that is left out", `{'properties': {'o': ` + depth + `}}`, `{}`, `{'o':{'depth':2}}`},
		{
			"in an object that needs more",
			`{'properties': {'o': {'required': ['x'], 'properties': {'depth': {'default': 2}}}}}`, `{}`, `{}`,
		},
		{
			"in items", `{'properties': {'l': {'items': ` + depth + `}}}`,
			`{'l': [{}, {'depth': 1}]}`, `{'l':[{'depth':2},{'depth':1}]}`,
		},
		{
			"behind a reference, with its order of keys",
			`{'properties': {'é /~': {'$ref': '#/$defs/d'}, 'ü /~': {'default': 1}},
			  '$defs': {'d': {'default': {'z': 1, 'a': 2}}}}`,
			`{}`, `{'é /~':{'z':1,'a':2},'ü /~':1}`,
		},
		{"under allOf", `{'allOf': [` + depth + `]}`, `{}`, `{'depth':2}`},
		{"under anyOf", `{'anyOf': [` + depth + `, {}]}`, `{}`, `{}`},
		{"a null that does not fit", `{'properties': {'s': {'type': 'string', 'default': null}}}`, `{}`, `{}`},
		{"a property named default", `{'properties': {'default': {'type': 'string'}}}`, `{}`, `{}`},
		{
			"a schema that contains itself",
			`{'properties': {'next': {'$ref': '#', 'default': {}}, 'n': {'default': 1}}}`,
			`{}`, `{'n':1,'next':{'n':1}}`,
		},
	} {
		parse := func(text string) state.Value {
			v, err := state.Parse([]byte(strings.ReplaceAll(text, "'", `"`)))
			if err != nil {
				t.Fatal(err)
			}
			return v
		}
		got := ir.NewSchema(parse(c.schema)).WithDefaults(parse(c.given))
		if want := parse(c.want); got.String() != want.String() {
			t.Errorf("%s: got %s, want %s", c.name, got, want)
		}
	}
}
