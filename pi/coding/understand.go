package coding

// This file has the rules that find out what the user wants, and how the tree stands before any edit.

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/pi/coding/internal/checks"
)

// What the user wants. The survey may also find that unclear.
const (
	intentAnswer = "answer"
	intentReview = "review"
	intentChange = "change"
)

// A setup is all that is fixed before the first worker starts.
type setup struct {
	// Subdir leads from the root of the repository to the run's directory.
	Subdir string `json:"subdir"`
	Tree   Tree   `json:"tree"`
	// Baseline is true if checks are to run beside the survey.
	Baseline bool `json:"baseline"`
	// The rest is for prompts.
	CheckNames  []string `json:"checkNames"`
	Memory      string   `json:"memory"`
	Uncommitted string   `json:"uncommitted"`
	Untracked   string   `json:"untracked"`
}

// prepare finds out whether a workflow can run in dir. It changes nothing.
func prepare(ctx context.Context, workflow, dir string) (*setup, error) {
	if err := workspace.New(nil).Check(ctx, dir); err != nil {
		return nil, err
	}
	root, err := workspace.Root(ctx, dir)
	if err != nil {
		return nil, err
	}
	s := &setup{}
	dir, _ = filepath.EvalSymlinks(dir) // Git has just been there
	s.Subdir, err = filepath.Rel(root, dir)
	if err != nil || workflow == Review {
		return s, err
	}
	found, err := checks.Find(root, []string{s.Subdir})
	if err != nil {
		return nil, engine.AsFailure(err, engine.CodeInvalidInput)
	}
	for _, c := range found {
		s.CheckNames = append(s.CheckNames, c.Name)
	}
	return s, nil
}

func (h *host) begin(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	s, err := prepare(ctx, f.Input.Workflow, w.Dir)
	if err != nil {
		return nil, err
	}
	// The diff fails in a repository with no commit, where all files are new.
	git := func(args ...string) string {
		args = append([]string{"--no-optional-locks", "-C", w.Dir}, args...)
		out, _ := exec.CommandContext(ctx, "git", args...).Output()
		return shorten(strings.ToValidUTF8(string(out), "\uFFFD"))
	}
	s.Uncommitted = git("diff", "--no-color", "--no-ext-diff", "--no-relative", "HEAD", "--")
	s.Untracked = git("-c", "core.quotePath=false", "ls-files", "--others", "--exclude-standard", "--full-name", ":/")
	s.Baseline = len(s.CheckNames) > 0 && !h.rehearsal
	s.Tree, err = h.saveTree(ctx, w.Dir)
	s.Memory = h.memory.recall(s.Tree, f.Input.Objective)
	return s, err
}

// baseline runs the checks of the run's folder on a copy of the starting tree. What it does not
// find out, because it is stopped or the change lies elsewhere, is left to the first verification.
func (h *host) baseline(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	wanted, cancel := context.WithCancel(ctx)
	defer cancel()
	survey := h.surveyOf(w, f)
	defer context.AfterFunc(survey.needsNoBaseline, cancel)()
	select {
	case <-time.After(surveyHeadStart):
	case <-survey.settled.Done():
	case <-wanted.Done():
	}
	results, err := h.runAsItWas(wanted, w, f.Setup)
	if wanted.Err() != nil {
		return []CheckResult{}, ctx.Err()
	}
	return results, err
}

func (h *host) runAsItWas(ctx context.Context, w *engine.Work, s *setup) ([]CheckResult, error) {
	past, err := h.copies.Recall(ctx, w, h.artifact(s.Tree.Saved))
	if err != nil {
		return nil, err
	}
	defer past.Remove()
	found, err := checks.Find(past.Root, []string{s.Subdir})
	if err != nil {
		return nil, err
	}
	results, err := checks.Run(ctx, checks.Tree{Root: past.Root, Relocate: past.Relocate}, found, h.files)
	for i := range results {
		results[i].Output = fromRoot(results[i].Output, past.Root)
	}
	return results, err
}

// surveyHeadStart is how long the baseline waits for a survey, which takes far longer, to get under way.
// Copying a large tree would keep every core busy, and the model waiting.
const surveyHeadStart = time.Second

// A surveyNews has a context for each thing that a baseline hears of its survey, which ends when that is so.
type surveyNews struct {
	settled, needsNoBaseline context.Context
	settle, stopBaseline     func()
}

// surveyOf returns what the baseline and the survey of one request share.
func (h *host) surveyOf(w *engine.Work, f *facts) surveyNews {
	var news surveyNews
	news.settled, news.settle = context.WithCancel(context.Background())
	news.needsNoBaseline, news.stopBaseline = context.WithCancel(context.Background())
	s, _ := h.baselines.LoadOrStore(w.RunID+" "+f.Input.Objective, news)
	return s.(surveyNews)
}

// settle returns the intent. The user's own choice of a workflow comes before the survey's.
func (h *host) settle(_ context.Context, w *engine.Work, f *facts) (any, error) {
	news := h.surveyOf(w, f)
	defer news.settle()
	intent := f.Survey.Get("intent").Text()
	switch {
	case f.Input.Workflow == Delivery:
		return intentChange, nil
	case f.Input.Workflow == Review && intent != intentAnswer:
		return intentReview, nil
	case intent == intentAnswer || intent == intentReview:
		news.stopBaseline()
	}
	return intent, nil
}

// steers returns the messages that were sent to this workflow's agents while they worked, oldest first.
func (h *host) steers(_ context.Context, w *engine.Work, _ *facts) (any, error) {
	var texts []string
	workflow := w.Instance.Outer()
	for e, err := range h.journal.Events(w.RunID) {
		switch {
		case err != nil:
			return nil, err
		case e.Instance == workflow.Child("begin"): // a graph around it has come to the workflow anew
			texts = nil
		case e.Type == engine.NodeSteered && workflow.Contains(e.Instance):
			texts = append(texts, e.Steer.Text)
		}
	}
	return texts, nil
}

// Announcement says what a run of the workflow has set out to do, or is "" until that is settled.
func Announcement(run *engine.Run) string {
	s := run.State()
	intent := s.Get("intent").Text()
	text := map[string]string{
		intentAnswer: "Answering, with no change to your files.",
		intentReview: "Reviewing, with no change to your files.",
		intentChange: "Changing your files.",
	}[intent]
	if survey := s.Get("survey"); survey.Get("intent").Text() == intent && text != "" {
		text += " " + survey.Get("reason").Text()
	}
	return text
}

// shorten bounds a text for a prompt, and says so if it cuts.
func shorten(text string) string {
	const most = 200 << 10
	if len(text) <= most {
		return text
	}
	return state.Head(text, most) + "\n[This is cut here. Read the files for the rest.]"
}

// fromRoot makes the paths in a check's output relative, or they would lead a worker out of its own copy.
func fromRoot(output, root string) string { return strings.ReplaceAll(output, root, ".") }
