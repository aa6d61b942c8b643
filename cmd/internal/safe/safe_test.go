package safe

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		"Zoë\tsaid\r\nhi": "Zoë\tsaid\nhi",
		"\x1b[2Jgone":     `\u001b[2Jgone`,
		"a\rb\u009b1m":    `a\u000db\u009b1m`,
		"x\u202egpj.exe":  `x\u202egpj.exe`,
		"\x9b1m":          "\ufffd1m",
	} {
		if got := Text(in); got != want {
			t.Errorf("Text(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestJSONKeepsItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.String().Draw(t, "s") + "\u009b\x7f"
		data, _ := json.Marshal(s)
		var got string
		if err := json.Unmarshal([]byte(Text(string(data))), &got); err != nil || got != s {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestBriefIsOneInertLineThatFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		columns := rapid.IntRange(0, 20).Draw(t, "columns")
		got := Brief(rapid.String().Draw(t, "s")+"日本\n\x1b", columns)
		if Width(got) > columns || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestClipKeepsCharactersWhole(t *testing.T) {
	const family = "👩\u200d👩\u200d👧" // three people who show as one picture, two columns wide
	for line, want := range map[string]string{
		"ab" + family + "c":  "ab" + family + "c",
		"ab" + family + "cd": "ab" + family + "…",
		"abc" + family + "d": "abc…",
		"日本語":                "日本…",
		"cafe\u0301 au lait": "cafe\u0301…",
	} {
		if got := Clip(line, 5); got != want {
			t.Errorf("Clip(%q, 5) = %q, want %q", line, got, want)
		}
	}
}

func TestWordSurvivesAShell(t *testing.T) {
	for _, s := range []string{"", "plain", "build[2]/ok@1", "it's $(true) `x` *", "~", "a\nb"} {
		got, err := exec.Command("sh", "-c", "printf %s "+Word(s)).Output()
		if err != nil || string(got) != s {
			t.Errorf("%q came back as %q, %v", s, got, err)
		}
	}
}
