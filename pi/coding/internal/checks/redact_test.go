package checks

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var leaks = []string{
	"-----BEGIN RSA PRIVATE KEY-----\nHUSH\n-----END RSA PRIVATE KEY-----", "HUSH\nHUSH==\n-----END PRIVATE KEY-----",
	"Authorization: Bearer HUSH", `"authorization": "Basic HUSH=="`, "API_KEY=HUSH", `{"password": "a HUSH"}`,
	"AWS_SECRET_ACCESS_KEY = HUSH",
	"AZURE_STORAGE_KEY: HUSH", "ghp_HUSH", "xoxb-1-HUSH", "sk-HUSHHUSHHUSHHUSH", "AKIAHUSHHUSHHUSHHUSH",
	"postgres://me:HUSH@db", "token: \x1b[32m'a HUSH'\x1b[0m",
}

func TestRedact(t *testing.T) {
	for _, leak := range append(leaks, "-----BEGIN PRIVATE KEY-----\nHUSH") {
		if got := Redact("before " + leak); strings.Contains(got, "HUSH") || !strings.HasPrefix(got, "before ") {
			t.Errorf("%q gives %q", leak, got)
		}
	}
	const plain = "--- FAIL: TestTokens (0.00s)\n  task-runner-with-a-long-name.go:12: got 3, want 4"
	if got := Redact(plain); got != plain {
		t.Error(got)
	}
}

func TestNoCutExposesASecret(t *testing.T) {
	t.Parallel()
	// A long token shrinks to little, so what was at the edge of a cut ends up in what is kept.
	token := " ghp_" + strings.Repeat("HUSH", 250)
	for _, size := range []int{2 * artifactBytes, 2 * captureBytes} {
		if got, _ := excerpt(strings.Repeat(token, size/len(token))); strings.Contains(got, "HUSH") ||
			len(got) > artifactBytes {
			t.Errorf("%d bytes give %d bytes, or a leak", size, len(got))
		}
	}
}

func TestSecretsGoWhateverIsAroundThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := rapid.OneOf(rapid.SampledFrom(leaks), rapid.StringMatching(`[a-z :="]{0,20}`))
		text := strings.Join(rapid.SliceOf(line).Draw(t, "lines"), "\n")
		if got := Redact(text); strings.Contains(got, "HUSH") {
			t.Fatalf("%q", got)
		}
	})
}
