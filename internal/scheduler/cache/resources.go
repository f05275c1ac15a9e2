package cache

import (
	"math"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/internal/collections"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
	"github.com/berth-sched/berth/internal/scheduler/units"
)

// A ResourceColumn holds one resource's amounts for every node, side by side, so that a filter or a
// score reads them in one pass. It lives while a node offers the resource or a spec requests it.
type ResourceColumn struct {
	Name  v1.ResourceName
	Nodes NodeResources
	refs  int
	// offered counts the nodes that list the resource.
	offered int

	free, allocatable nodeMeasure
	freeWithout       map[int32]*nodeMeasure // by the priority below which pods are left out
}

// NodeResources holds an entry for each node id, as far as the last node that has used the resource.
type NodeResources []NodeResource

// A NodeResource is one resource on one node. CPU is in millicores.
type NodeResource struct {
	Allocatable      int64
	Requested        int64 // by the node's pods; stops at math.MaxInt64
	NonZeroRequested int64 // the same, with a default for each container that requests none
}

// At returns the entry of a node.
func (res NodeResources) At(id nodeset.ID) NodeResource {
	if uint(id) < uint(len(res)) {
		return res[id]
	}
	return NodeResource{}
}

// The sets that the next three methods return must not be changed, and are good until the next call of the same method.

// NodesShortOf returns the nodes that have less than an amount free.
func (c *Cache) NodesShortOf(col *ResourceColumn, amount int64) nodeset.Set {
	return col.free.below(c, amount, col.freeOn)
}

// NodesSmallerThan returns the nodes that offer less than an amount.
func (c *Cache) NodesSmallerThan(col *ResourceColumn, amount int64) nodeset.Set {
	return col.allocatable.below(c, amount, func(id nodeset.ID) int64 { return col.Nodes.At(id).Allocatable })
}

// NodesShortWithout returns the nodes that would have less than an amount free without their pods below a priority.
func (c *Cache) NodesShortWithout(col *ResourceColumn, amount int64, priority int32) nodeset.Set {
	const keptPriorities = 16
	priority = c.priorityFrom(priority)
	if col.freeWithout[priority] == nil {
		if col.freeWithout == nil || len(col.freeWithout) == keptPriorities {
			col.freeWithout = map[int32]*nodeMeasure{}
		}
		col.freeWithout[priority] = &nodeMeasure{}
	}
	return col.freeWithout[priority].below(c, amount, func(id nodeset.ID) int64 {
		var freed int64
		for _, p := range c.nodes[id].pods {
			if r := p.Spec.Request(col); r != nil && p.Priority < priority {
				freed = min(freed+r.Allocated, MaxDelta)
			}
		}
		return col.freeOn(id) + freed
	})
}

// MaxDelta bounds the requests of the pods that are thought of as added to a node or
// removed from it. It keeps sums of absurd requests from overflowing into a fit.
const MaxDelta = 1 << 62

func (col *ResourceColumn) freeOn(id nodeset.ID) int64 {
	res := col.Nodes.At(id)
	return res.Allocatable - res.Requested
}

// ResourceColumn returns a resource's column, or nil if no node offers it and no pod requests it.
func (c *Cache) ResourceColumn(name v1.ResourceName) *ResourceColumn { return c.columns[name] }

// NodeResource returns what a node offers of a resource, and what its pods request.
func (c *Cache) NodeResource(name v1.ResourceName, id nodeset.ID) NodeResource {
	if col := c.columns[name]; col != nil {
		return col.Nodes.At(id)
	}
	return NodeResource{}
}

// PodSlots returns the column of the resource "pods", of which every pod takes one.
func (c *Cache) PodSlots() *ResourceColumn { return c.podSlots }

func (col *ResourceColumn) edit(id nodeset.ID) *NodeResource {
	col.Nodes = collections.Grown(col.Nodes, int(id)+1)
	return &col.Nodes[id]
}

func (c *Cache) holdColumn(name v1.ResourceName) *ResourceColumn {
	col := c.columns[name]
	if col == nil {
		col = &ResourceColumn{Name: name}
		c.columns[name] = col
	}
	col.refs++
	return col
}

func (c *Cache) releaseColumn(col *ResourceColumn) {
	col.refs--
	if col.refs == 0 {
		delete(c.columns, col.Name)
	}
}

// indexAllocatable replaces what a node offers.
func (c *Cache) indexAllocatable(id nodeset.ID, old, now v1.ResourceList) {
	for name, quantity := range now {
		col := c.columns[name]
		if _, listed := old[name]; !listed {
			col = c.holdColumn(name)
			c.countOffer(col, +1)
		}
		col.edit(id).Allocatable = min(units.Amount(name, quantity), units.MaxAmount)
	}
	for name := range old {
		if _, listed := now[name]; !listed {
			col := c.columns[name]
			col.edit(id).Allocatable = 0
			c.countOffer(col, -1)
			c.releaseColumn(col)
		}
	}
}

// countOffer ends every program when the first node offers a resource or the last stops, as a program holds on to the columns that there were.
func (c *Cache) countOffer(col *ResourceColumn, sign int) {
	if col.offered == 0 || col.offered+sign == 0 {
		c.changeStructure()
	}
	col.offered += sign
}

func (res *NodeResource) add(r *Request) {
	res.Requested = cappedSum(res.Requested, r.Allocated)
	res.NonZeroRequested = cappedSum(res.NonZeroRequested, r.NonZeroAllocated)
}

// remove subtracts a pod's request. A sum that reached the cap is no longer exact, so it is added up
// again from the pods that are still counted on the node.
func (res *NodeResource) remove(r *Request, n *Node) {
	if res.Requested < math.MaxInt64 && res.NonZeroRequested < math.MaxInt64 {
		res.Requested -= r.Allocated
		res.NonZeroRequested -= r.NonZeroAllocated
		return
	}
	*res = NodeResource{Allocatable: res.Allocatable}
	for _, p := range n.pods {
		if other := p.Spec.Request(r.Column); other != nil && p.accounted {
			res.add(other)
		}
	}
}

// cappedSum adds two numbers that are not negative.
func cappedSum(a, b int64) int64 { return min(a, math.MaxInt64-b) + b }
