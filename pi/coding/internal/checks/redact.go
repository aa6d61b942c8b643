package checks

// This file takes secrets out of text.

import (
	"regexp"
	"sync"
)

const redacted = "[REDACTED]"

// styling would hide a secret from the patterns, and means nothing to a reader of the text.
var styling = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;:?]*[A-Za-z]`) })

// secrets are patterns whose first group stays, and the rest of which goes.
var secrets = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	const (
		pem = `[A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----`
		key = `(?:api[_-]?key|access[_-]?key(?:[_-]?id)?|account[_-]?key|private[_-]?key|` +
			`secret[_-]?key(?:[_-]?base)?|(?:openai|azure|google|aws|github|slack)\w*key|` +
			`token|secret|password|passwd|credentials?|connection[_-]?string|webhook[_-]?url)`
	)
	for _, expr := range []string{
		`()-----BEGIN ` + pem + `(?s:.*?)(?:-----END ` + pem + `|\z)`,
		`()(?:[A-Za-z0-9+/=]+\r?\n)+-----END ` + pem, // its beginning was cut
		`(?i)(authorization\\?["']?[ \t]*[:=][ \t]*\[?\\?["']?(?:bearer|basic)[ \t]+)[^\s"']+`,
		`(?i)(\bbearer[ \t]+)[\w.~+/=-]{16,}`,
		`(?i)(` + key + `\\?["']?[ \t]*[:=][ \t]*)(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\S+)`,
		`(://[^\s:/@]+:)[^\s/@]+@`,
		`()(?:gh[pousr]_\w+|github_pat_\w+|xox[baprs]-[\w-]+|\bsk-[\w-]{16,}|AKIA[A-Z0-9]{16})`,
	} {
		patterns = append(patterns, regexp.MustCompile(expr))
	}
	return patterns
})

// Redact replaces private keys, authorization headers, the values of keys with
// secret names, passwords in URLs and well-known tokens. It also drops colour codes.
func Redact(text string) string {
	text = styling().ReplaceAllString(text, "")
	for _, secret := range secrets() {
		text = secret.ReplaceAllString(text, "${1}"+redacted)
	}
	return text
}
