package mirror

// This file turns a mirror into the checkpoint from which its run carries on.

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// The codes of failures that a mirror tells of, since it keeps only their messages.
const (
	codeRunFailed  = "RUN_FAILED"
	codeNodeFailed = "NODE_FAILED"
)

// Checkpoint returns the run's position as far as the mirror alone tells it,
// which is enough to show the run. To carry on with it, use [Run.CheckpointFor].
func (r *Run) Checkpoint() *event.Checkpoint {
	c := &event.Checkpoint{
		Status:      r.Status,
		Flagged:     r.FlaggedBy != "",
		Created:     r.CreatedAt.Millis,
		ActiveMs:    r.ActiveTimeMs,
		Usage:       r.Usage,
		Step:        r.Step,
		NodeRuns:    r.NodeRuns,
		State:       r.State,
		Completions: r.CompletionCounts,
	}
	if r.Status == engine.Failed {
		c.Failure = &engine.Failure{Code: codeRunFailed, Message: r.Error}
	}
	for _, v := range r.History {
		c.Visits = append(c.Visits, event.Visit{
			Step:     v.Step,
			NodeID:   v.NodeID,
			Status:   v.Status,
			Attempts: v.Attempts,
			Started:  v.StartedAt.Millis,
			Ended:    v.EndedAt.Millis,
			Usage:    v.Usage.Usage,
			Model:    v.Usage.Model,
			Error:    v.Error,
		})
	}
	if r.InFlight == nil {
		c.Pending = r.Pending
		return c
	}
	for _, id := range r.InFlight.Scheduled {
		task := event.TaskRecord{NodeID: id, Status: engine.Queued}
		if result, done := r.InFlight.Completed[id]; done {
			task = result.task(id)
		}
		c.Tasks = append(c.Tasks, task)
	}
	return c
}

func (r Result) task(id string) event.TaskRecord {
	task := event.TaskRecord{
		NodeID:   id,
		Status:   engine.Completed,
		Attempts: r.Attempts,
		Started:  r.StartedAt.Millis,
		Ended:    r.EndedAt.Millis,
		Usage:    r.Usage.Usage,
		Output:   r.Output,
	}
	for _, w := range r.Writes {
		write := engine.Write{Path: w.Path, Value: w.Value}
		switch ir.WriteMode(w.Mode) {
		case ir.Overwrite:
			write.Mode = ir.Overwrite
		case ir.Unset:
			write = engine.Write{Path: w.Path, Mode: ir.Unset}
		}
		task.Writes = append(task.Writes, write)
	}
	return task
}

// CheckpointFor returns the checkpoint from which the run carries on with the
// graph g. The run's conversations and artifacts must be in files already. It
// fails with THREAD_SESSION_MISSING if a conversation is not, and may still be needed.
func (r *Run) CheckpointFor(g *ir.Graph, files engine.Files) (*event.Checkpoint, error) {
	c := r.checkpointUnder(g)
	// The indexes of edges mean something only in the graph that the run had.
	if g.Hash() == r.GraphHash {
		c.Consumed = map[int]map[string]int{}
		for key, consumed := range r.BarrierConsumed {
			index, _ := barrierIndex(key) // Parse has checked it
			c.Consumed[index] = consumed
		}
	}
	for key, thread := range c.Threads {
		path := filepath.Join(files.Dir(engine.Threads), thread.Conversation.File())
		stat, err := os.Stat(path)
		switch {
		case err == nil && stat.Size() > 0:
			thread.Conversation.Bytes = stat.Size()
		case mayUseThread(g, c, key):
			return nil, engine.Failf(engine.CodeThreadMissing,
				"the memory of thread %q is missing or empty; copy it to %s, and resume the run again", key, path)
		default:
			thread.Conversation.Bytes = 1 // so that the loss is noticed if another graph does use the thread
		}
		c.Threads[key] = thread
	}
	followArtifacts(c, files.Dir(engine.Artifacts))
	return c, nil
}

// checkpointUnder adds to [Run.Checkpoint] what only the graph can tell. It reads no file.
func (r *Run) checkpointUnder(g *ir.Graph) *event.Checkpoint {
	c := r.Checkpoint()
	for i := range c.Tasks {
		task := &c.Tasks[i]
		n := g.Node(task.NodeID)
		switch {
		case n == nil: // the engine refuses such a checkpoint
		case task.Status == engine.Completed && r.InFlight.Completed[n.ID].isFailureOf(n):
			task.Status = engine.Handled
			task.Failure = failureIn(task.Writes)
		case task.Status == engine.Queued && n.Type == ir.HumanNode && r.Status == engine.Interrupted:
			// A mirror names only the first gate, but the step has opened them all.
			task.Status = engine.Interrupted
			task.Attempts = 1
			task.Started = r.Interrupt.CreatedAt.Millis
		}
	}
	c.Threads = map[string]event.Thread{}
	for key, thread := range r.Threads {
		// A thread in which no agent has finished has no memory, whatever its file holds.
		if thread.InvocationCount == nil || *thread.InvocationCount > 0 {
			c.Threads[key] = r.thread(key, g)
		}
	}
	replaceHashes(c, state.Value.Hash, event.ContentHash)
	return c
}

// isFailureOf reports whether the result stands for a failure that the node's onError handled.
func (r Result) isFailureOf(n *ir.Node) bool {
	if len(r.Next) > 0 {
		return true
	}
	onlyWritesError := len(r.Writes) == 1 && r.Writes[0].Path.Equal(n.OnError.Output)
	return n.OnError.Strategy == ir.Continue && onlyWritesError && !n.OnError.Output.Equal(n.Output)
}

// failureIn returns the failure that the writes of a failed node record.
func failureIn(writes []engine.Write) *engine.Failure {
	var record state.Value
	if len(writes) > 0 {
		record = writes[0].Value
	}
	return &engine.Failure{
		Code:    cmp.Or(record.Get("code").Text(), codeNodeFailed),
		Message: cmp.Or(record.Get("message").Text(), "the node failed before the run was restored"),
	}
}

// thread converts the thread with a key, short of the length of its conversation.
func (r *Run) thread(key string, g *ir.Graph) event.Thread {
	t := r.Threads[key]
	thread := event.Thread{
		Conversation: engine.Conversation{ID: t.SessionID},
		Created:      cmp.Or(t.CreatedAt, r.CreatedAt).Millis,
		Updated:      cmp.Or(t.UpdatedAt, r.UpdatedAt).Millis,
		Nodes:        t.Nodes,
		LastNode:     t.LastNodeID,
	}
	if t.InvocationCount != nil {
		thread.Attempts = *t.InvocationCount
	}
	if len(t.Nodes) > 0 {
		return thread
	}
	// The mirror has only the thread's key and id, so the history must tell the rest.
	attempts := 0
	for _, visit := range r.History {
		n := g.Node(visit.NodeID)
		if n == nil || n.Context.ThreadKey != key {
			continue
		}
		if !slices.Contains(thread.Nodes, n.ID) {
			thread.Nodes = append(thread.Nodes, n.ID)
		}
		thread.LastNode = n.ID
		attempts += visit.Attempts
	}
	thread.Attempts = max(thread.Attempts, attempts, 1)
	return thread
}

// mayUseThread reports whether a node of a thread can still run after the checkpoint.
func mayUseThread(g *ir.Graph, c *event.Checkpoint, key string) bool {
	queue := slices.Clone(c.Pending)
	for _, task := range c.Tasks {
		if n := g.Node(task.NodeID); n != nil && task.Status.Ended() {
			queue = append(queue, n.Successors()...)
		} else {
			queue = append(queue, task.NodeID)
		}
	}
	seen := map[*ir.Node]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		n := g.Node(queue[0])
		if n == nil || seen[n] {
			continue
		}
		if n.Context.ThreadKey == key {
			return true
		}
		seen[n] = true
		queue = append(queue, n.Successors()...)
	}
	return false
}

// UpgradeStart completes a RunStarted event that was decoded from line. In
// journal format 1, a run that was restored from a mirror begins with that
// mirror's run, where it now has a checkpoint. Any other event is left as it is.
func UpgradeStart(e *engine.Event, line []byte) error {
	if e.Type != engine.RunStarted || e.Setup == nil || !bytes.Contains(line, []byte(`"snapshot":`)) {
		return nil
	}
	var event struct {
		Setup struct {
			Run jsontext.Value `json:"snapshot"`
		} `json:"setup"`
	}
	lenient := json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err := json.Unmarshal(line, &event, lenient); err != nil || event.Setup.Run == nil {
		return err
	}
	var run Run
	if err := json.Unmarshal(event.Setup.Run, &run, lenient); err != nil {
		return err
	}
	if err := run.checkStatus(); err != nil {
		return err
	}
	// That format added to each thread the length of its conversation.
	var lengths struct {
		Threads map[string]engine.Conversation `json:"threads"`
	}
	if err := json.Unmarshal(event.Setup.Run, &lengths, lenient); err != nil {
		return err
	}
	// Consumed stays empty. That format worked it out from the completions, and the events that follow rely on that.
	c := run.checkpointUnder(ir.Decode(e.Setup.Graph))
	for key, thread := range c.Threads {
		thread.Conversation.Bytes = lengths.Threads[key].Bytes
		c.Threads[key] = thread
	}
	e.Setup.Checkpoint = c
	return nil
}
