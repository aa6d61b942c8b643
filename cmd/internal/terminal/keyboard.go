package terminal

// This file reads lines, and tells those that answer a question from those
// that were typed before it was shown.

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A keyboard reads only while one of its methods runs, so that what is typed
// after the last question is left for the shell.
type keyboard struct {
	file   *os.File
	unread []byte
	// ended is true if unread is followed by the end of input.
	ended bool
}

// line waits for the next line, and returns it without its ending.
func (k *keyboard) line(ctx context.Context) (string, error) {
	for {
		line, rest, whole := bytes.Cut(k.unread, []byte("\n"))
		if whole {
			k.unread = rest
			return string(bytes.TrimRight(line, "\r")), nil
		}
		if k.ended {
			k.unread = nil
			k.ended = false // a terminal can be read again after Ctrl-D
			return "", io.EOF
		}
		if _, err := k.read(ctx, time.Now().Add(time.Hour)); err != nil {
			// Half an answer to a question that was withdrawn must not reach the shell.
			k.unread = nil
			_ = flushInput(int(k.file.Fd()))
			return "", err
		}
	}
}

// discard drops all that has been typed, and reports whether there was a whole
// line of it. It waits for more until the deadline, and after each line for
// quiet, so it outlasts a key that is held down.
//
// Lines that are followed by the end of input are kept. They come from a
// program such as script(1) that feeds all of its answers to the terminal.
func (k *keyboard) discard(ctx context.Context, deadline time.Time, quiet time.Duration) (bool, error) {
	for !k.ended {
		more, err := k.read(ctx, deadline)
		if err != nil {
			return false, err
		}
		if !more {
			dropped := len(k.unread) > 0
			k.unread = nil
			// The terminal still holds a line that has no Enter yet. This fails
			// only if the terminal is gone, which the next read reports.
			_ = flushInput(int(k.file.Fd()))
			return dropped, nil
		}
		deadline = time.Now().Add(quiet)
	}
	return false, nil
}

// read takes in what the terminal has, and reports false if it has nothing by the deadline.
func (k *keyboard) read(ctx context.Context, deadline time.Time) (bool, error) {
	const noticeCancelWithin = 50 * time.Millisecond
	for ctx.Err() == nil {
		left := max(time.Until(deadline), 0)
		ready, err := readable(int(k.file.Fd()), min(left, noticeCancelWithin))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return false, err
		case ready:
			return true, k.take()
		case left == 0:
			return false, nil
		}
	}
	return false, ctx.Err()
}

func (k *keyboard) take() error {
	var buffer [4096]byte
	n, err := k.file.Read(buffer[:])
	k.unread = append(k.unread, buffer[:n]...)
	if errors.Is(err, io.EOF) {
		k.ended = true
		return nil
	}
	return err
}

// readable waits until a read would not block. It uses select, because poll
// does not work on the terminals of macOS.
func readable(fd int, patience time.Duration) (bool, error) {
	var set unix.FdSet
	set.Set(fd)
	timeout := unix.NsecToTimeval(patience.Nanoseconds())
	n, err := unix.Select(fd+1, &set, nil, nil, &timeout)
	return n > 0, err
}
