//go:build linux

// Inpi measures pi-graph's extension beside two others that run agents, inside the real Pi,
// and prints the table in docs/performance.md. It needs Linux, and Pi and npm on PATH:
//
//	go -C testdata/bench run ./inpi
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pi-graph/pigraph/testdata/bench/internal/procs"
)

// A workload is what the user's model asks an extension for.
type workload struct {
	agents int
	atOnce bool
}

var (
	prompt = workload{}
	fanOut = workload{12, true}
	chain  = workload{20, false}
)

func main() {
	rounds := flag.Int("rounds", 5, "measurements of each figure, taken in turns; the median counts")
	only := flag.String("only", "", "a pattern for the names of the extensions to measure")
	flag.Parse()
	if err := compare(*rounds, *only); err != nil {
		log.Fatal(err)
	}
}

func compare(rounds int, only string) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if err := procs.Adopt(); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "pi-graph-inpi-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	all, err := prepare(scratch)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(e extension) bool { return !chosen.MatchString(e.name) })

	type figure struct {
		extension string
		workload
	}
	results := map[figure][]result{}
	for round := range rounds + 1 {
		for i, e := range slices.Concat([]extension{{}}, all) {
			for _, w := range []workload{prompt, fanOut, chain} {
				if e.name == "" && w != prompt {
					continue
				}
				r, err := measure(filepath.Join(scratch, fmt.Sprint(i)), e, w)
				if err != nil {
					return fmt.Errorf("%s, %d agents: %w", e.name, w.agents, err)
				}
				if round > 0 { // the first fills the caches of compiled code
					results[figure{e.name, w}] = append(results[figure{e.name, w}], r)
				}
			}
		}
	}

	bare := median(results[figure{}])
	fmt.Printf("One prompt with no extension: %.2f s of CPU, %.0f MB. Medians of %d, less that:\n\n",
		bare.seconds, bare.megabytes, rounds)
	fmt.Println("| Extension | No agents | 12 at once | Chain of 20 | Bytes on each request of the user |")
	fmt.Println("|---|--:|--:|--:|--:|")
	for _, e := range all {
		fmt.Printf("| %s ", e.name)
		for _, w := range []workload{prompt, fanOut, chain} {
			r := median(results[figure{e.name, w}])
			fmt.Printf("| %.2f s, %.0f MB ", r.seconds-bare.seconds, r.megabytes-bare.megabytes)
		}
		fmt.Printf("| %.0f |\n", median(results[figure{e.name, prompt}]).bytes-bare.bytes)
	}
	return nil
}

// median returns the median of each member.
func median(all []result) result {
	of := func(member func(result) float64) float64 {
		var values []float64
		for _, r := range all {
			values = append(values, member(r))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return result{
		seconds:   of(func(r result) float64 { return r.seconds }),
		megabytes: of(func(r result) float64 { return r.megabytes }),
		bytes:     of(func(r result) float64 { return r.bytes }),
	}
}

// prepare builds pi-graph and fetches the others. They use the Pi that loads them, so none is fetched for them.
func prepare(scratch string) ([]extension, error) {
	program := filepath.Join(scratch, "pi-graph")
	for _, argv := range [][]string{
		{"go", "-C", "../..", "build", "-o", program, "./cmd/pi-graph"},
		{"npm", "--prefix", "inpi", "install", "--no-package-lock", "--legacy-peer-deps", "--ignore-scripts"},
	} {
		if err := run(exec.Command(argv[0], argv[1:]...)); err != nil {
			return nil, err
		}
	}
	folder, err := filepath.Abs("inpi")
	return []extension{piGraph(program), tintinweb(folder), subagents(folder)}, err
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w\n%s", cmd.Args, err, out)
	}
	return nil
}
