package sim

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/eviction"
)

// oweCopy notes a pod that its owner would replace, if that is of an unknown kind or missing from the snapshot.
func (c *Cluster) oweCopy(old, now *pod) {
	if !old.foreign || eviction.Mirror(old.Pod) {
		return
	}
	lost := old.active() && (now == nil || now.terminating() || now.Status.Phase == v1.PodFailed && old.running())
	if keepsNames(old.owner.Kind) {
		lost = now == nil && old.Status.Phase != v1.PodSucceeded
	}
	if lost {
		c.owed = append(c.owed, old)
	}
}

// keepsNames reports whether owners of the kind wait for a pod to be gone before they replace it.
func keepsNames(kind string) bool { return kind == kindStatefulSet || kind == kindDaemonSet }

// makeCopies recreates the pods that are owed, and reports whether there were any.
func (c *Cluster) makeCopies() bool {
	owed := c.owed
	c.owed = nil
	for _, lost := range owed {
		value := c.copyOf(lost)
		unwanted := lost.owner.Kind == kindDaemonSet && !c.daemonFits(daemonProbe(&value.Spec), daemonNode(value))
		if unwanted || c.pods[podRef(value)] != nil {
			continue
		}
		c.warn(WarnUnknownOwner, lost.workload, lost.source,
			"berth does not know this owner, and assumes that it replaces each lost pod with a copy")
		c.addPod(value, lost.source)
	}
	return len(owed) > 0
}

// copyOf returns a new pending pod like p. It is not admitted again, as it has all that admission adds.
func (c *Cluster) copyOf(p *pod) *v1.Pod {
	value := &v1.Pod{
		TypeMeta: p.TypeMeta,
		ObjectMeta: metav1.ObjectMeta{
			GenerateName:    cmp.Or(p.GenerateName, p.workload.Name+"-"),
			Namespace:       p.Namespace,
			Labels:          p.Labels,
			Annotations:     p.Annotations,
			OwnerReferences: p.OwnerReferences,
		},
		Spec:   p.Spec,
		Status: v1.PodStatus{Phase: v1.PodPending, QOSClass: p.Status.QOSClass},
	}
	value.Spec.NodeName = ""
	switch {
	case p.owner.Kind == kindDaemonSet:
		value.Spec.Affinity = pinnedTo(daemonNode(p.Pod), p.Spec.Affinity)
	case p.owner.Kind == kindStatefulSet && c.current(p) == nil:
		value.Name = p.Name
	}
	c.christen(value)
	return value
}
