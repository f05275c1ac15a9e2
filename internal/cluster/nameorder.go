package cluster

import (
	"math"
	"slices"
	"strings"
)

// nameOrder gives each node a number that sorts as its name does, so that ties
// are broken without comparing strings. The numbers leave gaps: a new node
// seldom changes those of the others, which rankings have copied.
type nameOrder struct {
	sorted []*Node
	ranks  []uint32 // by NodeID
	stale  bool     // neither slice is to be believed
}

// NameRanks returns, by NodeID, numbers that sort as the nodes' names do. A
// node's number holds until the Touched journal lists it or forgets.
func (c *Cluster) NameRanks() []uint32 {
	c.order.refresh(c.nodes)
	return c.order.ranks
}

// NodesByName returns every node, sorted by name. The slice is the cluster's own.
func (c *Cluster) NodesByName() []*Node {
	c.order.refresh(c.nodes)
	return c.order.sorted
}

func (o *nameOrder) refresh(nodes []*Node) {
	if !o.stale {
		return
	}
	o.sorted = slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n == nil })
	slices.SortFunc(o.sorted, compareNames)
	o.ranks = grown(o.ranks, len(nodes))
	gap := math.MaxUint32 / uint32(len(o.sorted)+1)
	for i, n := range o.sorted {
		o.ranks[n.ID] = uint32(i+1) * gap
	}
	o.stale = false
}

// insert reports whether the other nodes keep their numbers.
func (o *nameOrder) insert(n *Node) bool {
	if o.stale {
		return false
	}
	at, _ := slices.BinarySearchFunc(o.sorted, n, compareNames)
	below, above := uint32(0), uint32(math.MaxUint32)
	if at > 0 {
		below = o.ranks[o.sorted[at-1].ID]
	}
	if at < len(o.sorted) {
		above = o.ranks[o.sorted[at].ID]
	}
	if above-below < 2 {
		o.stale = true
		return false
	}
	o.sorted = slices.Insert(o.sorted, at, n)
	o.ranks = grown(o.ranks, int(n.ID)+1)
	o.ranks[n.ID] = below + (above-below)/2
	return true
}

func (o *nameOrder) remove(n *Node) {
	if !o.stale {
		at, _ := slices.BinarySearchFunc(o.sorted, n, compareNames)
		o.sorted = slices.Delete(o.sorted, at, at+1)
	}
}

func compareNames(a, b *Node) int { return strings.Compare(a.Name, b.Name) }
