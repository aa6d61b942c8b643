package control

// This file keeps the end of each running attempt's output in memory.

import (
	"sync"
	"unicode/utf8"

	"github.com/pi-graph/pigraph/engine"
)

const (
	// MaxText is the most that is given of one attempt's text, in bytes.
	MaxText = 256 << 10
	// glimpse is how much is given of the attempts that were not asked for.
	glimpse = 160
)

// A Stream is the output of one running attempt.
type Stream struct {
	// Text is the end of what came since the last tool started.
	Text string `json:"text"`
	// Chars counts all the characters so far.
	Chars int    `json:"chars"`
	Tool  string `json:"tool,omitzero"` // the latest
	// Calls counts the tools that have started, and InTool is true until they have ended.
	Calls  int  `json:"calls,omitzero"`
	InTool bool `json:"inTool,omitzero"`
}

// Since returns the progress that leads from an earlier look at the stream to this one, as far as it is kept.
func (s Stream) Since(earlier Stream) (news []engine.Progress) {
	if s.Chars < earlier.Chars || s.Calls < earlier.Calls { // it is of a later attempt
		earlier = Stream{}
	}
	if s.Calls > earlier.Calls {
		news = append(news, engine.Progress{Tool: s.Tool})
	}
	text := []rune(s.Text)
	if fresh := min(s.Chars-earlier.Chars, len(text)); fresh > 0 {
		news = append(news, engine.Progress{Text: string(text[len(text)-fresh:])})
	}
	return news
}

type buffer struct {
	text   []byte
	chars  int
	tool   string
	calls  int
	inTool bool
}

// streams holds a buffer for each attempt that has put something out. Its lock is
// never held while a client is read from or written to.
type streams struct {
	mu      sync.Mutex
	buffers map[engine.Instance]*buffer
}

func (s *streams) add(in engine.Instance, p engine.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.buffers[in]
	if b == nil {
		b = &buffer{}
		s.buffers[in] = b
	}
	b.chars += utf8.RuneCountInString(p.Text)
	b.text = append(b.text, tail(p.Text, MaxText)...)
	// The buffer may grow to twice what is kept, so that it is seldom moved.
	if len(b.text) > 2*MaxText {
		b.text = append(b.text[:0], tail(b.text, MaxText)...)
	}
	if p.Tool != "" {
		b.tool = p.Tool
		b.calls++
		b.text = b.text[:0]
	}
	b.inTool = p.Tool != "" || b.inTool && !p.ToolsDone
}

// observe drops the output of an attempt that has ended.
func (s *streams) observe(e *engine.Event) {
	if e.Type != engine.NodeFinished && e.Type != engine.NodeFailed && e.Type != engine.NodeStopped {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.buffers, e.Instance)
}

// read returns all that is kept of the wanted attempt, and a glimpse of the others.
func (s *streams) read(wanted engine.Instance) map[engine.Instance]Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make(map[engine.Instance]Stream, len(s.buffers))
	for in, b := range s.buffers {
		size := glimpse
		if in == wanted {
			size = MaxText
		}
		text := string(tail(b.text, size))
		all[in] = Stream{Text: text, Chars: b.chars, Tool: b.tool, Calls: b.calls, InTool: b.inTool}
	}
	return all
}

// tail returns the whole characters among the last n bytes of text.
func tail[T string | []byte](text T, n int) T {
	from := max(0, len(text)-n)
	for from > 0 && from < len(text) && !utf8.RuneStart(text[from]) {
		from++
	}
	return text[from:]
}
