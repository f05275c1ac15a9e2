package workload

import (
	"cmp"
	"maps"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/undo"
)

// admittedPods is a cache of one admitted pod of each ReplicaSet. It outlasts steps that change nothing that
// admission reads, such as drains. It is rolled back with the warnings that admitting those pods gave.
type admittedPods struct {
	undo.Map[kube.Ref, *v1.Pod]
	outdated bool
}

func newAdmittedPods(log *undo.Log) admittedPods {
	return admittedPods{Map: undo.NewMap[kube.Ref, *v1.Pod](log)}
}

// objectChanged takes any change to bear on admission, except to a budget or to a node that keeps its labels.
func (a *admittedPods) objectChanged(old, now *store.Object) {
	switch cmp.Or(now, old).Ref.Kind {
	case kube.KindPodDisruptionBudget:
	case kube.KindNode:
		a.outdated = a.outdated || old == nil || now == nil || !maps.Equal(old.Value.GetLabels(), now.Value.GetLabels())
	default:
		a.outdated = true
	}
}

func (a *admittedPods) dropIfOutdated(log *undo.Log) {
	if a.outdated {
		*a = newAdmittedPods(log)
	}
}
