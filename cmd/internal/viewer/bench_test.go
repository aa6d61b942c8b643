package viewer_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/viewer"
	"github.com/pi-graph/pigraph/pi/app"
)

func fanOut(n int) string {
	return graph("fan-out", fmt.Sprintf(`"entry": "count", "initialState": {"list": [%s0]},
		"limits": {"maxTokens": 1000000000},
		"nodes": {"count": {"type": "agent", "readOnly": true, "prompt": "Look at {{item}}",
			"forEach": {"path": "list", "maxItems": %d}}}`, strings.Repeat("0,", n-1), n))
}

func cpu() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkOpen times Chromium from asking a new viewer for the page until a run
// is drawn with its timeline, and then a click on a node and a step back.
func BenchmarkOpen(b *testing.B) {
	const fine = `{"count": "fine"}`
	for _, c := range []struct {
		name, graph, replies string
		others               int
	}{
		{"small", counter(3), "{}", 0},
		{"items=1000", fanOut(1000), fine, 0}, {"items=10000", fanOut(10000), fine, 0},
		{"steps=10000", counter(10000), "{}", 0}, {"steps=100000", counter(100000), "{}", 0},
		{"runs=10000", counter(3), "{}", 9999},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := newSite(b)
			replies := s.write("replies.json", c.replies)
			s.start("run", s.write("graph.json", c.graph), "--quiet", "--replies", replies).exits(0)
			source := s.app.Load(b.Context(), "graph.json")
			for range c.others {
				_, err := s.app.Start(b.Context(), app.Launch{Graph: source}, app.Audience{})
				s.check(err)
			}
			page := s.browser()
			var open, click, back time.Duration
			timed := func(sum *time.Duration, do func()) {
				began := time.Now()
				do()
				page.eval("document.body.offsetHeight")
				*sum += time.Since(began)
			}
			before := cpu()
			for b.Loop() {
				s.serve(viewer.Options{})
				timed(&open, func() {
					page.open("").sees(card("count", "completed"))
					page.sees(".lanes i")
					page.sees(".item")
				})
				timed(&click, func() {
					page.click(".face", "")
					page.sees("#inspector [data-key=Definition]")
				})
				timed(&back, func() {
					page.press("[[s")
					page.sees("#inspector h2", "State")
				})
			}
			for unit, sum := range map[string]time.Duration{
				"open-ms": open, "click-ms": click, "back-ms": back, "server-cpu-ms": cpu() - before,
			} {
				b.ReportMetric(float64(sum.Milliseconds())/float64(b.N), unit)
			}
		})
	}
}

// BenchmarkIdle gives the share of a core that the viewer takes while a page is open over 10,000 runs.
func BenchmarkIdle(b *testing.B) {
	s := newSite(b)
	s.write("graph.json", counter(3))
	source := s.app.Load(b.Context(), "graph.json")
	for range 10000 {
		_, err := s.app.Start(b.Context(), app.Launch{Graph: source}, app.Audience{})
		s.check(err)
	}
	s.serve(viewer.Options{}).browser().open("").sees(".item")
	time.Sleep(10 * time.Second) // until the last run is no news
	before := cpu()
	for b.Loop() {
		time.Sleep(time.Minute)
	}
	b.ReportMetric(100*float64(cpu()-before)/float64(b.Elapsed()), "%core")
}
