package temporal

// This file keeps the coordinator informed of a leg, and does without it when it is gone.

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/pi-graph/pigraph/engine"
)

const (
	// reportPeriod is how often progress and transcript are sent, if there is any and the pace allows.
	reportPeriod = time.Second
	// verdictWait is how long an agent is held up for a coordinator that does not answer.
	verdictWait = 5 * time.Second
	pieceBytes  = 256 << 10
	// progressBytes bounds the live output that waits to be sent. The oldest is dropped.
	progressBytes = 16 << 10
)

// A reporter is the [engine.Reporter] of a leg.
type reporter struct {
	link     *link
	workflow workflow.Execution
	ctx      context.Context // ends with the work
	work     *engine.Work

	sending sync.Mutex // held while a report is under way
	sent    int64      // of the conversation

	mu             sync.Mutex
	spent, counted engine.Usage // in all, and by the coordinator
	unattended     bool         // the last report went unanswered
	refusal        error
	pace           time.Duration
	progress       []engine.Progress
	progressSize   int
}

// begin starts reporting on an order. The function that it returns ends that,
// and gives the progress that is left and the refusal, if there was one.
func (r *reporter) begin(o *order) func() ([]engine.Progress, error) {
	ctx, cancel := context.WithCancel(context.Background())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ctx = ctx
	r.work = &o.Work
	r.sent = int64(len(o.Conversation))
	r.spent = o.Work.Spent
	r.counted = o.Work.Spent
	var background sync.WaitGroup
	background.Go(func() {
		for pause(ctx, r.paced(reportPeriod)) {
			for more := true; more; {
				more = r.send(false)
			}
		}
	})
	return func() ([]engine.Progress, error) {
		cancel()
		background.Wait()
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.progress, r.refusal
	}
}

// paced lengthens a period to the pace that the coordinator has set.
func (r *reporter) paced(period time.Duration) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(period, r.pace)
}

func (r *reporter) total() engine.Usage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spent
}

// Spend implements [engine.Reporter].
func (r *reporter) Spend(u engine.Usage) error {
	r.mu.Lock()
	r.spent = r.spent.Plus(u)
	unattended := r.unattended
	r.mu.Unlock()
	if !unattended {
		r.send(true)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusal == nil && r.unattended {
		r.refusal = r.work.Unattended(r.spent, r.spent.Beyond(r.counted))
	}
	return r.refusal
}

// Progress implements [engine.Reporter].
func (r *reporter) Progress(p engine.Progress) {
	size := func(p engine.Progress) int { return len(p.Text) + len(p.Tool) + 1 }
	p.Text = p.Text[max(0, len(p.Text)-progressBytes):]
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress = append(r.progress, p)
	r.progressSize += size(p)
	for r.progressSize > progressBytes && len(r.progress) > 1 {
		r.progressSize -= size(r.progress[0])
		r.progress = r.progress[1:]
	}
}

// send makes a report if there is news or a question. It returns true if more
// of the conversation may be waiting.
func (r *reporter) send(ask bool) (more bool) {
	r.sending.Lock()
	defer r.sending.Unlock()
	news := report{Ask: ask, At: r.sent}
	if r.work.Conversation != "" {
		news.Piece, _ = readTail(r.work.Conversation, r.sent, pieceBytes) // if this lasts, the outcome says so
	}
	r.mu.Lock()
	news.Spent = r.spent
	news.Progress = r.progress
	r.progress = nil
	r.progressSize = 0
	idle := !ask && !r.unattended && len(news.Piece) == 0 && len(news.Progress) == 0
	r.mu.Unlock()
	if idle {
		return false
	}

	ctx, cancel := context.WithTimeout(r.ctx, verdictWait)
	defer cancel()
	var v verdict
	answer, err := r.link.client.QueryWorkflow(ctx, r.workflow.ID, r.workflow.RunID, reportName, news)
	if err == nil {
		err = answer.Get(&v)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unattended = err != nil
	if r.unattended {
		return false
	}
	r.sent = v.Have
	r.counted = news.Spent
	r.pace = v.Pace
	if r.refusal == nil && v.Refusal != nil {
		r.refusal = v.Refusal
	}
	return len(news.Piece) == pieceBytes
}
