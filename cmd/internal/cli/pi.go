package cli

// This file has the commands that connect the program to Pi.

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/bridge"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/extension"
)

func (c *CLI) installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Add /pi-graph, ulw and the model's tools to Pi",
		Long: `Put the extension in Pi's agent directory, where every project finds it.
Run it again after an upgrade.`,
		Args: Between(0, 0),
	}
	remove := cmd.Flags().Bool("remove", false, "take the extension away; graphs and runs stay")
	cmd.RunE = func(*cobra.Command, []string) error {
		agentDir := c.App.Site.AgentDir
		dir := extension.Dir(agentDir)
		object := map[string]any{"path": dir, "installed": !*remove}
		if *remove {
			removed, err := extension.Remove(agentDir)
			if err != nil {
				return err
			}
			if !removed {
				return c.Print(object, "Nothing is installed in "+dir+".\n")
			}
			return c.Print(object, "Removed "+dir+".\n")
		}
		program, err := ownPath()
		if err == nil {
			err = extension.Install(agentDir, program)
		}
		if err != nil {
			return err
		}
		const next = "Start Pi, or type /reload in it, and try /pi-graph list.\n"
		return c.Print(object, "Installed the extension in "+dir+".\n"+next)
	}
	return cmd
}

// ownPath returns the path by which this program was called. If that is a link,
// it follows an upgrade, as its target would not.
func ownPath() (string, error) {
	if path, err := exec.LookPath(os.Args[0]); err == nil {
		return filepath.Abs(path)
	}
	return os.Executable()
}

// exitCode returns the code with which the command ends after a run.
func exitCode(verdict app.Verdict) int {
	code, _ := errors.AsType[Exit](exits[verdict]) // a success has none, and so gives 0
	return int(code)
}

func (c *CLI) bridgeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "bridge",
		Short:  "Serve one request of the Pi extension, in JSON lines",
		Hidden: true,
		Args:   Between(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()
			onSignal(cancel, func() {})
			return bridge.Serve(ctx, c.unrestricted, exitCode, os.Stdin, os.Stdout)
		},
	}
}
