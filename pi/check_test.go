package pi_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/pitest"
)

func refused(t *testing.T, e *pi.Executor, g *ir.Graph, code, words string) {
	t.Helper()
	launch := engine.Launch{Info: engine.Info{Dir: t.TempDir()}}
	run, err := engine.Start(t.Context(), g, launch, engine.Options{Executor: e})
	if run != nil || err == nil {
		t.Fatalf("not refused, want %s", code)
	}
	equal(t, err.Error(), engine.AsFailure(err, "").Code, code)
	contains(t, err.Error(), words)
}

func TestCheckRefusesBeforeAnyRequest(t *testing.T) {
	r := newRig(t)
	for _, c := range [][3]string{
		{`"model": "test/smoll"`, pi.CodeUnknownModel,
			`node "b": unknown model "test/smoll" (did you mean "test/small"?)`},
		{`"model": "nobody/nothing-at-all"`, pi.CodeUnknownModel, "pi --list-models"},
		{`"model": "anthropic/claude"`, pi.CodeNoCredentials, "/login"},
		{`"tools": ["raed"]`, pi.CodeUnknownTool, `(did you mean "read"?)`},
		{`"tools": ["+grep"]`, pi.CodeUnknownTool, `"+grep"`},
		{`"cwd": "nowhere"`, command.CodeCwdNotFound, "nowhere"},
	} {
		refused(t, r.executor, chain(`"prompt": "x"`, `"prompt": "x", `+c[0]), c[1], c[2])
	}
	r.configure("extensions/broken.js", "export default (")
	refused(t, r.executor, chain(`"prompt": "x", "loadExtensions": true`), pi.CodeExtensionError, "broken.js")
	r.configure("settings.json", `{"defaultProvider": "gone", "defaultModel": "model"}`)
	refused(t, r.executor, chain(`"prompt": "x"`), pi.CodeUnknownModel, `default model "gone/model"`)
	r.requests(0)
}

func TestCheckExplainsAnUnusablePi(t *testing.T) {
	const crash = "echo SyntaxError >&2; exit 1"
	for _, c := range []struct{ pi, node, code, words string }{
		{"", "", pi.CodePiNotFound, "npm install -g"},
		{crash, "echo v20.19.0", pi.CodeNodeTooOld, "20.19.0"},
		{crash, "echo v24.0.0", pi.CodePiUnusable, "SyntaxError"},
		{"echo 0.80.10", "echo v24.0.0", pi.CodePiUnusable, "0.80.10"},
	} {
		bin := t.TempDir()
		if c.pi != "" {
			write(t, filepath.Join(bin, "pi"), "#!/bin/sh\n"+c.pi)
			write(t, filepath.Join(bin, "node"), "#!/bin/sh\n"+c.node)
		}
		e := pi.New(pi.Options{Env: []string{"PATH=" + bin}})
		refused(t, e, chain(`"prompt": "x"`), c.code, c.words)
		e.Close()
	}
}

func TestCancelledCheckBlamesNobody(t *testing.T) {
	bin := t.TempDir()
	write(t, filepath.Join(bin, "pi"), "#!/bin/sh\nwhile read line; do :; done")
	e := pi.New(pi.Options{Env: []string{"PATH=" + bin}})
	defer e.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := e.Check(ctx, chain(`"prompt": "x"`), engine.Info{Dir: bin}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestInstallation(t *testing.T) {
	r := newRig(t)
	in, err := r.executor.Installation(t.Context(), r.dir)
	if err != nil || filepath.Base(in.Path) != "pi" || in.Version == "" || in.Model != pitest.Model {
		t.Errorf("got %+v, %v", in, err)
	}

	// Without settings Pi picks a model, and without models there is none.
	r.configure("settings.json", "{}")
	in, err = r.executor.Installation(t.Context(), r.dir)
	equal(t, "error", err, nil)
	contains(t, in.Model, "test/")
	in, err = r.apart(pi.Options{AgentDir: t.TempDir()}).executor.Installation(t.Context(), r.dir)
	if err == nil || engine.AsFailure(err, "").Code != pi.CodeNoCredentials || in.Version == "" {
		t.Errorf("got %+v, %v", in, err)
	}
}
