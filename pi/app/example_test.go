package app_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pi-graph/pigraph/pi/app"
)

// Run a graph durably on Pi. If the program is started again, the run of
// that id carries on, and no finished node is paid for twice.
//
//nolint:gocritic // the sandbox ends with the program, so it does no harm that log.Fatal skips Close
func Example() {
	service, err := app.New(app.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer service.Close()
	launch := app.Launch{RunID: "typos", Input: app.Task("Fix the typos in README.md")}
	result, err := service.Run(context.Background(), "fix.star", launch)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result)
}

// This graph runs a command, and has no policy that lets it do so unattended.
func ExampleAsRefusal() {
	service, err := app.New(app.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer service.Close()
	_, err = service.Run(context.Background(), "testdata/touch.star", app.Launch{})
	refusal := app.AsRefusal(err)
	fmt.Println(refusal.Code)
	fmt.Println(refusal.Cause)
	for _, remedy := range refusal.Remedies {
		fmt.Println(remedy.Action, remedy.Policy)
	}
	// Output:
	// NON_INTERACTIVE
	// the policy of graph "touch" does not allow it to run, and make changes, with nobody at a terminal
	// editPolicy {"allowNonInteractive":true,"allowNonInteractiveMutations":true}
}
