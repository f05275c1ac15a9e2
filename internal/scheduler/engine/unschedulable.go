package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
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

// A groupKey is equal for pods that every filter treats alike.
type groupKey struct {
	spec    *cache.Spec
	profile *framework.Profile
	only    *shape // set unless the filters read nothing of the pod but its spec
	owner   *entry // set for a pod that has a target node, a nomination or claims, and so is like no other
}

// groupKeyOf leaves out the Services and the controller of a pod wherever only scorers read them.
// The pods of many workloads then wait as one group, and a change is checked once for them all.
func groupKeyOf(s *shape, owner *entry) groupKey {
	key := groupKey{spec: s.Spec, profile: s.profile, owner: owner}
	hardDefaults := slices.ContainsFunc(s.profile.DefaultSpread, func(c cache.SpreadConstraint) bool { return c.Hard })
	if owner != nil || hardDefaults || len(s.SelectingTerms) > 0 || (SpecView{s.Spec}).MayCount(s.Labels) {
		key.only = s
	}
	return key
}

// A shapeGroup is unschedulable pods that get the same refusals, so that one can be tried for all.
type shapeGroup struct {
	groupKey
	shape *shape // of the pod that came first
	pods  queue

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
	s := e.shapes.of(&p.Pod)
	claims := p.HasClaims() || s.Devices != nil
	var owner *entry
	if p.TargetNode != "" || p.Nominated != nil || claims {
		owner = p
	}
	u, key := &e.unschedulable, groupKeyOf(s, owner)
	g := u.groups[key]
	if g == nil {
		g = &shapeGroup{groupKey: key, shape: s, slot: len(u.all)}
		u.groups[key], u.all = g, append(u.all, g)
		s.groups++
		if claims {
			u.withClaims = append(u.withClaims, g)
		}
	}
	if g.shape != s {
		e.work.took[groupSharedByShapes]++
	}
	p.group, p.untried = g, claims && s.currentProgram(e.cluster).PreEnqueueFailed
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
