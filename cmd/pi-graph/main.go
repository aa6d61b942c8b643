// Command pi-graph validates, runs and inspects durable graphs of Pi agents.
package main

import (
	"os"

	"github.com/pi-graph/pigraph/cmd/internal/cli"
)

func main() { os.Exit(cli.Main()) }
