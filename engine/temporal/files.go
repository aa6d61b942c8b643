package temporal

// This file stands in for a shared disk.

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
)

// readTail returns a file from offset at on, up to limit bytes unless that is negative.
func readTail(path string, at, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.NewSectionReader(f, at, limit)) // which takes a negative length for no limit
}

// writeTail replaces a file from offset at on.
func writeTail(path string, at int64, tail []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(tail, at)
	if err == nil {
		err = f.Truncate(at + int64(len(tail)))
	}
	return errors.Join(err, f.Close())
}

// texts returns the parts of w into which state is rendered, and gives w its own copy of them.
func texts(w *engine.Work) []*string {
	w.Argv, w.Env = slices.Clone(w.Argv), slices.Clone(w.Env)
	w.Images = slices.Clone(w.Images)
	all := []*string{&w.Prompt, &w.System, &w.Stdin, &w.Cwd}
	for _, list := range [][]string{w.Argv, w.Env, w.Images} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// artifactsIn reads the files in the artifact folder whose paths w holds.
func artifactsIn(w *engine.Work, dir string) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, text := range texts(new(*w)) {
		if dir == "" || !strings.Contains(*text, dir) {
			continue
		}
		path, err := regexp.Compile(regexp.QuoteMeta(dir) + `/([\w-]+(?:\.[\w-]+)*)`)
		if err != nil {
			return nil, err
		}
		for _, match := range path.FindAllStringSubmatch(*text, -1) {
			if files[match[1]] != nil {
				continue
			}
			content, err := os.ReadFile(filepath.Join(dir, match[1]))
			if err == nil {
				files[match[1]] = content
			} else if !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	return files, nil
}

// legFiles are the files of one leg on its worker.
type legFiles struct {
	scratch string
	// theirs and ours are the artifact folder, as the coordinator and the work
	// know it. They are empty if the work has no artifacts.
	theirs, ours string
}

// write writes out an order's files, and points its work at them. Artifacts go to
// a folder whose name comes from id, since a later leg may look for them there.
func (f *legFiles) write(o *order, id string) (err error) {
	if o.Work.Conversation != "" {
		f.scratch, err = os.MkdirTemp("", "pi-graph-")
		if err != nil {
			return err
		}
		o.Work.Conversation = filepath.Join(f.scratch, "conversation.jsonl")
		if err := os.WriteFile(o.Work.Conversation, o.Conversation, 0o600); err != nil {
			return err
		}
	}
	if len(o.Artifacts) == 0 {
		return nil
	}
	ours := filepath.Join(os.TempDir(), "pi-graph-"+id)
	if err := errors.Join(os.RemoveAll(ours), os.Mkdir(ours, 0o700)); err != nil {
		return err
	}
	f.theirs = o.ArtifactDir + "/"
	f.ours = ours + "/"
	for name, content := range o.Artifacts {
		if err := os.WriteFile(filepath.Join(ours, filepath.Base(name)), content, 0o600); err != nil {
			return err
		}
	}
	for _, text := range texts(&o.Work) {
		*text = strings.ReplaceAll(*text, f.theirs, f.ours)
	}
	return nil
}

// restore puts the coordinator's paths back into a reply.
func (f *legFiles) restore(r *engine.Reply) {
	if f.ours == "" {
		return
	}
	back := strings.NewReplacer(f.ours, f.theirs).Replace
	r.Text = back(r.Text)
	r.Stderr = back(r.Stderr)
	r.Value = r.Value.MapText(back)
	for i := range r.Messages {
		r.Messages[i].Content = back(r.Messages[i].Content)
	}
}

func (f *legFiles) clear() {
	_ = errors.Join(os.RemoveAll(f.scratch), os.RemoveAll(f.ours)) // at worst, left for the system to clear
}
