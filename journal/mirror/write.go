package mirror

// This file turns a run into its mirror.

import (
	"bufio"
	"cmp"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Of returns the mirror of a run as it stands. Its revision is the number of events.
func Of(run *engine.Run) *File {
	c := run.Checkpoint()
	if sharesArtifacts(run.Graph) {
		replaceHashes(c, event.ContentHash, state.Value.Hash)
	}
	r := &Run{
		Version:          runVersion,
		RunID:            run.ID,
		GraphName:        run.Graph.Name,
		GraphHash:        run.Graph.Hash(),
		GraphSource:      run.Info.Source,
		Status:           c.Status,
		CreatedAt:        Time{c.Created},
		UpdatedAt:        Time{run.Updated},
		StartedAt:        Time{c.Created},
		ActiveTimeMs:     c.ActiveMs,
		Step:             c.Step,
		NodeRuns:         c.NodeRuns,
		State:            c.State,
		Pending:          c.Pending,
		CompletionCounts: c.Completions,
		BarrierConsumed:  map[string]map[string]int{},
		Usage:            c.Usage,
		History:          historyOf(c),
		Threads:          threadsOf(c),
		InFlight:         inFlightOf(c, run.Graph),
		Interrupt:        interruptOf(run),
		Gaps:             run.Gaps(),
		FlaggedBy:        run.FlaggedBy(),
		Rehearsal:        run.Info.Rehearsal(),
	}
	for index, consumed := range c.Consumed {
		r.BarrierConsumed[barrierPrefix+strconv.Itoa(index)] = consumed
	}
	if c.Status != engine.Running && c.Status != engine.Interrupted {
		r.EndedAt = r.UpdatedAt
	}
	// The format knows no pause but that at a gate. A cancelled run resumes as one that paused for a provider does.
	if c.Status == engine.Interrupted && r.Interrupt == nil {
		r.Status = engine.Cancelled
	}
	if c.Failure != nil {
		r.Error = c.Failure.Message
	}
	return &File{Format: fileFormat, FormatVersion: fileVersion, Revision: run.Events, Run: r}
}

// Encode writes the text of the mirror: indented JSON, and a newline.
func (f *File) Encode(to io.Writer) error {
	buffered := bufio.NewWriterSize(to, 64<<10)
	enc := jsontext.NewEncoder(buffered, jsontext.AllowInvalidUTF8(true), jsontext.WithIndent("  "))
	return cmp.Or(json.MarshalEncode(enc, f, json.Deterministic(true)), buffered.Flush())
}

func historyOf(c *event.Checkpoint) []Visit {
	history := make([]Visit, len(c.Visits))
	for i, v := range c.Visits {
		history[i] = Visit{
			Step:      v.Step,
			NodeID:    v.NodeID,
			Status:    v.Status,
			Attempts:  v.Attempts,
			StartedAt: Time{v.Started},
			EndedAt:   Time{v.Ended},
			Usage:     Usage{v.Usage, v.Model},
			Error:     v.Error,
		}
	}
	return history
}

func threadsOf(c *event.Checkpoint) map[string]Thread {
	threads := map[string]Thread{}
	for key, t := range c.Threads {
		threads[key] = Thread{
			Key:             key,
			SessionID:       t.Conversation.ID,
			CreatedAt:       Time{t.Created},
			UpdatedAt:       Time{t.Updated},
			Nodes:           t.Nodes,
			InvocationCount: new(t.Attempts),
			LastNodeID:      t.LastNode,
		}
	}
	return threads
}

func inFlightOf(c *event.Checkpoint, g *ir.Graph) *InFlight {
	if len(c.Tasks) == 0 {
		return nil
	}
	models := map[string]string{} // of each node's latest visit
	for _, visit := range c.Visits {
		models[visit.NodeID] = visit.Model
	}
	step := &InFlight{Step: c.Step, Completed: map[string]Result{}}
	for _, t := range c.Tasks {
		step.Scheduled = append(step.Scheduled, t.NodeID)
		if t.Status.Ended() {
			step.Completed[t.NodeID] = resultOf(t, g.Node(t.NodeID), models[t.NodeID])
		} else {
			step.Unresolved = append(step.Unresolved, t.NodeID)
		}
	}
	return step
}

func resultOf(t event.TaskRecord, n *ir.Node, model string) Result {
	result := Result{
		Kind:      successKind,
		Output:    t.Output,
		Usage:     Usage{t.Usage, model},
		Attempts:  t.Attempts,
		StartedAt: Time{t.Started},
		EndedAt:   Time{t.Ended},
	}
	if t.Status == engine.Handled {
		result.Next = n.OnError.To
	}
	for _, w := range t.Writes {
		write := Write{Path: w.Path, Value: w.Value, NodeID: t.NodeID, Mode: string(w.Mode)}
		// Only a set node spells out the default mode. Its output is what it assigned, by path.
		if n.Type == ir.SetNode && t.Status == engine.Completed {
			if w.Mode == ir.Reduce {
				write.Mode = reduceMode
			}
			result.Output = result.Output.Or(state.Object()).With(w.Path.String(), w.Value)
		}
		result.Writes = append(result.Writes, write)
	}
	return result
}

func interruptOf(run *engine.Run) *Interrupt {
	if run.Status != engine.Interrupted || len(run.Gates()) == 0 {
		return nil
	}
	gate := run.Gates()[0]
	outermost := gate.Instance.Segments()[0].ID
	created, _ := event.ParseMillis(gate.CreatedAt) // the engine has spelt it
	return &Interrupt{
		NodeID:    outermost,
		Kind:      gate.Kind,
		Prompt:    gate.Prompt,
		Options:   gate.Options,
		CreatedAt: Time{created},
	}
}
