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
	const flags, forkedWithoutExec = 9, 0x40 // PF_FORKNOEXEC
	found := stat(pid, flags, flags)
	return len(found) > 0 && found[0]&forkedWithoutExec != 0
}

// stat returns some numbers of a process, by their places in proc_pid_stat(5), or none if it has ended.
func stat(pid string, first, last int) (numbers []int) {
	const afterName = 3
	data, _ := os.ReadFile("/proc/" + pid + "/stat")
	text := string(data)
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	for i := first - afterName; i <= last-afterName && i < len(fields); i++ {
		n, _ := strconv.Atoi(fields[i])
		numbers = append(numbers, n)
	}
	return numbers
}
