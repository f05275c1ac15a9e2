package engine

import (
	"math"
	"math/bits"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/internal/collections"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A nodeTree divides the nodes into ever smaller cells of like size and usage. A cell knows the range of
// its nodes' usage, from which the Local scorers bound their points for a pod, so a search can pass over it.
//
// It is a binary trie on a key that is made of a node's size and usage, and so it needs no balancing.
// The key decides only how close the bounds are. All shapes that score the same resources share a tree.
type nodeTree struct {
	resources []v1.ResourceName
	root      *cell
	keys      []uint64 // by node: the key that it is under, or 0
	cursor    nodeset.Cursor
	searches  uint64 // how many have used the tree
	missed    int    // how many nodes were scored for want of it, while it has no root

	columns []*cache.ResourceColumn // of the resources
	one     framework.Usage         // scratch
}

// A cell is either a leaf with some nodes, or has two halves. It is never empty.
type cell struct {
	// bound is at least as good as any of the nodes with its Local points, for the search numbered boundIn.
	bound     member
	boundIn   uint64
	scannedIn uint64 // the last search that has scanned a leaf in the cell

	halves  [2]*cell
	bit     uint64             // of the key, which tells the halves apart; 0 for a leaf
	prefix  uint64             // a key that agrees with all in the cell above that bit
	members []member           // of a leaf, without points
	shares  []framework.Shares // of each of them
	// left counts the members that a leaf has lost since its usage was worked out. The ranges still take those in.
	left  int
	loose bool // so many have left, or the leaf is so new, that its usage is to be worked out again

	stale bool   // the next two are out of date, and so are those of every cell above
	first member // that wins a tie
	usage framework.Usage
	pair  [2]framework.ResourceUsage // holds the usage's resources, unless there are more
}

// leafSize is large, as bounding a cell costs as much as bounding a dozen nodes.
const leafSize = 64

func (t *nodeTree) newCell() *cell {
	c := &cell{stale: true, loose: true}
	c.usage.Resources = sized(c.pair[:], len(t.columns))
	return c
}

// currentTree returns the tree for the resources that the program scores, up to date, for a search among so many nodes.
// It returns nil until such searches have cost as much as building the tree does, as the engine may be asked only once.
func (a *attempt) currentTree(fitting int) *nodeTree {
	const buildCost = 3 // for each node, in nodes scored
	columns := a.program.ScoredResources
	at := slices.IndexFunc(a.trees, func(t *nodeTree) bool {
		return slices.EqualFunc(t.resources, columns, func(name v1.ResourceName, c *cache.ResourceColumn) bool { return name == c.Name })
	})
	if at < 0 {
		at, a.trees = len(a.trees), append(a.trees, &nodeTree{})
		for _, column := range columns {
			a.trees[at].resources = append(a.trees[at].resources, column.Name)
		}
	}
	t, known := a.trees[at], false
	if t.root != nil {
		a.changed, known = a.cluster.ChangedNodes.Since(t.cursor, a.changed[:0])
	}
	if !known {
		t.root, t.missed = nil, t.missed+fitting
		if t.missed <= buildCost*a.cluster.NodeCount() {
			return nil
		}
		t.missed, t.keys, a.changed = 0, t.keys[:0], a.cluster.AllNodes().AppendTo(a.changed[:0])
	}
	t.keys, t.cursor = collections.Grown(t.keys, a.cluster.IDLimit()), a.cluster.ChangedNodes.End()
	t.columns, t.one.Resources = columns, sized(t.one.Resources, len(columns))
	for _, m := range a.unscored(t.takeOut(a.changed, a.cluster.AllNodes())) {
		t.one.Describe(columns, m.node)
		t.keys[m.node] = treeKey(&t.one, m.node, a.cluster.TaintedNodes().Has(m.node))
		t.root = t.insert(t.root, m, t.one.Shares())
	}
	t.refresh(t.root)
	t.searches++
	return t
}

// takeOut removes nodes from the tree, and returns those that exist, in place.
func (t *nodeTree) takeOut(nodes []nodeset.ID, existing nodeset.Set) []nodeset.ID {
	for _, id := range nodes {
		if t.keys[id] != 0 {
			t.root = t.remove(t.root, id)
			t.keys[id] = 0
		}
	}
	return slices.DeleteFunc(nodes, func(id nodeset.ID) bool { return !existing.Has(id) })
}

// taintedBit is set in the key of a node that has a taint. Most pods keep off such nodes, so they stay emptier
// than the others, and would fill the best cells with nodes that the search does not want.
const taintedBit = 1 << 62

// treeKey has, from its highest bit down, a 1, the taintedBit, the node's size in the first few resources, how full it is, and a part of its id.
func treeKey(u *framework.Usage, id nodeset.ID, tainted bool) uint64 {
	const resources, sizeWidth, sumLead, width, idWidth = 3, 9, 4, 8, 14
	var key uint64
	for _, r := range u.Resources[:min(len(u.Resources), resources)] {
		// A float's exponent and the next three bits make eight sizes for each doubling.
		key = key<<sizeWidth | math.Float64bits(r.Unit.Min)>>49%(1<<sizeWidth)
	}
	sum, gap := uint64(u.Sum.Min/2*(1<<(sumLead+width)-1)), uint64((u.Gap.Min+1)/2*(1<<width-1))
	// Some bits of the sum come first, as it counts for most in a score. Then the bits of the two take turns, so that a cell is narrow in both.
	key = key<<sumLead | sum>>width
	for bit := width - 1; bit >= 0; bit-- {
		key = key<<2 | sum>>bit&1<<1 | gap>>bit&1
	}
	key = 1<<63 | key<<idWidth | uint64(id)%(1<<idWidth)
	if tainted {
		key |= taintedBit
	}
	return key
}

func (c *cell) half(key uint64) **cell {
	if key&c.bit == 0 {
		return &c.halves[0]
	}
	return &c.halves[1]
}

func highestBit(x uint64) uint64 { return 1 << bits.Len64(x) >> 1 }

// insert returns a cell, which may be nil, with one more node. Unless the cell is new, t.one must describe the node.
func (t *nodeTree) insert(c *cell, m member, shares framework.Shares) *cell {
	key := t.keys[m.node]
	switch {
	case c == nil:
		c = t.newCell()
		c.members, c.shares = append(make([]member, 0, leafSize+1), m), append(make([]framework.Shares, 0, leafSize+1), shares)
	case c.bit == 0:
		c.members, c.shares = append(c.members, m), append(c.shares, shares)
		if len(c.members) > leafSize {
			t.split(c)
		}
	case highestBit(key^c.prefix) > c.bit:
		rest := c
		c = t.newCell()
		c.bit, c.prefix = highestBit(key^rest.prefix), key
		*c.half(rest.prefix), *c.half(key) = rest, t.insert(nil, m, shares)
	default:
		half := t.insert(*c.half(key), m, shares)
		*c.half(key), c.stale = half, c.stale || half.stale
	}
	if !c.stale || c.bit == 0 && !c.loose {
		c.first = better(c.first, m)
		c.usage.Include(&t.one)
	}
	return c
}

// split gives a leaf two halves, by the highest bit in which its keys differ.
func (t *nodeTree) split(c *cell) {
	members, prefix, differing := c.members, t.keys[c.members[0].node], uint64(0)
	for _, m := range members {
		differing |= t.keys[m.node] ^ prefix
	}
	if differing == 0 {
		return
	}
	shares := c.shares
	c.members, c.shares, c.prefix, c.bit, c.stale = nil, nil, prefix, highestBit(differing), true
	for i, m := range members {
		t.insert(c, m, shares[i])
	}
}

// remove returns a cell without one of its nodes, or nil if that was the last.
func (t *nodeTree) remove(c *cell, id nodeset.ID) *cell {
	if c.bit == 0 {
		return c.without(id)
	}
	key := t.keys[id]
	half, other := t.remove(*c.half(key), id), *c.half(^key)
	switch {
	case half == nil:
		return other
	case half.bit == 0 && other.bit == 0 && len(half.members)+len(other.members) <= leafSize/2:
		half.members, half.shares = append(half.members, other.members...), append(half.shares, other.shares...)
		half.loose, half.stale = true, true
		return half
	}
	c.stale, *c.half(key) = c.stale || half.stale || half != *c.half(key), half
	return c
}

// without is remove for a leaf.
func (c *cell) without(id nodeset.ID) *cell {
	i, last := slices.IndexFunc(c.members, func(m member) bool { return m.node == id }), len(c.members)-1
	if last == 0 {
		return nil
	}
	c.members[i], c.shares[i] = c.members[last], c.shares[last]
	c.members, c.shares, c.left = c.members[:last], c.shares[:last], c.left+1
	c.stale = c.stale || c.first.node == id
	return c
}

// opened is told of each leaf that a search looks into. Only then is it worth narrowing ranges that have become too wide.
func (t *nodeTree) opened(leaf *cell) {
	narrow, key := leaf.left > len(leaf.members)/4, t.keys[leaf.members[0].node]
	for c := t.root; c != leaf; c = *c.half(key) {
		c.scannedIn, c.stale = t.searches, c.stale || narrow
	}
	leaf.stale, leaf.loose = leaf.stale || narrow, leaf.loose || narrow
}

// refresh brings the stale cells up to date.
func (t *nodeTree) refresh(c *cell) {
	if !c.stale {
		return
	}
	c.stale = false
	if c.bit != 0 {
		left, right := c.halves[0], c.halves[1]
		t.refresh(left)
		t.refresh(right)
		c.first = better(left.first, right.first)
		c.usage.CopyFrom(&left.usage)
		c.usage.Include(&right.usage)
		return
	}
	c.first = c.members[0]
	for _, m := range c.members[1:] {
		c.first = better(c.first, m)
	}
	if !c.loose {
		return
	}
	c.left, c.loose = 0, false
	c.usage.Describe(t.columns, c.members[0].node)
	for _, m := range c.members[1:] {
		t.one.Describe(t.columns, m.node)
		c.usage.Include(&t.one)
	}
}
