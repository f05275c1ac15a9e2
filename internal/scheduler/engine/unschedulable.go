package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// unschedulablePods holds the pods that were refused, in groups of pods that are alike.
// requeue.go says when they go back to the active queue.
//
// Upstream: pkg/scheduler/backend/queue.PriorityQueue.AddUnschedulablePodIfNotPresent
type unschedulablePods struct {
	groups map[groupKey]*shapeGroup
	all    []*shapeGroup // the same, in a fixed order

	// The next three may also list groups that have become empty.
	clusterWide []*shapeGroup // those that a change on any node may help
	withClaims  []*shapeGroup // those whose pod has claims
	due         []*shapeGroup // those whose first pod is to be tried again

	// What requeueHelped saw of the cache when it last ran.
	cursor         nodeset.Cursor // into FreedNodes
	version, epoch uint64
	generation     nodeset.Generation

	tries uint64       // how often a group was tried again
	freed []nodeset.ID // scratch
}

type groupKey struct {
	shape *shape
	owner *entry // set for a pod that has a target node, a nomination or claims, and so is like no other
}

// A shapeGroup is unschedulable pods that get the same answers, so that one can be tried for all.
type shapeGroup struct {
	groupKey
	pods queue

	slot                 int // its index in all
	isClusterWide, isDue bool
	requeueOnAnyChange   bool

	// These are the program's RequeueGeneration and SharedDigest, as of the last requeueHelped.
	requeueGeneration, sharedDigest uint64

	triggers nodeset.Dependencies // the generations of its pod's claims, as of the last failure
	lastTry  uint64               // the number of the last of those tries that was of this group
	probePod *entry               // the pod that was last requeued from here
}

// Unschedulable returns the pods that were refused and wait for a change, in the queue's order.
func (e *Engine) Unschedulable() []*v1.Pod {
	var all []queued
	for _, g := range e.unschedulable.all {
		all = append(all, g.pods...)
	}
	for _, g := range e.groups.waiting.Items() {
		for _, p := range g.members {
			if p.state == withGroup {
				all = append(all, queued{p.Spec.Priority, p.arrival, p})
			}
		}
	}
	slices.SortFunc(all, compareQueued)
	pods := make([]*v1.Pod, len(all))
	for i, q := range all {
		pods[i] = q.entry.Object
	}
	return pods
}

// markUnschedulable puts a pod in its group. If the failure is outdated or nil, the next requeueHelped tries the group again.
func (e *Engine) markUnschedulable(p *entry, f *Failure, outdated bool) {
	e.move(p, unschedulable)
	key := groupKey{shape: e.shapes.of(&p.Pod)}
	claims := p.HasClaims() || key.shape.Devices != nil
	if p.TargetNode != "" || p.Nominated != nil || claims {
		key.owner = p
	}
	u := &e.unschedulable
	g := u.groups[key]
	if g == nil {
		g = &shapeGroup{groupKey: key, slot: len(u.all)}
		u.groups[key], u.all = g, append(u.all, g)
		key.shape.groups++
		if claims {
			u.withClaims = append(u.withClaims, g)
		}
	}
	p.group, p.untried = g, claims && key.shape.currentProgram(e.cluster).PreEnqueueFailed
	g.pods.push(p)
	e.setTriggers(g, f)
	if outdated {
		u.makeDue(g)
	}
}

func (e *Engine) leaveGroup(p *entry) {
	g, u := p.group, &e.unschedulable
	g.pods.remove(p)
	p.group = nil
	if !g.isEmpty() {
		return
	}
	delete(u.groups, g.groupKey)
	last := len(u.all) - 1
	u.all[g.slot], u.all[last].slot = u.all[last], g.slot
	u.all = slices.Delete(u.all, last, last+1)
	g.shape.groups--
	e.shapes.freeIfUnused(g.shape)
}

// setTriggers notes which changes, besides room on a node, may end a group's failure.
func (e *Engine) setTriggers(g *shapeGroup, f *Failure) {
	if g.owner != nil {
		g.triggers = e.cluster.RequeueTriggers(&g.owner.Pod)
	}
	if f == nil {
		return
	}
	g.requeueOnAnyChange = g.requeueOnAnyChange || f.requeueOnAnyChange
	if f.dependsOnOtherNodes || g.requeueOnAnyChange {
		e.markClusterWide(g)
	}
}

// markClusterWide has checkSharedFilters look at a group after every change, on whichever node.
func (e *Engine) markClusterWide(g *shapeGroup) {
	if !g.isClusterWide {
		program := g.shape.currentProgram(e.cluster)
		g.isClusterWide, g.requeueGeneration, g.sharedDigest = true, program.RequeueGeneration(), program.SharedDigest()
		e.unschedulable.clusterWide = append(e.unschedulable.clusterWide, g)
	}
}

func (u *unschedulablePods) makeDue(g *shapeGroup) {
	if !g.isDue {
		g.isDue, u.due = true, append(u.due, g)
	}
}

func (g *shapeGroup) isEmpty() bool { return len(g.pods) == 0 }
