package options

// This file has the flags for runs that work in the background.

import (
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/pi/app"
)

// Background has the flags with which a verb that executes a run is left alone. The function adds them to an audience.
func Background(flags *pflag.FlagSet) func(*app.Audience) error {
	detach := flags.Bool("detach", false, "after the checks, print the run's id and go on in the background")
	command := flags.String("notify", "",
		"run this shell `COMMAND` at a gate, a long wait and the end, with JSON on its stdin")
	return func(au *app.Audience) error {
		if flags.Changed("notify") && strings.TrimSpace(*command) == "" {
			return Usagef("the command of --notify is empty")
		}
		au.Detach = *detach
		au.NotifyCommand = *command
		return nil
	}
}

// Steer has the flags of steer. The caller supplies who sends the message.
func Steer(flags *pflag.FlagSet) func(run, text string) (app.Steering, error) {
	var s app.Steering
	readNode := nodeFlag(flags, "the `INSTANCE` of the agent, if several are at work")
	flags.DurationVar(&s.Wait, "wait", 3*time.Second, "wait up to `DURATION` to see the agent read it")
	return func(run, text string) (_ app.Steering, err error) {
		s.Run = run
		s.Text = text
		s.Node, err = readNode()
		return s, err
	}
}

// Cancel has the flags of cancel. The function returns the one node to stop, or "" for the whole run.
func Cancel(flags *pflag.FlagSet) func() (node string, err error) {
	return nodeFlag(flags, "stop only this `INSTANCE`, which fails with NODE_CANCELLED")
}

// nodeFlag adds --node. An empty name, as from an unset shell variable, must not stand for all or any.
func nodeFlag(flags *pflag.FlagSet, usage string) func() (string, error) {
	node := flags.String("node", "", usage)
	return func() (string, error) {
		if flags.Changed("node") && *node == "" {
			return "", Usagef("the name after --node is empty")
		}
		return *node, nil
	}
}
