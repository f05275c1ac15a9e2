package cache

import (
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A nodeMeasure holds a number for each node that depends only on the node and its pods, such as its
// free CPU, and finds the nodes whose number is below a limit. The zero value is ready to use.
//
// It keeps the answers for some limits, and brings them up to date from the nodes that have changed.
// For any other limit it looks only at the nodes between the two nearest.
type nodeMeasure struct {
	values []int64       // by node id; absent where there is no node
	limits []int64       // sorted
	sets   []nodeset.Set // the nodes below each limit
	sizes  []int         // of the sets
	cursor nodeset.Cursor

	answer nodeset.Set  // for a limit that is not kept
	nodes  []nodeset.ID // scratch
}

const (
	absent     = math.MaxInt64
	keptLimits = 128
	// commonLimits is how many are kept however cheap they were, as a cluster's pods come in few sizes.
	commonLimits = keptLimits / 2
)

// below returns the nodes whose number is less than a limit. The set must not be changed, and is good
// until the next call. The measure must be the same function at every call.
func (m *nodeMeasure) below(c *Cache, limit int64, measure func(nodeset.ID) int64) nodeset.Set {
	m.update(c, measure)
	i, kept := slices.BinarySearch(m.limits, limit)
	steps := len(m.values)
	switch {
	case i == len(m.sets):
		m.answer.Clear()
		for id, value := range m.values {
			if value < limit {
				m.answer.Add(nodeset.ID(id))
			}
		}
	case m.sizes[i] == 0:
		return c.none // which is quicker to read than an empty set with room for every node
	case kept, i > 0 && m.sizes[i] == m.sizes[i-1]:
		return m.sets[i]
	default:
		lower := c.none
		if i > 0 {
			lower = m.sets[i-1]
		}
		m.answer.CopyFrom(m.sets[i])
		m.nodes = m.answer.AppendOutside(m.nodes[:0], lower)
		for _, id := range m.nodes {
			if m.values[id] >= limit {
				m.answer.Remove(id)
			}
		}
		steps = len(m.nodes)
	}
	// An answer is worth keeping if it took more steps than a copy of it does.
	if steps > len(c.nodes)/64 || len(m.limits) < commonLimits {
		if len(m.limits) == keptLimits {
			m.limits, m.sets, m.sizes, i = m.limits[:0], m.sets[:0], m.sizes[:0], 0
		}
		m.limits, m.sets, m.sizes = slices.Insert(m.limits, i, limit), slices.Insert(m.sets, i, m.answer.Clone()), slices.Insert(m.sizes, i, m.answer.Len())
	}
	return m.answer
}

func (m *nodeMeasure) update(c *Cache, measure func(nodeset.ID) int64) {
	known := false
	if m.answer == (nodeset.Set{}) {
		m.answer = c.NoNodes()
	} else {
		m.nodes, known = c.ChangedNodes.Since(m.cursor, m.nodes[:0])
	}
	if !known {
		m.values, m.limits, m.sets, m.sizes = m.values[:0], m.limits[:0], m.sets[:0], m.sizes[:0]
		m.nodes = c.all.AppendTo(m.nodes[:0])
	}
	m.cursor = c.ChangedNodes.End()
	for len(m.values) < len(c.nodes) {
		m.values = append(m.values, absent)
	}
	for _, id := range m.nodes {
		old, value := m.values[id], int64(absent)
		if c.nodes[id] != nil {
			value = measure(id)
		}
		m.values[id] = value
		m.move(id, old, value)
	}
}

// move changes a node's place in the sets whose limits lie between its old number and its new one.
func (m *nodeMeasure) move(id nodeset.ID, old, value int64) {
	low, high, delta := old, value, -1
	if value < old {
		low, high, delta = value, old, +1
	}
	if len(m.limits) == 0 || low >= m.limits[len(m.limits)-1] {
		return
	}
	i, _ := slices.BinarySearch(m.limits, low+1)
	for ; i < len(m.limits) && m.limits[i] <= high; i++ {
		m.sets[i].SetTo(id, delta > 0)
		m.sizes[i] += delta
	}
}
