package sim

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/third_party/forked/golang/btree"
)

// treeDegree is the width of the ordered sets in this package.
const treeDegree = 16

// scaleDownOrder knows which of a workload's pods its ReplicaSets delete first.
//
// The order depends on how many of the workload's pods share a node, so it shifts with every pod
// of a rollout. To keep a rollout linear, pods are sorted within their node, where that number is
// the same for all, and only the first of each node are sorted against each other.
type scaleDownOrder struct {
	now  time.Time
	seed uint64
	// crowds holds the workload's active pods by node.
	crowds map[string]*crowd
	// firsts holds, for each ReplicaSet, the first of its pods in each crowd.
	firsts map[Ref]*btree.BTree[candidate]
}

type crowd struct {
	size    int
	byOwner map[Ref][]candidate
}

// candidate is a pod with the keys that it is sorted by.
type candidate struct {
	*pod
	// stage is how far it has come: 0 without a node, then Pending, Running, and ready.
	stage, cost, crowding, restarts int
	// readyFor and age count doublings, as Kubernetes tells no finer differences.
	readyFor, age int
	// luck stands for the UID, which decides the rest in a real cluster. Between ready pods it decides
	// earlier, unless they became ready in the very same second. Both are 0 without a seed.
	luck, readyLuck uint64
}

func compareCandidates(a, b candidate) int {
	return cmp.Or(
		cmp.Compare(a.stage, b.stage),
		cmp.Compare(a.cost, b.cost),
		cmp.Compare(b.crowding, a.crowding),
		cmp.Compare(a.readyFor, b.readyFor),
		cmp.Compare(a.readyLuck, b.readyLuck),
		cmp.Compare(b.restarts, a.restarts),
		cmp.Compare(a.age, b.age),
		cmp.Compare(a.luck, b.luck),
		cmp.Compare(b.serial, a.serial))
}

// scaleDownOrderOf returns the order for a controller's workload, which putPod keeps up to date from then on.
func (c *Cluster) scaleDownOrderOf(o *object) *scaleDownOrder {
	workload := workloadOf(o)
	if order := c.scaleDowns[workload]; order != nil {
		return order
	}
	order := &scaleDownOrder{
		now:    c.clock.Now(),
		seed:   c.options.Seed,
		crowds: map[string]*crowd{},
		firsts: map[Ref]*btree.BTree[candidate]{},
	}
	for _, p := range c.podsOf(workload) {
		order.count(p, 1)
	}
	c.scaleDowns[workload] = order
	return order
}

// count adds the pod if delta is 1, and removes it if delta is -1.
func (s *scaleDownOrder) count(p *pod, delta int) {
	if !p.active() {
		return
	}
	s.change(p.node(), func(crowd *crowd) {
		crowd.size += delta
		pods, entry := crowd.byOwner[p.owner], s.candidate(p)
		switch i, found := slices.BinarySearchFunc(pods, entry, lastFirst); {
		case delta > 0:
			crowd.byOwner[p.owner] = slices.Insert(pods, i, entry)
		case found:
			crowd.byOwner[p.owner] = slices.Delete(pods, i, i+1)
		}
	})
}

// lastFirst is the order within a crowd, which puts the next to go where it is cheapest to remove.
func lastFirst(a, b candidate) int { return compareCandidates(b, a) }

// take returns the first n pods of the owner, which the caller must delete. Crowds keep their size
// until then, as Kubernetes sorts once for all the pods that it deletes together.
func (s *scaleDownOrder) take(owner Ref, n int) []*pod {
	var taken []*pod
	for range n {
		first, ok := s.firstsOf(owner).Min()
		if !ok {
			break
		}
		taken = append(taken, first.pod)
		s.change(first.node(), func(crowd *crowd) {
			crowd.byOwner[owner] = crowd.byOwner[owner][:len(crowd.byOwner[owner])-1]
		})
	}
	return taken
}

// change edits a crowd, and keeps firsts in step with it.
func (s *scaleDownOrder) change(node string, edit func(*crowd)) {
	group := s.crowds[node]
	if group == nil {
		group = &crowd{byOwner: map[Ref][]candidate{}}
		s.crowds[node] = group
	}
	group.eachFirst(func(first candidate) { s.firstsOf(first.owner).Delete(first) })
	edit(group)
	group.eachFirst(func(first candidate) { s.firstsOf(first.owner).ReplaceOrInsert(first) })
}

func (g *crowd) eachFirst(f func(candidate)) {
	for _, pods := range g.byOwner {
		if len(pods) > 0 {
			first := pods[len(pods)-1]
			first.crowding = g.size
			f(first)
		}
	}
}

func (s *scaleDownOrder) firstsOf(owner Ref) *btree.BTree[candidate] {
	if s.firsts[owner] == nil {
		s.firsts[owner] = btree.New(treeDegree, func(a, b candidate) bool { return compareCandidates(a, b) < 0 })
	}
	return s.firsts[owner]
}

func (s *scaleDownOrder) candidate(p *pod) candidate {
	doublings := func(since time.Time) int { return bits.Len64(uint64(max(s.now.Sub(since), 0))) }
	entry := candidate{pod: p, age: doublings(p.CreationTimestamp.Time)}
	switch {
	case p.ready:
		entry.stage, entry.readyFor = 3, doublings(p.readySince())
	case p.running():
		entry.stage = 2
	case p.bound():
		entry.stage = 1
	}
	if cost, ok := p.Annotations[v1.PodDeletionCost]; ok {
		entry.cost, _ = strconv.Atoi(cost) // an unreadable cost is 0
	}
	for i := range p.Status.ContainerStatuses {
		entry.restarts = max(entry.restarts, int(p.Status.ContainerStatuses[i].RestartCount))
	}
	if s.seed != 0 {
		entry.luck = rand.NewPCG(s.seed, uint64(p.serial)).Uint64()
	}
	if p.ready {
		entry.readyLuck = entry.luck
	}
	return entry
}
