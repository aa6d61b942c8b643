package machine

// This file has the two queues of the machine: first in, first out, and by time.

import "github.com/pi-graph/pigraph/engine/event"

// A queue is first in, first out.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int { return len(q.items) - q.head }

func (q *queue[T]) push(item T) { q.items = append(q.items, item) }

func (q *queue[T]) pop() T {
	item := q.items[q.head]
	q.head++
	if q.head*2 >= len(q.items) { // reuse the front once it is half of the slice
		kept := copy(q.items, q.items[q.head:])
		clear(q.items[kept:])
		q.items = q.items[:kept]
		q.head = 0
	}
	return item
}

// takeOut returns a line without the task at index i. It moves only those before it, which are usually none.
func takeOut(line []*Task, i int) []*Task {
	copy(line[1:], line[:i])
	return line[1:]
}

// A timer is a moment at which to look at a task again.
type timer struct {
	at   event.Millis
	task *Task
}

// timers is a heap, for package container/heap, with the earliest first.
type timers []timer

func (h *timers) Len() int           { return len(*h) }
func (h *timers) Less(i, j int) bool { return (*h)[i].at < (*h)[j].at }
func (h *timers) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *timers) Push(x any)         { *h = append(*h, x.(timer)) }

func (h *timers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
