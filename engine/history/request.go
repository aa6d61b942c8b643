package history

// This file says what an attempt was given.

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/internal/disk"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Request is what an attempt was given, beside the settings of its node. The journal
// stores prompts and argv. The rest is worked out from the state that the attempt saw.
type Request struct {
	// System is what was added to Pi's own system prompt. A gate has only a Prompt.
	System string `json:"system,omitzero"`
	Prompt string `json:"prompt,omitzero"`
	// Model is the one that was asked for. Empty left the choice to Pi.
	Model string `json:"requestedModel,omitzero"`

	Argv  []string `json:"argv,omitempty"`
	Stdin string   `json:"stdin,omitzero"`
	// Env holds the NAME=value pairs of the node's env, with [Hidden] for the value of
	// a name like a secret's. Nothing is known of the environment that they were added to.
	Env []string `json:"env,omitempty"`
	// Cwd is the node's own setting, which is relative to the run's directory.
	Cwd string `json:"cwd,omitzero"`

	// Args are the arguments of a call, or the input of a subgraph.
	Args state.Value `json:"args,omitzero"`
	// Scope holds the patterns of the node's workspace.
	Scope []string `json:"scope,omitempty"`

	// Digest is [engine.Work.Digest] for an agent, a command or a call.
	Digest string `json:"digest,omitzero"`
}

// Hidden stands in [Request.Env] for a secret.
const Hidden = "[hidden]"

// Recorded returns the part of [Attempt.Request] that the journal stores: the prompts and argv.
// It reads no file, and works nothing out.
func (a *Attempt) Recorded() Request {
	switch {
	case a.Gate != nil:
		return Request{Prompt: a.Gate.Prompt}
	case a.given == nil:
		return Request{}
	}
	stored := &a.given.Recorded
	return Request{System: stored.System, Prompt: stored.Prompt, Argv: stored.Argv}
}

// Request returns what the attempt was given, which is nothing if it was not Executed.
// files holds the run's long streams and conversations, and may be nil.
//
// An error says why a part cannot be worked out, as when one of those files is gone.
// The request then has what is known, and no digest.
func (a *Attempt) Request(files engine.Files) (Request, error) {
	if a.Gate != nil || a.given == nil {
		return a.Recorded(), nil
	}
	w, err := a.given.Work(disk.Reader(files))
	r := Request{
		System: w.System,
		Prompt: w.Prompt,
		Model:  w.Model,
		Argv:   w.Argv,
		Stdin:  w.Stdin,
		Env:    hideSecrets(w.Env),
		Cwd:    w.Cwd,
		Args:   w.Args,
	}
	if w.Workspace != nil {
		r.Scope = w.Workspace.Scope
	}
	if err != nil || w.Node.Type == ir.GraphNode {
		return r, err
	}
	var thread string
	if a.Transcript.Start > 0 {
		thread, err = disk.Reader(files)(a.Transcript.File, 0, a.Transcript.Start)
		if err != nil {
			return r, fmt.Errorf("the earlier part of its thread cannot be read: %w", err)
		}
	}
	r.Digest = w.Digest(a.given.Artifacts, thread)
	return r, nil
}

// secretName matches the names under which programs usually take a secret.
var secretName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)token|secret|passw|passphrase|credential|cookie|authorization|key($|_)|` +
		`(^|_)(auth|pass|pwd|pat|dsn)($|_)`)
})

// hideSecrets leaves secrets out of NAME=value pairs, since a record is shown to
// models and pasted into reports. A URL with a password in it counts as one.
func hideSecrets(env []string) []string {
	var shown []string
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if secretName().MatchString(name) || hasPassword(value) {
			pair = name + "=" + Hidden
		}
		shown = append(shown, pair)
	}
	return shown
}

func hasPassword(value string) bool {
	address, err := url.Parse(value)
	if err != nil {
		return false
	}
	_, has := address.User.Password()
	return has
}
