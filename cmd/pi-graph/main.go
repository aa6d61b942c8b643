// Command pi-graph validates, runs and inspects durable graphs of Pi agents.
package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/pi-graph/pigraph/cmd/internal/cli"
)

func main() {
	delayFirstCollection()
	os.Exit(cli.Main())
}

// delayFirstCollection lets a short command end with no garbage collection, which would be a sixth of
// its time: libraries use up most of Go's first allowance as they load. Later collections are as usual.
func delayFirstCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(150)
	garbage := new(*byte)
	runtime.AddCleanup(garbage, func(percent int) { debug.SetGCPercent(percent) }, usual)
}
