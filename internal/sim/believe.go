package sim

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
)

// workloads returns the objects that have a controller, each Deployment after its ReplicaSets.
func (s *store) workloads() []*object {
	var all []*object
	for _, kind := range []string{kindReplicaSet, kindReplication, kindDeployment, kindStatefulSet, kindDaemonSet, kindJob} {
		all = append(all, s.list(kind, "")...)
	}
	return all
}

// believeWorkloads works out where each controller of a snapshot stands, so that one at rest stays at rest.
//
// A workload whose status disagrees with the pods at hand comes from a partial or a hand-written
// snapshot, and one with too many pods would lose some that are bound. Both are put to sleep.
func (c *Cluster) believeWorkloads() {
	for _, old := range c.workloads() {
		o, f := new(*old), c.family(old.ref)
		switch value := o.value.(type) {
		case *appsv1.ReplicaSet:
			o.asleep = int(value.Status.Replicas) != f.active || f.active > o.replicas()
		case *v1.ReplicationController:
			o.asleep = int(value.Status.Replicas) != f.active || f.active > o.replicas()
		case *appsv1.Deployment:
			c.believeDeployment(o, value)
		case *appsv1.StatefulSet:
			o.asleep = int(value.Status.Replicas) != len(f.pods) || f.active > o.replicas()
			c.believeRevisions(o, value.Status.UpdateRevision, value.Status.CurrentRevision)
		case *appsv1.DaemonSet:
			c.believeRevisions(o, "", "")
		case *batchv1.Job:
			c.believeJob(o, value)
		}
		c.storeObject(old, o)
	}
}

func (c *Cluster) believeDeployment(o *object, value *appsv1.Deployment) {
	template, sets := &value.Spec.Template, c.replicaSetsOf(o.ref)
	if len(sets) == 0 {
		o.asleep = value.Status.Replicas > 0 || len(c.family(o.ref).pods) > 0
		c.revise(o)
		return
	}
	// The newest ReplicaSet with pods comes first, then the other ones with pods, then the rest.
	slices.Reverse(sets)
	slices.SortStableFunc(sets, func(a, b *object) int { return min(b.replicas(), 1) - min(a.replicas(), 1) })
	behind := value.Spec.Paused || value.Status.ObservedGeneration > 0 && value.Status.ObservedGeneration < value.Generation
	switch i := slices.IndexFunc(sets, func(set *object) bool { return sameTemplate(set.spec().template, template) }); {
	case i >= 0:
		o.wanted = revision{hashOfSet(sets[i]), template}
	case behind:
		o.wanted = revision{hashOf(template), template}
	default: // The controller has seen this template, so the difference is one of how the snapshot was made.
		o.wanted = revision{hashOfSet(sets[0]), template}
	}
	o.settled = o.wanted
	o.asleep = slices.ContainsFunc(sets, func(set *object) bool { return c.get(set.ref).asleep || set.replicas() > o.replicas() })
	o.rolling = !o.asleep && asked(c.rolloutOf(o).oldSets) > 0
}

// believeRevisions finds the hashes of a StatefulSet or DaemonSet: in its status, or else on its newest pod.
func (c *Cluster) believeRevisions(o *object, update, current string) {
	template, f := o.spec().template, c.family(o.ref)
	var newest *pod
	for _, p := range f.pods.sorted() {
		if newest == nil || !p.CreationTimestamp.Before(&newest.CreationTimestamp) {
			newest = p
		}
	}
	switch {
	case update != "" && (update != current || newest == nil || f.revisions[update] > 0):
		o.wanted = revision{update, template}
	case newest != nil:
		o.wanted = revision{newest.revision(), template}
	default:
		o.wanted = c.revisionOf(o, template)
	}
	o.settled = o.wanted
	if current != update && current != "" {
		// The template of the older revision is not in a snapshot. The newer one has to stand in for it.
		o.settled = revision{current, template}
	}
	o.rolling = !o.asleep && f.revisions[o.wanted.hash] < f.active
}

func (c *Cluster) believeJob(o *object, value *batchv1.Job) {
	f := c.family(o.ref)
	o.job = jobProgress{failed: int(value.Status.Failed)}
	for _, p := range f.pods {
		if p.Status.Phase == v1.PodSucceeded {
			o.job.succeeded++
		}
		if index, ok := completionIndex(p); ok {
			o.job.nextIndex = max(o.job.nextIndex, index+1)
		}
	}
	o.job.succeeded = max(o.job.succeeded, int(value.Status.Succeeded))
	o.job.nextIndex = max(o.job.nextIndex, o.job.succeeded)
	o.job.over = slices.ContainsFunc(value.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == v1.ConditionTrue && c.Type != batchv1.JobSuspended
	})
	o.asleep = int(value.Status.Active) != f.active || f.active > o.job.wants(&value.Spec, f.active)
}

// resumeDaemonSet has a DaemonSet look at the nodes without its pod, if its status agrees that some may need one.
func (c *Cluster) resumeDaemonSet(o *object) {
	status, f := &o.value.(*appsv1.DaemonSet).Status, c.family(o.ref)
	if int(status.CurrentNumberScheduled+status.NumberMisscheduled) != len(f.onNode) ||
		len(f.onNode) > 0 && status.DesiredNumberScheduled <= status.CurrentNumberScheduled {
		return
	}
	for _, node := range c.list(kindNode, "") {
		if len(f.onNode[node.ref.Name]) == 0 {
			c.daemonWorkOf(o.ref).nodes.add(node.ref.Name)
		}
	}
}
