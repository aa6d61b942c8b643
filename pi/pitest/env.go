package pitest

// This file sets Pi up to use a server.

import (
	"encoding/base64"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// The models that Pi finds in [Server.Env]. Each has a context of 1,000,000 tokens.
const (
	Model      = "test/small" // the default
	LargeModel = "test/large" // one that can think

	// These can think too, and each has an API of its own.
	MessagesModel  = "messages/poet"
	ResponsesModel = "responses/sage"
	CodexModel     = "codex/coder"

	// BedrockModel is billed as MessagesModel is. It has no faults of its own.
	BedrockModel = "bedrock/" + bedrockID
)

// apis says which API the model of a [Fault] speaks.
var apis = map[string]api{
	Model: completions{}, MessagesModel: messages{}, ResponsesModel: responses{}, CodexModel: codex{},
}

// What a token costs with any model, in dollars.
const (
	InputPrice      = 1e-6
	OutputPrice     = 2e-6
	CacheReadPrice  = 0.1 * InputPrice
	CacheWritePrice = 1.25 * InputPrice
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
	const settings = `{"defaultProvider": "test", "defaultModel": "small", "retry": {"enabled": false}}`
	err := errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "models.json"), []byte(encode(s.models())), 0o600),
		os.WriteFile(filepath.Join(dir, "settings.json"), []byte(settings), 0o600),
	)
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"TMPDIR=" + os.TempDir(),
		"NODE_COMPILE_CACHE=" + filepath.Join(os.TempDir(), "node-compile-cache"), // outlasts a test's own TMPDIR
		"HOME=" + home,
		"PI_CODING_AGENT_DIR=" + dir,
		"PI_OFFLINE=1",
		"AWS_EC2_METADATA_DISABLED=true", // Bedrock's client is to look nowhere else for a key
	}, err
}

// models returns the content of Pi's models.json.
func (s *Server) models() object {
	model := func(id string, thinks bool) object {
		return object{
			"id": id, "reasoning": thinks, "input": []string{"text", "image"},
			"contextWindow": 1000000, "maxTokens": 4096,
			"cost": object{
				"input": InputPrice * 1e6, "output": OutputPrice * 1e6,
				"cacheRead": CacheReadPrice * 1e6, "cacheWrite": CacheWritePrice * 1e6,
			},
		}
	}
	provider := func(api, url, key string, models ...object) object {
		return object{"api": api, "baseUrl": url, "apiKey": key, "models": models}
	}
	// Pi reads the account from Codex's key, which has the form of a JSON Web Token.
	claims := encode(object{"https://api.openai.com/auth": object{"chatgpt_account_id": "scripted"}})
	codexKey := "scripted." + base64.StdEncoding.EncodeToString([]byte(claims)) + ".scripted"
	return object{"providers": object{
		"test":      provider("openai-completions", s.URL, "scripted", model("small", false), model("large", true)),
		"messages":  provider("anthropic-messages", s.http.URL, "scripted", model("poet", true)),
		"responses": provider("openai-responses", s.URL, "scripted", model("sage", true)),
		"codex":     provider("openai-codex-responses", s.URL, codexKey, model("coder", true)),
		"bedrock":   provider("bedrock-converse-stream", s.http.URL, "scripted", model(bedrockID, false)),
		"plan": object{
			"api": "openai-completions", "baseUrl": s.URL, "oauth": "radius",
			"models": []object{model("member", false)},
		},
	}}
}
