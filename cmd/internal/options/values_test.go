package options

import (
	"testing"
	"time"
)

func TestParseAge(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "90m": 90 * time.Minute, "30d": 30 * day, "2w": 14 * day, "1d12h": 36 * time.Hour,
	} {
		if got, err := parseDuration(text); got != want || err != nil {
			t.Errorf("parseDuration(%q) = %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "30", "d", "-1h", "-1d", "1d-30h", "1d5", "99999999d"} {
		if got, err := parseDuration(text); err == nil {
			t.Errorf("parseDuration(%q) = %v", text, got)
		}
	}
}

// A mistake here would delete runs that are too young.
func FuzzParseAge(f *testing.F) {
	f.Add("9999w2562047h")
	f.Fuzz(func(t *testing.T, text string) {
		if age, err := parseDuration(text); err == nil && age < 0 {
			t.Errorf("parseDuration(%q) = %v", text, age)
		}
	})
}
