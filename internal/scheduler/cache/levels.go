package cache

import (
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// levels divides the nodes whose domains have pods by how many that is.
type levels struct {
	all      []level
	occupied nodeset.Set // the nodes of all of them
}

// A level is the nodes whose domains have one sum, which is above 0.
type level struct {
	sum   int32
	nodes nodeset.Set
}

func (ls *levels) indexOf(sum int32) int {
	for i := range ls.all {
		if ls.all[i].sum == sum {
			return i
		}
	}
	return -1
}

// nodesWith returns the set for a sum, which newSet makes if there is none.
func (ls *levels) nodesWith(sum int32, newSet func() nodeset.Set) nodeset.Set {
	i := ls.indexOf(sum)
	if i < 0 {
		i, ls.all = len(ls.all), append(ls.all, level{sum, newSet()})
	}
	return ls.all[i].nodes
}

// AppendCases appends selections that divide all nodes into those whose domains have equal sums, with the nodes in no domain apart.
//
// The sets for a few domains with pods are made in the pool each time. Those for many are kept, and follow the pods.
func (dc *DomainCounts) AppendCases(cases []nodeset.Selection, pool *nodeset.Pool, nodeCount int) []nodeset.Selection {
	t, withPods := dc.Topology, int(dc.domains-dc.histogram[0])
	if few := 16 + nodeCount/512; dc.levels == nil && withPods > few {
		dc.levels = new(dc.makeLevels(nil, t.newSet))
	}
	var ls levels
	switch {
	case dc.levels != nil:
		ls = *dc.levels
	case withPods == 0:
	case t.size == nodeCount && t.hasFewLargeDomains():
		for _, nodes := range t.groups {
			cases = append(cases, pool.Narrow(nil, nodeset.In(nodes.Set())))
		}
		return cases
	default:
		ls = dc.makeLevels(make([]level, 0, 16), pool.Empty)
	}
	for _, l := range ls.all {
		cases = append(cases, pool.Narrow(nil, nodeset.In(l.nodes)))
	}
	var withoutPods nodeset.Selection
	if withPods > 0 {
		withoutPods = pool.Narrow(nil, nodeset.Outside(ls.occupied))
	}
	if t.size < nodeCount {
		cases, withoutPods = append(cases, pool.Narrow(nil, nodeset.Outside(t.covered))), pool.Narrow(withoutPods, nodeset.In(t.covered))
	}
	if withPods < t.domains {
		cases = append(cases, withoutPods)
	}
	return cases
}

// KeepsLevels reports whether AppendCases has sets that follow the pods.
func (dc *DomainCounts) KeepsLevels() bool { return dc.levels != nil }

func (dc *DomainCounts) makeLevels(buffer []level, newSet func() nodeset.Set) levels {
	t, ls := dc.Topology, levels{buffer, newSet()}
	for _, in := range dc.sums.Entries() {
		if in.N > 0 {
			t.groups[in.Key].AddTo(ls.nodesWith(in.N, newSet))
		}
	}
	if t.hasAlone() {
		for _, on := range dc.Counter.counts.Entries() {
			if on.N > 0 && t.alone.Has(on.Key) && dc.isEligible(on.Key) {
				ls.nodesWith(on.N, newSet).Add(on.Key)
			}
		}
	}
	for _, l := range ls.all {
		ls.occupied.Union(l.nodes)
	}
	return ls
}

// changeLevel moves a domain's nodes from one kept level to another. The histogram must have changed already.
func (dc *DomainCounts) changeLevel(d Domain, from, to int32) {
	t, ls, newSet := dc.Topology, dc.levels, dc.Topology.newSet
	if from == 0 {
		t.addNodes(d, ls.occupied)
	} else {
		i := ls.indexOf(from)
		nodes := ls.all[i].nodes
		t.removeNodes(d, nodes)
		if dc.histogram[from] == 0 {
			ls.all, newSet = slices.Delete(ls.all, i, i+1), func() nodeset.Set { return nodes }
		}
	}
	if to == 0 {
		t.removeNodes(d, ls.occupied)
	} else {
		t.addNodes(d, ls.nodesWith(to, newSet))
	}
}
