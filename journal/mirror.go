package journal

// This file writes and reads mirrors.

import (
	"bytes"
	"cmp"
	_ "embed" // for the schema
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
)

// An Envelope is the content of a mirror: pi-graph's checkpoint of formatVersion 2.
type Envelope struct {
	Format        string `json:"format"`
	FormatVersion int    `json:"formatVersion"`
	// Revision grows whenever the run changes.
	Revision int              `json:"revision"`
	Snapshot *engine.Snapshot `json:"snapshot"`
}

// NewEnvelope returns the envelope of a run as it stands. Its revision is the number of events.
func NewEnvelope(run *engine.Run) *Envelope {
	return &Envelope{Format: "pi-graph-checkpoint", FormatVersion: 2, Revision: run.Events, Snapshot: run.Snapshot()}
}

//go:embed mirror.schema.json
var mirrorSchemaText string

var mirrorSchema = sync.OnceValue(func() *ir.Schema { return ir.NewSchema(state.MustParse(mirrorSchemaText)) })

// Mirror reads the mirror of a run, and validates all of it: the envelope, the
// presence and types of members, and [engine.Snapshot.Check]. Where a run has a
// journal, that is the authority and the mirror may be behind.
func (j *Journal) Mirror(id string) (*Envelope, error) {
	p, err := j.place(id)
	if err != nil {
		return nil, err
	}
	text, _, err := p.readMirror()
	if err != nil {
		return nil, err
	}
	var e Envelope
	doc, err := state.Parse(text)
	if err == nil {
		err = mirrorSchema().Validate(doc)
	}
	if err == nil {
		err = doc.Decode(&e)
	}
	if err == nil {
		err = e.Snapshot.Check()
	}
	if err != nil {
		return nil, p.invalidMirror(err)
	}
	if err := p.checkMirrorID(e.Snapshot.RunID); err != nil {
		return nil, err
	}
	return &e, nil
}

func (p place) invalidMirror(cause any) error {
	return engine.Failf(CodeMirrorInvalid, "%s is not a valid checkpoint: %v", p.mirror(), cause)
}

func (p place) checkMirrorID(id string) error {
	switch id {
	case p.id:
		return nil
	case "":
		return p.invalidMirror("it has no snapshot.runId")
	}
	return engine.Failf(CodeMirrorInvalid, "%s holds run %q, so its name must be %s", p.mirror(), id, escape(id)+mirrorSuffix)
}

// maxMirrorBytes leaves room for a state at the default maxStateBytes, indented.
const maxMirrorBytes = 1 << 30

// readMirror returns the text of the mirror, and when it was modified.
func (p place) readMirror() ([]byte, engine.Millis, error) {
	f, err := p.disk.Open(p.mirror())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, p.notFound()
	} else if err != nil {
		return nil, 0, fault(err)
	}
	defer f.Close()
	size, modified, err := f.Stat()
	if err != nil {
		return nil, 0, fault(err)
	}
	var text []byte
	switch content := io.NewSectionReader(f, 0, size); {
	case size <= state.MaxFileBytes:
		text, err = state.ReadText(content)
	case size <= maxMirrorBytes: // no editor has saved a file of this size in another encoding
		text, err = io.ReadAll(content)
	default:
		err = fmt.Errorf("file is larger than the limit of %d MiB", maxMirrorBytes>>20)
	}
	if err != nil {
		err = p.invalidMirror(err)
	}
	return text, engine.At(modified), err
}

// summarizeMirror reads what a listing needs, without building the state.
func (p place) summarizeMirror() (*summary, engine.Millis, error) {
	text, modified, err := p.readMirror()
	if err != nil {
		return nil, modified, err
	}
	var e struct {
		Snapshot summary `json:"snapshot"`
	}
	if err := json.Unmarshal(text, &e); err != nil {
		return nil, modified, p.invalidMirror(err)
	}
	return &e.Snapshot, modified, p.checkMirrorID(e.Snapshot.RunID)
}

// mirrorRevision returns the revision of the mirror on disk, or 0.
func (p place) mirrorRevision() int {
	f, err := p.disk.Open(p.mirror())
	if err != nil {
		return 0
	}
	defer f.Close()
	const ample = 256 // the revision comes before the snapshot
	head, _ := vfs.ReadAt(f, 0, ample)
	for dec := jsontext.NewDecoder(bytes.NewReader(head)); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return 0
		}
		var revision int
		if token.String() == "revision" && json.UnmarshalDecode(dec, &revision) == nil {
			return revision
		}
	}
}

// MendMirror writes the mirror of a run that has paused or ended, if that is
// missing or behind, as it is when the holder died just before writing it. Only
// then does it take the lease.
func (j *Journal) MendMirror(run *engine.Run) error {
	p, err := j.place(run.ID)
	if err != nil || p.mirrorRevision() >= run.Events {
		return err
	}
	w, latest, err := j.Claim(run.ID)
	if err != nil {
		return err
	}
	return w.Close(latest)
}

// writeMirror replaces the mirror. It does so even if nothing was recorded,
// since the last holder may have died first.
func (w *Writer) writeMirror(run *engine.Run) error {
	l := w.lease
	e, least := NewEnvelope(run), max(w.imported, l.mirrorRevision())
	if w.events > w.before {
		least++
	}
	e.Revision = max(e.Revision, least) // an imported run has had more revisions than events
	text, err := json.Marshal(e, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	if err := vfs.MkdirAll(l.disk, filepath.Dir(l.mirror())); err != nil {
		return err
	}
	// The file is made beside the segment, where a successor or a deletion removes
	// it. So even a holder that stalls after the check cannot replace the mirror.
	temp := l.path + tempSuffix
	err = vfs.Write(l.disk, temp, bytes.NewReader(append(text, '\n')))
	if err = cmp.Or(l.check(), err); err == nil {
		err = l.disk.Rename(temp, l.mirror())
	}
	if err != nil {
		l.discard(temp)
		return cmp.Or(l.check(), err)
	}
	return nil
}
