package pitest

// This file makes a scripted model misbehave, by chance or above a rate.

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Unruly is the trouble that a [Rule] throws in. Faults, Drops, Stalls and Sloppy are chances between 0 and 1.
//
// What befalls a request depends only on the seed, its [Place] and how often that was asked for. So a seed gives the
// same trouble in whatever order the requests of concurrent agents arrive.
type Unruly struct {
	Seed int `json:"seed,omitzero"`

	// Faults is the chance of a fault that the request's API sends, of one of Kinds. No Kinds means [Busy].
	Faults float64 `json:"faults,omitzero"`
	Kinds  []Kind  `json:"kinds,omitempty"`
	// WaitMs, if set, is the wait that those faults name.
	WaitMs int `json:"waitMs,omitzero"`

	// Drops is the chance that the reply breaks off after its text.
	Drops float64 `json:"drops,omitzero"`
	// Stalls is the chance that the reply is StallMs late. Without StallMs it holds on [Stall].
	Stalls  float64 `json:"stalls,omitzero"`
	StallMs int     `json:"stallMs,omitzero"`
	// Sloppy is the chance that the reply has one of the [Habit]s.
	Sloppy float64 `json:"sloppy,omitzero"`
}

// Stall is the name that an [Unruly] reply holds on.
const Stall = "stall"

// disturb returns what is sent in place of turn, for a place that was asked for so many times before.
func (u Unruly) disturb(turn Turn, wire api, place Place, asked int) Turn {
	random := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, u.Seed, place, asked))))
	kinds := u.Kinds
	if len(kinds) == 0 {
		kinds = []Kind{Busy}
	}
	faults := slices.DeleteFunc(Faults(), func(f Fault) bool {
		return apis[f.Model] != wire || !slices.Contains(kinds, f.Kind)
	})
	switch {
	case len(faults) > 0 && random.Float64() < u.Faults:
		return Turn{Fault: faults[random.IntN(len(faults))].Name, WaitMs: u.WaitMs}
	case random.Float64() < u.Drops:
		turn.Cut = random.IntN(2) == 0
		turn.Drop = !turn.Cut
	case random.Float64() < u.Stalls:
		turn.DelayMs += u.StallMs
		if u.StallMs == 0 {
			turn.Hold = Stall
		}
	case random.Float64() < u.Sloppy:
		turn.Sloppy = habits[random.IntN(len(habits))]
	}
	return turn
}

// A Habit is a way in which real models garble a reply whose meaning is still plain.
type Habit string

// The habits. One that does not fit a turn leaves it as it is.
const (
	Stringified Habit = "stringified" // an argument that is an array or an object comes as a string of JSON
	Nulls       Habit = "nulls"       // an optional argument that is left out comes as null
	ThinksAloud Habit = "think"       // the text starts with <think>, a draft and </think>
	Fenced      Habit = "fenced"      // text that is a JSON object comes in a code fence
)

var habits = []Habit{Stringified, Nulls, ThinksAloud, Fenced}

// garble returns the turn as a model with its habit would send it.
func garble(turn Turn, r Request) Turn {
	text := jsontext.Value(turn.Text)
	switch {
	case turn.Sloppy == ThinksAloud && turn.Text != "":
		turn.Text = `<think>Perhaps {"draft": true}? No.</think>` + "\n" + turn.Text
	case turn.Sloppy == Fenced && text.IsValid() && text.Kind() == '{':
		turn.Text = "```json\n" + turn.Text + "\n```"
	case turn.Sloppy == Stringified || turn.Sloppy == Nulls:
		turn.Calls = slices.Clone(turn.Calls)
		for i, call := range turn.Calls {
			turn.Calls[i].Args = garbleArguments(call.Args, turn.Sloppy, r.Schemas[call.Name])
		}
	}
	return turn
}

func garbleArguments(args jsontext.Value, habit Habit, schema object) jsontext.Value {
	var members map[string]jsontext.Value
	if json.Unmarshal(args, &members) != nil || members == nil {
		return args
	}
	for name, value := range members {
		if habit == Stringified && (value.Kind() == '[' || value.Kind() == '{') {
			members[name] = jsontext.Value(encode(string(value)))
		}
	}
	for _, name := range optional(schema) {
		if habit == Nulls && members[name] == nil {
			members[name] = jsontext.Value("null")
		}
	}
	return jsontext.Value(encode(members))
}

// A window holds the times of the requests that a rule took in the last second.
type window []time.Time

// admit takes a request if fewer than limit came in the last second. Otherwise it returns the wait until it would.
func (w *window) admit(now time.Time, limit int) time.Duration {
	*w = slices.DeleteFunc(*w, func(t time.Time) bool { return now.Sub(t) >= time.Second })
	if len(*w) >= limit {
		return time.Second - now.Sub((*w)[0])
	}
	*w = append(*w, now)
	return 0
}
