package store

import (
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/clock"
	"github.com/berth-sched/berth/internal/sim/result"
)

// DeleteOptions adjust a deletion.
type DeleteOptions struct {
	// GracePeriod, unless nil, replaces a pod's own.
	GracePeriod *int64
	// Orphan leaves the object's dependents in place.
	Orphan bool
}

// Delete deletes an object or a pod for the user, if it is still there.
func (s *Store) Delete(ref kube.Ref, options DeleteOptions) {
	if p := s.Pod(ref); p != nil {
		s.DeletePod(p, result.ReasonStep, "by the step", options.GracePeriod)
		return
	}
	o := s.Get(ref)
	if o == nil {
		return
	}
	if ref.Kind == kube.KindNamespace && slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}, ref.Name) {
		s.Reject(ref, "", errors.New("this namespace may not be deleted"))
		return
	}
	for _, finalizes := range s.beforeDelete {
		if finalizes(o, options) {
			return
		}
	}
	s.NoteWritten(ref)
	s.Put(s.Get(ref), nil)
}

// DeletePod deletes a pod for one of the reasons of a [result.Deleted] event. grace, unless nil, replaces the pod's own.
func (s *Store) DeletePod(p *Pod, reason, detail string, grace *int64) {
	if p.Active() {
		s.RecordEvent(result.Deleted, p, reason, detail)
	}
	s.terminate(p, p.Edit(), grace)
}

// EvictPod is [Store.DeletePod] for one of the reasons of a [result.Evicted] event. It asks no disruption budget.
func (s *Store) EvictPod(p *Pod, reason, detail string, grace *int64) {
	evicted := p.Edit()
	if p.Active() {
		s.RecordEvent(result.Evicted, p, reason, detail)
		evicted.SetDisruptionTarget(DisruptionReason(reason))
	}
	s.terminate(p, evicted, grace)
}

// DisruptionReason returns the reason of the DisruptionTarget condition for that of a [result.Evicted] event.
func DisruptionReason(evictionReason string) string {
	switch evictionReason {
	case result.ReasonPreempted:
		return v1.PodReasonPreemptionByScheduler
	case result.ReasonTaint:
		return "DeletionByTaintManager"
	case result.ReasonDrain, result.ReasonRebalance:
		return "EvictionByEvictionAPI"
	}
	return "DeletionByPodGC"
}

// terminate starts or shortens the grace period of a pod, at the end of which its kubelet removes it.
// A pod that gets none is removed at once. deleted comes from p.Edit.
//
// Upstream: pkg/registry/core/pod.podStrategy.CheckGracefulDelete
func (s *Store) terminate(p, deleted *Pod, grace *int64) {
	period := ptr.Deref(grace, ptr.Deref(p.Spec.TerminationGracePeriodSeconds, v1.DefaultTerminationGracePeriodSeconds))
	if !p.Bound() || p.Finished() || s.IsOutOfService(p.Node()) {
		period = 0
	}
	deadline := s.Clock.Now().Add(clock.Seconds(max(period, 0)))
	if !p.Terminating() || deadline.Before(p.DeletionTimestamp.Time) {
		deleted.DeletionTimestamp, deleted.DeletionGracePeriodSeconds = &metav1.Time{Time: deadline}, &period
		s.PutPod(p, deleted)
		p = deleted
	}
	if period <= 0 {
		s.PutPod(p, nil)
	}
}
