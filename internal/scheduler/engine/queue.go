package engine

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Next takes the next pod to decide off the queue: by priority, then in the
// order in which they were first set. A pod that was refused comes up again
// once a change lets it fit or preempt. The pod stays off the queue until
// Record or Retry.
func (e *Engine) Next() (*v1.Pod, bool) {
	e.requeueHelped()
	p := e.nextMember()
	if p == nil {
		if len(e.active) == 0 {
			return nil, false
		}
		p = e.active.head()
	}
	e.move(p, popped)
	e.lastPopped = p
	return p.Object, true
}

// Retry puts a pod back on the queue, in its old place. It does nothing if the
// pod is gone or has a node. The caller owns any back-off.
func (e *Engine) Retry(pod *v1.Pod) {
	if p := e.find(pod); p != nil && (p.state == popped || p.state == unschedulable || p.state == withGroup) {
		e.move(p, e.pendingState(p.Object))
	}
}

// A queue is a heap of pods, the next to be decided first.
type queue []queued

// queued copies what orders a pod, so that comparing follows no pointers and an update cannot upset the heap.
type queued struct {
	priority int32
	arrival  uint64
	entry    *entry
}

// Upstream: pkg/scheduler/framework/plugins/queuesort.PrioritySort.Less
func compareQueued(a, b queued) int {
	if a.priority != b.priority {
		return cmp.Compare(b.priority, a.priority)
	}
	return cmp.Compare(a.arrival, b.arrival)
}

func (q queue) head() *entry { return q[0].entry }

func (q *queue) push(p *entry) {
	*q = append(*q, queued{})
	q.place(queued{p.Spec.Priority, p.arrival, p}, len(*q)-1)
}

func (q *queue) remove(p *entry) {
	last := len(*q) - 1
	moved := (*q)[last]
	*q = slices.Delete(*q, last, last+1)
	if moved.entry != p {
		q.place(moved, int(p.slot))
	}
}

// place puts a pod in a free slot, or as far above or below it as the order requires. Each move writes to a
// pod's entry, which is seldom in the processor's cache, and container/heap would make four times as many.
func (q queue) place(p queued, slot int) {
	for slot > 0 && compareQueued(p, q[(slot-1)/fanout]) < 0 {
		slot = q.fill(slot, (slot-1)/fanout)
	}
	for first := fanout*slot + 1; first < len(q); first = fanout*slot + 1 {
		best := first
		for child := first + 1; child < min(first+fanout, len(q)); child++ {
			if compareQueued(q[child], q[best]) < 0 {
				best = child
			}
		}
		if compareQueued(q[best], p) >= 0 {
			break
		}
		slot = q.fill(slot, best)
	}
	q[slot], p.entry.slot = p, int32(slot)
}

// fill moves a pod into a free slot, and returns the one that it has left.
func (q queue) fill(free, from int) int {
	q[free], q[from].entry.slot = q[from], int32(free)
	return from
}
