package cache

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/scheduler/internal/collections"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// nameOrder gives each node a rank that sorts as its name does, so that ties are broken without
// comparing strings. The ranks leave gaps, so a new node seldom changes those of the others, which the
// engine has copied.
type nameOrder struct {
	sorted []nodeset.ID
	ranks  []uint32 // by node id
	stale  bool     // a gap has run out, and the nodes must be renumbered

	nodes []nodeset.ID // scratch
}

// NameRanks returns, by node id, numbers that sort as the nodes' names do. A node's number is valid
// until ChangedNodes lists it or is invalidated.
func (c *Cache) NameRanks() []uint32 {
	if o := &c.order; o.stale {
		gap := math.MaxUint32 / uint32(len(o.sorted)+1)
		for i, id := range o.sorted {
			o.ranks[id] = uint32(i+1) * gap
		}
		o.stale = false
	}
	return c.order.ranks
}

// NodesByName returns every node, sorted by name. The slice is the cache's own.
func (c *Cache) NodesByName() []nodeset.ID {
	c.ReadNodeObjects()
	return c.order.sorted
}

// firstByName returns the first node of a group, which must have one.
func (c *Cache) firstByName(g *nodeset.Group) nodeset.ID {
	ranks := c.NameRanks()
	c.order.nodes = g.AppendTo(c.order.nodes[:0])
	return slices.MinFunc(c.order.nodes, func(a, b nodeset.ID) int { return cmp.Compare(ranks[a], ranks[b]) })
}

func (o *nameOrder) insert(n *Node, nodes []*Node) {
	at := o.position(n, nodes)
	below, above := uint32(0), uint32(math.MaxUint32)
	if at > 0 {
		below = o.ranks[o.sorted[at-1]]
	}
	if at < len(o.sorted) {
		above = o.ranks[o.sorted[at]]
	}
	o.sorted = slices.Insert(o.sorted, at, n.ID)
	o.ranks = collections.Grown(o.ranks, int(n.ID)+1)
	o.ranks[n.ID] = below + (above-below)/2
	o.stale = o.stale || above-below < 2
}

func (o *nameOrder) remove(n *Node, nodes []*Node) {
	at := o.position(n, nodes)
	o.sorted = slices.Delete(o.sorted, at, at+1)
}

func (o *nameOrder) position(n *Node, nodes []*Node) int {
	at, _ := slices.BinarySearchFunc(o.sorted, n.Name, func(id nodeset.ID, name string) int {
		return strings.Compare(nodes[id].Name, name)
	})
	return at
}
