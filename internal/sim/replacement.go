package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/rebalance"
)

// Replacement implements [rebalance.Cluster]. Its errors are sentences about the pod.
func (v *rebalanceView) Replacement(value *v1.Pod) (rebalance.Replacement, error) {
	// The names of later pods must not depend on how many were asked about.
	defer func(serial int) { v.serial = serial }(v.serial)
	p := v.pods[podRef(value)]
	next, err := v.successor(p)
	if err != nil {
		return rebalance.Replacement{}, err
	}
	next.Name, next.UID = p.Name+" (moved)", p.UID+"/moved" // no real object has such a name
	claims, err := v.freshClaims(next)
	overlaps := !keepsNames(p.owner.Kind)
	if o := v.get(p.owner); o != nil && o.ref.Kind == kindJob {
		overlaps = ptr.Deref(jobSpec(o).PodReplacementPolicy, batchv1.TerminatingOrFailed) != batchv1.Failed
	}
	return rebalance.Replacement{Pod: next, Claims: claims, Overlaps: overlaps, Tether: v.tether(p)}, err
}

func (v *rebalanceView) successor(p *pod) (*v1.Pod, error) {
	o := v.get(p.owner)
	switch {
	case p.owner == Ref{}:
		return nil, errors.New("it has no owner to replace it")
	case p.foreign:
		return v.copyOf(p), nil
	case o.value.GetDeletionTimestamp() != nil:
		return nil, fmt.Errorf("its %s is being deleted", o.ref.Kind)
	case v.rolling[p.workload]:
		return nil, fmt.Errorf("its %s is in the middle of a rollout", p.workload.Kind)
	}
	switch o.ref.Kind {
	case kindStatefulSet:
		return v.statefulSuccessor(v.statefulSetOf(o), p)
	case kindDaemonSet:
		next := v.daemonSetOf(o).podFor(p.node())
		if !v.daemonFits(daemonProbe(&next.Spec), p.node()) {
			return nil, errors.New("its DaemonSet would make no other on its node")
		}
		return v.admitInPlaceOf(p, next, p.revision() == o.wanted.hash)
	case kindJob:
		return v.jobSuccessor(o, p)
	}
	return v.replicaSuccessor(o, p)
}

func (v *rebalanceView) replicaSuccessor(o *object, p *pod) (*v1.Pod, error) {
	if v.family(o.ref).active > o.replicas() {
		return nil, fmt.Errorf("its %s has more pods than it wants, and would make no other", o.ref.Kind)
	}
	if v.replicas[o.ref] == nil {
		next, err := v.admitInPlaceOf(p, fromTemplate(o, o.spec().template, "", nil), false)
		if err != nil {
			return nil, err
		}
		if v.replicas[o.ref] = next; len(v.list(kindQuota, o.ref.Namespace)) > 0 {
			defer delete(v.replicas, o.ref)
		}
	}
	next := new(*v.replicas[o.ref])
	if p.workload != p.owner { // a Deployment never changes a ReplicaSet's template
		inheritMutations(&next.Spec, &p.Spec)
	}
	return next, nil
}

func (v *rebalanceView) statefulSuccessor(s statefulSet, p *pod) (*v1.Pod, error) {
	ordinal, numbered := ordinalOf(p.Name, s.prefix)
	if !numbered || ordinal < s.first || ordinal >= s.end {
		return nil, errors.New("its StatefulSet does not want this pod, and would make no other")
	}
	if s.spec.PodManagementPolicy != appsv1.ParallelPodManagement {
		for _, missing := range []ordinalSet{s.vacant, s.unavailable} {
			if first, ok := missing.Min(); ok && first < ordinal {
				return nil, fmt.Errorf("its StatefulSet would make no other until %s%d is ready", s.prefix, first)
			}
		}
	}
	if ordinal < s.partition() && p.revision() != s.object.wanted.hash {
		return v.copyOf(p), nil // the template of an older revision is not at hand
	}
	return v.admitInPlaceOf(p, s.podFor(ordinal), p.revision() == s.object.wanted.hash)
}

func (v *rebalanceView) jobSuccessor(o *object, p *pod) (*v1.Pod, error) {
	spec, progress := jobSpec(o), o.job
	evicted := p.edit()
	evicted.setDisrupted(disruptionReason(ReasonRebalance))
	action := failureAction(spec, evicted.Pod)
	if action == batchv1.PodFailurePolicyActionFailJob ||
		action != batchv1.PodFailurePolicyActionIgnore && progress.failed >= int(ptr.Deref(spec.BackoffLimit, 6)) {
		return nil, errors.New("its Job would fail with the loss of it")
	}
	if others := v.family(o.ref).active - 1; progress.wants(spec, others) <= others {
		return nil, errors.New("its Job would make no other")
	}
	progress.startAgain(p)
	return v.admitInPlaceOf(p, jobPod(o, &progress), true)
}

// admitInPlaceOf admits a pod as if another had gone: a controller tries again until its quota has room.
func (v *rebalanceView) admitInPlaceOf(old *pod, next *v1.Pod, sameTemplate bool) (*v1.Pod, error) {
	v.api.Remove(old.Pod)
	defer v.api.Set(old.Pod)
	next.Name = old.Name
	if err := v.admitNew(next); err != nil {
		return nil, fmt.Errorf("its replacement would be rejected: %w", err)
	}
	if sameTemplate {
		inheritMutations(&next.Spec, &old.Spec)
	}
	return next, nil
}

// inheritMutations gives a pod what another of the same template has beyond it. That is the work of
// webhooks, which will do it again. It writes to nothing that the spec points at.
func inheritMutations(next, old *v1.PodSpec) {
	next.Containers = withLargerRequests(next.Containers, old.Containers)
	next.InitContainers = withLargerRequests(next.InitContainers, old.InitContainers)
	next.Affinity = cmp.Or(next.Affinity, old.Affinity)
	if len(old.NodeSelector) > len(next.NodeSelector) {
		next.NodeSelector = labels.Merge(old.NodeSelector, next.NodeSelector)
	}
	if len(next.TopologySpreadConstraints) == 0 {
		next.TopologySpreadConstraints = old.TopologySpreadConstraints
	}
	if next.SchedulerName == v1.DefaultSchedulerName {
		next.SchedulerName = cmp.Or(old.SchedulerName, next.SchedulerName)
	}
}

// withLargerRequests adds the containers that were injected, and raises the requests that were raised.
func withLargerRequests(own, old []v1.Container) []v1.Container {
	own = slices.Clone(own)
	for _, container := range old {
		i := slices.IndexFunc(own, func(c v1.Container) bool { return c.Name == container.Name })
		if i < 0 {
			own = append(own, container)
			continue
		}
		for name, amount := range container.Resources.Requests {
			if requests := own[i].Resources.Requests; amount.Cmp(requests[name]) > 0 {
				own[i].Resources.Requests = v1.ResourceList{}
				maps.Copy(own[i].Resources.Requests, requests)
				own[i].Resources.Requests[name] = amount
			}
		}
	}
	return own
}
