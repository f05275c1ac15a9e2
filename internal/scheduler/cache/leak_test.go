package cache

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/testing/gen"
)

// store follows a generated cluster, and holds domain counts for every affinity term that it sees.
type store struct {
	*Cache
	pods         map[string]*Pod
	domainCounts []*DomainCounts
}

func (s *store) Set(obj runtime.Object) {
	pod, ok := obj.(*v1.Pod)
	if !ok {
		s.Cache.Set(obj)
		return
	}
	p := s.pods[pod.Namespace+"/"+pod.Name]
	if p == nil {
		p = &Pod{}
		s.Track(p, pod)
		s.pods[p.Name()] = p
	}
	s.Update(p, pod)
	s.Assign(p, pod.Spec.NodeName)
	s.Nominate(p, pod.Status.NominatedNodeName)
	for _, t := range p.Spec.Terms {
		s.domainCounts = append(s.domainCounts, s.HoldDomainCounts(s.HoldCounter(s.Query(t)), TopologyKey{Label: t.Key}, s.AllNodes()))
	}
}

func (s *store) Remove(obj runtime.Object) {
	if pod, ok := obj.(*v1.Pod); !ok {
		s.Cache.Remove(obj)
	} else if p := s.pods[pod.Namespace+"/"+pod.Name]; p != nil {
		s.Untrack(p)
		delete(s.pods, p.Name())
	}
}

func TestNothingOutlivesItsObjects(t *testing.T) {
	for seed := range uint64(40) {
		random, s := gen.New(seed), &store{Cache: New(), pods: map[string]*Pod{}}
		if seed%4 == 1 {
			random.AddDevices()
		}
		gen.Change{Set: random.Objects()}.Apply(s)
		for range 100 {
			random.Change().Apply(s)
		}
		for _, counts := range s.domainCounts {
			s.ReleaseDomainCounts(counts)
			s.ReleaseCounter(counts.Counter)
		}
		gen.Change{Remove: random.Objects()}.Apply(s)

		c := s.Cache
		for name, size := range map[string]int{
			"nodes":         len(c.byName) + c.all.Len() + c.nominated.Len() + len(c.order.sorted),
			"node index":    len(c.index.keys) + len(c.index.values) + len(c.index.taints) + len(c.index.images) + len(c.index.features) + c.index.tainted.Len() + c.index.uncordoned.Len(),
			"resources":     len(c.columns) - 1, // that of pod slots is permanent
			"pods":          len(c.specs) + len(c.tolerations) + len(c.priorities) + c.nominatedPods,
			"devices":       c.Devices.Len(),
			"label groups":  len(c.groups) + len(c.groupIndex),
			"counters":      len(c.counters) + len(c.counterIndex.items) + len(c.counterIndex.keys),
			"domain counts": len(c.topologies),
			"terms":         len(c.terms) + len(c.termIndex.items),
			"volumes":       c.Volumes.Len(),
			"selectors":     len(c.services) + len(c.serviceIndex.items) + len(c.owners) + len(c.budgets) + len(c.budgetIndex.items),
		} {
			if size != 0 {
				t.Errorf("seed %d: %d entries are left in %s", seed, size, name)
			}
		}
	}
}
