package nodeset

// A Pool lends sets and selections, so that working with them allocates nothing. The zero value is ready for Reset.
type Pool struct {
	sets  []Set
	lent  int
	words int // in each set
	masks []Mask
}

// Reset takes everything back. The sets that are lent from now on have room for ids below the limit.
func (p *Pool) Reset(idLimit int) {
	if words := idLimit/64 + 1; words > p.words {
		p.sets, p.words = nil, words
	}
	p.lent, p.masks = 0, p.masks[:0]
}

// Lent returns how many sets are lent.
func (p *Pool) Lent() int { return p.lent }

// TakeBack takes back the sets that were lent since Lent returned the given number.
func (p *Pool) TakeBack(lent int) { p.lent = lent }

// next lends a set with any content.
func (p *Pool) next() Set {
	if p.lent == len(p.sets) {
		p.sets = append(p.sets, New(p.words*64))
	}
	p.lent++
	return p.sets[p.lent-1]
}

// Empty lends an empty set.
func (p *Pool) Empty() Set {
	set := p.next()
	clear(set.bits.Words())
	return set
}

// Copy lends a set with the nodes of another.
func (p *Pool) Copy(other Set) Set {
	set := p.next()
	words := set.bits.Words()
	clear(words[copy(words, other.bits.Words()):])
	return set
}

// Select lends a set with the nodes of a selection.
func (p *Pool) Select(s Selection) Set {
	set := p.next()
	words := set.bits.Words()
	clear(words[len(s.read(words[:min(len(words), s.words())], 0)):])
	return set
}

// Narrow lends, until Reset, a selection with the masks of another and some more.
func (p *Pool) Narrow(s Selection, masks ...Mask) Selection {
	from := len(p.masks)
	p.masks = append(append(p.masks, s...), masks...)
	return p.masks[from:len(p.masks):len(p.masks)]
}
