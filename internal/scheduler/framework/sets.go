package framework

import (
	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// The sets that these methods return follow the nodes, and must not be changed. That lets programs
// share the cache's own, so that most shapes cost no memory for each node.

// SetOf returns the nodes of the group that find looks up in the cache's index.
func (cc *Compiler) SetOf(find func() *nodeset.Group) nodeset.Set {
	indexed := Assume(cc, func() nodeset.Set {
		group := find()
		if group.Len() == cc.Cluster.NodeCount() {
			return cc.All
		}
		return group.Set()
	})
	if indexed != (nodeset.Set{}) {
		return indexed
	}
	return cc.Derive(func(set nodeset.Set) { find().AddTo(set) })
}

// NodesWithKey returns the nodes that have a label, whatever its value.
func (cc *Compiler) NodesWithKey(key string) nodeset.Set {
	return cc.SetOf(func() *nodeset.Group { return cc.Cluster.NodesWithKey(key) })
}

// NodesWithFeature returns the nodes that declare a feature.
func (cc *Compiler) NodesWithFeature(name string) nodeset.Set {
	return cc.SetOf(func() *nodeset.Group { return cc.Cluster.NodesWithFeature(name) })
}

// NodesWhere returns the nodes that pass a test. It visits every node, and any change to one ends the program.
func (cc *Compiler) NodesWhere(passes func(*cache.Node) bool) nodeset.Set {
	nodes := cc.Cluster.NoNodes()
	for id := range cc.Cluster.AllNodes().All() {
		if passes(cc.Cluster.Node(id)) {
			nodes.Add(id)
		}
	}
	if nodes.Len() == cc.Cluster.NodeCount() {
		return cc.All
	}
	return nodes
}

// AllBut returns the nodes that are not in a set.
func (cc *Compiler) AllBut(set nodeset.Set) nodeset.Set {
	return cc.Derive(func(others nodeset.Set) {
		others.Union(cc.All)
		others.Subtract(set)
	})
}

// Both returns the nodes that are in two sets.
func (cc *Compiler) Both(a, b nodeset.Set) nodeset.Set {
	switch cc.All {
	case a:
		return b
	case b:
		return a
	}
	return cc.Derive(func(set nodeset.Set) {
		set.Union(a)
		set.Intersect(b)
	})
}

// WeightedSets gives each node the sum of the weights of the sets that it is in.
type WeightedSets []WeightedSet

// A WeightedSet is a set of nodes with the points that each of them gets.
type WeightedSet struct {
	Nodes  nodeset.Set
	Weight int64
}

// Sum sets sums[i] for nodes[i].
func (w WeightedSets) Sum(nodes []nodeset.ID, sums []int64) {
	clear(sums[:len(nodes)])
	for _, set := range w {
		for i, id := range nodes {
			if set.Nodes.Has(id) {
				sums[i] += set.Weight
			}
		}
	}
}
