package pi

import (
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
)

const (
	busy     = engine.CodeProviderBusy
	quota    = engine.CodeProviderQuota
	needUser = engine.CodeProviderRefused
	request  = engine.CodeRequestRefused
	unplaced = engine.CodeAgentFailed
)

var noon = time.Date(2026, 3, 31, 12, 0, 0, 0, time.UTC)

// faults are those that lie near the border between two kinds. TestEveryWording has the real ones.
var faults = []struct {
	status       int
	header, text string
	code         string
	wait         time.Duration
}{
	{429, "", "slow down, 401 requests so far", busy, 0},
	{429, "retry-after-ms: 250", "", busy, 250 * time.Millisecond},
	{429, "retry-after: Tue, 31 Mar 2026 12:00:30 GMT", "", busy, 30 * time.Second},
	{429, "retry-after: -5", "", busy, 0},
	{429, "retry-after: NaN", "", busy, 0},
	{429, "retry-after: 1e99", "", quota, longestWait},
	{429, "retry-after: 3600", "", quota, time.Hour},
	{429, "anthropic-ratelimit-unified-reset: 1774962000", "per minute", busy, 0},
	{429, "anthropic-ratelimit-unified-reset: 1774962000", "would exceed your account's rate limit", quota, time.Hour},
	{429, "", "Please try again in 250ms.", busy, 250 * time.Millisecond},
	{429, "", "Retry after 20 seconds, or 5 more times", busy, 20 * time.Second},
	{429, "", "try again in 5 different ways", busy, 0},
	{429, "", "requests per day (RPD). Please try again in 1h2m3s.", quota, time.Hour + 2*time.Minute + 3*time.Second},
	{429, "", "usage limit; try again at 9:30 am", quota, 21*time.Hour + 30*time.Minute},
	{429, "", "usage limit; try again at 11:59 AM", quota, 0},
	{429, "", "usage limit; resets at 2026-03-31T14:00:00+01:00", quota, time.Hour},
	{429, "", "Request too large for gpt on tokens per min (TPM): Limit 30000, Requested 50000.", request, 0},
	{429, "", "You exceeded your current quota, please check your plan and billing details.", needUser, 0},
	{403, "", "You've reached your usage limit for this billing cycle", quota, 0},
	{403, "", "Your input was flagged for harassment", request, 0},
	{400, "", "API key not valid. Please pass a valid API key.", needUser, 0},
	{400, "", "never seen before", unplaced, 0},
	{400, "", "Unsupported parameter: 'temperature'", request, 0},
	{400, "", "messages.3: tool_use ids were found without tool_result blocks", request, 0},
	{503, "", "The model is overloaded.", busy, 0},
	{503, "retry-after: 7", "", busy, 7 * time.Second},
	{503, "", "", unplaced, 0},
	{502, "", "<a href=/billing>Unauthorized use is prohibited</a>", unplaced, 0},
	{0, "", "Connection error.", unplaced, 0},
	{0, "", "connect ECONNREFUSED 127.0.0.1:443", unplaced, 0},
	{200, "", "never seen before", unplaced, 0},
	{0, "", "OAuth refresh failed for a: HTTP request failed. status=502; url=https://a", busy, 0},
	{0, "", "OAuth refresh failed for a: OpenAI Codex token refresh failed (401): reused", needUser, 0},
}

func newFault(status int, header, text string) *fault {
	name, value, _ := strings.Cut(header, ": ")
	return &fault{Status: status, Headers: map[string]string{name: value}, Words: text}
}

func TestClassify(t *testing.T) {
	for _, c := range faults {
		got := newFault(c.status, c.header, c.text).failure("p/m", noon)
		if got.Code != c.code || got.WaitMs != c.wait.Milliseconds() {
			t.Errorf("%d %q %q: got %s for %d ms, want %s for %v",
				c.status, c.header, c.text, got.Code, got.WaitMs, c.code, c.wait)
		}
	}
}

func TestPlainWords(t *testing.T) {
	for text, want := range map[string]string{
		`529 {"type":"error","error":{"type":"overloaded_error","message":"Busy"}}`: "529 Busy (overloaded_error)",
		`429: {"message":"No more","code":"1308"}` + "\nSee":                        "429: No more (1308)\nSee",
		`{"error":{"message":"{\"error\":{\"message\":\"Inner\"}}","code":429}}`:    "Inner",
		`400: {"message":"Provider returned error","metadata":{"raw":"Why"}}`:       "400: Why",
		`400: {"detail":"x"}`: `400: {"detail":"x"}`,
		`} expected {`:        `} expected {`,
	} {
		if got := plainWords(text); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzFault(f *testing.F) {
	for _, c := range faults {
		f.Add(c.status, c.header, c.text)
	}
	f.Add(429, "x-ratelimit-reset: 99999999999999999999", `usage limit "resets_at":1, resets in 1 ſ 9999999999999d`)
	f.Fuzz(func(t *testing.T, status int, header, text string) {
		got := newFault(status, header, text).failure("p/m", noon)
		longest := map[string]time.Duration{busy: longestWait, quota: longestWait}[got.Code]
		if got.WaitMs < 0 || got.WaitMs > longest.Milliseconds() {
			t.Errorf("%s for %d ms", got.Code, got.WaitMs)
		}
		if got.Retryable != (got.Code == unplaced) || len(got.Message) > 17000 {
			t.Errorf("got %+v", got)
		}
		if (status == 401 || status == 429) && got.Code == unplaced {
			t.Errorf("the status %d was not placed", status)
		}
	})
}
