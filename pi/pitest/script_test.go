package pitest

import (
	"strings"
	"testing"
)

func TestRulesPickTurns(t *testing.T) {
	rules, err := Parse([]byte(`[
		{"turns": [{"text": "other"}]},
		{"match": "A", "times": 1, "turns": [{"text": "once"}]},
		{"match": "A", "turns": [{"text": "a0"}, {"text": "a1"}]},
		{"match": "B", "turns": [{"text": "b0"}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	s := NewServer(rules...)
	defer s.Close()
	// A dot is a reply, and a letter a user message.
	for _, c := range [][2]string{
		{"A", "once"}, {"A", "a0"}, {"A.", "a1"}, {"A...", "a1"}, {"A.B", "b0"}, {"A.C", "a1"}, {"A..C", "other"},
	} {
		var r Request
		for _, letter := range c[0] {
			m := Message{Role: "user", Text: string(letter)}
			if letter == '.' {
				m.Role = "assistant"
			}
			r.Messages = append(r.Messages, m)
		}
		if got := s.answer(completions{}, &r).Text; got != c[1] {
			t.Errorf("%s: got %q, want %q", c[0], got, c[1])
		}
	}
}

func TestParseRefusesMistakes(t *testing.T) {
	for script, want := range map[string]string{
		`[{"match": "A"}]`:                           "no turns",
		`[{"turns": [{"txt": ""}]}]`:                 "txt",
		`[{"turns": [{"first": [{"fault": "x"}]}]}]`: `no fault "x"`,
		`[{"turns": [{"sloppy": "x"}]}]`:             `no habit "x"`,
	} {
		if _, err := Parse([]byte(script)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}
