package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/journal/internal/memfs"
)

// smallJournal returns the disk of a completed run "r" of gateGraph, in two segments and without its mirror.
func smallJournal(t testing.TB) *memfs.FS {
	disk := memfs.New()
	j := inMemory(disk)
	start(t, j, "r", compile(t, gateGraph), engine.Options{})
	resume(t, j, "r", yes, engine.Options{})
	check(t, disk.Remove("/data/runs"))
	return disk
}

func isPrefix(part, whole []string) bool {
	return len(part) <= len(whole) && slices.Equal(part, whole[:len(part)])
}

// survives reports whether the damaged run resumes, which it must do correctly or else be called corrupt.
func survives(t *testing.T, j *Journal, whole []string, damage string) (kept int, warned, ok bool) {
	t.Helper()
	events, readErr := lines(j, "r")
	if !isPrefix(events, whole) {
		t.Fatalf("%s: read events that were never written: %q", damage, events)
	}
	w, run, err := j.Claim("r")
	if err != nil {
		if !engine.HasCode(err, CodeCorrupt) || !engine.HasCode(readErr, CodeCorrupt) {
			t.Fatalf("%s: the claim fails with %v and reading with %v", damage, err, readErr)
		}
		return len(events), false, false
	}
	o := engine.Options{Ask: func(context.Context, engine.Gate) (engine.Answer, error) { return yes.Answers[0], nil }}
	wantState(t, carryOn(t, w, run, engine.Resumption{}, o), engine.Completed, "n", "11")
	wantState(t, must(j.Load("r")), engine.Completed, "n", "11")
	return len(events), len(w.Warnings()) > 0, true
}

func TestEveryChangedByte(t *testing.T) {
	disk := smallJournal(t)
	whole := must(lines(inMemory(disk), "r"))
	for epoch := 1; epoch <= 2; epoch++ {
		path := segmentPath(inMemory(disk), "r", epoch)
		data := content(inMemory(disk), path)
		seal, _ := window{data: data}.last()
		for i, was := range data {
			for _, b := range []byte{was ^ 1, 0, marker} {
				if b == was {
					continue
				}
				j, changed := inMemory(disk.Clone()), bytes.Clone(data)
				changed[i] = b
				overwrite(t, j, path, changed)
				damage := fmt.Sprintf("byte %d of segment %d set to %#x", i, epoch, b)
				// Only a seal is attested by nothing, and it holds no event.
				kept, _, ok := survives(t, j, whole, damage)
				if inSeal := int64(i) >= seal.offset; ok != inSeal || ok && kept != len(whole) {
					t.Fatalf("%s: resumed %v, with %d of %d events", damage, ok, kept, len(whole))
				}
			}
		}
	}
}

func TestEveryTruncation(t *testing.T) {
	disk := smallJournal(t)
	whole := must(lines(inMemory(disk), "r"))
	for epoch := 1; epoch <= 2; epoch++ {
		path := segmentPath(inMemory(disk), "r", epoch)
		data := content(inMemory(disk), path)
		seal, _ := window{data: data}.last()
		for size := range data {
			j := inMemory(disk.Clone())
			overwrite(t, j, path, data[:size])
			damage := fmt.Sprintf("segment %d cut to %d bytes", epoch, size)
			_, warned, ok := survives(t, j, whole, damage)
			_, rest := window{data: data[:size]}.records()
			if ok != (epoch == 2 || int64(size) >= seal.offset) || warned != (epoch == 2 && len(rest.data) > 0) {
				t.Fatalf("%s: resumed %v, warned %v", damage, ok, warned)
			}
		}
	}
}

func TestJournalCutToNothing(t *testing.T) {
	j := inMemory(memfs.New())
	base, extended := compile(t, gateGraph), loopGraph(t, callNode, "1")
	for id, g := range map[string]*ir.Graph{"base": base, "extended": extended} {
		start(t, j, id, g, calling(func(context.Context) {}))
		overwrite(t, j, segmentPath(j, id, 1), nil)
		wantCode(t, claimError(j, id), CodeMirrorOnly)
	}
	wantCode(t, importError(j, "extended", extended), CodeCorrupt)
	check(t, importError(j, "base", base))
	wantState(t, resume(t, j, "base", yes, engine.Options{}), engine.Completed, "n", "11")
}

func TestMissingSegment(t *testing.T) {
	j := inMemory(smallJournal(t))
	check(t, j.disk.Remove(segmentPath(j, "r", 1)))
	wantCode(t, claimError(j, "r"), CodeCorrupt)
}

func TestRecordsAreValidInOnePlaceOnly(t *testing.T) {
	j := inMemory(smallJournal(t))
	path := segmentPath(j, "r", 2)
	data := content(j, path)
	seal, _ := window{data: data}.last()
	records, _ := window{data: data}.records()
	whole := must(lines(j, "r"))
	overwrite(t, j, path, slices.Concat(data[:seal.offset], data[records[2].offset:seal.offset]))
	if got := must(lines(j, "r")); !slices.Equal(got, whole) {
		t.Errorf("a repeated record was read: %d events, want %d", len(got), len(whole))
	}
}

func TestDamagedRunCanBeForkedListedAndDeleted(t *testing.T) {
	j := onDisk(t)
	o := calling(func(context.Context) {})
	start(t, j, "good", compile(t, gateGraph), o)
	start(t, j, "bad", loopGraph(t, callNode, "20"), o)
	path := segmentPath(j, "bad", 1)
	data := content(j, path)
	data[len(data)*3/4] ^= 1
	overwrite(t, j, path, data)

	wantCode(t, claimError(j, "bad"), CodeCorrupt)
	_, _, err := j.Fork("bad", engine.Forking{Step: 20})
	wantCode(t, err, CodeCorrupt)
	for _, entries := range [][]Entry{must(j.List()), must(j.Check()).Runs} {
		if len(entries) != 2 || entries[0].ID != "bad" || entries[0].Problem == nil || entries[1].Problem != nil {
			t.Fatalf("got %+v, want a damaged run and a sound one", entries)
		}
	}
	w, run, err := j.Fork("bad", engine.Forking{RunID: "saved", Step: 10})
	check(t, errors.Join(err, j.Delete("bad")))
	wantState(t, carryOn(t, w, run, engine.Resumption{}, o), engine.Completed, "n", "20")
}

func TestCheckFindsDamageBehindASeal(t *testing.T) {
	j := inMemory(smallJournal(t))
	path := segmentPath(j, "r", 1)
	overwrite(t, j, path, bytes.Replace(content(j, path), []byte("Go?"), []byte("No?"), 1))
	wantCode(t, must(j.Check()).Runs[0].Problem, CodeCorrupt)
}

// forge returns a segment of well-framed records, each given as its kind and payload.
func forge(records ...string) (data []byte) {
	for _, r := range records {
		start := len(data)
		data = append(beginRecord(data), r[1:]...)
		frame(data[start:], r[0], int64(start), int64(start))
	}
	return data
}

const (
	firstHeader = `H{"format":"pi-graph-journal","version":1}`
	firstBase   = `B{"epoch":0,"end":0}`
)

func TestIntactRecordsThatMakeNoSense(t *testing.T) {
	events := must(lines(inMemory(smallJournal(t)), "r"))
	otherStart := strings.Replace(events[0], `"r"`, `"s"`, 1)
	for name, c := range map[string]struct {
		code    string
		records []string
	}{
		"a later format":      {CodeVersion, []string{`H{"format":"pi-graph-journal","version":99,"new":1}`, "Xyz"}},
		"no header":           {CodeCorrupt, []string{firstBase, "E" + events[0]}},
		"a base in a cycle":   {CodeCorrupt, []string{firstHeader, `B{"epoch":1,"end":9}`, "E" + events[0]}},
		"an unknown kind":     {CodeCorrupt, []string{firstHeader, firstBase, "E" + events[0], "X"}},
		"no JSON":             {CodeCorrupt, []string{firstHeader, firstBase, "E" + events[0], "E{"}},
		"events out of order": {CodeCorrupt, []string{firstHeader, firstBase, "E" + events[0], "E" + events[2]}},
		"another run":         {CodeCorrupt, []string{firstHeader, firstBase, "E" + otherStart}},
	} {
		t.Run(name, func(t *testing.T) {
			j := inMemory(memfs.New())
			overwrite(t, j, segmentPath(j, "r", 1), forge(c.records...))
			wantCode(t, claimError(j, "r"), c.code)
		})
	}
}

// exercise reads run "r" in every way, of which each must work or give a code.
func exercise(t *testing.T, j *Journal) {
	run, err := j.Load("r")
	followed, followErr := j.Follow("r").Poll(nil)
	must(j.List())
	if err != nil {
		code := engine.AsFailure(err, "").Code
		if code != CodeCorrupt && code != CodeNotFound && code != CodeVersion {
			t.Fatal(err)
		}
		return
	}
	check(t, followErr)
	if followed.Events != run.Events {
		t.Fatalf("loaded %d events and followed %d", run.Events, followed.Events)
	}
}

func FuzzSegments(f *testing.F) {
	j := inMemory(smallJournal(f))
	f.Add(content(j, segmentPath(j, "r", 1)), content(j, segmentPath(j, "r", 2)))
	f.Add(forge(firstHeader, firstBase), []byte{marker})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		j := inMemory(memfs.New())
		overwrite(t, j, segmentPath(j, "r", 1), first)
		overwrite(t, j, segmentPath(j, "r", 2), second)
		exercise(t, j)
	})
}

// FuzzRecords gets past the checksums: its input is records without their frames.
func FuzzRecords(f *testing.F) {
	events := must(lines(inMemory(smallJournal(f)), "r"))
	f.Add(firstHeader + "\x00" + firstBase + "\x00E" + strings.Join(events, "\n") + "\x00Snull")
	f.Fuzz(func(t *testing.T, text string) {
		j := inMemory(memfs.New())
		overwrite(t, j, segmentPath(j, "r", 1), forge(strings.FieldsFunc(text, func(r rune) bool { return r == 0 })...))
		exercise(t, j)
	})
}

func TestDamageInTheFirstStepLeavesTheStart(t *testing.T) {
	j := inMemory(smallJournal(t))
	path := segmentPath(j, "r", 1)
	data := content(j, path)
	data[bytes.Index(data, []byte(engine.StepStarted))] ^= 1
	overwrite(t, j, path, data)

	wantCode(t, claimError(j, "r"), CodeCorrupt)
	w, run, err := j.Fork("r", engine.Forking{RunID: "saved"})
	check(t, err)
	carryOn(t, w, run, engine.Resumption{}, engine.Options{})
	wantState(t, resume(t, j, "saved", yes, engine.Options{}), engine.Completed, "n", "11")
}
