//go:build linux

package procs

// This file measures all that this process has started.

import (
	"errors"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Cost is what the descendants of this process took for a while.
type Cost struct {
	Wall, CPU time.Duration
	// Memory is the largest sum of their resident sizes, less that at the start, in bytes.
	Memory int
}

// Adopt makes orphans children of this process, so that they are measured too.
func Adopt() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// Measure returns what the descendants of this process take while f runs. Memory is looked at every 10 ms.
func Measure(f func() error) (Cost, error) {
	var c Cost
	cpu, memory := cpuBelow(), residentBelow()
	done := make(chan error)
	go func() {
		start := time.Now()
		err := f()
		c.Wall = time.Since(start)
		done <- err
	}()
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-done:
			c.CPU = cpuBelow() - cpu
			return c, err
		case <-tick:
			c.Memory = max(c.Memory, residentBelow()-memory)
		}
	}
}

// WaitForAll returns once this process has no children. Nothing else may be waiting for one.
func WaitForAll() {
	for {
		if _, err := syscall.Wait4(-1, nil, 0, nil); errors.Is(err, syscall.ECHILD) {
			return
		}
	}
}

// EndAll kills the descendants of this process, and waits for them.
func EndAll() {
	for _, pid := range below() {
		if id, err := strconv.Atoi(pid); err == nil {
			_ = syscall.Kill(id, syscall.SIGKILL) // it may have ended
		}
	}
	WaitForAll()
}

func below() []string { return Family(strconv.Itoa(os.Getpid()))[1:] }

func residentBelow() (bytes int) {
	for _, pid := range below() {
		// Between fork and exec a child shows all of its parent's memory once more.
		if !JustForked(pid) {
			bytes += Resident(pid)
		}
	}
	return bytes
}

// cpuBelow returns the processor time of all descendants so far. That of a live one is known to 10 ms.
func cpuBelow() time.Duration {
	const tick = 10 * time.Millisecond
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) // it fails only with wrong arguments
	total := time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	for _, pid := range below() {
		const utime, cstime = 14, 17 // its own, and that of the children that it has waited for
		for _, ticks := range stat(pid, utime, cstime) {
			total += time.Duration(ticks) * tick
		}
	}
	return total
}
