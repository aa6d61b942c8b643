// Package demanding stands for a part of any program that is initialised before
// the sandbox is. It needs the environment, and uses the standard streams.
package demanding

import "os"

func init() {
	if os.Getenv("PATH") == "" {
		os.Exit(1)
	}
	if len(os.Args) == 1 { // the test itself has flags, and can do without the noise
		os.Stdout.WriteString("starting up\n")
		os.Stdin.Read(make([]byte, 1))
	}
}
