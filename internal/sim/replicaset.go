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
		value, err := c.nextReplica(o)
		if err != nil {
			c.holdAfterAdmission(o, err)
		}
		if err != nil || !c.addPod(value, "") {
			return
		}
	}
}

// nextReplica returns a ReplicaSet's next pod, admitted. Admission is most of the cost of a pod, and
// unless a quota counts them it does the same to all, so then only the first goes through it.
func (c *Cluster) nextReplica(o *object) (*v1.Pod, error) {
	if model := c.models[o.ref]; model != nil {
		value := new(*model)
		value.Name = ""
		c.christen(value)
		return value, nil
	}
	value := fromTemplate(o, o.spec().template, "", nil)
	if err := c.admitNew(value); err != nil {
		return nil, err
	}
	if len(c.list(kindQuota, o.ref.Namespace)) == 0 {
		c.models[o.ref] = new(*value)
	}
	return value, nil
}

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
