package sim

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
)

// put replaces old with now, either of which may be nil, and notes who must react.
func (c *Cluster) put(old, now *object) {
	c.storeObject(old, now)
	if c.log.Recording() {
		c.log.Record(func() { c.storeObject(now, old) })
	}
	c.noteStorage(old, now)
	o := cmp.Or(now, old)
	if old == nil && makesPods(o.ref.Kind) {
		c.reunite(o)
	}
	switch o.ref.Kind {
	case kindReplicaSet:
		c.dirty.add(workloadOf(o))
		c.dirty.add(o.ref)
	case kindDeployment, kindReplication, kindStatefulSet, kindJob:
		c.dirty.add(o.ref)
	case kindDaemonSet:
		if old == nil || now == nil || old.value != now.value {
			delete(c.daemonWork, o.ref)
			c.daemonWorkOf(o.ref).everywhere = true
		}
		c.dirty.add(o.ref)
	case kindNode:
		c.nudgeDaemonSets(o.ref.Name)
	}
}

// putPod is to pods what put is to other objects. Both are the same pod, unless nil.
func (c *Cluster) putPod(old, now *pod) {
	for _, p := range [...]*pod{old, now} {
		if p != nil {
			c.section.willChange(p.workload, c.replicas[p.workload])
		}
	}
	c.storePod(old, now)
	if c.log.Recording() {
		c.log.Record(func() { c.storePod(now, old) })
	}
	c.podChanges++

	if old != nil {
		c.notify(old, -1)
		if !old.finished() && (now == nil || now.finished()) {
			c.roomFreed(old, now)
		}
		if now == nil || now.finished() {
			c.leaveVolumes(old, now)
		}
		if old.active() && (now == nil || !now.active()) {
			c.wake(old.owner)
			c.podEnded(old, now)
		}
		c.oweCopy(old, now)
	}
	if now != nil {
		c.notify(now, 1)
	}
}

// notify tells all that follow a pod that this version of it has come (1) or gone (-1).
func (c *Cluster) notify(p *pod, delta int) {
	c.section.didChange(p.workload, c.replicas[p.workload])
	if order := c.scaleDowns[p.workload]; order != nil {
		order.count(p, delta)
	}
	for b := range c.budgets.covering(p.Pod) {
		c.outdateBudget(b.ref)
	}
	if p.owner == (Ref{}) {
		return
	}
	c.dirty.add(p.owner)
	if p.workload != p.owner {
		c.dirty.add(p.workload)
	}
	if p.owner.Kind == kindDaemonSet {
		c.daemonWorkOf(p.owner).nodes.add(daemonNode(p.Pod))
	}
}

// wake has a controller look after its workload again, if that is asleep.
func (c *Cluster) wake(ref Ref) {
	if o := c.get(ref); o != nil && o.asleep {
		c.put(o, o.with(func(o *object) { o.asleep = false }))
	}
}

// roomFreed notes that a pod no longer takes room on its node or in its quota. A pod that the
// kubelet rejected never took any: if it counted, its controller would try again for ever.
func (c *Cluster) roomFreed(old, now *pod) {
	c.taints.Forget(old.Pod)
	c.releaseDevices(old.Pod)
	if c.holds.Len() > 0 && (now == nil || old.Status.Phase != v1.PodPending) {
		c.freed[nodeRef(old.node())] = true
		c.freed[namespaceRef(old.Namespace)] = true
	}
}
