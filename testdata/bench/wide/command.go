//go:build linux

package main

// This file gives commands to the built binary, and to a Go program that uses the service.

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
)

// A process is a session in which each command starts a program.
type process struct {
	*place
	program string
	// exitCode returns what the program is to exit with, given what pi-graph is to.
	exitCode func(command) int
}

func inShell(p *place) process {
	return process{p, p.binary, func(c command) int { return c.exitCode }}
}

func openCommand(p *place) (session, error) { return inShell(p), nil }

func openService(p *place) (session, error) {
	return process{p, p.binary + "-service", func(c command) int {
		if c.fails() {
			return 1
		}
		return 0
	}}, nil
}

func (s process) close() error { return nil }

func (s process) give(c command) error {
	line, run := c.line, (*exec.Cmd).Run
	if route, ok := strings.CutPrefix(line, "GET "); ok {
		line, run = "view --port 0", func(cmd *exec.Cmd) error { return get(cmd, route) }
	}
	var stderr strings.Builder
	cmd := s.command(s.program, line)
	cmd.Stderr = &stderr
	err := run(cmd)
	wanted := s.exitCode(c)
	if err == nil && wanted == 0 || wanted != 0 && cmd.ProcessState.ExitCode() == wanted {
		return nil
	}
	end := stderr.String()[max(0, stderr.Len()-1000):]
	return errors.Join(err, fmt.Errorf("wanted exit status %d after:\n%s", wanted, end))
}

// get starts a viewer, asks it for one route with nothing cached, and stops it.
func get(viewer *exec.Cmd, route string) (err error) {
	stdout, err := viewer.StdoutPipe()
	if err != nil {
		return err
	}
	if err := viewer.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, viewer.Process.Signal(os.Interrupt), viewer.Wait()) }()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return err
	}
	address, err := url.Parse(strings.TrimSpace(line))
	if err != nil {
		return err
	}
	path, query, _ := strings.Cut(route, "?")
	address.Path, address.RawQuery = path, address.RawQuery+"&"+query
	response, err := http.Get(address.String())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
