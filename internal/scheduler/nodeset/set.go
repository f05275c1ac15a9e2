// Package nodeset holds the small types with which the scheduler refers to nodes
// and notices changes: dense ids, sets of them, journals of changed nodes, and
// generation counters. Package cache says when each journal and counter is written.
package nodeset

import (
	"iter"
	"math/bits"

	"github.com/bits-and-blooms/bitset"
)

// An ID is a small number that stands for a node while it exists. The id of a
// removed node is used again.
type ID int32

// A Set is a set of nodes. Copies share their content.
type Set struct{ bits *bitset.BitSet }

// New returns an empty set with room for ids below size.
func New(size int) Set { return Set{bitset.New(uint(size))} }

// Has reports whether the node is in the set.
func (s Set) Has(id ID) bool { return s.bits.Test(uint(id)) }

// Len returns the number of nodes in the set.
func (s Set) Len() int { return int(s.bits.Count()) }

// Clone returns an independent copy.
func (s Set) Clone() Set { return Set{s.bits.Clone()} }

// Add inserts nodes.
func (s Set) Add(ids ...ID) {
	for _, id := range ids {
		s.bits.Set(uint(id))
	}
}

// Remove deletes nodes.
func (s Set) Remove(ids ...ID) {
	for _, id := range ids {
		s.bits.Clear(uint(id))
	}
}

// SetTo inserts a node if member is true, and deletes it if not.
func (s Set) SetTo(id ID, member bool) { s.bits.SetTo(uint(id), member) }

// Union inserts the nodes of other.
func (s Set) Union(other Set) { s.bits.InPlaceUnion(other.bits) }

// Intersect deletes the nodes that are not in other.
func (s Set) Intersect(other Set) { s.bits.InPlaceIntersection(other.bits) }

// Subtract deletes the nodes of other.
func (s Set) Subtract(other Set) { s.bits.InPlaceDifference(other.bits) }

// CopyFrom makes the set hold the nodes of other.
func (s Set) CopyFrom(other Set) { other.bits.CopyFull(s.bits) }

// Clear deletes every node.
func (s Set) Clear() { s.bits.ClearAll() }

// CountShared returns the number of nodes that are also in other.
func (s Set) CountShared(other Set) int {
	return int(s.bits.IntersectionCardinality(other.bits))
}

// Meets reports whether any node is also in other.
func (s Set) Meets(other Set) bool {
	words, others := s.bits.Words(), other.bits.Words()
	for i := range min(len(words), len(others)) {
		if words[i]&others[i] != 0 {
			return true
		}
	}
	return false
}

// Equal reports whether two sets have the same nodes.
func (s Set) Equal(other Set) bool { return s.bits.SymmetricDifferenceCardinality(other.bits) == 0 }

// AddShared inserts the nodes that are in both a and b. The set must have room for them, as one from a [Pool] has.
func (s Set) AddShared(a, b Set) {
	words, left, right := s.bits.Words(), a.bits.Words(), b.bits.Words()
	for i := range min(len(words), len(left), len(right)) {
		words[i] |= left[i] & right[i]
	}
}

// First returns the node with the lowest id. The set must not be empty.
func (s Set) First() ID {
	id, _ := s.bits.NextSet(0)
	return ID(id)
}

// All yields the nodes in the order of their ids. The node that was just yielded may be removed.
func (s Set) All() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for i, word := range s.bits.Words() {
			for ; word != 0; word &= word - 1 {
				if !yield(ID(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// AppendTo appends the nodes to ids, in the order of their ids.
func (s Set) AppendTo(ids []ID) []ID { return s.AppendShared(ids, s) }

// AppendShared is like AppendTo, for the nodes that are also in other.
func (s Set) AppendShared(ids []ID, other Set) []ID {
	words, others := s.bits.Words(), other.bits.Words()
	for i := range min(len(words), len(others)) {
		ids = appendWord(ids, i, words[i]&others[i])
	}
	return ids
}

// AppendOutside is like AppendTo, for the nodes that are not in other.
func (s Set) AppendOutside(ids []ID, other Set) []ID {
	others := other.bits.Words()
	for i, word := range s.bits.Words() {
		if i < len(others) {
			word &^= others[i]
		}
		ids = appendWord(ids, i, word)
	}
	return ids
}
