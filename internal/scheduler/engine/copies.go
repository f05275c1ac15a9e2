package engine

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
)

// Copies places further replicas of one template without an object for each, for a caller that only counts them.
// A copy has no name of its own and cannot be removed, so the transaction in which it is placed must be rolled back.
type Copies struct {
	engine *Engine
	// models holds a replica that the caller has bound to each node, with the labels that it got there.
	models map[*cache.Node]*cache.Pod
}

// Copies returns a Copies that knows of no replica yet.
func (e *Engine) Copies() Copies { return Copies{e, map[*cache.Node]*cache.Pod{}} }

// Place is given a replica that has just been bound, as it was while pending. It places further ones, up to a limit, and returns
// their number. It stops at one that gets no node, needs a reservation, or gets a node to which the caller has bound none.
func (c Copies) Place(pending *v1.Pod, limit int) (placed int) {
	e := c.engine
	bound := e.find(pending)
	if bound == nil || bound.Node == nil || !e.cluster.CanCopy(&bound.Pod) {
		return 0
	}
	c.models[bound.Node] = &bound.Pod
	var next cache.Pod
	e.cluster.Track(&next, pending)
	defer e.cluster.Untrack(&next)
	for ; placed < limit; placed++ {
		d := e.decide(&next)
		if d.Node == "" || len(d.Reservations) > 0 {
			break
		}
		model := c.models[e.cluster.NodeNamed(d.Node)]
		if model == nil {
			break
		}
		e.log.copies = append(e.log.copies, e.cluster.Copy(model))
		e.work.took[replicaCopied]++
	}
	return placed
}
