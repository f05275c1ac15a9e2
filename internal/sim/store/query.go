package store

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
)

// The maps and sets that these queries return are the store's own, and are only to be read.

// Get returns an object other than a pod, or nil.
func (s *Store) Get(ref kube.Ref) *Object { return s.objects[ref.Kind][ref] }

// ValueOf returns the value of an object other than a pod, or nil.
func ValueOf[T kube.Object](s *Store, ref kube.Ref) (value T) {
	if o := s.Get(ref); o != nil {
		return o.Value.(T)
	}
	return value
}

// Find returns an object or a pod as the API has it, or nil.
func (s *Store) Find(ref kube.Ref) kube.Object {
	if p := s.Pod(ref); p != nil {
		return p.Pod
	}
	return ValueOf[kube.Object](s, ref)
}

// SourceOf returns the file and line that an object or a pod was last applied from, or "".
func (s *Store) SourceOf(ref kube.Ref) string {
	if p := s.Pod(ref); p != nil {
		return p.Source
	}
	if o := s.Get(ref); o != nil {
		return o.Source
	}
	return ""
}

// All returns the objects of a kind other than Pod.
func (s *Store) All(kind string) ObjectSet { return s.objects[kind] }

// List returns the objects of a kind other than Pod in one namespace, or in all if that is "", by namespace and name.
func (s *Store) List(kind, namespace string) []*Object {
	var found []*Object
	for ref, o := range s.objects[kind] {
		if namespace == "" || ref.Namespace == namespace {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, compareObjects)
	return found
}

// Kinds returns the kinds other than Pod of which there have been objects, by name.
func (s *Store) Kinds() []string { return slices.Sorted(maps.Keys(s.objects)) }

// Pod returns a pod, or nil.
func (s *Store) Pod(ref kube.Ref) *Pod {
	if slot, ok := s.podSlots[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}]; ok && ref.Kind == kube.KindPod {
		return s.pods[slot]
	}
	return nil
}

// Current returns what has become of a pod, or nil if it is gone. A later pod of the same name does not count.
func (s *Store) Current(p *Pod) *Pod {
	if now := s.Pod(p.Ref()); now != nil && now.Serial == p.Serial {
		return now
	}
	return nil
}

// Pods returns all pods, in no fixed order. The slice is the store's own, and good until a pod comes or goes.
func (s *Store) Pods() []*Pod { return s.pods }

// PodsByName returns all pods, by namespace and name.
func (s *Store) PodsByName() []*Pod {
	// The names are copied out, as reading them in the pods would miss the cache at each comparison.
	type named struct {
		types.NamespacedName
		pod *Pod
	}
	sorted := make([]named, len(s.pods))
	for i, p := range s.pods {
		sorted[i] = named{nameOf(p), p}
	}
	slices.SortFunc(sorted, func(a, b named) int {
		if a.Namespace != b.Namespace {
			return strings.Compare(a.Namespace, b.Namespace)
		}
		return strings.Compare(a.Name, b.Name)
	})
	pods := make([]*Pod, len(sorted))
	for i := range sorted {
		pods[i] = sorted[i].pod
	}
	return pods
}

// PodsOn returns the pods that are bound to a node. They are good until one of them changes.
func (s *Store) PodsOn(node string) NodePods { return s.onNode[node] }

// WaitingPods returns the pods that have yet to start.
func (s *Store) WaitingPods() PodSet { return s.waiting }

// MarkOld divides the pods made so far from the new ones. It is called once, and not within [Store.Try].
func (s *Store) MarkOld() { s.oldSerial = s.serial }

// NewWaitingPods returns those of [Store.WaitingPods] that were made since [Store.MarkOld].
func (s *Store) NewWaitingPods() PodSet { return s.newWaiting }

// ListPods returns the pods in one namespace, or in all if that is "", by namespace and name.
// Unless it is nil, keep chooses among them. It looks at every pod.
func (s *Store) ListPods(namespace string, keep func(*v1.Pod) bool) []kube.Ref {
	var refs []kube.Ref
	for _, p := range s.pods {
		if (namespace == v1.NamespaceAll || p.Namespace == namespace) && (keep == nil || keep(p.Pod)) {
			refs = append(refs, p.Ref())
		}
	}
	slices.SortFunc(refs, kube.CompareRefs)
	return refs
}
