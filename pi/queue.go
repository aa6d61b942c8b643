package pi

// This file holds the queue through which a host and its jobs talk.

import "sync"

// A queue passes items to one reader, and never makes a writer wait.
type queue[T any] struct {
	// wake has a value whenever an item has come since the last was received from it.
	wake chan struct{}

	mu    sync.Mutex
	items []*T
}

func newQueue[T any]() *queue[T] { return &queue[T]{wake: make(chan struct{}, 1)} }

func (q *queue[T]) push(item *T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// pop returns the oldest item, or nil if there is none.
func (q *queue[T]) pop() *T {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) == 0 {
		return nil
	}
	item := q.items[0]
	q.items[0] = nil // so that the queue does not keep it alive
	q.items = q.items[1:]
	return item
}
