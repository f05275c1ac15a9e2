package engine

import "github.com/berth-sched/berth/internal/cluster"

// A class is the nodes that agree in every trait.
//
// A shape that is decided again and again changes one node at a time, and a heap
// finds the new leader in a few steps. A shape that takes turns with hundreds of
// others finds hundreds of nodes changed, and one pass over the members is quicker.
type class struct {
	leader  member // the best, unless the order is loose
	size    int32
	slot    int32 // the class's index in occupied
	order   order
	members []member
	near    []classID // the subclass for each trait value; 0 where there is none yet
}

type order uint8

const (
	led    order = iota // the members are in any order
	heaped              // the members form a heap
	loose               // the members are in any order, and the leader is not known
)

// A member is a node with what orders it in its class.
type member struct {
	standing uint64 // the score in the high half, and what breaks ties in the low: more is better
	rank     uint32 // of the node's name: less is better
	node     cluster.NodeID
}

func (m member) beats(other member) bool {
	return m.standing > other.standing || m.standing == other.standing && m.rank < other.rank
}

const none cluster.NodeID = -1

// fanout makes a heap's siblings fill one cache line.
const fanout = 4

// replace puts a member at index i, in place of what the class knew of the node old.
func (cs *classes) replace(c *class, i int, m member, old cluster.NodeID) {
	if c.order == heaped && !cs.busy {
		cs.sink(c, cs.rise(c, i, m), m)
		c.leader = c.members[0]
		return
	}
	cs.seat(c, i, m)
	switch {
	case c.order == loose || c.leader.node == old:
		c.order = loose
	case m.beats(c.leader):
		c.leader, c.order = m, led
	default:
		c.order = led
	}
}

// elect finds the leader of a loose class.
func (cs *classes) elect(c *class) {
	if cs.busy {
		leader := c.members[0]
		for _, m := range c.members {
			if m.beats(leader) {
				leader = m
			}
		}
		c.leader, c.order = leader, led
		return
	}
	for i := (len(c.members) - 2) / fanout; i >= 0; i-- {
		cs.sink(c, i, c.members[i])
	}
	c.leader, c.order = c.members[0], heaped
}

// rise moves the members that m beats down from above index i, and returns the index that they leave free.
func (cs *classes) rise(c *class, i int, m member) int {
	for ; i > 0 && m.beats(c.members[(i-1)/fanout]); i = (i - 1) / fanout {
		cs.seat(c, i, c.members[(i-1)/fanout])
	}
	return i
}

// sink seats m at index i or, if members there beat it, below.
func (cs *classes) sink(c *class, i int, m member) {
	members := c.members
	for first := fanout*i + 1; first < len(members); first = fanout*i + 1 {
		best := first
		for child := first + 1; child < min(first+fanout, len(members)); child++ {
			if members[child].beats(members[best]) {
				best = child
			}
		}
		if !members[best].beats(m) {
			break
		}
		cs.seat(c, i, members[best])
		i = best
	}
	cs.seat(c, i, m)
}

func (cs *classes) seat(c *class, i int, m member) {
	c.members[i] = m
	cs.seats[m.node].place = int32(i + 1)
}
