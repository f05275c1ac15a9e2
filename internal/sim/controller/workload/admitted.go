package workload

import (
	"cmp"
	"maps"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/undo"
)

// admittedPods is a cache of one admitted pod of each ReplicaSet. It outlasts the steps and the rollbacks
// that change nothing that admission reads, such as drains and losses of nodes.
type admittedPods struct {
	byOwner  map[kube.Ref]*v1.Pod
	outdated bool
}

func newAdmittedPods() admittedPods { return admittedPods{byOwner: map[kube.Ref]*v1.Pod{}} }

// add is given a pod that has just been admitted, and the length of the undo log before that. If admission has
// recorded anything, such as a warning, a rollback takes that back, and the next pod must be admitted again.
func (a *admittedPods) add(owner kube.Ref, pod *v1.Pod, log *undo.Log, length int) {
	byOwner := a.byOwner
	byOwner[owner] = pod
	if log.Recording() && (a.outdated || log.Len() > length) {
		log.Record(func() { delete(byOwner, owner) })
	}
}

// objectChanged marks the cache as outdated, unless the object is a disruption budget or a node that keeps its labels.
func (a *admittedPods) objectChanged(old, now *store.Object) {
	switch cmp.Or(now, old).Ref.Kind {
	case kube.KindPodDisruptionBudget:
	case kube.KindNode:
		a.outdated = a.outdated || old == nil || now == nil || !maps.Equal(old.Value.GetLabels(), now.Value.GetLabels())
	default:
		a.outdated = true
	}
}

func (a *admittedPods) dropIfOutdated() {
	if a.outdated {
		*a = newAdmittedPods()
	}
}
