package main

// This file adds Temporal to the commands that execute a run.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/cli"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/temporal"
	"github.com/pi-graph/pigraph/pi/app"
)

// A coordinator holds what the command line says of Temporal.
type coordinator struct {
	place
	patience, heartbeat time.Duration
	local               bool
}

// placeFlags say where and how an execution does its work.
var placeFlags = []string{"temporal", "namespace", "task-queue", "patience", "heartbeat", "local"}

func coordinate(c *cli.CLI) {
	co := &coordinator{patience: temporal.DefaultPatience, heartbeat: temporal.DefaultHeartbeat}
	c.Options.Adapters = append(c.Options.Adapters, co.adapt)
	for _, cmd := range c.Root.Commands() {
		if cmd.Name() != "run" && cmd.Name() != "resume" && cmd.Name() != app.DetachedVerb {
			continue
		}
		flags := cmd.Flags()
		co.addFlags(flags, "send agents and commands to workers, through the Temporal server at `HOST:PORT`")
		flags.DurationVar(&co.patience, "patience", co.patience,
			"how long the server, or all workers, may be away before the run fails")
		flags.DurationVar(&co.heartbeat, "heartbeat", co.heartbeat,
			"a worker that is silent for twice this long is lost")
		if cmd.Name() == "resume" {
			flags.BoolVar(&co.local, "local", false, "carry on with a Temporal run on this machine, from now on")
			cmd.MarkFlagsMutuallyExclusive("local", "temporal")
		}
		checkArgs := cmd.Args
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if min(co.patience, co.heartbeat) < time.Second {
				return cli.Usagef("--patience and --heartbeat must be at least 1s")
			}
			if slices.ContainsFunc(placeFlags, flags.Changed) {
				c.Options.Overrides = append(c.Options.Overrides, "its settings for Temporal")
			}
			// A run remembers its place, and these two hold for one process.
			c.Options.DetachCommand = append(c.Options.DetachCommand,
				"--patience="+co.patience.String(), "--heartbeat="+co.heartbeat.String())
			return cmp.Or(co.check(flags), checkArgs(cmd, args))
		}
	}
}

// adapt puts an execution on Temporal if the command line says so or the run
// was there before, and has the run remember where. It keeps no credentials.
func (co *coordinator) adapt(_ context.Context, x *app.Execution) error {
	before := x.Info.Meta.Get(app.RemoteKey)
	p := place{
		address:   cmp.Or(co.address, before.Get("address").Text()),
		namespace: cmp.Or(co.namespace, before.Get("namespace").Text()),
		taskQueue: cmp.Or(co.taskQueue, before.Get("taskQueue").Text()),
	}
	switch {
	case co.local:
		x.Info.Meta = x.Info.Meta.With(app.RemoteKey, state.Value{})
		return nil
	case p == place{} || x.Info.Rehearsal():
		return nil
	case p.address == "":
		return cli.Usagef("--namespace and --task-queue need --temporal HOST:PORT")
	case callsFunction(x.Graph):
		return engine.Failf(temporal.CodeNotRemote, "graph %q uses a built-in workflow, "+
			"which works on this machine's files and settings; run it without --temporal", x.Graph.Name)
	}
	config, err := p.config()
	if err != nil {
		return err
	}
	config.Patience = co.patience
	config.Heartbeat = co.heartbeat
	key := before.Get("key").Text()
	if before.Get("run").Text() != x.RunID { // it is new here, or a fork
		key = uuid.NewString()
	}
	now, err := state.From(map[string]string{
		"address":   config.Client.HostPort,
		"namespace": config.Client.Namespace,
		"taskQueue": config.TaskQueue,
		"run":       x.RunID,
		"key":       key,
	})
	x.Info.Meta = x.Info.Meta.With(app.RemoteKey, now)
	x.Defer(temporal.Attach(&x.Options, config, key).Close)
	return err
}

// callsFunction reports whether g calls one of this program's functions.
func callsFunction(g *ir.Graph) bool {
	found := false
	g.Walk(func(n *ir.Node) { found = found || n.Function != "" })
	return found
}
