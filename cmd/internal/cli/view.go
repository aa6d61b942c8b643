package cli

// This file has the command that serves the viewer.

import (
	"context"
	"errors"
	"os"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/viewer"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

func (c *CLI) viewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "view [run | graph]",
		Short: "Watch runs, or preview a graph, in a browser",
		Long: `Serve the viewer on this machine only, and print its address. With no argument
it follows the newest run. A graph is drawn again whenever its file is saved.`,
		Example: `  pi-graph view
  pi-graph view 3f2a
  pi-graph view review.star --port 0`,
		Args:              Between(0, 1),
		ValidArgsFunction: first(c.completeRun),
	}
	var port string
	cmd.Flags().StringVar(&port, "port", "", "listen on port `N`; 0 picks a free one (default $PORT, else 8788)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		o := viewer.Options{User: userName(), Voice: c.voice()}
		if len(args) > 0 {
			o.Run, o.Graph, err = c.subject(cmd.Context(), args[0])
			if err != nil {
				return err
			}
		}
		name := "--port"
		if !cmd.Flags().Changed("port") {
			name = "PORT"
			port = os.Getenv(name)
		}
		server, err := c.listen(o, name, port)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(cmd.Context())
		defer cancel()
		onSignal(cancel, func() {})
		if err := c.Print(map[string]string{"url": server.URL()}, server.URL()+"\n"); err != nil {
			return err
		}
		c.Sayf("Open that address in a browser. Ctrl-C stops the viewer, and its runs go on.\n")
		return server.Serve(ctx)
	}
	return cmd
}

// listen takes the port that the setting of this name gives, or else the default or any other.
func (c *CLI) listen(o viewer.Options, name, port string) (*viewer.Server, error) {
	o.Port = viewer.DefaultPort
	if port != "" {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil {
			return nil, Usagef("%s is %q; want a port from 0 to 65535", name, port)
		}
		o.Port = int(n)
	}
	server, err := viewer.Listen(c.unrestricted, o)
	switch {
	case !errors.Is(err, syscall.EADDRINUSE):
		return server, err
	case port != "":
		return nil, Usagef("port %d is in use; --port 0 picks a free one", o.Port)
	}
	o.Port = 0
	return viewer.Listen(c.unrestricted, o)
}

// subject tells whether ref is a run or a graph. A whole id comes first, then a graph, then the start of an id.
func (c *CLI) subject(ctx context.Context, ref string) (run, graph string, err error) {
	run, runErr := c.App.Journal.Resolve(ref)
	if runErr == nil && run == ref {
		return run, "", nil
	}
	source, err := c.App.Open(ctx, ref)
	if err == nil {
		_, err = os.Stat(source.File)
		if err == nil {
			return "", ref, nil
		}
	}
	switch {
	case runErr == nil:
		return run, "", nil
	case discover.IsGraphFile(ref):
		return "", "", engine.AsFailure(err, app.CodeGraphNotFound)
	case engine.AsFailure(runErr, "").Code != journal.CodeNotFound:
		return "", "", runErr
	}
	return "", "", engine.Failf(journal.CodeNotFound, "%v, and %v", runErr, err)
}
