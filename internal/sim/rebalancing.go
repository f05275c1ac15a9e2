package sim

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/rebalance"
)

// ForRebalancing returns the cluster as planning moves sees it, until it next changes.
// A cluster that has not been run is taken as it was given.
func (c *Cluster) ForRebalancing() rebalance.Cluster {
	// With a configuration, how any other scheduler chooses would be a guess.
	schedulers := c.options.Config.SchedulerNames()
	if len(schedulers) == 0 {
		schedulers = c.SchedulerNames()
	}
	return &rebalanceView{Cluster: c, schedulers: schedulers, replicas: map[Ref]*v1.Pod{}}
}

type rebalanceView struct {
	*Cluster
	schedulers []string
	// replicas holds an admitted pod of each ReplicaSet that no quota counts.
	replicas map[Ref]*v1.Pod
}

func (v *rebalanceView) Pods() iter.Seq[*v1.Pod] {
	return func(yield func(*v1.Pod) bool) {
		for _, p := range v.pods {
			if !yield(p.Pod) {
				return
			}
		}
	}
}

func (v *rebalanceView) Workload(value *v1.Pod) string {
	if workload := v.WorkloadOf(value); workload.Kind != kindPod {
		return workload.String()
	}
	return ""
}

func (v *rebalanceView) KnowsScheduler(name string) bool { return slices.Contains(v.schedulers, name) }

func (v *rebalanceView) Health(node *v1.Node) (ready, pressed bool) {
	return !v.down[node.Name], len(pressuresOn(node)) > 0
}

func (v *rebalanceView) KubeletObjection(value *v1.Pod, node string) string {
	bound := new(*value)
	bound.Spec.NodeName = node
	_, message := v.kubeletObjection(bound, false)
	return message
}

func (v *rebalanceView) NamespaceLabels(name string) labels.Set {
	if o := v.get(namespaceRef(name)); o != nil {
		return o.value.GetLabels()
	}
	return nil
}

func (v *rebalanceView) Priority(class string) (int32, bool) {
	return v.api.Priority(class)
}

func (v *rebalanceView) StorageClass(namespace, claim string) (string, bool) {
	if value := v.claim(claimRef(namespace, claim)); value != nil {
		return volumehelpers.GetPersistentVolumeClaimClass(value), true
	}
	return "", false
}
