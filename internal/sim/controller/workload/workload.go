// Package workload holds the controllers that make pods. The files that begin with a kind's name are its controller:
// deployment, replicaset (for ReplicationControllers too), statefulset, daemonset and job. To see how a Deployment
// scales or rolls, start at syncDeployment.
//
// The other files serve them all: revision.go tracks templates, backoff.go stops a controller whose pods are
// rejected, adopt.go claims orphans, and restore.go and partial.go work out where a snapshot's workloads stand.
// unknownowner.go stands in for the controllers that berth does not simulate.
//
// The controllers share one work queue, so that without a seed they act in the order in which things changed.
package workload

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/controller"
	"github.com/berth-sched/berth/internal/sim/result"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/undo"
)

// VolumeClaims is what a StatefulSet needs of the volume controller.
type VolumeClaims interface {
	// CreateStatefulSetClaims creates the missing claims of a pod, or returns the API server's rejection of one.
	CreateStatefulSetClaims(pod *v1.Pod) error
}

// Scheduler is what the report of a stuck rollout needs of the scheduler.
type Scheduler interface {
	// Waiting says why a pod has not started.
	Waiting(pod *v1.Pod) result.Waiting
}

// Operators is what the controllers need to know of those of custom resources.
type Operators interface {
	// Replaces reports whether an operator decides if a pod is replaced.
	Replaces(*store.Pod) bool
	// IsOldReplicaSet reports whether an operator's ReplicaSet is of an earlier template.
	IsOldReplicaSet(set *store.Object) bool
}

// Controller is all the workload controllers.
type Controller struct {
	store     *store.Store
	claims    VolumeClaims
	scheduler Scheduler
	operators Operators
	work

	// revisions and jobs hold what a real controller would keep in its object's status.
	revisions undo.Map[kube.Ref, revisions]
	jobs      undo.Map[kube.Ref, jobProgress]
	// rolling holds a workload from a change of its template until all pods have it and are available.
	rolling undo.Set[kube.Ref]
	// frozen holds the workloads whose pods the snapshot does not account for. Their
	// controller leaves them alone until they are edited or lose a pod.
	frozen undo.Set[kube.Ref]
	// backoffs holds the controllers that wait because their last pod was rejected.
	backoffs undo.Map[backoffKey, backoff]
	admitted admittedPods

	// podIndexes holds one for each StatefulSet and DaemonSet, and orphanSets the ReplicaSets that have no controller.
	podIndexes map[kube.Ref]*podIndex
	orphanSets map[kube.Ref]bool
	// missingReplicaSets are those that the snapshot's pods name and it lacks, by the Deployment that it lacks too.
	missingReplicaSets map[kube.Ref][]kube.Ref
}

// work is what is left to do, and what has been worked out for it. There is none at rest.
type work struct {
	// queue holds the workloads that have something to react to.
	queue controller.Queue[kube.Ref]
	// toRecreate are the lost pods of unknown owners.
	toRecreate []*store.Pod
	// freed are the nodes and namespaces that a pod has left since the back-offs were last looked at.
	freed map[kube.Ref]bool
	// endedJobPods are the pods that each Job has yet to count.
	endedJobPods map[kube.Ref][]*store.Pod
	daemonSets   map[kube.Ref]*daemonSetWork
	// scaleDowns is a cache, and scaleDownTimes holds the moment from which each order counts ages.
	scaleDowns     map[kube.Ref]*scaleDownOrder
	scaleDownTimes map[kube.Ref]time.Time
}

func newWork() work {
	return work{
		freed:          map[kube.Ref]bool{},
		endedJobPods:   map[kube.Ref][]*store.Pod{},
		daemonSets:     map[kube.Ref]*daemonSetWork{},
		scaleDowns:     map[kube.Ref]*scaleDownOrder{},
		scaleDownTimes: map[kube.Ref]time.Time{},
	}
}

// clone leaves out the caches. It shares the slices, which are only appended to.
func (w work) clone() work {
	clone := newWork()
	clone.queue, clone.toRecreate = w.queue.Clone(), w.toRecreate
	maps.Copy(clone.freed, w.freed)
	maps.Copy(clone.endedJobPods, w.endedJobPods)
	maps.Copy(clone.scaleDownTimes, w.scaleDownTimes)
	for ref, daemonSet := range w.daemonSets {
		clone.daemonSets[ref] = daemonSet.clone()
	}
	return clone
}

// New returns a controller that is subscribed to the store.
func New(s *store.Store, claims VolumeClaims, scheduler Scheduler, operators Operators) *Controller {
	c := &Controller{
		store: s, claims: claims, scheduler: scheduler, operators: operators, work: newWork(),
		revisions:          undo.NewMap[kube.Ref, revisions](s.Undo),
		jobs:               undo.NewMap[kube.Ref, jobProgress](s.Undo),
		rolling:            undo.NewSet[kube.Ref](s.Undo),
		frozen:             undo.NewSet[kube.Ref](s.Undo),
		backoffs:           undo.NewMap[backoffKey, backoff](s.Undo),
		admitted:           newAdmittedPods(),
		podIndexes:         map[kube.Ref]*podIndex{},
		orphanSets:         map[kube.Ref]bool{},
		missingReplicaSets: map[kube.Ref][]kube.Ref{},
	}
	undo.Keep(s.Undo, &c.work, work.clone)
	undo.Keep(s.Undo, &c.admitted, nil)
	s.IndexObjects(c.indexObject)
	s.IndexPods(func(old, now *store.Pod) {
		c.indexPod(old, -1)
		c.indexPod(now, 1)
	})
	s.BeforeWrite(c.beforeWrite)
	s.OnObject(c.admitted.objectChanged)
	s.OnObject(c.objectChanged)
	s.OnPod(c.podChanged)
	return c
}

// Busy reports whether any workload is queued.
func (c *Controller) Busy() bool { return c.queue.Len() > 0 }

// Sync lets the controller of one workload react.
func (c *Controller) Sync() bool {
	if c.queue.Len() == 0 {
		return false
	}
	o := c.store.Get(c.queue.PopAt(c.store.Pick(c.queue.Len())))
	if o == nil || c.frozen.Has(o.Ref) || o.Value.GetDeletionTimestamp() != nil {
		return true
	}
	switch o.Ref.Kind {
	case kube.KindDeployment:
		c.syncDeployment(o)
	case kube.KindReplicaSet, kube.KindReplicationController:
		c.syncReplicaSet(o)
	case kube.KindStatefulSet:
		c.syncStatefulSet(o)
	case kube.KindDaemonSet:
		c.syncDaemonSet(o)
	case kube.KindJob:
		c.syncJob(o)
	}
	return true
}

// Edited refuses a step that asks for too many pods, and has workloads adopt orphans.
func (c *Controller) Edited(written []kube.Ref) {
	c.admitted.dropIfOutdated()
	c.store.Fail(c.checkPodsWanted(written))
	if c.store.Err() == nil {
		c.adoptOrphans(written)
	}
}

// AtRest drops what was worked out on the way.
func (c *Controller) AtRest() {
	c.work = newWork()
	c.admitted.dropIfOutdated()
}

// workloads returns them all, each Deployment after its ReplicaSets.
func (c *Controller) workloads() []*store.Object {
	var all []*store.Object
	for _, kind := range []string{
		kube.KindReplicaSet, kube.KindReplicationController, kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindJob,
	} {
		all = append(all, c.store.List(kind, "")...)
	}
	return all
}
