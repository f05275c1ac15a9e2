package store

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/result"
)

// RevisionAnnotation numbers a Deployment's ReplicaSets in the order of their rollouts.
const RevisionAnnotation = "deployment.kubernetes.io/revision"

// OwnsPods reports whether workloads of the kind control pods themselves, as all but Deployments do.
func OwnsPods(kind string) bool {
	switch kind {
	case kube.KindReplicaSet, kube.KindReplicationController, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindJob:
		return true
	}
	return false
}

func ownsReplicaSets(kind string) bool {
	if kind == kube.KindDeployment {
		return true
	}
	_, described := kube.Described(kind)
	return described
}

// WaitsForTermination reports whether owners of the kind replace a pod only once it is gone.
func WaitsForTermination(kind string) bool {
	return kind == kube.KindStatefulSet || kind == kube.KindDaemonSet
}

// ControlledBy returns the pods of a controller, or for the zero Ref those that have none.
// It is the same value for as long as the store lives.
func (s *Store) ControlledBy(owner kube.Ref) *ControlledPods {
	pods := s.controlled[owner]
	if pods == nil {
		pods = &ControlledPods{Pods: PodSet{}}
		s.controlled[owner] = pods
	}
	return pods
}

// ReplicaSetsOf returns a Deployment's ReplicaSets, oldest first.
func (s *Store) ReplicaSetsOf(deployment kube.Ref) []*Object {
	return slices.SortedFunc(maps.Values(s.replicaSets[deployment]), func(a, b *Object) int {
		if order := a.Value.GetCreationTimestamp().Compare(b.Value.GetCreationTimestamp().Time); order != 0 {
			return order
		}
		revisionOfA, _ := a.IntAnnotation(RevisionAnnotation)
		revisionOfB, _ := b.IntAnnotation(RevisionAnnotation)
		return cmp.Or(revisionOfA-revisionOfB, compareObjects(a, b))
	})
}

// IntAnnotation returns the number in an annotation, or false if there is none.
func (o *Object) IntAnnotation(key string) (int, bool) {
	text, ok := o.Value.GetAnnotations()[key]
	if !ok {
		return 0, false
	}
	n, err := strconv.Atoi(text)
	return n, err == nil
}

// PodsOf returns the pods of a workload or of a ReplicaSet: those of the oldest ReplicaSet first, and of each the oldest.
func (s *Store) PodsOf(workload kube.Ref) []*Pod {
	pods := s.ControlledBy(workload).Pods.Sorted()
	for _, set := range s.ReplicaSetsOf(workload) {
		pods = append(pods, s.ControlledBy(set.Ref).Pods.Sorted()...)
	}
	return pods
}

// ReplicasOf counts a workload's pods.
func (s *Store) ReplicasOf(workload kube.Ref) result.Replicas {
	return ptr.Deref(s.replicas[workload], result.Replicas{})
}

// WorkloadOf returns a pod's topmost owner, or the pod itself if it has none. The pod need not be stored.
func (s *Store) WorkloadOf(value *v1.Pod) kube.Ref {
	owner := kube.ControllerOf(value)
	if owner.Kind == kube.KindReplicaSet {
		if set := s.Get(owner); set != nil {
			return set.Workload()
		}
	}
	return cmp.Or(owner, PodRef(value))
}

// SetOwners stores a pod with other owner references. With its own, it looks up their object again.
func (s *Store) SetOwners(p *Pod, owners []metav1.OwnerReference) {
	now := p.Edit()
	now.OwnerReferences = owners
	now.setOwnership(s.ownershipOf(now.Pod))
	s.PutPod(p, now)
}

// SetReplicaSetOwners stores a ReplicaSet with other owner references, and its pods with their new workload.
func (s *Store) SetReplicaSetOwners(set *Object, owners []metav1.OwnerReference) {
	value := new(*set.Value.(*appsv1.ReplicaSet))
	value.OwnerReferences = owners
	s.Put(set, set.WithValue(value))
	for _, p := range s.ControlledBy(set.Ref).Pods.Sorted() {
		s.SetOwners(p, p.OwnerReferences)
	}
}

func (s *Store) ownershipOf(value *v1.Pod) *ownership {
	o := &ownership{Owner: kube.ControllerOf(value), Workload: s.WorkloadOf(value)}
	o.unknown = o.Owner != kube.Ref{} && (s.Get(o.Owner) == nil || !OwnsPods(o.Owner.Kind))
	o.controlled, o.replicas = s.ControlledBy(o.Owner), s.replicas[o.Workload]
	if o.replicas == nil {
		o.replicas = &result.Replicas{}
		s.replicas[o.Workload] = o.replicas
	}
	return o
}

// OrdinalOf returns the number that follows the prefix in the name of a StatefulSet's pod or claim.
func OrdinalOf(name, prefix string) (int, bool) {
	digits, ok := strings.CutPrefix(name, prefix)
	ordinal, err := strconv.Atoi(digits)
	return ordinal, ok && err == nil && ordinal >= 0 && digits == strconv.Itoa(ordinal)
}

// OrdinalRange returns the ordinals that a StatefulSet wants, end excluded.
func OrdinalRange(set *Object) (first, end int) {
	if ordinals := set.Value.(*appsv1.StatefulSet).Spec.Ordinals; ordinals != nil {
		first = int(ordinals.Start)
	}
	return first, first + set.Replicas()
}

// SameTemplate reports whether two templates are equal but for the label that a Deployment adds.
//
// Upstream: pkg/controller/deployment/util.EqualIgnoreHash
func SameTemplate(a, b *v1.PodTemplateSpec) bool {
	return a == b || equality.Semantic.DeepEqual(withoutHash(a), withoutHash(b))
}

func withoutHash(template *v1.PodTemplateSpec) *v1.PodTemplateSpec {
	plain := *template
	plain.Labels = maps.Clone(template.Labels)
	delete(plain.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return &plain
}
