package engine

import (
	"slices"
)

// requeueHelped moves the unschedulable pods that the changes since its last run have helped to the
// active queue. Next calls it. The only other ways back are a change to the pod itself or to its
// nomination (enqueue), and Retry.
//
// Unschedulable pods wait in groups of one shape (unschedulable.go). Three things can help a group:
// a change to its claims, a change among the pods that a Shared filter reads, and room on a node.
// Each marks the groups that it may help as due for another try, as a queueing hint does upstream.
// The first pod of a due group is then decided again, and requeued only if the decision changes
// something. The next pod of the group follows once that one has left the active queue.
//
// Unlike kube-scheduler's queue, this one has no back-off and no periodic flush. Only a caller has
// a clock, so after a failure of its own, such as a binding's, the caller waits and calls Retry.
//
// Upstream: pkg/scheduler/backend/queue.PriorityQueue.MoveAllToActiveOrBackoffQueue
func (e *Engine) requeueHelped() {
	u := &e.unschedulable
	if u.version != e.Version() && len(u.all) > 0 {
		e.checkClaims()
		e.checkSharedFilters()
		e.checkFreedNodes()
	}
	u.cursor, u.version, u.epoch = e.cluster.FreedNodes.End(), e.Version(), e.cluster.Epoch()
	if len(u.all) == 0 {
		u.clusterWide, u.withClaims, u.due = nil, nil, nil
	}
	// Trying a group may make others due, and those are tried in turn.
	// A group stays due until the pod that was requeued from it has left the active queue.
	var waiting []*shapeGroup
	for i := 0; i < len(u.due); i++ { //nolint:intrange // u.due grows
		g := u.due[i]
		if g.probePod == nil || g.probePod.state != active {
			e.requeueFirst(g)
		}
		if g.probePod != nil && !g.isEmpty() {
			waiting = append(waiting, g)
		} else {
			g.isDue = false
		}
	}
	u.due = waiting
}

// checkClaims marks a group as due if its claims, or the storage and devices that they could get, have changed.
func (e *Engine) checkClaims() {
	u := &e.unschedulable
	if u.generation == e.cluster.AnyGeneration && len(u.withClaims) <= 2*len(u.all) {
		return
	}
	u.generation, u.withClaims = e.cluster.AnyGeneration, slices.DeleteFunc(u.withClaims, (*shapeGroup).isEmpty)
	for _, g := range u.withClaims {
		if g.triggers.Changed() {
			u.makeDue(g)
		}
	}
}

// checkSharedFilters marks a cluster-wide group as due if the counts that its Shared filters read
// have changed in a way that may help it, or if it is to be tried after any change.
func (e *Engine) checkSharedFilters() {
	u := &e.unschedulable
	u.clusterWide = slices.DeleteFunc(u.clusterWide, (*shapeGroup).isEmpty)
	for _, g := range u.clusterWide {
		// The generation tells changes that may help from those that cannot, but only within an epoch.
		program := g.shape.currentProgram(e.cluster)
		generation, digest := program.RequeueGeneration(), program.SharedDigest()
		if g.requeueOnAnyChange || digest != g.sharedDigest && (generation != g.requeueGeneration || u.epoch != e.cluster.Epoch()) {
			u.makeDue(g)
		}
		g.requeueGeneration, g.sharedDigest = generation, digest
	}
}

// checkFreedNodes marks a group as due if it may be schedulable on a node that was freed since the
// last run. If the journal no longer knows which those are, every group is due.
func (e *Engine) checkFreedNodes() {
	u := &e.unschedulable
	var known bool
	u.freed, known = e.cluster.FreedNodes.Since(u.cursor, u.freed[:0])
	if known && len(u.freed) == 0 {
		return
	}
	for _, g := range u.all {
		if !g.isDue && (!known || e.mayBeSchedulable(g)) {
			u.makeDue(g)
		}
	}
}

// mayBeSchedulable reports whether a group's pods fit or can preempt on one of the freed nodes.
// If only a Shared filter stands in the way there, it marks the group as cluster-wide.
func (e *Engine) mayBeSchedulable(g *shapeGroup) bool {
	freed, pod := e.unschedulable.freed, &g.pods.head().Pod
	if n := pod.Nominated; n != nil && (!n.Exists() || slices.Contains(freed, n.ID)) {
		return true
	}
	a := e.attemptAs(pod, g.shape)
	mayPreempt := a.mayPreempt()
	for _, id := range freed {
		if !a.program.StaticFeasible.Has(id) || !a.isCandidate(e.cluster.Node(id)) {
			continue
		}
		if a.fits(id) {
			return true
		}
		if mayPreempt {
			a.removePods(a.lowerPriorityPods(id), id)
		}
		hasRoom, fits := a.hasRoom(id), mayPreempt && a.fits(id)
		a.program.Reset()
		// The victims of a whole group may also leave other nodes, and so satisfy a Shared filter.
		if fits || hasRoom && mayPreempt && e.groups.anyDisruptedWhole(a.lowerPriorityPods(id)) {
			return true
		}
		if hasRoom {
			e.markClusterWide(g) // only a Shared filter refuses the node now
		}
	}
	return false
}

// requeueFirst decides for a group's first pod, and requeues it if the decision would change anything.
func (e *Engine) requeueFirst(g *shapeGroup) {
	g.probePod = nil
	if g.isEmpty() {
		return
	}
	e.unschedulable.tries++
	g.lastTry = e.unschedulable.tries
	p := g.pods.head()
	reshaped := e.shapes.of(&p.Pod) != g.shape
	switch {
	case p.untried && (reshaped || !g.shape.currentProgram(e.cluster).PreEnqueueFailed):
		e.move(p, active) // it has had no attempt yet, and gets one even if that fails
		return
	case reshaped: // a new selector tells the pods apart, or an old one is gone
		e.splitByShape(g)
		return
	}
	a := e.attempt(&p.Pod)
	d := a.decide()
	if d.Node != "" || d.Nominated != p.NominatedName() || d.Preemption.evicts() || d.Failure.ClaimToDeallocate() != nil {
		g.probePod = p
		e.move(p, active)
		return
	}
	g.requeueOnAnyChange = false
	e.setTriggers(g, d.Failure)
}

// splitByShape ends a group before it puts any of its pods back, so that those whose shape is unchanged form a new one, which is due.
func (e *Engine) splitByShape(g *shapeGroup) {
	var pods []*entry
	for !g.isEmpty() {
		p := g.pods.head()
		pods = append(pods, p)
		e.move(p, popped)
	}
	for _, p := range pods {
		e.markUnschedulable(p, nil, true)
	}
}

// requeueState is what a rollback needs to spare the unschedulable pods a check of every node that it frees.
type requeueState struct {
	caughtUp bool // every freed node had been checked
	tries    uint64
}

func (e *Engine) saveRequeueState() requeueState {
	return requeueState{e.unschedulable.cursor == e.cluster.FreedNodes.End(), e.unschedulable.tries}
}

// restoreRequeueState is called with the cluster as it was when the state was saved. No node has
// more room than then, so only the groups that were tried on another cluster since need a new try.
func (e *Engine) restoreRequeueState(saved requeueState) {
	u := &e.unschedulable
	if !saved.caughtUp {
		return
	}
	if u.cursor != e.cluster.FreedNodes.End() && len(u.all) > 0 {
		e.work.took[freedNodesSkipped]++
	}
	u.cursor = e.cluster.FreedNodes.End()
	if u.tries == saved.tries {
		return
	}
	for _, g := range u.all {
		if g.lastTry > saved.tries {
			u.makeDue(g)
		}
	}
}
