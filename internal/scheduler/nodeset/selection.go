package nodeset

import "math/bits"

// A Selection is the nodes that meet all of some masks, of which the first must be from [In]. It follows
// the masks' sets and holds no nodes itself, so a question that few nodes answer reads little of them.
type Selection []Mask

// A Mask is met by the nodes in a set, or else by those outside of it.
type Mask struct {
	set  Set
	flip uint64 // all ones for the nodes outside
}

// In returns the mask for the nodes in a set.
func In(set Set) Mask { return Mask{set: set} }

// Outside returns the mask for the nodes that are not in a set.
func Outside(set Set) Mask { return Mask{set: set, flip: ^uint64(0)} }

// Has reports whether a node meets every mask. For this alone, the first may be any.
func (s Selection) Has(id ID) bool {
	for _, m := range s {
		if m.set.Has(id) == (m.flip != 0) {
			return false
		}
	}
	return true
}

// First returns the node with the lowest id, if there is any.
func (s Selection) First() (_ ID, found bool) {
	var block [blockWords]uint64
	for from, end := 0, s.words(); from < end; {
		words := s.read(block[:min(from+2, blockWords, end-from)], from)
		for i, word := range words {
			if word != 0 {
				return ID((from+i)*64 + bits.TrailingZeros64(word)), true
			}
		}
		from += len(words)
	}
	return 0, false
}

// CountUpTo returns the number of nodes. It may stop counting once there are more than most.
func (s Selection) CountUpTo(most int) (count int) {
	var block [blockWords]uint64
	for from, end := 0, s.words(); from < end && count <= most; {
		words := s.read(block[:min(from+8, blockWords, end-from)], from)
		for _, word := range words {
			count += bits.OnesCount64(word)
		}
		from += len(words)
	}
	return count
}

// AppendTo appends the nodes to ids, in the order of their ids.
func (s Selection) AppendTo(ids []ID) []ID {
	var block [blockWords]uint64
	for from, end := 0, s.words(); from < end; from += blockWords {
		for i, word := range s.read(block[:min(blockWords, end-from)], from) {
			ids = appendWord(ids, from+i, word)
		}
	}
	return ids
}

// blockWords is the most that is read at a time. A question that the first nodes may answer starts with less.
const blockWords = 64

func (s Selection) words() int { return len(s[0].set.bits.Words()) }

// read fills a block with the selection's words from an index on, and returns it. It must end within them.
func (s Selection) read(block []uint64, from int) []uint64 {
	copy(block, s[0].set.bits.Words()[from:])
	for _, m := range s[1:] {
		words := m.set.bits.Words()
		words = words[min(from, len(words)):min(from+len(block), len(words))]
		for i, word := range block[:len(words)] {
			block[i] = word & (words[i] ^ m.flip)
		}
		if m.flip == 0 && len(words) < len(block) {
			clear(block[len(words):])
		}
	}
	return block
}

func appendWord(ids []ID, index int, word uint64) []ID {
	for ; word != 0; word &= word - 1 {
		ids = append(ids, ID(index*64+bits.TrailingZeros64(word)))
	}
	return ids
}
