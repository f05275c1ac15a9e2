package sim

// queue is a first-in, first-out queue that holds each item at most once. The zero queue is empty.
type queue[T comparable] struct {
	items  []T
	queued map[T]bool
}

func (q *queue[T]) len() int { return len(q.items) }

func (q *queue[T]) add(item T) {
	if q.queued[item] {
		return
	}
	if q.queued == nil {
		q.queued = map[T]bool{}
	}
	q.items, q.queued[item] = append(q.items, item), true
}

// take removes the item at position i, where the first one moves to.
func (q *queue[T]) take(i int) T {
	item := q.items[i]
	q.items[i] = q.items[0]
	q.items = q.items[1:]
	delete(q.queued, item)
	return item
}
