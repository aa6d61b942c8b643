package bridge_test

import "testing"

func TestAShellsThreadResumesAfterULW(t *testing.T) {
	w := newWorld(t)
	w.repository()
	w.model.Script(workers()...)
	// It pauses for approval, and so exits with 3.
	_ = w.program("pi-graph", "code", "Fix it", "--yes", "--approval", "before_changes", "--run-id", "theirs").Run()
	w.is("status", w.status("theirs"), "interrupted")

	s := w.open()
	s.say("ulw Review it")
	links, _ := s.links()
	w.is("the session has links", len(links) > 0, true)
	w.works(s.say("/pi-graph resume theirs"), "/pi-graph resume theirs")
	w.is("status", w.status("theirs"), "interrupted")
}
