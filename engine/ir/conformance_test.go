package ir_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

var baseWarnings = strings.Fields(`DEFAULT_LIMITS SINGLE_NODE_GRAPH UNREACHABLE_NODE POSSIBLE_PARALLEL_STATE_CONFLICT
	ACCUMULATING_REDUCER_IN_CYCLE RETRY_REQUIRES_IDEMPOTENCY THREAD_RETRY_APPENDS_HISTORY REVIEWER_NOT_READ_ONLY
	REVIEWER_CONTEXT_NOT_ISOLATED OUTPUT_PATH_IGNORED DUPLICATE_STATE_INJECTION OVERLAPPING_STATE_INJECTION
	SHARED_FULL_CAPTURE SHARED_OUTPUT_DUPLICATED ARTIFACT_SHARED_INLINE_CAPTURE SHARED_RETENTION_MISMATCH`)

// recorded returns the cases that pi-graph 0.0.3 was run on.
func recorded(t testing.TB, file string) (cases []state.Value) {
	t.Helper()
	data, err := os.ReadFile("../../testdata/conformance/" + file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		cases = append(cases, state.MustParse(string(line)))
	}
	return cases
}

// codes returns the distinct codes of one level, sorted.
func codes(ds ir.Diagnostics, level string) (all []string) {
	for _, d := range ds {
		if d.Level == level {
			all = append(all, d.Code)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestRecordedVerdicts(t *testing.T) {
	for _, c := range recorded(t, "validate.jsonl") {
		t.Run(c.Get("name").Text(), func(t *testing.T) {
			g, ds := ir.Load("graph.json", strings.NewReader(c.Get("graph").Indented()))
			want := c.Get("expect")
			ok := (g != nil) == want.Get("valid").Bool()
			if g != nil {
				base := slices.DeleteFunc(codes(ds, ir.Warning), func(code string) bool {
					return !slices.Contains(baseWarnings, code)
				})
				ok = ok && slices.Equal(base, slices.Sorted(slices.Values(want.Get("warnings").Texts())))
			} else if errs := want.Get("errors").Texts(); !slices.Contains(errs, "GRAPH_STRUCTURE") {
				ok = ok && slices.Equal(codes(ds, ir.Error), errs)
			}
			if !ok {
				t.Errorf("want %s, got:\n%s", want, ds)
			}
			for _, d := range ds {
				if d.File != "graph.json" || d.Line == 0 || d.Column == 0 || d.Source == "" {
					t.Errorf("no position: %+v", d)
				}
			}
		})
	}
}

func TestRecordedRunsAreValidAndPortable(t *testing.T) {
	for _, c := range recorded(t, "run.jsonl") {
		g, ds := ir.Compile(c.Get("graph"), nil)
		if g == nil {
			t.Errorf("%s: %v", c.Get("name"), ds.Err())
		} else if ds := ir.Portable(g, nil); ds != nil || g.UsesAdditions() {
			t.Errorf("%s is not portable: %s", c.Get("name"), ds)
		}
	}
}
