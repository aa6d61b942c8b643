package engine

// This file carries out one job.

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A storageFault is no failure of the node. It stops the execution, and the
// attempt is taken up again on resume.
type storageFault struct{ error }

// perform carries out a job of any kind, and returns once it has ended. It fills in an outcome, where
// returning one would make each job's goroutine outgrow its first stack.
func (r *runner) perform(ctx context.Context, j *machine.Job, o *machine.Outcome) {
	switch {
	case j.Kind == machine.AttemptJob:
		r.attempt(ctx, j, o)
	case j.Kind == machine.CopyJob:
		o.Err = r.copyConversation(j)
	case j.Kind == machine.AskJob:
		r.ask(ctx, *j.Gate)
	case r.rehearsal:
		o.Value = state.MustParse(`{"patch":null,"paths":[],"bytes":0}`)
	default:
		// A publication that has begun is seen through.
		o.Value, o.Err = r.Workspaces.Close(context.WithoutCancel(ctx), j.Work.Workspace, j.Succeeded)
		o.Value = o.Value.Or(state.Null())
	}
}

// attempt makes one attempt of an agent, a command or a call, and reads its reply.
func (r *runner) attempt(ctx context.Context, j *machine.Job, o *machine.Outcome) {
	w := &j.Work
	o.Length = -1
	if j.Conversation != nil {
		o.Err = r.openConversation(w, *j.Conversation)
		if o.Err != nil {
			return
		}
	}
	o.Err = ctx.Err()
	if o.Err == nil && w.Workspace != nil && !r.rehearsal {
		o.Err = r.openWorkspace(ctx, w)
	}
	if o.Err == nil {
		o.Reply, o.Err = r.execute(ctx, j)
	}
	o.Cut = o.Err != nil
	if basis := o.Reply.Basis; basis != nil && len(o.Reply.Tools) > 0 {
		basis.Dir = w.Dir
		basis.Artifacts = r.files.Dir(Artifacts)
	}
	if j.Conversation != nil {
		var err error
		o.Length, err = measureFile(w.Conversation, r.Store != nil)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			o.Err = &storageFault{err}
		}
	}
	if o.Err == nil {
		o.Value, o.Err = w.Read(o.Reply)
	}
	if o.Err == nil {
		r.storeOutput(j, o)
	}
}

// openWorkspace points an attempt at its copy.
func (r *runner) openWorkspace(ctx context.Context, w *Work) (err error) {
	if guard, ok := r.Workspaces.(WriteGuard); ok {
		w.BeforeWrite = func(file string) error { return guard.BeforeWrite(ctx, w.Workspace, file) }
	}
	w.Dir, err = r.Workspaces.Open(ctx, w.Workspace)
	if relocator, ok := r.Workspaces.(Relocator); ok && err == nil {
		w.Relocate, err = relocator.Relocation(ctx, w.Workspace)
	}
	return err
}

// storeOutput moves to files what the state is not to hold: an artifact, or a command's long streams.
func (r *runner) storeOutput(j *machine.Job, o *machine.Outcome) {
	w := &j.Work
	response := &w.Node.Response
	hasStreams := w.Node.Type == ir.CommandNode && !response.JSON
	switch {
	case response.Artifact && hasStreams && response.MaxBytes == 0:
		o.Value, o.Err = r.saveArtifact(response, stream.CutTo(o.Value, w.KeptBytes()))
	case response.Artifact:
		o.Value, o.Err = r.saveArtifact(response, o.Value)
	case hasStreams:
		o.Value, o.Streams = stream.SetAside(w, o.Reply, o.Value, j.StreamRoom, r.saveStream)
	}
}

// function returns the Go function that carries a job out, if one does.
func (r *runner) function(j *machine.Job) (Function, bool) {
	if j.Kind != machine.AttemptJob || j.Work.Node.Function == "" {
		return Function{}, false
	}
	f, known := r.Functions[j.Work.Node.Function]
	return f, known && (!r.rehearsal || !f.Effects)
}

// execute gives an attempt to its Go function, or else to the executor.
func (r *runner) execute(ctx context.Context, j *machine.Job) (Reply, error) {
	w := &j.Work
	if f, ok := r.function(j); ok {
		return w.Timed(ctx, func(ctx context.Context) (Reply, error) {
			value, err := call(ctx, f, w)
			return Reply{Value: value}, err
		})
	}
	execute := func(ctx context.Context) (Reply, error) { return r.Executor.Execute(ctx, w, reporter{r, j}) }
	if r.Queues {
		return execute(ctx)
	}
	return w.Timed(ctx, execute)
}

// call runs a Go function, and turns its error or its panic into a failure.
func call(ctx context.Context, f Function, w *Work) (v state.Value, err error) {
	if w.Continued && w.Unsafe {
		return v, w.OutcomeUnknown()
	}
	defer func() {
		if p := recover(); p != nil {
			err = Failf(CodeCallFailed, "function %q panicked: %v", w.Node.Function, p)
		}
	}()
	v, err = f.Call(ctx, w)
	if err != nil {
		return v, AsFailure(err, CodeCallFailed)
	}
	return v, nil
}

// copyConversation makes the file in which an attempt that was cut off goes on.
func (r *runner) copyConversation(j *machine.Job) error {
	err := copyFile(r.files, r.files, Threads, j.Source.File(), j.Conversation.File(), j.Source.Bytes)
	// If the source is gone, the attempt finds out, and knows whether it matters.
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &storageFault{err}
	}
	return nil
}

// openConversation makes sure of the file of an attempt's conversation. Pi
// would start afresh, without a word, if a thread's file were lost.
func (r *runner) openConversation(w *Work, c Conversation) error {
	w.Conversation = filepath.Join(r.files.Dir(Threads), c.File())
	w.Offset = c.Bytes
	stat, err := os.Stat(w.Conversation)
	switch {
	case err == nil && stat.Size() >= c.Bytes:
		return nil
	case c.Bytes > 0:
		return Failf(CodeThreadMissing,
			"the memory of thread %q is missing or cut short: %s", w.Node.Context.ThreadKey, w.Conversation)
	}
	if err := r.files.Put(Threads, c.File(), strings.NewReader("")); err != nil {
		return &storageFault{err}
	}
	return nil
}

// measureFile returns the length of what another process wrote, or -1. With sync it makes that durable.
func measureFile(path string, sync bool) (int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return -1, err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return -1, err
	}
	if sync {
		err = file.Sync()
	}
	return stat.Size(), err
}

// saveArtifact writes an output to a file, and returns the reference to it.
func (r *runner) saveArtifact(response *ir.Response, output state.Value) (state.Value, error) {
	content := output.Text()
	extension := ".txt"
	if response.JSON || output.Kind() != state.StringKind {
		content = output.Indented()
		extension = ".json"
	} else if strings.HasPrefix(response.MediaType, "text/markdown") {
		extension = ".md"
	}
	digest := stream.HexDigest(content)
	if err := r.files.Put(Artifacts, digest+extension, strings.NewReader(content)); err != nil {
		return state.Value{}, &storageFault{err}
	}
	var ref state.Builder
	ref.Add("kind", state.String("artifact"))
	ref.Add("uri", state.String(filepath.Join(r.files.Dir(Artifacts), digest+extension)))
	ref.Add("mediaType", state.String(response.MediaType))
	ref.Add("bytes", state.Int(len(content)))
	ref.Add("sha256", state.String(digest))
	ref.Add("preview", state.String(strings.Clone(state.Head(content, response.PreviewBytes))))
	return ref.Object(), nil
}
