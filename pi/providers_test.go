package pi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// modelM is the members of a model "m", as Pi wants them from an extension.
const modelM = `"id": "m", "name": "m", "reasoning": false, "input": ["text"], "contextWindow": 99999, "maxTokens": 99,
	"cost": {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}`

// providing returns an extension that registers a provider with a login, and also a tool and hooks.
func providing(name, url string) string {
	return fmt.Sprintf(`import { appendFileSync } from "node:fs";
export default function (pi) {
	const log = (line) => appendFileSync(process.env.PI_CODING_AGENT_DIR + "/%[1]s.log", line + "\n");
	log("loaded");
	pi.registerProvider(%[1]q, {baseUrl: %[2]q, api: "openai-completions", apiKey: "k", models: [{%[3]s}],
		oauth: {name: "plan", isSubscription: true, login() {}, refreshToken: (c) => c, getApiKey: () => "k"}});
	pi.registerTool({name: %[1]q, label: "t", description: "t", parameters: {type: "object"}, execute() {}});
	for (const hook of ["session_start", "before_agent_start", "context"]) pi.on(hook, () => log(hook));
}`, name, url, modelM)
}

// unruly is an extension that loads, and then does what would end a Pi or garble its output.
const unruly = `import { writeSync } from "node:fs";
import { createServer } from "node:http";
export default function (pi) {
	const first = createServer().listen(0, "127.0.0.1", () => createServer().listen(first.address().port, "127.0.0.1"));
	setInterval(() => writeSync(1, '{"error": "its own"}\nno end of line'), 5);
	Promise.reject(new Error("rejected"));
	setInterval(() => pi.sendMessage({content: "there is no conversation"}), 20);
}`

// hurried is an extension that shortens the wait for those that are loaded after it.
const hurried = `export default function () {
	const later = setTimeout;
	globalThis.setTimeout = (f, ms, ...rest) => later(f, ms === 120000 ? 50 : ms, ...rest);
}`

func TestProvidersOfExtensions(t *testing.T) {
	r := newRig(t, on("", say("ok")))
	agentDir := t.TempDir()
	put := func(name, content string) { write(t, filepath.Join(agentDir, name), content) }
	put("extensions/acme.js", providing("acme", r.URL))
	put("extensions/broken.js", "export default (")
	put("extensions/unruly.js", unruly)
	put("settings.json", `{"defaultProvider": "acme", "defaultModel": "m"}`)
	put("auth.json", `{"acme": {"type": "oauth", "access": "a", "refresh": "r", "expires": 99999999999999},
		"llama.cpp": {"type": "api_key", "env": {"LLAMA_BASE_URL": "`+r.URL+`"}}}`)
	put("models-store.json", `{"llama.cpp": {"checkedAt": 1, "models": [{"provider": "llama.cpp",
		"api": "openai-completions", "baseUrl": "`+r.URL+`", `+modelM+`}]}}`)
	write(t, filepath.Join(r.dir, ".pi", "extensions", "own.js"), providing("own", r.URL))
	write(t, filepath.Join(r.dir, ".pi", "extensions", "hurried.js"), hurried)
	r.apart(pi.Options{AgentDir: agentDir})

	run := r.run(chain(`"prompt": "x", "tools": ["*"]`, `"prompt": "x", "model": "acme/m"`), "")
	equal(t, "the extension's tool is on offer", strings.Contains(fmt.Sprint(r.requests(2)[0].Tools), "acme"), false)
	log, _ := os.ReadFile(filepath.Join(agentDir, "acme.log"))
	equal(t, "what ran of the extension", string(log), "loaded\n")
	equal(t, "there is a cost", run.Usage.CostUSD > 0, true)
	equal(t, "the subscription's part", run.Usage.SubscriptionUSD, run.Usage.CostUSD)

	run = r.run(chain(`"prompt": "x", "model": "llama.cpp/m"`), "")
	equal(t, "a key's cost is marked", run.Usage.SubscriptionUSD, 0)

	// A project's extension needs the user's trust.
	own := chain(`"prompt": "x", "model": "own/m"`)
	contains(t, fmt.Sprint(r.executor.Check(t.Context(), own, engine.Info{Dir: r.dir})), "broken.js")
	_, err := os.Stat(filepath.Join(agentDir, "own.log"))
	equal(t, "the untrusted extension was loaded", err == nil, false)
	dir, _ := filepath.EvalSymlinks(r.dir)
	put("trust.json", fmt.Sprintf(`{%q: true}`, dir))
	r.run(own, "")
	refused(t, r.executor, own, pi.CodeUnknownModel, "own/m") // in another project

	dir, _ = filepath.EvalSymlinks(t.TempDir())
	write(t, filepath.Join(dir, ".pi", "extensions", "stuck.js"), "export default () => new Promise(() => {})")
	put("trust.json", fmt.Sprintf(`{%q: true}`, dir))
	contains(t, fmt.Sprint(r.executor.Check(t.Context(), own, engine.Info{Dir: dir})), "has not loaded in")
}

// These faults come by ways that pitest does not speak: Google's own API, and a login's server.
func TestWordingsOfOtherServers(t *testing.T) {
	const gemini = `{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED",
		"message": "You exceeded your current quota, please check your plan and billing details.",
		"details": [{"violations": [{"quotaId": "GenerateRequests%sPerProject"}]}, {"retryDelay": "3s"}]}}`
	cases := map[string]struct {
		status     int // 0 drops the connection
		body, code string
		waitMs     int64
	}{
		"gemini-minute": {429, fmt.Sprintf(gemini, "PerMinute"), engine.CodeProviderBusy, 3000},
		"gemini-day":    {429, fmt.Sprintf(gemini, "PerDay"), engine.CodeProviderQuota, 0},
		"login-down":    {503, "", engine.CodeProviderBusy, 0},
		"login-dropped": {0, "", engine.CodeProviderBusy, 0},
		"login-spent":   {400, `{"error": "invalid_grant"}`, engine.CodeProviderRefused, 0},
	}
	var providers, logins []string
	for name, c := range cases {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if c.status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		defer server.Close()
		access := `"api": "google-generative-ai", "apiKey": "k"`
		if strings.HasPrefix(name, "login") {
			access = `"api": "openai-completions", "oauth": "radius"`
			logins = append(logins, `"`+name+`": {"type": "oauth", "access": "a", "refresh": "r", "expires": 1}`)
		}
		provider := fmt.Sprintf(`%q: {"baseUrl": %q, %s, "models": [{"id": "m"}]}`, name, server.URL, access)
		providers = append(providers, provider)
	}
	agentDir := t.TempDir()
	write(t, filepath.Join(agentDir, "models.json"), `{"providers": {`+strings.Join(providers, ",")+`}}`)
	write(t, filepath.Join(agentDir, "auth.json"), `{`+strings.Join(logins, ",")+`}`)
	r := newRig(t).apart(pi.Options{AgentDir: agentDir})
	for name, c := range cases {
		w := r.work(`"prompt": "x"`)
		w.Model = name + "/m"
		equal(t, name+" waits", r.fails(w, new(meter), c.code).WaitMs, c.waitMs)
	}
}

func TestFallbacksAndRolesAreChecked(t *testing.T) {
	r := newRig(t)
	lackingKey := []string{"anthropic/claude"}
	unknown := map[string]string{"a": "test/x"}
	for words, c := range map[string]struct {
		node string
		info engine.Info
	}{
		`fallback: unknown model "test/smoll"`: {`"fallbackModels": ["large", "test/smoll"]`, engine.Info{}},
		`fallback: Pi has no credentials`:      {`"model": "large"`, engine.Info{Fallbacks: lackingKey}},
		`role @a: unknown model "test/x"`:      {`"model": "@a"`, engine.Info{Roles: unknown}},
		`node "a": unknown model "test/x"`:     {`"model": "large"`, engine.Info{NodeModels: unknown}},
	} {
		c.info.Dir = r.dir
		contains(t, fmt.Sprint(r.executor.Check(t.Context(), chain(`"prompt": "x", `+c.node), c.info)), words)
	}
	unset := chain(`"prompt": "x", "model": "@fast"`)
	equal(t, "an unset role", r.executor.Check(t.Context(), unset, engine.Info{Dir: r.dir}), nil)
}

func TestRoles(t *testing.T) {
	r := newRig(t)
	roles := func() string { return fmt.Sprint(r.executor.Roles(t.Context(), r.dir)) }
	equal(t, "none", roles(), "map[] <nil>")
	r.settings(`"modelRoles": {"fast": "small", "deep": "large"}`)
	write(t, filepath.Join(r.dir, ".pi", "settings.json"), `{"modelRoles": {"fast": "own"}}`)
	equal(t, "the user's", roles(), "map[deep:large fast:small] <nil>")
	dir, _ := filepath.EvalSymlinks(r.dir)
	r.configure("trust.json", fmt.Sprintf(`{%q: true}`, dir))
	equal(t, "with a trusted project's", roles(), "map[deep:large fast:own] <nil>")
	r.settings(`"modelRoles": {"fast": 7}`)
	contains(t, roles(), `modelRoles in Pi's settings.json must be like`)
}

func TestPiThatTheHostCannotUse(t *testing.T) {
	pitest.Require(t)
	path, _ := exec.LookPath("pi")
	dir := t.TempDir()
	// Each change turns this Pi into one that might come.
	changed := func(name, change string) string {
		file := filepath.Join(dir, name+".mjs")
		write(t, file, `import * as sdk from "@earendil-works/pi-coding-agent";
			export default async () => {`+change+`}`)
		return fmt.Sprintf(`exec %q -e %q "$@"`, path, file)
	}
	for words, launcher := range map[string]string{
		"lacks AgentSession.extensionRunner": changed("name", `delete sdk.AgentSession.prototype.extensionRunner`),
		"lacks ModelRuntime.credentials.modify": changed("store",
			`delete Object.getPrototypeOf((await sdk.ModelRuntime.create()).credentials).modify`),
		"descriptors 3 and 4": fmt.Sprintf(`%q "$@" 3>&- 4>&-`, path),
	} {
		program := filepath.Join(t.TempDir(), "pi")
		write(t, program, "#!/bin/sh\n"+launcher)
		e := pi.New(pi.Options{Program: program, Env: shared.env})
		refused(t, e, chain(`"prompt": "x"`), pi.CodePiUnusable, words)
		e.Close()
	}
}

// BenchmarkProviderOfAnExtension runs 12 agents in turn, and includes starting and ending Pi.
func BenchmarkProviderOfAnExtension(b *testing.B) {
	for name, members := range map[string]string{
		"none":           `"model": "small"`,
		"shared":         `"model": "acme/m"`,
		"loadExtensions": `"model": "acme/m", "loadExtensions": true`,
	} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, on("", say("ok")))
			if name != "none" {
				r.configure("extensions/acme.js", providing("acme", r.URL))
			}
			before := cpuOfChildren()
			for b.Loop() {
				r.apart(pi.Options{})
				r.run(chain(slices.Repeat([]string{`"prompt": "x", ` + members}, 12)...), "")
				r.executor.Close()
			}
			b.ReportMetric(float64((cpuOfChildren()-before).Milliseconds())/float64(b.N), "cpu-ms/op")
		})
	}
}

func cpuOfChildren() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) // it fails only for another first argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
