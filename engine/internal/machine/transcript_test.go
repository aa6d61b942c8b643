package machine_test

// This file drives the machine by hand, as the runner does. Each file in testdata is a list of
// commands, each followed by "----" and what the machine then decides. To write that anew, run
//
//	go test ./engine/internal/machine -rewrite
//
// and read the diff. The commands are these, where NODE is an instance that has a job:
//
//	graph                          compile the members below, for the next start or resume
//	start [asks]                   begin a run, with the input below
//	resume [asks] [retry-failed]   replay the stored events and go on, with the limits below and
//	       [answer=(GATE,TEXT)]    the latest graph
//	reply NODE                     end a job with the text below
//	fail NODE CODE                 end a job with an error
//	fault NODE CODE [WAIT]         end a job with an error from its provider
//	spend NODE DOLLARS             report a model turn
//	answer GATE TEXT               answer a gate while the run executes
//	cancel                         cancel the run
//	wait DURATION                  let time pass
//	sleep DURATION                 let time pass with the computer asleep
//	crash                          lose the machine, its jobs, and the events that were not synced
//	show                           print the state, the gaps and the warnings
//
// With the further argument "undecided", the machine gets the next input before it decides, as in a race.

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		d := &driver{now: epoch}
		datadriven.RunTest(t, path, d.handle)
	})
}

// epoch is when each transcript begins. Times are printed as the time since then.
var epoch = event.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))

// A driver stands in for the runner, the store and the clock.
type driver struct {
	graph   *ir.Graph
	run     *machine.Run
	machine *machine.Machine
	jobs    map[string]*machine.Job // by instance
	now     event.Millis
	wake    event.Millis // the last that was printed
	stored  [][]byte     // the events, encoded
	synced  int          // how many of them would survive a crash
	ids     int
	out     strings.Builder
}

// handle carries out one command, and returns its transcript.
func (d *driver) handle(t *testing.T, c *datadriven.TestData) string {
	d.out.Reset()
	if err := d.input(t, c); err != nil {
		d.print("refused: %s: %v", event.AsFailure(err, "").Code, err)
	}
	if d.machine != nil && !c.HasArg("undecided") {
		d.decide(t)
	}
	return cmp.Or(d.out.String(), "ok")
}

func (d *driver) input(t *testing.T, c *datadriven.TestData) error {
	arg := func(i int) string { return c.CmdArgs[i].Key }
	switch c.Cmd {
	case "graph":
		g, diagnostics := ir.Compile(state.MustParse(`{"schemaVersion": 2, "name": "test", `+c.Input+`}`), nil)
		check(t, diagnostics.Err())
		d.graph = g
	case "start":
		setup := &event.Setup{Format: event.Format, RunID: "run", Graph: d.graph.Doc, Input: objectIn(c)}
		d.run = &machine.Run{}
		d.stored = nil
		d.begin(c, event.Event{Type: event.RunStarted, Setup: setup}, nil)
	case "resume":
		return d.resume(t, c)
	case "reply":
		j := d.takeJob(t, arg(0))
		o := machine.Outcome{Reply: work.Reply{Text: c.Input}, Value: state.Object()}
		if j.Kind == machine.AttemptJob {
			o.Value, o.Err = j.Work.Read(o.Reply)
		}
		d.machine.Finish(j, o)
	case "fail":
		d.machine.Finish(d.takeJob(t, arg(0)), machine.Outcome{Err: event.Failf(arg(1), "scripted"), Cut: true})
	case "fault":
		fault := event.Failf(arg(1), "scripted")
		fault.Model = "test/model"
		if len(c.CmdArgs) > 2 {
			fault.WaitMs = duration(t, arg(2)).Milliseconds()
		}
		d.machine.Finish(d.takeJob(t, arg(0)), machine.Outcome{Err: fault, Cut: true})
	case "spend":
		cost, err := strconv.ParseFloat(arg(1), 64)
		check(t, err)
		return d.machine.Spend(d.jobs[arg(0)], event.Usage{Turns: 1, CostUSD: cost})
	case "answer":
		return d.machine.Answer([]event.Answer{{Gate: arg(0), Text: arg(1)}})
	case "cancel":
		d.machine.Cancel("")
	case "wait", "sleep":
		d.now += event.Millis(duration(t, arg(0)).Milliseconds())
		if c.Cmd == "sleep" {
			d.machine.Slept(d.now, duration(t, arg(0)))
		}
		if d.machine != nil {
			d.machine.Tick(d.now)
		}
	case "crash":
		d.print("lost %d events", len(d.stored)-d.synced)
		d.stored = d.stored[:d.synced]
		d.machine = nil
	case "show":
		d.printRun()
	default:
		c.Fatalf(t, "unknown command %q", c.Cmd)
	}
	return nil
}

func (d *driver) resume(t *testing.T, c *datadriven.TestData) error {
	d.run = d.replay(t)
	change := machine.Change{Graph: d.graph}
	if c.HasArg("retry-failed") {
		change.Retry = &event.Rerun{Retry: true, Failures: d.run.Retry().Failures}
	}
	for _, arg := range c.CmdArgs {
		if arg.Key == "answer" {
			change.Answers = append(change.Answers, event.Answer{Gate: arg.Vals[0], Text: arg.Vals[1]})
		}
	}
	plan, err := machine.PlanResume(d.run, change, nil, d.now.Time())
	if plan != nil {
		plan.Setup.Limits = objectIn(c)
		d.begin(c, event.Event{Type: event.RunResumed, Setup: plan.Setup}, plan.Answers)
	}
	return err
}

func (d *driver) begin(c *datadriven.TestData, first event.Event, answers map[*machine.Task]event.Answer) {
	d.jobs = map[string]*machine.Job{}
	d.wake = 0
	config := machine.Config{Asks: c.HasArg("asks"), MaxWait: 15 * time.Minute, NewID: d.newID}
	d.machine = machine.New(d.run, config, d.now)
	d.machine.Begin(first, answers)
}

func (d *driver) newID() string {
	d.ids++
	return strconv.Itoa(d.ids)
}

// decide carries out decisions until the machine waits for an input.
func (d *driver) decide(t *testing.T) {
	for more := true; more; {
		decision := d.machine.Decide()
		check(t, d.machine.Err())
		for _, e := range decision.Events {
			line, err := event.AppendEvent(nil, &e)
			check(t, err)
			d.stored = append(d.stored, line)
		}
		if decision.Sync {
			d.synced = len(d.stored)
		}
		var copies []*machine.Job // of conversations, which take no time here
		for _, j := range decision.Start {
			if j.Kind == machine.CopyJob {
				copies = append(copies, j)
			} else {
				d.jobs[nameOf(j)] = j
			}
		}
		d.printDecision(decision)
		more = decision.More || copies != nil
		d.machine.Done()
		for _, j := range copies {
			d.machine.Finish(j, machine.Outcome{})
		}
	}
	// Only Apply changes a run, so its stored events must give the same run again.
	live := describeRun(t, d.run)
	replayed := describeRun(t, d.replay(t))
	if live != replayed {
		t.Fatalf("the run is\n%s\nbut its events give\n%s", live, replayed)
	}
	if d.run.Status != event.Running {
		d.machine = nil
	}
}

func (d *driver) replay(t *testing.T) *machine.Run {
	run := &machine.Run{}
	for _, line := range d.stored {
		var e event.Event
		check(t, event.DecodeEvent(line, &e))
		check(t, run.Apply(&e))
	}
	return run
}

func (d *driver) takeJob(t *testing.T, name string) *machine.Job {
	j := d.jobs[name]
	if j == nil {
		t.Fatalf("%s has no job", name)
	}
	delete(d.jobs, name)
	return j
}

func (d *driver) print(format string, args ...any) { fmt.Fprintf(&d.out, format+"\n", args...) }

// objectIn returns the JSON below a command, which is an empty object if there is none.
func objectIn(c *datadriven.TestData) state.Value { return state.MustParse(cmp.Or(c.Input, "{}")) }

func duration(t *testing.T, text string) time.Duration {
	d, err := time.ParseDuration(text)
	check(t, err)
	return d
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
