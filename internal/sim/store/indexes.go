package store

import (
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/result"
)

// indexes holds the objects, and what follows from them alone.
type indexes struct {
	// objects holds all but the pods, by kind.
	objects ObjectIndex[string]
	// replicaSets holds the ReplicaSets of each Deployment.
	replicaSets ObjectIndex[kube.Ref]
	// down holds the names of the nodes that are not ready, and zoneSizes the number of nodes in each zone.
	down      map[string]bool
	zoneSizes map[Zone]int
	// sortedNodes caches the result of Nodes. Any change to a node sets it to nil.
	sortedNodes []*v1.Node

	// pods are at first in the order of the snapshot, and so of their memory, which makes going through them several times quicker.
	pods     []*Pod
	podSlots map[types.NamespacedName]int
	onNode   map[string]NodePods
	// waiting holds the pods that have yet to start.
	waiting PodSet
	// newWaiting holds those of them whose serial is above oldSerial.
	newWaiting PodSet
	oldSerial  int
	// controlled holds the pods of each controller, and under the zero Ref those without one.
	controlled map[kube.Ref]*ControlledPods
	// replicas counts the pods of each workload. Pods point to its values and to those of controlled, so none is ever removed.
	replicas map[kube.Ref]*result.Replicas
}

// ControlledPods is the pods of one controller. It is only to be read.
type ControlledPods struct {
	Pods PodSet
	// Active, Serving and Terminating count the pods that are so. A finished pod is in none.
	Active, Serving, Terminating int
}

func newIndexes(size int) indexes {
	return indexes{
		objects:     ObjectIndex[string]{},
		replicaSets: ObjectIndex[kube.Ref]{},
		down:        map[string]bool{},
		zoneSizes:   map[Zone]int{},
		pods:        make([]*Pod, 0, size),
		podSlots:    make(map[types.NamespacedName]int, size),
		onNode:      map[string]NodePods{},
		waiting:     PodSet{},
		newWaiting:  PodSet{},
		oldSerial:   math.MaxInt,
		controlled:  map[kube.Ref]*ControlledPods{},
		replicas:    map[kube.Ref]*result.Replicas{},
	}
}

// listPod puts a pod in the place of another, either of which may be nil.
func (s *Store) listPod(old, now *Pod) {
	switch {
	case old == nil:
		s.podSlots[nameOf(now)], s.pods = len(s.pods), append(s.pods, now)
	case now != nil:
		s.pods[s.podSlots[nameOf(now)]] = now
	default:
		slot, last := s.podSlots[nameOf(old)], len(s.pods)-1
		s.pods[slot], s.podSlots[nameOf(s.pods[last])] = s.pods[last], slot
		s.pods = slices.Delete(s.pods, last, last+1)
		delete(s.podSlots, nameOf(old))
	}
}

func nameOf(p *Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: p.Namespace, Name: p.Name}
}

// Wherever a function takes a delta, 1 adds its argument and -1 removes it.

func (s *Store) countObject(o *Object, delta int) {
	s.objects.Count(o.Ref.Kind, o, delta)
	switch value := o.Value.(type) {
	case *appsv1.ReplicaSet:
		if owner := kube.ControllerOf(value); ownsReplicaSets(owner.Kind) {
			s.replicaSets.Count(owner, o, delta)
		}
	case *v1.Node:
		s.sortedNodes = nil
		AddCount(s.zoneSizes, ZoneOf(value), delta)
		SetMember(s.down, value.Name, delta > 0 && NodeReadiness(value) != v1.ConditionTrue)
	}
}

func (s *Store) countPod(p *Pod, delta int) {
	if p.Bound() {
		if pods := s.onNode[p.Node()].counted(p, delta); len(pods) > 0 {
			s.onNode[p.Node()] = pods
		} else {
			delete(s.onNode, p.Node())
		}
	}
	if p.Waiting() {
		s.waiting.count(p, delta)
		if p.Serial > s.oldSerial {
			s.newWaiting.count(p, delta)
		}
	}
	controlled, replicas := p.controlled, p.replicas
	controlled.Pods.count(p, delta)
	switch {
	case p.Finished():
		return
	case p.Terminating():
		controlled.Terminating += delta
		replicas.Terminating += delta
	case p.Waiting():
		controlled.Active += delta
		replicas.Pending += delta
	default:
		controlled.Active += delta
		replicas.Running += delta
		if p.Ready {
			replicas.Ready += delta
		}
	}
	if p.Serving() {
		controlled.Serving += delta
	}
}
