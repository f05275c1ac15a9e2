package workload

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/result"
	"github.com/berth-sched/berth/internal/sim/store"
)

// syncReplicaSet gives a ReplicaSet or ReplicationController as many pods as it asks for.
//
// Upstream: pkg/controller/replicaset.ReplicaSetController.manageReplicas
func (c *Controller) syncReplicaSet(o *store.Object) {
	missing := o.Replicas() - c.store.ControlledBy(o.Ref).Active
	if missing <= 0 {
		c.endBackoff(backoffKey{owner: o.Ref})
	}
	if missing < 0 {
		c.scaleDown(o, -missing)
	}
	if c.inBackoff(o.Ref) {
		return
	}
	for range missing {
		value, err := c.nextReplica(o)
		if err != nil {
			c.backOff(o, err)
			return
		}
		added := c.store.AddPod(value, "")
		if !added {
			return
		}
	}
}

// nextReplica returns a ReplicaSet's next pod, admitted. Admission is most of the cost of a pod. Without
// a quota it gives the same result for every replica, so the first pod is admitted and the others are copies.
func (c *Controller) nextReplica(o *store.Object) (*v1.Pod, error) {
	// The model may be from a ReplicaSet of that name which was only made to ask about its next pod.
	if model := c.admitted.byOwner[o.Ref]; model != nil && metav1.IsControlledBy(model, o.Value) {
		value := new(*model)
		value.Name = ""
		c.store.FillIdentity(value)
		return value, nil
	}
	value, logged := podFromTemplate(o, o.Template(), "", nil), c.store.Undo.Len()
	if err := c.store.Admit(value); err != nil {
		return nil, err
	}
	if len(c.store.List(kube.KindResourceQuota, o.Ref.Namespace)) == 0 {
		c.admitted.add(o.Ref, new(*value), c.store.Undo, logged)
	}
	return value, nil
}

// scaleDown deletes n pods of a ReplicaSet, a ReplicationController or a Job, in the order of [scaleDownOrder].
//
// Upstream: pkg/controller/replicaset.getPodsToDelete
func (c *Controller) scaleDown(o *store.Object, n int) {
	workload := o.Workload()
	reason, detail := result.ReasonScaleDown, "scaled down"
	ofDeployment := workload.Kind == kube.KindDeployment && c.store.Get(workload) != nil
	if ofDeployment && c.revisionsOf(workload).wanted.hash != hashOfReplicaSet(o) || c.operators.IsOldReplicaSet(o) {
		reason, detail = result.ReasonRollout, "replaced by a rollout"
	}
	for _, p := range c.scaleDownOrderOf(o).take(o.Ref, n) {
		c.store.DeletePod(p, reason, detail, nil)
	}
}
