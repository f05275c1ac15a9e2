package engine

import (
	"slices"

	"github.com/berth-sched/berth/internal/cluster"
)

// classes divides nodes by the values of their traits, and knows the best node of each class.
//
// The classes form a tree. Class 0 holds all nodes before any trait is read,
// and each trait's value leads to a subclass.
type classes struct {
	all      []class
	far      map[edge]classID // the subclasses for values beyond nearValues
	occupied []classID        // exactly those with members
	seats    []seat           // by node
	filled   int              // how many classes there were after fill
	busy     bool             // so many nodes are changing that heaps do not pay
}

type classID int32

// nearValues is how many trait values are looked up in a slice. Counts and zones stay below it.
const nearValues = 64

type edge struct {
	from  classID
	value int64
}

// A seat says where a node is. The zero value is for a node in no class.
type seat struct {
	class classID
	place int32 // one more than its index among the members
}

// reset removes every node and class, and keeps the memory.
func (cs *classes) reset(idLimit int) {
	cs.all, cs.occupied, cs.seats = cs.all[:0], cs.occupied[:0], zeroed(cs.seats, idLimit)
	clear(cs.far)
	cs.newClass()
}

// bloated reports whether so many classes have come and gone that it is time to start afresh.
func (cs *classes) bloated() bool { return len(cs.all) > 2*cs.filled+len(cs.seats)/4+nearValues }

func (cs *classes) newClass() classID {
	id := len(cs.all)
	cs.all = slices.Grow(cs.all, 1)[:id+1]
	c := &cs.all[id]
	*c = class{near: c.near[:0], members: c.members[:0]}
	return classID(id)
}

// refine replaces each class by its subclass for the value at the same index.
func (cs *classes) refine(classes []classID, values []int64) {
	for i, value := range values {
		if near := cs.all[classes[i]].near; uint64(value) < uint64(len(near)) && near[value] != 0 {
			classes[i] = near[value]
		} else {
			classes[i] = cs.subclass(classes[i], value)
		}
	}
}

func (cs *classes) subclass(of classID, value int64) classID {
	if value >= nearValues {
		id, known := cs.far[edge{of, value}]
		if !known {
			if id = cs.newClass(); cs.far == nil {
				cs.far = map[edge]classID{}
			}
			cs.far[edge{of, value}] = id
		}
		return id
	}
	near := cs.all[of].near
	for int64(len(near)) <= value {
		near = append(near, 0)
	}
	if near[value] == 0 {
		near[value] = cs.newClass()
	}
	cs.all[of].near = near
	return near[value]
}

// count lets nodes add to the size and contend for the lead of the class at the
// same index. That is enough for leaders; before any change, fill must follow.
func (cs *classes) count(members []member, classes []classID) {
	for i, m := range members {
		cs.enter(m, classes[i])
	}
}

func (cs *classes) enter(m member, id classID) {
	c := &cs.all[id]
	if c.size++; c.size == 1 {
		c.slot, cs.occupied = int32(len(cs.occupied)), append(cs.occupied, id)
		c.leader, c.order = m, led
	} else if m.beats(c.leader) {
		c.leader = m
	}
}

// fill seats the nodes that count was given.
func (cs *classes) fill(members []member, classes []classID) {
	for _, id := range cs.occupied {
		c := &cs.all[id]
		c.members = slices.Grow(c.members, int(c.size))
	}
	for i, m := range members {
		c := &cs.all[classes[i]]
		c.members = append(c.members, m)
		cs.seats[m.node] = seat{classes[i], int32(len(c.members))}
	}
	cs.filled = len(cs.all)
}

// expect prepares for a number of nodes to be put or dropped.
func (cs *classes) expect(changes, idLimit int) {
	// A step down a heap costs about as much as comparing this many members in a row.
	const stepCost = 100
	cs.busy = changes > 2+idLimit/stepCost
	for len(cs.seats) < idLimit {
		cs.seats = append(cs.seats, seat{})
	}
}

// put files a node in a class, wherever it was before.
func (cs *classes) put(m member, id classID) {
	c := &cs.all[id]
	if s := cs.seats[m.node]; s.place != 0 && s.class == id {
		cs.replace(c, int(s.place-1), m, m.node)
		return
	}
	cs.drop(m.node)
	cs.enter(m, id)
	c.members = append(c.members, m)
	cs.seats[m.node].class = id
	cs.replace(c, len(c.members)-1, m, none)
}

// drop takes a node out of its class, if it is in one.
func (cs *classes) drop(node cluster.NodeID) {
	s := cs.seats[node]
	if s.place == 0 {
		return
	}
	c := &cs.all[s.class]
	c.size--
	last := c.members[c.size]
	c.members, cs.seats[node] = c.members[:c.size], seat{}
	switch {
	case s.place <= c.size:
		cs.replace(c, int(s.place-1), last, node)
	case c.size == 0:
		moved := cs.occupied[len(cs.occupied)-1]
		cs.occupied[c.slot], cs.all[moved].slot = moved, c.slot
		cs.occupied = cs.occupied[:len(cs.occupied)-1]
	case c.leader.node == node:
		c.order = loose
	}
}

// leaders appends the best member of each class that has any, and the size of that class.
func (cs *classes) leaders(leaders []member, sizes []int32) ([]member, []int32) {
	for _, id := range cs.occupied {
		c := &cs.all[id]
		if c.order == loose {
			cs.elect(c)
		}
		leaders, sizes = append(leaders, c.leader), append(sizes, c.size)
	}
	return leaders, sizes
}
