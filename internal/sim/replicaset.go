package sim

import v1 "k8s.io/api/core/v1"

// syncReplicaSet gives a ReplicaSet or ReplicationController as many pods as it asks for.
func (c *Cluster) syncReplicaSet(o *object) {
	missing := o.replicas() - c.family(o.ref).active
	if missing <= 0 {
		c.release(holdKey{owner: o.ref})
	}
	if missing < 0 {
		c.scaleDown(o, -missing)
	}
	if c.held(o.ref) {
		return
	}
	for range missing {
		if !c.createPod(o, replicaOf(o)) {
			return
		}
	}
}

func replicaOf(o *object) *v1.Pod { return fromTemplate(o, o.spec().template, "", nil) }

// scaleDown deletes the n pods of a controller that it minds losing least.
func (c *Cluster) scaleDown(o *object, n int) {
	workload := workloadOf(o)
	reason, detail := ReasonScaleDown, "scaled down"
	if deployment := c.get(workload); deployment != nil && deployment != o && deployment.wanted.hash != hashOfSet(o) {
		reason, detail = ReasonRollout, "replaced by a rollout"
	}
	for _, p := range c.scaleDownOrderOf(o).take(o.ref, n) {
		c.deletePod(p, reason, detail, nil)
	}
}
