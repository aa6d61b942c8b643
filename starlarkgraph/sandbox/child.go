package sandbox

// This file is the child: it answers requests, and holds itself to its bounds.

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"

	"github.com/pi-graph/pigraph/starlarkgraph/compute"
)

const (
	childName = "pi-graph-sandbox"
	// socketDescriptor is where the child finds its end of the socket: the first after the standard streams.
	socketDescriptor = 3

	memoryBudget = 512 << 20
	// timeBudget is of processor time, so that a busy machine fails no script.
	// waitBudget ends one that is blocked.
	timeBudget = 5 * time.Second
	waitBudget = time.Minute

	exitTime   = 70
	exitMemory = 71
)

func init() {
	if len(os.Args) == 1 && os.Args[0] == childName {
		done := make(chan struct{})
		go func() { // off the main thread, to which initialisation is locked
			defer close(done)
			serve()
		}()
		<-done
		os.Exit(0)
	}
}

// A server is the child's state.
type server struct {
	responses *gob.Encoder
	calls     compute.Executor
	guard     guard
}

func serve() {
	debug.SetTraceback("none")
	debug.SetMemoryLimit(memoryBudget / 2) // collects in time, and by itself stops nothing
	socket := os.NewFile(socketDescriptor, "sandbox")
	requests := gob.NewDecoder(bufio.NewReader(socket))
	s := &server{responses: gob.NewEncoder(socket)}
	s.guard.start()
	for {
		var req request
		if requests.Decode(&req) != nil {
			return
		}
		s.guard.reset()
		resp := s.answer(&req)
		s.guard.rest()
		if s.responses.Encode(&resp) != nil {
			return
		}
	}
}

// announce tells the parent what the child turns to, which has a time budget of its own.
func (s *server) announce(task string) {
	s.guard.reset()
	_ = s.responses.Encode(&response{Task: task}) // if the parent is gone, the guard notices
}

// A guard ends the child when it outgrows a budget or outlives its parent.
type guard struct {
	parent   int
	interval time.Duration
	timer    *time.Timer

	mu    sync.Mutex
	began time.Time // zero at rest
	used  time.Duration
}

func (g *guard) start() {
	g.parent = os.Getppid()
	g.interval = 100 * time.Millisecond
	if !limitAddressSpace() {
		g.interval = 2 * time.Millisecond
	}
	g.timer = time.AfterFunc(time.Hour, g.look)
}

// limitAddressSpace lets the process grow by its budget, and reports whether
// the system will enforce that. Go and Starlark have reserved gigabytes already.
func limitAddressSpace() bool {
	if runtime.GOOS != "linux" {
		return false
	}
	var pages uint64
	statm, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(statm), &pages)
	}
	limit := pages*uint64(os.Getpagesize()) + memoryBudget
	return err == nil && syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}) == nil
}

func (g *guard) reset() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.began = time.Now()
	g.used = processorTime()
	g.timer.Reset(g.interval)
}

func (g *guard) rest() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.began = time.Time{}
}

func (g *guard) look() {
	if code := g.verdict(); code != 0 {
		os.Exit(code)
	}
}

// verdict returns the code to exit with, or 0 to carry on.
func (g *guard) verdict() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.began.IsZero() {
		return 0
	}
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	switch {
	case heap[0].Value.Uint64() > memoryBudget:
		return exitMemory
	case processorTime()-g.used > timeBudget || time.Since(g.began) > waitBudget || os.Getppid() != g.parent:
		return exitTime
	}
	g.timer.Reset(g.interval)
	return 0
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for the process itself
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
