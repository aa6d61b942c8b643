// Package cli is the command line: flags, printing and exit codes. What the
// commands do is in package app.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

// An Exit is an exit code. As an error it ends a command that has already said why.
type Exit int

// The exit codes other than 0.
const (
	ExitFailed      Exit = 1
	ExitRefused     Exit = 2
	ExitInterrupted Exit = 3
	ExitGaps        Exit = 4
	ExitFlagged     Exit = 5
	ExitDelivered   Exit = 6
	ExitCancelled   Exit = 130
)

func (e Exit) Error() string { return fmt.Sprint("exit code ", int(e)) }

// A CLI is one invocation of the program.
type CLI struct {
	// Root is the top command, to which more commands and flags can be added.
	Root *cobra.Command
	// Options are those of the App, which extensions may change.
	Options app.Options
	// App is set by the time that a command runs. It is a model's, if a model's shell runs us.
	App *app.App
	// JSON is true if stdout is to get one object, and no text.
	JSON bool

	// unrestricted is the App for what a person then attends: the viewer, and Pi.
	unrestricted *app.App
	stdout       *bufio.Writer
	scope        string
}

// The groups in which help lists commands.
const (
	GraphCommands = "graphs"
	RunCommands   = "runs"
)

// Main runs the command in os.Args and returns its exit code. Each extension
// may first add commands and flags, and change the options.
func Main(extensions ...func(*CLI)) int {
	c := newCLI()
	defer func() {
		if c.unrestricted != nil {
			c.unrestricted.Close()
		}
	}()
	for _, extend := range extensions {
		extend(c)
	}
	return int(c.dispatch(os.Args[1:]))
}

func newCLI() *CLI {
	c := &CLI{stdout: bufio.NewWriter(os.Stdout)}
	c.Options.Print = func(line string) { c.Sayf("%s\n", line) }
	if self, err := os.Executable(); err == nil {
		c.Options.DetachCommand = []string{self, app.DetachedVerb}
	}
	c.Root = c.rootCommand()
	c.Add(GraphCommands,
		c.newCommand(),
		c.listCommand(),
		c.validateCommand(),
		c.testCommand(),
		c.compileCommand(),
		c.decompileCommand(),
		c.visualizeCommand(),
		c.saveCommand(),
	)
	c.Add(RunCommands,
		c.runCommand(),
		c.dagCommand(),
		c.codeCommand(),
		c.resumeCommand(),
		c.rerunCommand(),
		c.watchCommand(),
		c.steerCommand(),
		c.cancelCommand(),
		c.inspectCommand(),
		c.viewCommand(),
		c.forkCommand(),
		c.deleteCommand(),
	)
	c.Add("",
		c.installCommand(),
		c.bridgeCommand(),
		c.detachedCommand(),
		c.trustCommand(),
		c.doctorCommand(),
		c.schemaCommand(),
		c.versionCommand(),
		c.completionCommand(),
	)
	return c
}

func (c *CLI) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:               "pi-graph",
		Short:             "Run durable, auditable graphs of Pi agents",
		Version:           app.Version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddGroup(&cobra.Group{ID: GraphCommands, Title: "Graphs:"}, &cobra.Group{ID: RunCommands, Title: "Runs:"})
	flags := root.PersistentFlags()
	flags.BoolVar(&c.JSON, "json", false, "print one JSON object on stdout")
	flags.StringVar(&c.scope, "scope", "both", "where to discover graphs: user, project or both")
	flags.StringVar(&c.Options.DataDir, "data-dir", "",
		"the `folder` of runs (default $PI_GRAPH_DIR, else pi-graph in Pi's agent directory)")
	offer(root, "scope", "user", "project", "both")
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		var text strings.Builder
		cmd.SetOut(&text)
		cmd.Example = strings.ReplaceAll(cmd.Example, "pi-graph ", root.Name()+" ")
		help(cmd, args)
		_ = c.Print(map[string]string{"help": text.String()}, text.String()) // cobra takes no error here
	})
	return root
}

// Add adds commands to a group. An error from one's RunE is printed as a
// refusal, unless it is an [Exit].
func (c *CLI) Add(group string, commands ...*cobra.Command) {
	for _, cmd := range commands {
		run := cmd.RunE
		cmd.GroupID = group
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			err := c.configure()
			if err == nil {
				err = run(cmd, unshield(args))
			}
			if _, said := errors.AsType[Exit](err); err == nil || said {
				return err
			}
			return c.refuse(err)
		}
		c.Root.AddCommand(cmd)
	}
}

// configure makes the App, once the flags are read.
func (c *CLI) configure() (err error) {
	c.Options.Scope, err = discover.ParseScope(c.scope)
	if err != nil {
		return Usagef("%v", err)
	}
	c.unrestricted, err = app.New(c.Options)
	if err != nil {
		return err
	}
	c.App = c.unrestricted
	if byModel() {
		c.App = c.App.ForModelIn(os.Getenv("PI_SESSION_ID"), nil)
	}
	return nil
}

// byModel reports whether a model's shell tool runs us. Pi sets this variable
// for that tool, and not for a command that the user types after "!".
func byModel() bool { return os.Getenv("PI_SESSION_ID") != "" && !isTerminal(os.Stdin) }

// voice spells remedies as commands of this program, in the same data folder.
func (c *CLI) voice() report.Voice {
	return report.Shell{Program: c.Root.Name(), DataDir: c.Options.DataDir}.Spell
}

func (c *CLI) dispatch(args []string) Exit {
	c.Root.SetArgs(c.shield(args))
	cmd, err := c.Root.ExecuteContextC(context.Background())
	if exit, said := errors.AsType[Exit](err); err == nil || said {
		return exit
	}
	// Cobra refused the line, perhaps before it came to --json.
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	c.JSON = c.JSON || slices.Contains(args, "--json") || slices.Contains(args, "--events")
	message := strings.ReplaceAll(strings.TrimSpace(err.Error()), shieldMark, "")
	message += options.NearestFlag(cmd.Flags(), err)
	exit := c.refuse(Usagef("%s", message))
	c.Sayf("See '%s --help'.\n", cmd.CommandPath())
	return exit
}

// Usagef returns the error for a command line that makes no sense.
func Usagef(format string, args ...any) error { return options.Usagef(format, args...) }

// refuse prints an error, and returns its exit code.
func (c *CLI) refuse(err error) Exit {
	refusal := c.voice().Refusal(err)
	exit := ExitRefused
	switch {
	case refusal.RunID != "":
		exit = ExitFailed
	case errors.Is(err, context.Canceled):
		refusal = report.Refusal{Message: "cancelled", Code: "CANCELLED"}
		exit = ExitCancelled
	case refusal.Code == app.CodeNeedsPerson:
		refusal.Message += "\nAsk the user to run the command, in a terminal or with ! in Pi."
	}
	c.diagnose(refusal.Diagnostics)
	c.Sayf("%s: %s", c.Root.Name(), refusal)
	_ = c.Print(refusal, "") // the message is on stderr, and the exit code says the rest
	return exit
}

// Print writes a command's outcome to stdout: the object under --json, else the text.
func (c *CLI) Print(object any, text string) error {
	if c.JSON {
		data, err := json.Marshal(object, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		text = string(data) + "\n"
	}
	return c.write(text)
}

func (c *CLI) write(text string) error {
	if _, err := c.stdout.WriteString(safe.Text(text)); err != nil {
		return err
	}
	return c.stdout.Flush()
}

// Sayf writes to stderr, which is for progress, hints and errors.
func (c *CLI) Sayf(format string, args ...any) {
	fmt.Fprint(os.Stderr, safe.Text(fmt.Sprintf(format, args...)))
}

// diagnose shows diagnostics on stderr.
func (c *CLI) diagnose(ds ir.Diagnostics) {
	if len(ds) > 0 {
		c.Sayf("%s\n", ds)
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
