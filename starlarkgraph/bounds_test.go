package starlarkgraph_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/starlarkgraph"
)

func TestValuesPastALimitAreRefused(t *testing.T) {
	grow := func(times, next string) string {
		return "x = [1]\nfor _ in range(" + times + "): x = " + next + "\nput('p', x)"
	}
	for text, want := range map[string]string{
		grow("60", "(x, x)"):               "16 MiB",
		grow("60", "[x, x]"):               "16 MiB",
		grow("60", "{'a': x, 'b': x}"):     "16 MiB",
		grow("300", "[x]"):                 "256 levels",
		"x = []\nx.append(x)\nput('p', x)": "holds itself",
		"put('p', range(1 << 40))":         "16 MiB",
		"x = list(range(1 << 62))":         "too large",
	} {
		if _, findings := load(t, text); findings[0].Code != starlarkgraph.CodeLimit ||
			!strings.Contains(findings[0].Message, want) {
			t.Errorf("%s\nwant %q, got %s", text, want, findings)
		}
	}
}

func TestALargeValueCanBeUsedTwice(t *testing.T) {
	g := mustLoad(t,
		`x = tuple(range(3000)); main = graph("g", agent("a", "x"), initial_state = {"a": x, "b": x[:2000], "c": x})`)
	if s := g.Doc.Get("initialState"); s.Get("a").Len() != 3000 || s.Get("b").Len() != 2000 ||
		s.Get("c").Len() != 3000 {
		t.Errorf("%.200s", s)
	}
}

func TestALoopStopsWithItsContextAndPrintsLittle(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	printed := 0
	opts := starlarkgraph.Options{Dir: write(t, "main.star", "while True:\n    print('x' * 999)"),
		Print: func(line string) {
			printed += len(line)
			if strings.Contains(line, "dropped") {
				cancel(errors.New("enough"))
			}
		}}
	_, findings := starlarkgraph.Load(ctx, "main.star", opts)
	if findings[0].Message != "enough" || printed > starlarkgraph.MaxPrintBytes {
		t.Errorf("printed %d bytes: %s", printed, findings)
	}
}
