package engine

import (
	"cmp"
	"container/heap"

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

func (q *queue) head() *entry { return (*q)[0].entry }

func (q *queue) push(p *entry) { heap.Push(q, p) }

func (q *queue) remove(p *entry) { heap.Remove(q, int(p.slot)) }

// The methods below are for container/heap.

func (q *queue) Len() int { return len(*q) }

func (q *queue) Less(i, j int) bool { return compareQueued((*q)[i], (*q)[j]) < 0 }

func (q *queue) Swap(i, j int) {
	h := *q
	h[i], h[j] = h[j], h[i]
	h[i].entry.slot, h[j].entry.slot = int32(i), int32(j)
}

func (q *queue) Push(item any) {
	p := item.(*entry)
	p.slot = int32(len(*q))
	*q = append(*q, queued{p.Spec.Priority, p.arrival, p})
}

func (q *queue) Pop() any {
	h, last := *q, len(*q)-1
	p := h[last].entry
	h[last] = queued{}
	*q = h[:last]
	return p
}
