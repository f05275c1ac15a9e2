package cache

import (
	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-sched/berth/internal/scheduler/internal/cachekey"
)

// A keyBuilder writes the keys under which pods share specs, terms, counters and shapes.
type keyBuilder struct {
	cachekey.Builder
	images []string   // scratch
	ports  []HostPort // scratch
}

func (k *keyBuilder) requirements(r *v1.ResourceRequirements) {
	k.Flag(r != nil)
	if r != nil {
		k.Quantities(r.Requests)
	}
}

// spec writes everything that parseSpec reads.
func (k *keyBuilder) spec(pod *v1.Pod, targeted bool, features []string) []byte {
	k.Reset()
	k.Text(pod.Namespace)
	k.Number(int(corev1helpers.PodPriority(pod)))
	k.Flag(mayPreempt(pod))
	k.Texts(features)
	k.requests(pod)
	k.images = appendImages(k.images[:0], pod)
	k.Texts(k.images)
	k.ports = appendHostPorts(k.ports[:0], pod)
	k.Number(len(k.ports))
	for _, port := range k.ports {
		k.Text(string(port.Protocol))
		k.Text(port.IP)
		k.Number(int(port.Port))
	}
	k.tolerations(pod.Spec.Tolerations)
	k.Labels(pod.Spec.NodeSelector)
	k.affinity(pod.Spec.Affinity, targeted)
	k.spread(pod)
	return k.Bytes
}

func (k *keyBuilder) tolerations(list []v1.Toleration) {
	k.Number(len(list))
	for i := range list {
		t := &list[i]
		k.Text(t.Key)
		k.Text(string(t.Operator))
		k.Text(t.Value)
		k.Text(string(t.Effect))
	}
}

func (k *keyBuilder) requests(pod *v1.Pod) {
	reported := reportsResources(pod)
	k.Flag(reported)
	for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		k.Number(len(containers))
		for i := range containers {
			k.Flag(isSidecar(&containers[i]))
			k.Quantities(containers[i].Resources.Requests)
			if reported {
				k.Text(containers[i].Name)
			}
		}
	}
	k.Quantities(pod.Spec.Overhead)
	k.requirements(pod.Spec.Resources)
	if !reported {
		return
	}
	k.Flag(resourcehelper.IsPodResizeInfeasible(pod))
	k.Quantities(pod.Status.AllocatedResources)
	k.requirements(pod.Status.Resources)
	for _, statuses := range [][]v1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		k.Number(len(statuses))
		for i := range statuses {
			k.Text(statuses[i].Name)
			k.Quantities(statuses[i].AllocatedResources)
			k.requirements(statuses[i].Resources)
		}
	}
}

func (k *keyBuilder) affinity(a *v1.Affinity, targeted bool) {
	k.Flag(a != nil)
	if a == nil {
		return
	}
	k.Flag(targeted)
	if targeted {
		a = &v1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity, NodeAffinity: &v1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution,
		}}
	}
	k.Message(a)
}

func (k *keyBuilder) spread(pod *v1.Pod) {
	k.Number(len(pod.Spec.TopologySpreadConstraints))
	for i := range pod.Spec.TopologySpreadConstraints {
		constraint := &pod.Spec.TopologySpreadConstraints[i]
		k.Message(constraint)
		for _, key := range constraint.MatchLabelKeys {
			value, ok := pod.Labels[key]
			k.Flag(ok)
			k.Text(value)
		}
	}
}
