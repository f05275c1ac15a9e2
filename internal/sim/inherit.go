package sim

import "slices"

// inherit gives a workload that was just created the pods that a partial snapshot has of it. The
// real cluster has the workload too, so the file is an update there, and no second set of pods.
func (c *Cluster) inherit(o *object) {
	for _, ref := range c.strays[o.ref] {
		c.supplyReplicaSet(o, ref)
	}
	outdated := 0
	for _, p := range c.podsOf(o.ref) {
		if p.active() && c.hashOfPod(p) != o.wanted.hash {
			outdated++
		}
	}
	if outdated == 0 {
		return
	}
	c.put(o, o.with(func(o *object) { o.rolling = true }))
	c.warn(WarnUnknownTemplate, o.ref, o.source, "the cluster has %d of its pods but not the %s itself, so berth cannot tell "+
		"whether the template changes, and assumes that it does; take the snapshot with berth snapshot", outdated, o.ref.Kind)
}

// supplyReplicaSet makes up the ReplicaSet between a Deployment and the pods that name it, if they are the Deployment's.
func (c *Cluster) supplyReplicaSet(deployment *object, ref Ref) {
	f := c.family(ref)
	if c.get(ref) != nil || f.active == 0 || !slices.ContainsFunc(f.pods.sorted(), func(p *pod) bool { return selects(deployment, p) }) {
		return
	}
	_, hash := splitSetName(ref)
	set := replicaSetFor(deployment, hash, f.active)
	c.christen(set)
	c.put(nil, &object{ref: ref, value: set})

	// The pods were the Deployment's before the step too.
	now := c.replicas[deployment.ref]
	delete(c.section.changes, ref)
	c.section.changes[deployment.ref] = &WorkloadChange{Workload: deployment.ref, Before: now, After: now, FewestReady: now.Ready}
}
