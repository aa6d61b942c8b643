package command

// This file connects a command's standard streams. Package exec would wait for
// every descendant that holds them, or else drop output that is still unread.

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// pipeBytes is at least what a pipe can hold.
const pipeBytes = 1 << 20

// streams are the pipes between this process and a command.
type streams struct {
	ours, theirs []*os.File // the ends that we keep, and those that the command gets
	copying      sync.WaitGroup
	err          error // from making a pipe
}

func (s *streams) connect(cmd *exec.Cmd, stdin string, stdout, stderr io.Writer) {
	cmd.Stdout, cmd.Stderr = s.output(stdout), s.output(stderr)
	if stdin == "" {
		return
	}
	r, w := s.pipe()
	cmd.Stdin = r
	s.ours = append(s.ours, w)
	s.theirs = append(s.theirs, r)
	go func() {
		_, _ = w.WriteString(stdin) // a command need not read its input
		w.Close()
	}()
}

func (s *streams) pipe() (r, w *os.File) {
	r, w, err := os.Pipe()
	s.err = errors.Join(s.err, err)
	return r, w
}

// output copies a new pipe to a writer, and returns the end that the command writes to.
func (s *streams) output(to io.Writer) *os.File {
	r, w := s.pipe()
	s.ours = append(s.ours, r)
	s.theirs = append(s.theirs, w)
	s.copying.Go(func() {
		if _, err := io.Copy(to, r); !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		// Take what the pipe still holds, however slow the copying has been.
		// It does not block, so one read does that.
		_ = r.SetReadDeadline(time.Time{})
		if conn, err := r.SyscallConn(); err == nil {
			rest := make([]byte, pipeBytes)
			_ = conn.Read(func(fd uintptr) bool {
				n, _ := syscall.Read(int(fd), rest)
				_, _ = to.Write(rest[:max(n, 0)])
				return true
			})
		}
	})
	return w
}

// drain waits for the end of the output, but not for long.
func (s *streams) drain() {
	for _, f := range s.ours {
		_ = f.SetReadDeadline(time.Now().Add(grace)) // the input may be closed already
	}
	s.copying.Wait()
}

func (s *streams) close() {
	closeAll(s.ours)
	s.copying.Wait()
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
