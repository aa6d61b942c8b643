package main

import (
	"fmt"
	"os"
	"syscall"
)

const maxRSSUnit = 1 << 10

func syncData(f *os.File) error { return syscall.Fdatasync(int(f.Fd())) }

func residentMemory(pid int) (int64, error) {
	var size, pages int64
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err == nil {
		_, err = fmt.Sscan(string(data), &size, &pages)
	}
	return pages * int64(os.Getpagesize()), err
}
