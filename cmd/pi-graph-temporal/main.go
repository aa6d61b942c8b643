// Command pi-graph-temporal is pi-graph with a worker command, and with a
// --temporal option that sends a run's agents and commands to such workers.
package main

import (
	"cmp"
	"net"
	"os"

	"github.com/spf13/pflag"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/pi-graph/pigraph/cmd/internal/cli"
	"github.com/pi-graph/pigraph/engine/temporal"
)

func main() { os.Exit(cli.Main(extend)) }

func extend(c *cli.CLI) {
	c.Root.Use = "pi-graph-temporal"
	c.Add(cli.RunCommands, workerCommand(c))
	coordinate(c)
}

// A place is where coordinators and workers meet. An empty field is not chosen yet.
type place struct {
	address, namespace, taskQueue string
}

func (p *place) addFlags(flags *pflag.FlagSet, usage string) {
	flags.StringVar(&p.address, "temporal", "", usage)
	flags.StringVar(&p.namespace, "namespace", "",
		"the Temporal `NAMESPACE` (default $TEMPORAL_NAMESPACE, the profile's, else default)")
	flags.StringVar(&p.taskQueue, "task-queue", "",
		"the task `QUEUE` (default $TEMPORAL_TASK_QUEUE, else "+temporal.DefaultTaskQueue+")")
}

// config completes p from Temporal's environment variables and configuration file.
func (p place) config() (temporal.Config, error) {
	o, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return temporal.Config{}, cli.Usagef("Temporal's configuration: %v", err)
	}
	o.HostPort = cmp.Or(p.address, o.HostPort)
	o.Namespace = cmp.Or(p.namespace, o.Namespace)
	queue := cmp.Or(p.taskQueue, os.Getenv("TEMPORAL_TASK_QUEUE"))
	return temporal.Config{Client: o, TaskQueue: queue}.WithDefaults(), nil
}

// check refuses an address that was given and is not one, such as an unset shell variable.
func (p place) check(flags *pflag.FlagSet) error {
	if _, port, _ := net.SplitHostPort(p.address); flags.Changed("temporal") && port == "" {
		return cli.Usagef("--temporal takes HOST:PORT, such as localhost:7233, not %q", p.address)
	}
	return nil
}
