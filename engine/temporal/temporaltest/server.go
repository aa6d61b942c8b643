// Package temporaltest runs Temporal's development server on loopback, for tests.
package temporaltest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

// A [Server] refuses payloads and histories past these sizes, in bytes. They are
// far below Temporal's defaults, so that a test can outgrow them cheaply.
const (
	PayloadLimit = 512 << 10
	HistoryLimit = 1 << 20
)

// T is the part of a test that this package needs. Both testing.TB and testscript.T have it.
type T interface {
	Skip(...any)
	Fatal(...any)
}

// A Server is a real server that keeps its data in a file. The zero value is
// one that has not been started. Its owner must close it.
type Server struct {
	mu   sync.Mutex
	dir  string
	port string
	cmd  *exec.Cmd
}

// Address starts the server unless it is running, and returns its host and
// port, which stay the same. Without the temporal program it skips the test, or
// fails it if CI is "true".
func (s *Server) Address(t T) string {
	if _, err := exec.LookPath("temporal"); err != nil {
		const missing = "this test needs Temporal's command: see https://docs.temporal.io/cli, " +
			"or install temporalio-cli from conda-forge"
		if os.Getenv("CI") == "true" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cmd == nil {
		if err := s.start(); err != nil {
			t.Fatal(err)
		}
	}
	return "127.0.0.1:" + s.port
}

func (s *Server) start() (err error) {
	if s.dir == "" {
		s.dir, err = os.MkdirTemp("", "temporal-")
		if err != nil {
			return err
		}
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		s.port = strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
		free.Close()
	}
	output, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer output.Close()
	// Without syncs the file still survives the death of the process.
	cmd := exec.Command("temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", s.port,
		"--db-filename", filepath.Join(s.dir, "db"),
		"--sqlite-pragma", "journal_mode=wal", "--sqlite-pragma", "synchronous=off",
		"--dynamic-config-value", fmt.Sprint("limit.blobSize.error=", PayloadLimit),
		"--dynamic-config-value", fmt.Sprint("limit.blobSize.warn=", PayloadLimit-1),
		"--dynamic-config-value", fmt.Sprint("limit.historySize.error=", HistoryLimit))
	cmd.Env = []string{"HOME=" + s.dir, "GOGC=400"}
	cmd.Stdout = output
	cmd.Stderr = output
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd = cmd
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if err = s.ping(); err == nil {
			return nil
		}
	}
	s.kill()
	said, _ := os.ReadFile(output.Name())
	return errors.Join(err, fmt.Errorf("the server did not start:\n%s", said))
}

func (s *Server) ping() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	quiet := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	c, err := client.DialContext(ctx, client.Options{HostPort: "127.0.0.1:" + s.port, Logger: quiet})
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.DescribeTaskQueue(ctx, "ping", 1)
	return err
}

// Kill ends the server as kill -9 does. [Server.Address] starts it again, with its data.
func (s *Server) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill()
}

func (s *Server) kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill() // it may have ended by itself
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

// Close ends the server and removes its data.
func (s *Server) Close() {
	s.Kill()
	_ = os.RemoveAll(s.dir) // at worst, left for the system to clear
}
