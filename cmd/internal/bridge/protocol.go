// Package bridge serves the Pi extension, and holds all of its rules.
//
// The extension starts the program once for each request. Both sides write JSON
// lines: the program a greeting, the extension the request, then the program any
// number of messages, of which the extension answers the dialogs, and last the
// result. A request that goes to the background has a first result before that one.
// The end of the program's input cancels the request.
package bridge

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
)

// protocol is in the greeting. Raise it, here and in pi/extension/bridge.ts, with
// any change to these types or to tools.json that an older side would get wrong.
const protocol = 4

type request struct {
	Protocol int `json:"protocol"`
	// Kind is the name of a tool, which has Args, or else says what Text is.
	Kind   string      `json:"kind"`
	Text   string      `json:"text"`
	Args   state.Value `json:"args"`
	Caller caller      `json:"caller"`
	// Conversation is what was said before an input, and last the images that came with it.
	Conversation []said `json:"conversation"`
	// Aborted is true if the call was cancelled before it was made.
	Aborted bool `json:"aborted"`
}

// A caller is the Pi session that makes a request. A model has no say in it.
type caller struct {
	Session string `json:"session"`
	Dir     string `json:"dir"`
	// Mode is tui, rpc, json or print. The first two have dialogs.
	Mode  string `json:"mode"`
	HasUI bool   `json:"hasUI"`
	// Distrusts is true if Pi withholds trust from the project. False is no consent.
	Distrusts bool        `json:"distrusts"`
	Model     state.Value `json:"model"`
	// Thinking is the session's thinking level, if its model can think.
	Thinking string `json:"thinking"`
	// Tools are those of Pi's own that are active, and that no extension has replaced.
	Tools   []string `json:"tools"`
	Columns int      `json:"columns"`
	// StartedAt is when the session was opened, and UserAt when a person last
	// sent it a message since then, or 0.
	StartedAt engine.Millis `json:"startedAt"`
	UserAt    engine.Millis `json:"userAt"`
	// Links are the links on the branch of the conversation that the request is
	// about, oldest first, as the session has them.
	Links []state.Value `json:"links"`
	// Live are the runs that the session's other requests execute or follow, oldest first.
	Live []liveRun `json:"live"`
}

type liveRun struct {
	ID    string `json:"runId"`
	Title string `json:"title"`
	// Followed is true if another process executes the run.
	Followed bool `json:"followed,omitzero"`
}

// A message has one of its fields set.
type message struct {
	Protocol int     `json:"protocol,omitzero"`
	Board    []line  `json:"board,omitempty"`
	Notice   string  `json:"notice,omitzero"`
	Dialog   *dialog `json:"dialog,omitzero"`
	// Link and Progress are added to the conversation.
	Link     *link  `json:"link,omitzero"`
	Progress string `json:"progress,omitzero"`
	// Host asks the session's Pi to run agents.
	Host *pi.Invitation `json:"host,omitzero"`
	// Withdraw is the id of a dialog to close.
	Withdraw int `json:"withdraw,omitzero"`
	// Live comes back in the caller of other requests, for as long as this one lasts.
	Live *liveRun `json:"live,omitzero"`
	// Background frees whoever waits, with a first result. Result is then added to the conversation.
	Background *result `json:"background,omitzero"`
	Result     *result `json:"result,omitzero"`
}

type line struct {
	Text   string        `json:"text"`
	Status engine.Status `json:"status,omitzero"`
}

type link struct {
	Label string `json:"label"`
	Data  any    `json:"data"`
}

type dialog struct {
	ID      int      `json:"id"`
	Kind    string   `json:"kind"` // confirm, select or input
	Title   string   `json:"title"`
	Detail  string   `json:"detail,omitzero"`
	Options []string `json:"options,omitempty"`
	// AtOnce is true if the dialog is not to wait until the keyboard is free.
	AtOnce bool `json:"atOnce,omitzero"`
}

// A reply answers a dialog. The answer is missing if it was dismissed.
type reply struct {
	ID     int         `json:"id"`
	Answer state.Value `json:"answer"`
}

type result struct {
	Text    string `json:"text"`
	Details any    `json:"details,omitzero"`
	IsError bool   `json:"isError,omitzero"`
	// Card, if set, is what the terminal shows in place of the text.
	Card *card `json:"card,omitzero"`
	// Wake starts a turn of the model on a result from the background.
	Wake bool `json:"wake,omitzero"`
	// ExitCode is for Pi to end with, in print and JSON mode.
	ExitCode int `json:"exitCode,omitzero"`
	// Watch is the live run whose board gets all the room.
	Watch string `json:"watch,omitzero"`
	// Stay keeps Pi from leaving the session.
	Stay bool `json:"stay,omitzero"`
	// Pass hands input on to Pi, untouched.
	Pass        bool         `json:"pass,omitzero"`
	Usage       *usage       `json:"usage,omitzero"`
	Completions []completion `json:"completions,omitempty"`
}

// usage is Pi's Usage. The engine keeps only the total of the cost.
type usage struct {
	Input       int                `json:"input"`
	Output      int                `json:"output"`
	CacheRead   int                `json:"cacheRead"`
	CacheWrite  int                `json:"cacheWrite"`
	TotalTokens int                `json:"totalTokens"`
	Cost        map[string]float64 `json:"cost"`
}

func usageOf(u engine.Usage) *usage {
	if u == (engine.Usage{}) {
		return nil
	}
	cost := map[string]float64{"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": u.CostUSD}
	return &usage{u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.Tokens(), cost}
}

// A wire is the connection to the extension. Messages may be sent from any goroutine.
type wire struct {
	in *bufio.Reader

	writing sync.Mutex
	out     io.Writer

	mu      sync.Mutex
	dialogs int
	waiting map[int]chan state.Value
}

// read decodes a line. JavaScript can write half of a surrogate pair, which becomes U+FFFD.
func (w *wire) read(into any) error {
	data, err := w.in.ReadBytes('\n')
	if err != nil {
		return err
	}
	text := jsontext.Value(data)
	if err := text.Format(jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func (w *wire) send(m message) error {
	data, err := json.Marshal(m, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return fmt.Errorf("write to the extension: %w", err)
	}
	w.writing.Lock()
	defer w.writing.Unlock()
	_, err = w.out.Write(append(data, '\n'))
	return err
}

// tell sends what needs no reply. If the extension has gone, listen finds that out.
func (w *wire) tell(m message) { _ = w.send(m) }

// listen hands out replies until the input ends.
func (w *wire) listen() {
	for {
		var r reply
		if w.read(&r) != nil {
			return
		}
		w.mu.Lock()
		if waiter := w.waiting[r.ID]; waiter != nil {
			waiter <- r.Answer
			delete(w.waiting, r.ID)
		}
		w.mu.Unlock()
	}
}

// ask shows a dialog until it is answered or ctx ends.
func (w *wire) ask(ctx context.Context, d dialog) (state.Value, error) {
	answer := make(chan state.Value, 1)
	w.mu.Lock()
	w.dialogs++
	d.ID = w.dialogs
	w.waiting[d.ID] = answer
	w.mu.Unlock()
	d.Title = safe.Text(d.Title)
	d.Detail = safe.Text(d.Detail)
	if err := w.send(message{Dialog: &d}); err != nil {
		return state.Value{}, err
	}
	select {
	case v := <-answer:
		return v, nil
	case <-ctx.Done():
		w.tell(message{Withdraw: d.ID})
		return state.Value{}, ctx.Err()
	}
}
