// Package procs looks at running processes, on Linux.
package procs

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Family returns a process and its descendants.
func Family(pid string) []string {
	all := []string{pid}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			all = append(all, Family(child)...)
		}
	}
	return all
}

// Resident returns a process's memory in bytes, which is 0 if it has ended.
func Resident(pid string) int {
	var size, pages int
	statm, _ := os.ReadFile("/proc/" + pid + "/statm")
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	return pages * os.Getpagesize()
}

// JustForked reports whether a process has not yet started a program of its own.
func JustForked(pid string) bool {
	const forkedWithoutExec = 0x40 // PF_FORKNOEXEC, among the flags in proc_pid_stat(5)
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	text := string(stat)
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) < 7 {
		return false
	}
	flags, _ := strconv.Atoi(fields[6])
	return flags&forkedWithoutExec != 0
}
