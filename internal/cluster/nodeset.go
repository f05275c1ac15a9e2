package cluster

import (
	"math/bits"

	"github.com/bits-and-blooms/bitset"
)

// A NodeSet is a set of nodes. Copies share their content.
type NodeSet struct{ bits *bitset.BitSet }

// NewNodeSet returns an empty set with room for ids below size.
func NewNodeSet(size int) NodeSet { return NodeSet{bitset.New(uint(size))} }

// Has reports whether the node is in the set.
func (s NodeSet) Has(id NodeID) bool { return s.bits.Test(uint(id)) }

// Len returns the number of nodes in the set.
func (s NodeSet) Len() int { return int(s.bits.Count()) }

// Clone returns an independent copy.
func (s NodeSet) Clone() NodeSet { return NodeSet{s.bits.Clone()} }

// Add inserts nodes.
func (s NodeSet) Add(ids ...NodeID) {
	for _, id := range ids {
		s.bits.Set(uint(id))
	}
}

// Remove deletes nodes.
func (s NodeSet) Remove(ids ...NodeID) {
	for _, id := range ids {
		s.bits.Clear(uint(id))
	}
}

// Union inserts the nodes of other.
func (s NodeSet) Union(other NodeSet) { s.bits.InPlaceUnion(other.bits) }

// Intersect deletes the nodes that are not in other.
func (s NodeSet) Intersect(other NodeSet) { s.bits.InPlaceIntersection(other.bits) }

// Subtract deletes the nodes of other.
func (s NodeSet) Subtract(other NodeSet) { s.bits.InPlaceDifference(other.bits) }

// AppendTo appends the nodes to ids, in the order of their ids.
func (s NodeSet) AppendTo(ids []NodeID) []NodeID {
	for i, word := range s.bits.Words() {
		for ; word != 0; word &= word - 1 {
			ids = append(ids, NodeID(i*64+bits.TrailingZeros64(word)))
		}
	}
	return ids
}
