package pitest

// This file sets Pi up to use a server.

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// The models that Pi finds in [Server.Env]. Each has a context of 1,000,000 tokens.
const (
	Model      = "test/small" // the default
	LargeModel = "test/large" // one that can think
)

// What a token costs with any model, in dollars.
const (
	InputPrice  = 1e-6
	OutputPrice = 2e-6
)

// T is the part of a test that [Require] needs. Both testing.TB and testscript.T have it.
type T interface {
	Skip(...any)
	Fatal(...any)
}

// Require skips the test if Pi is not on PATH, or fails it if CI is "true".
func Require(t T) {
	if _, err := exec.LookPath("pi"); err == nil {
		return
	}
	const missing = "this test needs Pi: with Node 22.19 or later, run npm install -g @earendil-works/pi-coding-agent"
	if os.Getenv("CI") == "true" {
		t.Fatal(missing)
	}
	t.Skip(missing)
}

// AgentDir returns the agent directory that [Server.Env] makes under home.
func AgentDir(home string) string { return filepath.Join(home, ".pi", "agent") }

// Env makes an agent directory under the scratch directory home, and returns a
// whole environment in which Pi uses it and stays offline. Of this process's
// variables it keeps only PATH and TMPDIR. Pi's own retries are off, so that a
// scripted error is final.
func (s *Server) Env(home string) ([]string, error) {
	dir := AgentDir(home)
	model := fmt.Sprintf(`"contextWindow": 1000000, "maxTokens": 4096,
		"cost": {"input": %v, "output": %v, "cacheRead": 0, "cacheWrite": 0}`, InputPrice*1e6, OutputPrice*1e6)
	models := fmt.Sprintf(`{"providers": {"test": {"baseUrl": %q, "api": "openai-completions", "apiKey": "scripted",
		"models": [{"id": "small", %s}, {"id": "large", "reasoning": true, %[2]s}]},
		"plan": {"baseUrl": %[1]q, "api": "openai-completions", "oauth": "radius",
		"models": [{"id": "member", %[2]s}]}}}`, s.URL, model)
	const settings = `{"defaultProvider": "test", "defaultModel": "small", "retry": {"enabled": false}}`
	err := errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "models.json"), []byte(models), 0o600),
		os.WriteFile(filepath.Join(dir, "settings.json"), []byte(settings), 0o600),
	)
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"TMPDIR=" + os.TempDir(),
		"HOME=" + home,
		"PI_CODING_AGENT_DIR=" + dir,
		"PI_OFFLINE=1",
	}, err
}
