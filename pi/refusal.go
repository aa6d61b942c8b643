package pi

// This file tells a provider's refusal from a fault that may pass.

import (
	"regexp"
	"strings"
	"sync"
)

// Pi reports an error only as text. The second half of this list follows the
// limits that Pi itself does not retry.
var refusalPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + strings.Join([]string{
		`^\W*40[123]\b`, `\(40[123]\)`, `(status|code|error|http)\W{1,4}40[123]\b`,
		`unauthori[sz]ed`, `unauthenticated`, `authentication.(error|failed)`,
		`permission.(error|denied)`, `AccessDenied`,
		`(invalid|incorrect|missing|no).(x.)?api.?key`, `api.?key.(is.)?(not.valid|invalid|expired)`, `invalid_grant`,
		`(oauth|token) refresh failed`, `credit balance`, `insufficient.(quota|credits|balance|funds)`,
		`UsageLimitError`, `usage.limit.(reached|exceeded)`, `available balance`, `out of budget`,
		`quota exceeded`, `exceeded your current quota`, `billing`, `(monthly|today's) .*allowance`,
	}, "|"))
})

// refused reports whether an error is about credentials or quota, which trying again cannot mend.
func refused(message string) bool { return refusalPattern().MatchString(message) }
