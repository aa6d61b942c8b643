package pitest

// This file reads the catalogue of real providers' faults, and words them for the wire.

import (
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

// A Kind says what ends a fault.
type Kind string

// The kinds of fault.
const (
	Busy       Kind = "busy"     // it passes soon
	Quota      Kind = "quota"    // it lasts until a reset
	Refused    Kind = "refused"  // it needs the user
	BadRequest Kind = "request"  // it belongs to the request, which would fail again
	Unplaced   Kind = "unplaced" // a server's error or a broken stream, which says nothing of itself
)

// A Fault is an error as a real provider words it. A [Turn] asks for one by its Name.
type Fault struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Model is the model whose API sends the fault. Providers whose own API the server does not speak use [Model],
	// with the words that Pi passes on from them.
	Model string `json:"model"`
	// Words are a part of the message that Pi makes of the fault.
	Words string `json:"words"`
	// WaitMs is the wait that the fault names, unless the turn has its own. It is zero if the fault names none.
	WaitMs int `json:"waitMs"`
	// SlackMs is how much the wording may round the wait by.
	SlackMs int `json:"slackMs"`
	// Reply is what is sent. In its Headers, Error, Body and Event, a word in ‹› stands for the wait.
	Reply Turn `json:"reply"`
}

//go:embed faults.json
var faultsJSON []byte

var catalogue = sync.OnceValue(func() (faults []Fault) {
	if err := json.Unmarshal(faultsJSON, &faults, json.RejectUnknownMembers(true)); err != nil {
		panic(err)
	}
	return faults
})

// Faults returns the catalogue.
func Faults() []Fault { return slices.Clone(catalogue()) }

// Fail returns a turn that answers with a fault of the catalogue.
func Fail(name string) Turn { return Turn{Fault: name} }

func findFault(name string) (Fault, error) {
	i := slices.IndexFunc(catalogue(), func(f Fault) bool { return f.Name == name })
	if i < 0 {
		return Fault{}, fmt.Errorf("there is no fault %q", name)
	}
	return catalogue()[i], nil
}

// naming returns the fault's reply with a wait filled in.
func (f Fault) naming(wait time.Duration) Turn {
	reset := time.Now().Add(wait).UTC()
	hours := int(wait.Hours())
	fill := strings.NewReplacer(
		"‹seconds›", fmt.Sprint(wait.Seconds()),
		"‹whole seconds›", fmt.Sprint(int(math.Ceil(wait.Seconds()))),
		"‹duration›", wait.String(),
		"‹days and hours›", fmt.Sprintf("%dd %dh", hours/24, hours%24),
		"‹hours and minutes›", fmt.Sprintf("%dh %dm", hours, int(wait.Minutes())%60),
		`"‹unix number›"`, fmt.Sprint(reset.Unix()),
		`"‹seconds number›"`, fmt.Sprint(int(wait.Seconds())),
		"‹unix›", fmt.Sprint(reset.Unix()),
		"‹unix ms›", fmt.Sprint(reset.UnixMilli()),
		"‹date›", reset.Format("2006-01-02 at 15:04 UTC"),
		"‹date in China›", reset.Add(8*time.Hour).Format(time.DateTime),
		"‹clock›", reset.Local().Format("3:04 PM"),
	).Replace
	turn := f.Reply
	turn.Error = fill(turn.Error)
	turn.Body = []byte(fill(string(turn.Body)))
	turn.Event = []byte(fill(string(turn.Event)))
	turn.Headers = map[string]string{}
	for name, value := range f.Reply.Headers {
		turn.Headers[name] = fill(value)
	}
	return turn
}
