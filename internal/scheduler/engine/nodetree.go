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
	places    []leafPlace // by node
	cursor    nodeset.Cursor
	searches  uint64 // how many have used the tree
	missed    int    // how many nodes were scored for want of it, while it has no root

	columns []*cache.ResourceColumn // of the resources
	one     framework.Usage         // scratch
}

// A leafPlace says where a node is in the tree. The zero value is for one that is not.
type leafPlace struct {
	leaf  *cell
	index int // among the leaf's members
	key   uint64
}

// A cell is either a leaf with some nodes, or has two halves. It is never empty.
type cell struct {
	halves [2]*cell
	bit    uint64 // of the key, which tells the halves apart; 0 for a leaf
	prefix uint64 // a key that agrees with all in the cell above that bit
	parent *cell

	scannedIn uint64 // the last search that has scanned a leaf in the cell
	stale     bool   // first and usage are out of date, and so are those of every cell above
	loose     bool   // the leaf has lost so many members, or is so new, that its usage is to be worked out again
	// left counts the members that a leaf has lost since its usage was worked out. The ranges still take those in.
	left int32

	// bound is at least as good as any of the nodes with its Local points, for the search numbered boundIn.
	boundIn uint64
	bound   member

	first member // that wins a tie
	usage framework.Usage
	pair  [2]framework.ResourceUsage // holds the usage's resources, unless there are more

	members []member           // of a leaf, without points
	shares  []framework.Shares // of each of them
}

// leafSize is large, as bounding a cell costs as much as bounding a dozen nodes.
const leafSize = 64

func (t *nodeTree) newCell() *cell {
	c := &cell{stale: true, loose: true}
	c.usage.Resources = sized(c.pair[:], len(t.columns))
	return c
}

func (t *nodeTree) newLeaf() *cell {
	c := t.newCell()
	c.members, c.shares = make([]member, 0, leafSize+1), make([]framework.Shares, 0, leafSize+1)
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
		t.missed, t.places, a.changed = 0, t.places[:0], a.cluster.AllNodes().AppendTo(a.changed[:0])
	}
	t.places, t.cursor = collections.Grown(t.places, a.cluster.IDLimit()), a.cluster.ChangedNodes.End()
	t.columns, t.one.Resources = columns, sized(t.one.Resources, len(columns))
	for _, m := range a.unscored(t.takeOut(a.changed, a.cluster.AllNodes())) {
		t.one.Describe(columns, m.node)
		t.insert(m, treeKey(&t.one, m.node, a.cluster.TaintedNodes().Has(m.node)))
	}
	t.refresh(t.root)
	t.searches++
	return t
}

// takeOut removes nodes from the tree, and returns those that exist, in place.
func (t *nodeTree) takeOut(nodes []nodeset.ID, existing nodeset.Set) []nodeset.ID {
	for _, id := range nodes {
		if t.places[id].leaf != nil {
			t.remove(id)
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
	for i := range min(len(u.Resources), resources) {
		// A float's exponent and the next three bits make eight sizes for each doubling.
		key = key<<sizeWidth | math.Float64bits(u.Resources[i].Unit.Min)>>49%(1<<sizeWidth)
	}
	sum, gap := uint32(u.Sum.Min/2*(1<<(sumLead+width)-1)), uint32((u.Gap.Min+1)/2*(1<<width-1))
	// Some bits of the sum come first, as it counts for most in a score. Then the bits of the two take turns, so that a cell is narrow in both.
	key = (key<<sumLead|uint64(sum>>width))<<(2*width) | spaced(uint8(sum))<<1 | spaced(uint8(gap))
	key = 1<<63 | key<<idWidth | uint64(id)%(1<<idWidth)
	if tainted {
		key |= taintedBit
	}
	return key
}

// spaced puts a 0 before each bit of a byte.
func spaced(b uint8) uint64 {
	x := uint64(b)
	x = (x | x<<4) & 0x0f0f
	x = (x | x<<2) & 0x3333
	return (x | x<<1) & 0x5555
}

// side returns the index of the half that a key belongs in.
func (c *cell) side(key uint64) (index int) {
	if key&c.bit != 0 {
		index = 1
	}
	return index
}

func highestBit(x uint64) uint64 { return 1 << bits.Len64(x) >> 1 }

// markStale does nothing for nil.
func (c *cell) markStale() {
	for ; c != nil && !c.stale; c = c.parent {
		c.stale = true
	}
}

// replace puts one cell where another is.
func (t *nodeTree) replace(old, c *cell) {
	c.parent = old.parent
	if c.parent == nil {
		t.root = c
		return
	}
	c.parent.halves[slices.Index(c.parent.halves[:], old)] = c
	c.parent.markStale()
}

// insert adds the node that t.one describes.
func (t *nodeTree) insert(m member, key uint64) {
	leaf := t.leafFor(key)
	t.places[m.node].key = key
	t.add(leaf, m, t.one.Shares())
	if len(leaf.members) > leafSize {
		t.split(leaf)
	}
	// A cell's ranges include those of its halves, so once a cell's ranges cover the node, so do those of all above it.
	for c := leaf; c != nil && (!c.stale || c == leaf && !c.loose); c = c.parent {
		if m.beats(c.first) {
			c.first = m
		} else if c.usage.Covers(&t.one) {
			break
		}
		c.usage.Include(&t.one)
	}
}

// leafFor returns the leaf that a key belongs in. If that is new, a node must be added to it.
func (t *nodeTree) leafFor(key uint64) *cell {
	if t.root == nil {
		t.root = t.newLeaf()
	}
	c := t.root
	for ; c.bit != 0; c = c.halves[c.side(key)] {
		if differing := key ^ c.prefix; differing>>1 >= c.bit {
			fork, leaf := t.newCell(), t.newLeaf()
			fork.bit, fork.prefix = highestBit(differing), key
			t.replace(c, fork)
			fork.halves[fork.side(c.prefix)], fork.halves[fork.side(key)] = c, leaf
			c.parent, leaf.parent = fork, fork
			return leaf
		}
	}
	return c
}

func (t *nodeTree) add(leaf *cell, m member, shares framework.Shares) {
	place := &t.places[m.node]
	place.leaf, place.index = leaf, len(leaf.members)
	leaf.members, leaf.shares = append(leaf.members, m), append(leaf.shares, shares)
}

// split gives a leaf two halves, by the highest bit in which its keys differ.
func (t *nodeTree) split(c *cell) {
	prefix, differing := t.places[c.members[0].node].key, uint64(0)
	for _, m := range c.members {
		differing |= t.places[m.node].key ^ prefix
	}
	if differing == 0 {
		return
	}
	c.prefix, c.bit, c.halves, c.loose = prefix, highestBit(differing), [2]*cell{t.newCell(), t.newLeaf()}, true
	c.halves[0].parent, c.halves[1].parent = c, c
	// The first half reuses the leaf's slices, which is safe as the loop reads each element before it can be overwritten.
	c.halves[0].members, c.halves[0].shares = c.members[:0], c.shares[:0]
	for i, m := range c.members {
		t.add(c.halves[c.side(t.places[m.node].key)], m, c.shares[i])
	}
	c.members, c.shares = nil, nil
	c.markStale()
}

// remove takes a node out of its leaf, and joins that with its sibling once the two have few nodes.
func (t *nodeTree) remove(id nodeset.ID) {
	place := t.places[id]
	leaf, last := place.leaf, len(place.leaf.members)-1
	t.places[leaf.members[last].node].index = place.index
	t.places[id] = leafPlace{}
	leaf.members[place.index], leaf.shares[place.index] = leaf.members[last], leaf.shares[last]
	leaf.members, leaf.shares, leaf.left = leaf.members[:last], leaf.shares[:last], leaf.left+1
	if leaf.first.node == id {
		leaf.markStale()
	}
	if leaf == t.root {
		if last == 0 {
			t.root = nil
		}
		return
	}
	if last > leafSize/2 {
		return
	}
	sibling := leaf.parent.halves[1-leaf.parent.side(place.key)]
	if last == 0 || sibling.bit == 0 && last+len(sibling.members) <= leafSize/2 {
		for i, m := range leaf.members {
			t.add(sibling, m, leaf.shares[i])
			sibling.stale, sibling.loose = true, true
		}
		t.replace(leaf.parent, sibling)
	}
}

// opened is told of each leaf that a search looks into. Only then is it worth narrowing ranges that have become too wide.
func (t *nodeTree) opened(leaf *cell) {
	for c := leaf.parent; c != nil && c.scannedIn != t.searches; c = c.parent {
		c.scannedIn = t.searches
	}
	if int(leaf.left) > len(leaf.members)/4 {
		leaf.loose = true
		leaf.markStale()
	}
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
