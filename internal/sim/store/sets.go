package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth-sched/berth/internal/kube"
)

// PodSet holds pods by serial.
type PodSet map[int]*Pod

// Sorted returns the pods, oldest first. The caller may change the set while going through them.
func (s PodSet) Sorted() []*Pod { return slices.SortedFunc(maps.Values(s), bySerial) }

func (s PodSet) count(p *Pod, delta int) {
	if delta > 0 {
		s[p.Serial] = p
	} else {
		delete(s, p.Serial)
	}
}

// NodePods holds the pods of one node, oldest first. They are few, and take a fraction of the memory of a [PodSet].
type NodePods []*Pod

// Sorted returns a copy, so that the caller may change pods while going through them.
func (n NodePods) Sorted() []*Pod { return slices.Clone(n) }

func (n NodePods) counted(p *Pod, delta int) NodePods {
	if delta > 0 && (len(n) == 0 || n[len(n)-1].Serial < p.Serial) {
		return append(n, p)
	}
	i, found := slices.BinarySearchFunc(n, p, bySerial)
	if found {
		n = slices.Delete(n, i, i+1)
	}
	if delta > 0 {
		n = slices.Insert(n, i, p)
	}
	return n
}

func bySerial(a, b *Pod) int { return cmp.Compare(a.Serial, b.Serial) }

// PodIndex holds a set of pods for each key that has any.
type PodIndex[K comparable] map[K]PodSet

// Count adds the pod to the key's set if delta is 1, and removes it if delta is -1.
func (x PodIndex[K]) Count(key K, p *Pod, delta int) {
	set := x[key]
	if set == nil {
		set = PodSet{}
		x[key] = set
	}
	set.count(p, delta)
	if len(set) == 0 {
		delete(x, key)
	}
}

// ObjectSet holds objects by reference.
type ObjectSet map[kube.Ref]*Object

// Sorted returns the objects by namespace, kind and name. The caller may change the set while going through them.
func (s ObjectSet) Sorted() []*Object { return slices.SortedFunc(maps.Values(s), compareObjects) }

func compareObjects(a, b *Object) int { return kube.CompareRefs(a.Ref, b.Ref) }

// ObjectIndex holds a set of objects for each key that has had any.
type ObjectIndex[K comparable] map[K]ObjectSet

// Count adds the object to the key's set if delta is 1, and removes it if delta is -1.
func (x ObjectIndex[K]) Count(key K, o *Object, delta int) {
	if delta < 0 {
		delete(x[key], o.Ref)
		return
	}
	if x[key] == nil {
		x[key] = ObjectSet{}
	}
	x[key][o.Ref] = o
}

// AddCount changes a count by delta, and drops it at zero.
func AddCount[K comparable](counts map[K]int, key K, delta int) {
	counts[key] += delta
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// SetMember puts the key in the set, or takes it out.
func SetMember[K comparable](set map[K]bool, key K, member bool) {
	if member {
		set[key] = true
	} else {
		delete(set, key)
	}
}
