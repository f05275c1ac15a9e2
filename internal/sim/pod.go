package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/eviction"
)

// pod is a stored pod, with what the simulation remembers of it. It is never changed once stored.
type pod struct {
	*v1.Pod
	// serial numbers pods in the order of their creation. A changed copy keeps it.
	serial int
	// owner is the pod's controller, or the zero Ref; workload is as in [Pod].
	owner, workload Ref
	// source is the file and line that it was applied from.
	source string

	// ready mirrors the Ready condition. available is set once it has held for minReadySeconds.
	ready, available bool
	// broken marks a pod that the snapshot shows as not ready on a healthy node. It stays so.
	broken bool
	// foreign marks a pod whose controller berth does not play.
	foreign bool
	// changed is false for a pod that is just as the snapshot had it.
	changed bool
}

func (p *pod) ref() Ref          { return podRef(p.Pod) }
func (p *pod) node() string      { return p.Spec.NodeName }
func (p *pod) bound() bool       { return p.Spec.NodeName != "" }
func (p *pod) terminating() bool { return p.DeletionTimestamp != nil }
func (p *pod) finished() bool    { return eviction.Finished(p.Pod) }
func (p *pod) running() bool     { return p.Status.Phase == v1.PodRunning }

// active reports whether a controller counts the pod as one of its replicas.
func (p *pod) active() bool { return !p.terminating() && !p.finished() }

// waiting reports whether the pod has yet to start, and still may.
func (p *pod) waiting() bool { return p.Status.Phase == v1.PodPending && !p.terminating() }

// serving reports whether the pod is active and available.
func (p *pod) serving() bool { return p.available && p.active() }

// revision is the hash of the template that a StatefulSet's or DaemonSet's pod was made from.
func (p *pod) revision() string { return p.Labels[appsv1.ControllerRevisionHashLabelKey] }

// edit returns a copy whose own fields may be set. Its maps and slices are still shared.
func (p *pod) edit() *pod {
	changed := *p
	changed.Pod, changed.changed = new(*p.Pod), true
	return &changed
}

// setCondition adds or replaces a condition of a pod that came from edit.
func (p *pod) setCondition(condition v1.PodCondition) {
	conditions := make([]v1.PodCondition, 0, len(p.Status.Conditions)+1)
	for _, other := range p.Status.Conditions {
		if other.Type != condition.Type {
			conditions = append(conditions, other)
		}
	}
	conditions = append(conditions, condition)
	p.Status.Conditions = conditions
}

// setReady sets the readiness of a pod that came from edit. It is then not available.
func (p *pod) setReady(ready bool, now time.Time) {
	status := v1.ConditionFalse
	if ready {
		status = v1.ConditionTrue
	}
	p.ready, p.available = ready, false
	p.setCondition(v1.PodCondition{Type: v1.PodReady, Status: status, LastTransitionTime: metav1.NewTime(now)})
}

// condition returns the pod's condition of that type, or nil.
func condition(pod *v1.Pod, kind v1.PodConditionType) *v1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// readySince returns when the pod last became ready, or the zero time.
func (p *pod) readySince() time.Time {
	if c := condition(p.Pod, v1.PodReady); c != nil && p.ready {
		return c.LastTransitionTime.Time
	}
	return time.Time{}
}

// podSet holds pods by serial.
type podSet map[int]*pod

// sorted returns the pods, oldest first. The caller may change the set while going through them.
func (s podSet) sorted() []*pod {
	return slices.SortedFunc(maps.Values(s), func(a, b *pod) int { return cmp.Compare(a.serial, b.serial) })
}

// podSets holds a set of pods for each key that has any.
type podSets[K comparable] map[K]podSet

// count adds the pod to the key's set if delta is 1, and removes it if delta is -1.
func (s podSets[K]) count(key K, p *pod, delta int) {
	set := s[key]
	if delta < 0 {
		delete(set, p.serial)
		if len(set) == 0 {
			delete(s, key)
		}
		return
	}
	if set == nil {
		set = podSet{}
		s[key] = set
	}
	set[p.serial] = p
}

// tally changes a count by delta, and drops it at zero.
func tally[K comparable](counts map[K]int, key K, delta int) {
	if counts[key] += delta; counts[key] == 0 {
		delete(counts, key)
	}
}

// mark puts the key in the set, or takes it out.
func mark[K comparable](set map[K]bool, key K, member bool) {
	if delete(set, key); member {
		set[key] = true
	}
}
