package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
)

const maxRSSUnit = 1

func syncData(f *os.File) error { return f.Sync() }

func residentMemory(pid int) (kib int64, err error) {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output()
	if err == nil {
		_, err = fmt.Sscan(string(out), &kib)
	}
	return kib << 10, err
}
