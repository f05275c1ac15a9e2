package nodeset

import "slices"

// A Group is a set of nodes whose memory grows with its size, and not with the cluster's: it is a list
// while it has few nodes, and a [Set] from then on. Most labels, images and topology domains belong to
// a few nodes, and a Set for each would grow with the square of the cluster. The zero value is empty.
type Group struct {
	list []ID
	set  Set
	size int
}

// Len returns the number of nodes.
func (g *Group) Len() int { return g.size }

// Add inserts a node, which must not be in the group.
func (g *Group) Add(id ID) {
	const shortList, idsPerEntry = 16, 128
	g.size++
	switch {
	case g.set != Set{}:
		g.set.Add(id)
	case len(g.list) < max(shortList, int(id)/idsPerEntry):
		g.list = append(g.list, id)
	default:
		g.set = New(int(id) + 1)
		g.set.Add(append(g.list, id)...)
		g.list = nil
	}
}

// Remove deletes a node, which must be in the group.
func (g *Group) Remove(id ID) {
	g.size--
	if g.set != (Set{}) {
		g.set.Remove(id)
		return
	}
	g.list[slices.Index(g.list, id)] = g.list[g.size]
	g.list = g.list[:g.size]
}

// First returns the node with the lowest id. The group must not be empty.
func (g *Group) First() ID {
	if g.set != (Set{}) {
		return g.set.First()
	}
	return slices.Min(g.list)
}

// Has reports whether the node is in the group.
func (g *Group) Has(id ID) bool {
	if g.set != (Set{}) {
		return g.set.Has(id)
	}
	return slices.Contains(g.list, id)
}

// Meets reports whether any of the nodes is in a set.
func (g *Group) Meets(set Set) bool {
	if g.set != (Set{}) {
		return g.set.Meets(set)
	}
	return slices.ContainsFunc(g.list, set.Has)
}

// AddTo inserts the nodes into a set.
func (g *Group) AddTo(set Set) {
	if g.set != (Set{}) {
		set.Union(g.set)
	}
	set.Add(g.list...)
}

// RemoveFrom deletes the nodes from a set.
func (g *Group) RemoveFrom(set Set) {
	if g.set != (Set{}) {
		set.Subtract(g.set)
	}
	set.Remove(g.list...)
}

// AppendTo appends the nodes to ids, in no fixed order.
func (g *Group) AppendTo(ids []ID) []ID {
	if g.set != (Set{}) {
		return g.set.AppendTo(ids)
	}
	return append(ids, g.list...)
}

// Set returns the set that the group keeps its nodes in, which must not be changed. It is the zero value while the group is a list.
func (g *Group) Set() Set { return g.set }
