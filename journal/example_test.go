package journal_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/journal"
)

// A run pauses at a gate, and is resumed from its journal.
func Example() {
	dir, err := os.MkdirTemp("", "runs")
	exitOn(err)
	defer os.RemoveAll(dir)
	g, _ := ir.Load("ask.json", strings.NewReader(`{"schemaVersion": 2, "name": "ask", "entry": "ask",
		"nodes": {"ask": {"type": "human", "prompt": "Which version?", "output": "version"}}}`))
	j := journal.Open(dir, journal.Options{})

	w, err := j.Create("release")
	exitOn(err)
	options := engine.Options{Store: w, Files: w}
	run, err := engine.Start(w.Context(context.Background()), g, engine.Launch{RunID: w.ID()}, options)
	exitOn(errors.Join(err, w.Close(run)))
	fmt.Println(run.Status)

	// Any process can do this, at any later time.
	w, run, err = j.Claim("release")
	exitOn(err)
	answer := engine.Resumption{Answers: []engine.Answer{{Text: "v2"}}}
	err = engine.Resume(w.Context(context.Background()), run, answer, engine.Options{Store: w, Files: w})
	exitOn(errors.Join(err, w.Close(run)))
	fmt.Println(run.Status, run.State().Get("version").Text())
	// Output:
	// interrupted
	// completed v2
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
