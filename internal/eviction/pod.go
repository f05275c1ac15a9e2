// Package eviction decides which pods leave their nodes, and when: for
// NoExecute taints, for node pressure, and under disruption budgets.
//
// It only answers. The caller deletes the pods and supplies the time, so the
// same code serves a live cluster and a virtual clock.
package eviction

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

// Annotations that stand in for what only a real kubelet could observe.
const (
	// MemoryUsageAnnotation, on a pod, is the memory that it uses, as a quantity.
	MemoryUsageAnnotation = "berth.dev/memory-usage"
	// DiskUsageAnnotation, on a pod, is the local storage that it uses, as a quantity.
	DiskUsageAnnotation = "berth.dev/disk-usage"
	// RunTimeAnnotation, on a pod, is how long it runs before it succeeds, as a duration.
	RunTimeAnnotation = "berth.dev/run-time"
	// SilentAnnotation, set to "true" on a node, stops its kubelet.
	SilentAnnotation = "berth.dev/silent"
)

// The descheduler's annotations on a pod, which rebalancing heeds. Their values play no part.
const (
	// EvictAnnotation lifts the protections that a policy could lift, and some more.
	EvictAnnotation = "descheduler.alpha.kubernetes.io/evict"
	// PreferNoEvictionAnnotation asks that the pod be left where it is.
	PreferNoEvictionAnnotation = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
)

// CriticalPriority is the lowest priority that the kubelet treats as critical.
const CriticalPriority = 2_000_000_000

// RunTime returns how long the pod runs before it succeeds. It reports false
// for a pod that runs for ever: one without a readable RunTimeAnnotation.
func RunTime(pod *v1.Pod) (time.Duration, bool) {
	text, ok := pod.Annotations[RunTimeAnnotation]
	if !ok {
		return 0, false
	}
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= 0
}

// Silent reports whether the node's kubelet is to stop reporting.
func Silent(node *v1.Node) bool {
	return node.Annotations[SilentAnnotation] == "true"
}

// Mirror reports whether the pod stands for a static pod, which a kubelet runs from a file.
func Mirror(pod *v1.Pod) bool {
	_, ok := pod.Annotations[v1.MirrorPodAnnotationKey]
	return ok
}

// Critical reports whether the kubelet keeps the pod whatever the pressure.
func Critical(pod *v1.Pod) bool {
	return Mirror(pod) || corev1helpers.PodPriority(pod) >= CriticalPriority
}

// Finished reports whether the pod has succeeded or failed.
func Finished(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
}

// Ready reports whether the pod's Ready condition is true.
func Ready(pod *v1.Pod) bool {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == v1.PodReady {
			return c.Status == v1.ConditionTrue
		}
	}
	return false
}

// byName settles the orders that Kubernetes leaves to chance.
func byName(a, b *v1.Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
