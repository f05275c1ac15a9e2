package store

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/admission"
	"github.com/berth-sched/berth/internal/sim/result"
)

// Pod is a stored pod, with what the simulation remembers of it. It is never changed once stored.
type Pod struct {
	*v1.Pod
	*ownership
	// Serial numbers pods in the order of their creation. A changed copy keeps it.
	Serial int
	// Source is the file and line that it was applied from.
	Source string
	// Rejection is set if its kubelet has rejected it in this simulation.
	Rejection *admission.KubeletError
	// Ready follows the Ready condition. Available is set once that has held for minReadySeconds.
	Ready, Available bool
	// NeverReady marks a pod that the snapshot shows as not ready on a healthy node. It stays so.
	NeverReady bool
	// UnknownOwner marks a pod whose owner is missing, or of a kind that berth does not simulate.
	UnknownOwner bool
	// Changed is false for a pod that is just as the snapshot had it.
	Changed bool

	// change is the undo record of the Try that stored this version of the pod. It is nil outside of a Try.
	change *podChange
}

// ownership is what follows from a pod's owner references. Pods may share it, so it is never changed.
type ownership struct {
	// Owner is the pod's controller, or the zero Ref. Workload is its topmost owner, or the pod itself.
	Owner, Workload kube.Ref
	// unknown is what a pod's UnknownOwner starts as.
	unknown bool

	// controlled and replicas are where the store counts the pods of Owner and of Workload.
	controlled *ControlledPods
	replicas   *result.Replicas
}

func (p *Pod) setOwnership(o *ownership) { p.ownership, p.UnknownOwner = o, o.unknown }

// Ref returns the reference to the pod.
func (p *Pod) Ref() kube.Ref { return PodRef(p.Pod) }

// Node returns the name of the pod's node, or "".
func (p *Pod) Node() string { return p.Spec.NodeName }

// Bound reports whether the pod has a node.
func (p *Pod) Bound() bool { return p.Spec.NodeName != "" }

// Terminating reports whether the pod has been deleted, and is not gone yet.
func (p *Pod) Terminating() bool { return p.DeletionTimestamp != nil }

// Finished reports whether the pod has succeeded or failed.
func (p *Pod) Finished() bool { return kube.IsFinished(p.Pod) }

// Running reports whether the pod's phase is Running. It may be terminating.
func (p *Pod) Running() bool { return p.Status.Phase == v1.PodRunning }

// Active reports whether a controller counts the pod as one of its replicas.
//
// Upstream: pkg/controller.IsPodActive
func (p *Pod) Active() bool { return !p.Terminating() && !p.Finished() }

// Waiting reports whether the pod has yet to start, and still may.
func (p *Pod) Waiting() bool { return p.Status.Phase == v1.PodPending && !p.Terminating() }

// Serving reports whether the pod is active and available.
func (p *Pod) Serving() bool { return p.Available && p.Active() }

// ReadySince returns when the pod last became ready, or the zero time.
func (p *Pod) ReadySince() time.Time {
	if c := kube.PodCondition(p.Pod, v1.PodReady); c != nil && p.Ready {
		return c.LastTransitionTime.Time
	}
	return time.Time{}
}

// Edit returns a copy whose own fields may be set. Its maps and slices are still shared.
func (p *Pod) Edit() *Pod {
	changed := *p
	changed.Pod, changed.Changed = new(*p.Pod), true
	return &changed
}

// SetReady sets the readiness of a pod that came from Edit. It is then not available.
func (p *Pod) SetReady(ready bool, now time.Time) {
	status := v1.ConditionFalse
	if ready {
		status = v1.ConditionTrue
	}
	p.Ready, p.Available = ready, false
	p.setCondition(v1.PodCondition{Type: v1.PodReady, Status: status, LastTransitionTime: metav1.NewTime(now)})
}

// SetDisruptionTarget marks a pod that came from Edit as ending through no fault of its own.
func (p *Pod) SetDisruptionTarget(reason string) {
	p.setCondition(v1.PodCondition{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: reason})
}

func (p *Pod) setCondition(condition v1.PodCondition) {
	conditions := make([]v1.PodCondition, 0, len(p.Status.Conditions)+1)
	for _, other := range p.Status.Conditions {
		if other.Type != condition.Type {
			conditions = append(conditions, other)
		}
	}
	conditions = append(conditions, condition)
	p.Status.Conditions = conditions
}

// Ended reports whether a change is the one with which a pod gives up its room: it finishes, or is removed before that.
func Ended(old, now *Pod) bool {
	return old != nil && !old.Finished() && (now == nil || now.Finished())
}

// NodeAffinityOf returns the part of an affinity that concerns nodes.
func NodeAffinityOf(affinity *v1.Affinity) *v1.Affinity {
	return &v1.Affinity{NodeAffinity: ptr.Deref(affinity, v1.Affinity{}).NodeAffinity}
}

// ToleratingAll returns the tolerations, and one for every taint of that effect.
func ToleratingAll(tolerations []v1.Toleration, effect v1.TaintEffect) []v1.Toleration {
	return append(slices.Clip(tolerations), v1.Toleration{Operator: v1.TolerationOpExists, Effect: effect})
}
