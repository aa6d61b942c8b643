package event

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine/state"
)

// fill sets v, and about half of the fields inside it, to something other than zero.
func fill(v reflect.Value, random *rand.Rand, depth int) {
	texts := []string{"a", "{", "[", "<\"é\\\n\u2028\x00>", "not \xff UTF-8"}
	text := texts[random.IntN(len(texts))]
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[state.Value]():
		values := []state.Value{state.Null(), state.String(text), state.MustParse(`{"a": [1e21, 0.5, {}], "b": []}`)}
		v.Set(reflect.ValueOf(values[random.IntN(len(values))]))
	case kind == reflect.String:
		v.SetString(text)
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(random.Int64N(100) - 2)
	case v.CanFloat():
		v.SetFloat(random.Float64())
	case depth == 0:
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random, depth-1)
	case kind == reflect.Slice:
		length := 1 + random.IntN(2)
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		for i := range length {
			fill(v.Index(i), random, depth-1)
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() && random.IntN(2) == 0 {
				fill(field, random, depth-1)
			}
		}
	}
}

// A field that is added to an event, and not to AppendEvent, fails this.
func TestAppendEventAgreesWithTheTags(t *testing.T) {
	for seed := range uint64(500) {
		var e Event
		fill(reflect.ValueOf(&e).Elem(), rand.New(rand.NewPCG(seed, 0)), 5)
		want, wantErr := json.Marshal(&e, encoding)
		got, err := AppendEvent([]byte("before"), &e)
		if err != nil || wantErr != nil || string(got) != "before"+string(want) {
			t.Fatalf("seed %d:\n got %s, %v\nwant %s, %v", seed, got, err, want, wantErr)
		}
	}
}
