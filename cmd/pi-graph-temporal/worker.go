package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/cli"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/temporal"
	"github.com/pi-graph/pigraph/pi"
)

func workerCommand(c *cli.CLI) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run agents and commands for runs that use --temporal",
		Long: `Run agents and commands for runs that use --temporal, with this machine's Pi and keys.
An interrupt lets the attempts under way finish, and a second one ends them.
TLS and the API key come from Temporal's environment variables and configuration file.`,
		Example: "  pi-graph-temporal worker --temporal localhost:7233 --concurrency 8 --allow-mutations",
		Args:    cli.Between(0, 0),
	}
	var p place
	w := temporal.Worker{Log: func(line string) { c.Sayf("%s\n", line) }}
	flags := cmd.Flags()
	p.addFlags(flags,
		"the Temporal server's `HOST:PORT` (default $TEMPORAL_ADDRESS, the profile's, else localhost:7233)")
	flags.StringVar(&w.Dir, "dir", ".", "the `FOLDER` in which agents and commands work")
	flags.IntVar(&w.Concurrency, "concurrency", temporal.DefaultConcurrency, "run at most `N` attempts at once")
	flags.BoolVar(&w.AllowMutations, "allow-mutations", false, "also run nodes that may change things")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if w.Concurrency < 1 {
			return cli.Usagef("--concurrency must be at least 1")
		}
		if err := p.check(flags); err != nil {
			return err
		}
		w.Dir = c.App.Site.Abs(w.Dir)
		if command.CheckDir(w.Dir) != nil {
			return cli.Usagef("--dir: there is no directory %q", w.Dir)
		}
		w.Config, err = p.config()
		if err != nil {
			return err
		}
		agents := pi.New(c.App.Pi)
		defer agents.Close()
		w.Executor = engine.Mux{ir.AgentNode: agents, ir.CommandNode: command.Executor{}}

		ctx, restore := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer restore()
		defer context.AfterFunc(ctx, func() {
			restore() // so the next signal ends the process, and with it the attempts
			c.Sayf("Finishing the attempts under way. Interrupt again to quit at once.\n")
		})()
		if err := w.Run(ctx); err != nil {
			return err
		}
		return c.Print(map[string]string{"status": "stopped"}, "")
	}
	return cmd
}
