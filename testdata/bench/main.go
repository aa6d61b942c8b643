// Bench measures pi-graph beside its peers and beside the floor that the disk
// sets, in one invocation, and prints the table in docs/performance.md:
//
//	go -C testdata/bench run .
//
// It needs Pi, Node and npm on PATH. It is a module of its own, so that the
// peers stay out of pi-graph's dependencies.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"time"
)

// A result is one measurement. Sizes that were not measured are 0.
type result struct {
	time         time.Duration
	disk, memory int64
}

// An entry is one way to do a workload, in an empty directory.
type entry struct {
	name string
	run  func(dir string) (result, error)
}

// A workload is measured for each entry. The others are compared with the first.
type workload struct {
	name    string
	steps   int // if set, the time is also given as a rate
	entries []entry
}

func main() {
	rounds := flag.Int("rounds", 5, "measurements of each entry, taken in turns; the median counts")
	only := flag.String("only", "", "a pattern for the names of the workloads to run")
	parent := flag.String("dir", "", "a folder on the disk to measure (default: the temporary folder)")
	flag.Parse()
	if err := measure(*rounds, *only, *parent); err != nil {
		log.Fatal(err)
	}
}

func measure(rounds int, only, parent string) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(parent, "pi-graph-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	programs, err := prepare(scratch)
	if err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d cores, %s, median of %d\n\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), rounds)
	fmt.Println("| Workload | Runner | Time | Steps/s | Disk | Memory | pi-graph's speed against it |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|")
	for _, w := range workloads(programs) {
		if !chosen.MatchString(w.name) {
			continue
		}
		results := make([][]result, len(w.entries))
		for range rounds {
			for i, e := range w.entries {
				r, err := once(scratch, e)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", w.name, e.name, err)
				}
				results[i] = append(results[i], r)
			}
		}
		report(w, results)
	}
	return nil
}

func once(scratch string, e entry) (result, error) {
	dir, err := os.MkdirTemp(scratch, "run-")
	if err != nil {
		return result{}, err
	}
	defer os.RemoveAll(dir)
	runtime.GC()
	settleDisk() // so that no entry pays for the writes of the one before
	return e.run(dir)
}

func report(w workload, results [][]result) {
	median := func(all []result) result {
		slices.SortFunc(all, func(a, b result) int { return cmp.Compare(a.time, b.time) })
		return all[len(all)/2]
	}
	megabytes := func(n int64) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf("%.1f MB", float64(n)/1e6)
	}
	ours := median(results[0])
	for i, e := range w.entries {
		r := median(results[i])
		var title, rate, ratio string
		if i == 0 {
			title = w.name
		} else {
			ratio = fmt.Sprintf("%.2fx", r.time.Seconds()/ours.time.Seconds())
		}
		if w.steps > 0 {
			rate = fmt.Sprintf("%.0f", float64(w.steps)/r.time.Seconds())
		}
		fmt.Printf("| %s | %s | %.1f ms | %s | %s | %s | %s |\n",
			title, e.name, r.time.Seconds()*1e3, rate, megabytes(r.disk), megabytes(r.memory), ratio)
	}
}

// programs are the paths of what runs as a process of its own.
type programs struct {
	piGraph, dbos, langGraph string
}

func prepare(scratch string) (p programs, err error) {
	p = programs{piGraph: filepath.Join(scratch, "pi-graph"), dbos: filepath.Join(scratch, "dbos")}
	p.langGraph, err = filepath.Abs("langgraph/run.mjs")
	if err != nil {
		return p, err
	}
	for _, argv := range [][]string{
		{"go", "-C", "../..", "build", "-o", p.piGraph, "./cmd/pi-graph"},
		{"go", "build", "-o", p.dbos, "./dbos"},
		{"npm", "--prefix", "langgraph", "install", "--no-package-lock", "--no-audit", "--no-fund"},
	} {
		if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return p, fmt.Errorf("%q: %w\n%s", argv, err, out)
		}
	}
	return p, nil
}
