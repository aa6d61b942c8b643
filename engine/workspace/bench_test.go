package workspace

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine/ir"
)

// largeTree has files of 0.1 to 8 KiB, 20 to a folder, some of them ignored.
func largeTree(b *testing.B, count, ignored int) *fixture {
	f := setUp(b, "echo node_modules > .gitignore")
	files := map[string]string{}
	for i := range count {
		top := "src"
		if i < ignored {
			top = "node_modules"
		}
		path := fmt.Sprintf("%s/p%d/d%d/f%d.js", top, i/500, i/20, i)
		files[path] = strings.Repeat(fmt.Sprintf("line of file %d\n", i), 6+i%450)
	}
	must(b, writeFiles(f.root, files))
	f.sh("git config gc.auto 0; git config core.compression 1; commit; git repack -qad")
	return f
}

// A meter adds up wall time, and the CPU time of this process and its children.
type meter struct{ wall, cpu time.Duration }

func (m *meter) time(f func()) {
	cpu := func() (total time.Duration) {
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var u syscall.Rusage
			_ = syscall.Getrusage(who, &u) // it fails only for another who
			total += time.Duration(u.Utime.Nano() + u.Stime.Nano())
		}
		return total
	}
	start, used := time.Now(), cpu()
	f()
	m.wall, m.cpu = m.wall+time.Since(start), m.cpu+cpu()-used
}

func (m *meter) report(b *testing.B, name string, n int) {
	b.ReportMetric(m.wall.Seconds()*1000/float64(n), name+"-ms")
	b.ReportMetric(m.cpu.Seconds()*1000/float64(n), name+"-cpu-ms")
}

// BenchmarkReady times a workspace after the first beside "cp -a" of the same
// tree. Each worker publishes an edit and leaves a build product behind. "open"
// follows the last worker at once, and "cold" after a pause or in a new process.
func BenchmarkReady(b *testing.B) {
	for name, ignored := range map[string]int{"tracked": 0, "node_modules": 15_000} {
		b.Run(name, func(b *testing.B) {
			f := largeTree(b, 20_000, ignored)
			var first, open, cold, reopen, end, read, cp meter
			first.time(func() { f.opened(f.space("first", ir.Discard)) })
			f.end(f.space("first", ir.Discard), true)
			work := func(id string, ready *meter) {
				w, dir := f.space(id, ir.Publish), ""
				ready.time(func() { dir = f.opened(w) })
				reopen.time(func() { f.opened(w) })
				f.in(dir, "echo edit >> src/p39/d999/f19999.js; mkdir -p node_modules; echo out > node_modules/out")
				end.time(func() { f.end(w, true) })
			}
			for i := 0; b.Loop(); i++ {
				f.restart()
				work(fmt.Sprint("after a pause ", i), &cold)
				work(fmt.Sprint("at once ", i), &open)
				read.time(func() { f.treeID(f.root) })
				// Each copy stays, since ext4 is slow to reuse the inodes of one just removed.
				target := filepath.Join(f.data, fmt.Sprint("cp", i))
				cp.time(func() { must(b, exec.Command("cp", "-a", f.root, target).Run()) })
			}
			first.report(b, "first", 1)
			reopen.report(b, "reopen", 2*b.N)
			end.report(b, "close", 2*b.N)
			for name, m := range map[string]meter{"open": open, "cold": cold, "snap": read, "cp": cp} {
				m.report(b, name, b.N)
			}
			b.ReportMetric(float64(cp.wall)/float64(open.wall), "open-times-faster")
			b.ReportMetric(float64(cp.wall)/float64(cold.wall), "cold-times-faster")
			b.ReportMetric(float64(cp.cpu)/float64(cold.cpu), "cold-times-less-cpu")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkFirst times the first workspace of a run beside "cp -a", on a tree of 1,000 tracked and
// 50,000 ignored files: for an agent with only file tools, and for one with a shell.
func BenchmarkFirst(b *testing.B) {
	f := largeTree(b, 51_000, 50_000)
	data := f.data
	meters := map[string]*meter{"files": {}, "shell": {}, "cp": {}}
	for i := 0; b.Loop(); i++ {
		for name, m := range meters { // in any order
			f.data = filepath.Join(data, fmt.Sprint(name, i))
			f.restart()
			f.Lend = true
			f.sh("sync; mkdir -p " + quote(f.data))
			m.time(func() {
				switch name {
				case "files":
					f.opened(f.agent("w", "read", "edit"))
				case "shell":
					f.opened(f.agent("w", "bash"))
				case "cp":
					must(b, exec.Command("cp", "-a", f.root, f.data).Run())
				}
			})
		}
	}
	for name, m := range meters {
		m.report(b, name, b.N)
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkPublish times the closing of a workspace in which many files changed.
func BenchmarkPublish(b *testing.B) {
	for _, n := range []int{200, 2000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := setUp(b, "")
			var end meter
			for round := 0; b.Loop(); round++ {
				files, w := map[string]string{}, f.space(fmt.Sprint(round), ir.Publish)
				for i := range n {
					files[fmt.Sprintf("d%d/f%d", i/20, i)] = fmt.Sprintln(round, i)
				}
				must(b, writeFiles(f.opened(w), files))
				end.time(func() { f.end(w, true) })
			}
			end.report(b, "close", b.N)
			b.ReportMetric(0, "ns/op")
		})
	}
}
