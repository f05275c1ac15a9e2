package rules

import (
	"slices"

	"github.com/berth-sched/berth/internal/cluster"
)

// Sets are never changed once they are made, so that programs can share the
// commonest, that of all nodes, and most shapes cost no memory for each node.

// setOf returns the set of the given nodes, each of which must be listed once.
func (cc *compiler) setOf(nodes []cluster.NodeID) cluster.NodeSet {
	if len(nodes) == cc.cluster.NodeCount() {
		return cc.cluster.AllNodes()
	}
	set := cc.cluster.NoNodes()
	set.Add(nodes...)
	return set
}

// allBut returns the nodes that are not in a set.
func (cc *compiler) allBut(set cluster.NodeSet) cluster.NodeSet {
	others := cc.cluster.AllNodes().Clone()
	others.Subtract(set)
	return others
}

// both returns the nodes that are in two sets.
func (cc *compiler) both(a, b cluster.NodeSet) cluster.NodeSet {
	switch all := cc.cluster.AllNodes(); {
	case a == all:
		return b
	case b == all:
		return a
	}
	set := a.Clone()
	set.Intersect(b)
	return set
}

// weightedSets gives each node the sum of the weights of the sets that it is in.
type weightedSets []weightedSet

type weightedSet struct {
	nodes  cluster.NodeSet
	weight int64
}

func (w weightedSets) sum(nodes []cluster.NodeID, sums []int64) {
	clear(sums[:len(nodes)])
	for _, set := range w {
		for i, id := range nodes {
			if set.nodes.Has(id) {
				sums[i] += set.weight
			}
		}
	}
}

// scaleToMax turns raw scores, none negative, into shares of the greatest.
func scaleToMax(points []int64) {
	if most := slices.Max(points); most > 0 {
		for i := range points {
			points[i] = maxScore * points[i] / most
		}
	}
}
