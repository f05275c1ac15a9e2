package workload

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/store"
)

// Load works out where each controller of a snapshot stands, so that one at rest stays at rest.
//
// A workload whose status disagrees with the pods at hand comes from a partial or a hand-written
// snapshot, and one with too many pods would lose some that are bound. Both are frozen.
func (c *Controller) Load([]*v1.Pod) error {
	for _, o := range c.workloads() {
		pods := c.store.ControlledBy(o.Ref)
		switch value := o.Value.(type) {
		case *appsv1.ReplicaSet:
			c.freezeIf(o, int(value.Status.Replicas) != pods.Active || pods.Active > o.Replicas())
		case *v1.ReplicationController:
			c.freezeIf(o, int(value.Status.Replicas) != pods.Active || pods.Active > o.Replicas())
		case *appsv1.Deployment:
			c.restoreDeployment(o, value)
		case *appsv1.StatefulSet:
			c.freezeIf(o, int(value.Status.Replicas) != len(pods.Pods) || pods.Active > o.Replicas())
			c.restoreRevisions(o, value.Status.UpdateRevision, value.Status.CurrentRevision)
		case *appsv1.DaemonSet:
			c.restoreRevisions(o, "", "")
		case *batchv1.Job:
			c.restoreJob(o, value)
		}
	}
	return c.checkPodsMissing()
}

func (c *Controller) freezeIf(o *store.Object, disagrees bool) {
	if disagrees {
		c.frozen.Add(o.Ref)
	}
}

func (c *Controller) restoreDeployment(o *store.Object, value *appsv1.Deployment) {
	template, sets := &value.Spec.Template, c.store.ReplicaSetsOf(o.Ref)
	if len(sets) == 0 {
		c.freezeIf(o, value.Status.Replicas > 0 || len(c.store.ControlledBy(o.Ref).Pods) > 0)
		c.updateRevisions(o)
		return
	}
	// The newest ReplicaSet with pods comes first, then the other ones with pods, then the rest.
	slices.Reverse(sets)
	slices.SortStableFunc(sets, func(a, b *store.Object) int { return min(b.Replicas(), 1) - min(a.Replicas(), 1) })
	behind := value.Spec.Paused || value.Status.ObservedGeneration > 0 && value.Status.ObservedGeneration < value.Generation
	wanted := revision{template: template}
	switch i := slices.IndexFunc(sets, func(set *store.Object) bool { return store.SameTemplate(set.Template(), template) }); {
	case i >= 0:
		wanted.hash = hashOfReplicaSet(sets[i])
	case behind:
		wanted.hash = hashOf(template)
	default: // The controller has seen this template, so the difference is one of how the snapshot was made.
		wanted.hash = hashOfReplicaSet(sets[0])
	}
	c.revisions.Set(o.Ref, revisions{wanted: wanted, current: wanted})
	c.freezeIf(o, slices.ContainsFunc(sets, func(set *store.Object) bool { return c.frozen.Has(set.Ref) || set.Replicas() > o.Replicas() }))
	if !c.frozen.Has(o.Ref) && totalReplicas(c.rolloutOf(o).oldSets) > 0 {
		c.rolling.Add(o.Ref)
	}
}

// restoreRevisions finds the hashes of a StatefulSet or DaemonSet: in its status, or else on its newest pod.
func (c *Controller) restoreRevisions(o *store.Object, update, current string) {
	template, pods, byRevision := o.Template(), c.store.ControlledBy(o.Ref), c.podIndexOf(o.Ref).revisions
	var newest *store.Pod
	for _, p := range pods.Pods.Sorted() {
		if newest == nil || compareCreation(p, newest) >= 0 {
			newest = p
		}
	}
	var r revisions
	switch {
	case update != "" && (update != current || newest == nil || byRevision[update] > 0):
		r.wanted = revision{update, template}
	case newest != nil:
		r.wanted = revision{revisionHashOf(newest), template}
	default:
		r.wanted = c.revisionOf(o, template)
	}
	r.current = r.wanted
	if current != update && current != "" {
		// The template of the older revision is not in a snapshot, so the newer one is used for it.
		r.current = revision{current, template}
	}
	c.revisions.Set(o.Ref, r)
	if !c.frozen.Has(o.Ref) && byRevision[r.wanted.hash] < pods.Active {
		c.rolling.Add(o.Ref)
	}
}

// compareCreation orders pods by age, the oldest first. Timestamps are in whole seconds,
// so within one it goes by the generation of the template, with which a DaemonSet labels its pods.
func compareCreation(a, b *store.Pod) int {
	generation := func(p *store.Pod) int {
		number, _ := strconv.Atoi(p.Labels[extensionsv1beta1.DaemonSetTemplateGenerationKey]) // 0 if it has none
		return number
	}
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(generation(a), generation(b)))
}

func (c *Controller) restoreJob(o *store.Object, value *batchv1.Job) {
	pods, job := c.store.ControlledBy(o.Ref), jobProgress{failed: int(value.Status.Failed)}
	for _, p := range pods.Pods {
		if p.Status.Phase == v1.PodSucceeded {
			job.succeeded++
		}
		if index, ok := completionIndex(p); ok {
			job.nextIndex = max(job.nextIndex, index+1)
		}
	}
	job.succeeded = max(job.succeeded, int(value.Status.Succeeded))
	job.failedIndexes = countIndexes(ptr.Deref(value.Status.FailedIndexes, ""))
	job.nextIndex = max(job.nextIndex, job.succeeded+job.failedIndexes)
	job.over = slices.ContainsFunc(value.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == v1.ConditionTrue && c.Type != batchv1.JobSuspended
	})
	c.jobs.Set(o.Ref, job)
	c.freezeIf(o, int(value.Status.Active) != pods.Active || pods.Active > job.wants(&value.Spec, pods.Active))
}

// Start queues every workload.
func (c *Controller) Start() {
	for _, o := range c.workloads() {
		c.queue.Add(o.Ref)
		if o.Ref.Kind == kube.KindDaemonSet {
			c.startDaemonSet(o)
		}
	}
}

// startDaemonSet has a DaemonSet look at the nodes without its pod, if its status agrees that some may need one.
func (c *Controller) startDaemonSet(o *store.Object) {
	status, onNode := &o.Value.(*appsv1.DaemonSet).Status, c.podIndexOf(o.Ref).onNode
	if int(status.CurrentNumberScheduled+status.NumberMisscheduled) != len(onNode) ||
		len(onNode) > 0 && status.DesiredNumberScheduled <= status.CurrentNumberScheduled {
		return
	}
	for _, node := range c.store.List(kube.KindNode, "") {
		if len(onNode[node.Ref.Name]) == 0 {
			c.daemonSetWorkOf(o.Ref).nodes.Add(node.Ref.Name)
		}
	}
}
