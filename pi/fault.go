package pi

// This file tells the kinds of a provider's fault apart.
//
// Providers send one status for faults of different kinds, so a few telling words come first.
// The status decides the rest, since wordings change.

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// A fault is all that Pi knows of a request that has failed.
type fault struct {
	Words   string            `json:"words"`
	Status  int               `json:"status"`  // 0 if there was no response, and 200 if its stream failed
	Headers map[string]string `json:"headers"` // by their names in lower case
	Event   string            `json:"event"`   // the stream's error, as JSON
	Stop    string            `json:"stop"`    // the provider's own stop reason
	QuietMs int64             `json:"quietMs"` // for how long nothing had come

	// Overflow and Transient are what Pi makes of the words: that the conversation
	// is too long, or that the request is worth repeating.
	Overflow  bool `json:"overflow"`
	Transient bool `json:"transient"`

	silent bool // it was quiet for long enough to count as a silence
}

// longestBusy is the longest wait of a fault that passes soon. A longer one is a reset, and worth a fallback.
const longestBusy = 15 * time.Minute

// What the user can do about a refusal.
const (
	fixLogin  = `run "pi" and then /login, or set a valid API key`
	fixCredit = "add credit or raise the spending limit with the provider"
	fixModel  = `choose another model; "pi --list-models" shows them`
)

// A wording is a pattern that ignores case. It is compiled when a fault first needs it.
type wording func() *regexp.Regexp

func words(alternatives ...string) wording {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?i)" + strings.Join(alternatives, "|")) })
}

func (w wording) in(text string) bool { return w().MatchString(text) }

// find returns what the groups of the first match hold, joined by spaces, or "".
func (w wording) find(text string) string {
	match := w().FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	return strings.TrimSpace(strings.Join(match[1:], " "))
}

var (
	statusInText = words(`^\W*([45]\d\d)\b`, `\(([45]\d\d)\)`,
		`\b(?:status|status_code|code|http)\W{1,4}([45]\d\d)\b`,
		`(?:exception|error|failed|https?://\S+): ([45]\d\d)\b`)

	refreshFailed  = words(`(oauth|token) refresh failed`)
	refreshMayPass = words(`temporarily.unavailable`, `bad gateway`, `cancelled`) // Pi cancels a slow one

	filtered = words(`content.?(filter|policy|management policy)`, `flagged (for|as|by)`,
		`stopped with: (sensitive|safety|prohibited_content|blocklist|recitation|spii|guardrail)`)
	// A request that alone is over a limit by the minute would be waited for in vain.
	overRate = words(`request too large for`)

	noCredit = words(`insufficient.(quota|credits|balance|funds)`, `credit balance`, `out of (extra usage|budget)`,
		`draw from your extra usage`, `monthly spend limit`)
	badLogin = words(`ExpiredTokenException`, `UnrecognizedClientException`, `AccessDenied`, `invalid_grant`,
		`(invalid|incorrect|missing|no).(x.)?api.?key`, `api.?key.(is.)?(not.valid|invalid|expired)`,
		`provider is not configured`)
	notOnPlan = words(`is not available on the .* plan`, `usage_not_included`, `model_not_found`)

	codexLimit = words(`hit your ChatGPT usage limit`)
	// Google gives these a short wait by default, which says nothing of the reset.
	googleAllowance = words(`PerDay`, `reached (your monthly|today's) .*(allowance|limit)`, `allowance reached`)
	untilReset      = words(`usage.?limit`, `exceed your account's rate limit`, `\bcode\W{1,5}1308\b`,
		`per.(day|week|month)\b`, `\([TR]PD\)`)

	throttled  = words(`per.?min`, `rate.?limit`, `too many requests`, `throttling`, `overloaded_error`)
	overloaded = words(`overloaded`, `high demand`, `at capacity`)

	// These say little, and so count only where nothing else does.
	vagueQuota = words(`quota exceeded`, `exceeded your current quota`, `billing`, `available balance`)
	vagueLogin = words(`unauthori[sz]ed`, `unauthenticated`, `authentication.(error|failed)`,
		`permission.(error|denied)`)
	badRequest = words(`schema`, `\b(tools?|messages?|input|contents?)[.\[]\w`,
		`\b(parameters?|field|property|image)\b`, `unsupported`, `not support`,
		`malformed`, `invalid.(argument|value|type|json)`)
)

// failure returns the fault as the engine takes it. Model is the one that was asked.
func (f *fault) failure(model string, now time.Time) *engine.Failure {
	wait := f.wait(now)
	code, fix := f.classify(wait)
	text := fmt.Sprintf("%s: %.4000s", model, cmp.Or(plainWords(f.Words), "the request failed"))
	switch {
	case f.silent:
		text += fmt.Sprintf(" (nothing came for %v)", (time.Duration(f.QuietMs) * time.Millisecond).Round(time.Second))
	case fix != "":
		text += "; " + fix
	}
	failure := engine.Failf(code, "%s", text)
	failure.Model = model
	switch code {
	case engine.CodeProviderBusy:
		failure.WaitMs = wait.Milliseconds()
	case engine.CodeProviderQuota:
		failure.WaitMs = f.reset(now).Milliseconds()
	}
	return failure
}

// plainWords returns an error's text with the JSON body in it replaced by its message and its code.
func plainWords(text string) string {
	start := strings.Index(text, "{")
	end := strings.LastIndex(text, "}") + 1
	if start < 0 || end < start {
		return strings.TrimSpace(text)
	}
	body, _ := state.Parse([]byte(text[start:end])) // other text has no message
	if inner := body.Get("error"); inner.Kind() == state.ObjectKind {
		body = inner
	}
	// A router keeps the words of the provider behind it apart.
	message := cmp.Or(body.Get("metadata").Get("raw").Text(), body.Get("message").Text())
	if message == "" {
		return strings.TrimSpace(text)
	}
	message = plainWords(message) // Google's SDK puts one body into another
	if code := cmp.Or(body.Get("code").Text(), body.Get("type").Text()); code != "" {
		message += " (" + code + ")"
	}
	return strings.TrimSpace(text[:start] + message + text[end:])
}

// text returns all that the provider has said.
func (f *fault) text() string { return f.Words + "\n" + f.Event }

// status returns the HTTP status of the fault, which some APIs give only in its text, or 0.
func (f *fault) status() int {
	if f.Status >= http.StatusBadRequest {
		return f.Status
	}
	status, _ := strconv.Atoi(statusInText.find(f.text()))
	return status
}

// classify returns the code of the fault and, if the user is needed, what to do.
// Wait is how long the provider says to wait, or 0.
func (f *fault) classify(wait time.Duration) (code, fix string) {
	text := f.text()
	status := f.status()
	limited := status == http.StatusTooManyRequests
	serverError := status >= http.StatusInternalServerError
	passing := engine.CodeProviderBusy
	if wait > longestBusy {
		passing = engine.CodeProviderQuota
	}
	switch {
	case f.silent:
		return engine.CodeAgentFailed, ""
	case refreshFailed.in(text):
		if serverError || limited || status == 0 && (f.Transient || refreshMayPass.in(text)) {
			return engine.CodeProviderBusy, ""
		}
		return engine.CodeProviderRefused, fixLogin
	case badLogin.in(text):
		return engine.CodeProviderRefused, fixLogin
	case f.Stop == "refusal", filtered.in(text), overRate.in(text), f.Overflow && !limited:
		return engine.CodeRequestRefused, ""
	case noCredit.in(text):
		return engine.CodeProviderRefused, fixCredit
	case notOnPlan.in(text):
		return engine.CodeProviderRefused, fixModel

	case serverError:
		if status == 529 || wait > 0 || status == http.StatusServiceUnavailable && overloaded.in(text) {
			return passing, ""
		}
		return engine.CodeAgentFailed, ""
	case codexLimit.in(text) && wait > 0 && wait < time.Minute: // Pi words every 429 of Codex so
		return engine.CodeProviderBusy, ""
	case googleAllowance.in(text), untilReset.in(text), f.Headers["anthropic-ratelimit-unified-status"] == "rejected":
		return engine.CodeProviderQuota, ""
	case status == http.StatusPaymentRequired:
		return engine.CodeProviderRefused, fixCredit
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return engine.CodeProviderRefused, fixLogin
	case status == http.StatusNotFound:
		return engine.CodeProviderRefused, fixModel
	case vagueQuota.in(text) && !throttled.in(text) && wait == 0:
		return engine.CodeProviderRefused, fixCredit
	case limited, status == 0 && (throttled.in(text) || overloaded.in(text)):
		return passing, ""
	case vagueLogin.in(text):
		return engine.CodeProviderRefused, fixLogin
	case f.Transient: // as when a gateway passes a failure on with a status of its own
		return engine.CodeAgentFailed, ""
	// A bare 400 is not enough to give up a conversation, since some providers send it for a lack of credit.
	case status == http.StatusUnprocessableEntity, status == http.StatusBadRequest && badRequest.in(text),
		strings.HasPrefix(text, "Validation error"): // Bedrock's 400
		return engine.CodeRequestRefused, ""
	}
	return engine.CodeAgentFailed, ""
}
