package cache

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A Node is a node and the pods on it. Pods may name a node that does not
// exist: they count for nothing until it does.
type Node struct {
	Name          string
	ID            nodeset.ID // meaningful only while the node exists
	Object        *v1.Node   // nil if the node does not exist
	NominatedPods []*Pod     // pending pods that are nominated to the node
	Ports         []HostPort

	pods    []*Pod
	ordered bool // whether pods is in the order that Pods promises
	disks   nodeDisks
}

// Exists reports whether the Node object exists, and not only pods that name it.
func (n *Node) Exists() bool { return n.Object != nil }

// Pods returns the node's pods, the most important first. The slice is the node's own.
func (n *Node) Pods() []*Pod {
	if !n.ordered {
		slices.SortFunc(n.pods, CompareImportance)
		for i, p := range n.pods {
			p.slot = int32(i)
		}
		n.ordered = true
	}
	return n.pods
}

// UnsortedPods is like Pods, in no fixed order.
func (n *Node) UnsortedPods() []*Pod { return n.pods }

// Node returns the node with the given id, or nil if the id is free.
func (c *Cache) Node(id nodeset.ID) *Node {
	c.ReadNodeObjects()
	return c.nodes[id]
}

// NodeNamed returns the node with the given name, or nil if it does not exist.
func (c *Cache) NodeNamed(name string) *Node {
	c.ReadNodeObjects()
	if n := c.byName[name]; n != nil && n.Exists() {
		return n
	}
	return nil
}

// NodeCount returns the number of nodes.
func (c *Cache) NodeCount() int {
	c.ReadNodeObjects()
	return len(c.nodes) - len(c.freeIDs)
}

// IDLimit returns a bound above every node id.
func (c *Cache) IDLimit() int {
	c.ReadNodeObjects()
	return len(c.nodes)
}

// AllNodes returns the set of every node, which is the cache's own.
func (c *Cache) AllNodes() nodeset.Set {
	c.ReadNodeObjects()
	return c.all
}

// NoNodes returns a new empty set.
func (c *Cache) NoNodes() nodeset.Set { return nodeset.New(len(c.nodes)) }

// Chosen returns the name of a node that a pod is about to be assigned to, and spares that assignment a lookup.
func (c *Cache) Chosen(id nodeset.ID) string {
	c.chosen = c.nodes[id]
	return c.chosen.Name
}

// node returns the entry for a name, whether or not the node exists.
func (c *Cache) node(name string) *Node {
	if n := c.chosen; n != nil && n.Exists() && n.Name == name {
		return n
	}
	n := c.byName[name]
	if n == nil {
		n = &Node{Name: name}
		c.byName[name] = n
	}
	return n
}

func (c *Cache) forgetIfUnused(n *Node) {
	if !n.Exists() && len(n.pods) == 0 && len(n.NominatedPods) == 0 {
		delete(c.byName, n.Name)
	}
}

func (c *Cache) setNode(obj *v1.Node) {
	n := c.node(obj.Name)
	old, isNew := cmp.Or(n.Object, c.index.noNode), !n.Exists()
	changed := differingFields(old, obj)
	if !isNew && changed == (nodeFields{}) {
		c.observeNode(n, obj)
		n.Object = obj
		return
	}
	c.newEpoch()
	if isNew {
		c.assignID(n)
	}
	n.Object = obj
	c.indexNode(n.ID, old, obj, changed)
	c.index.uncordoned.SetTo(n.ID, !obj.Spec.Unschedulable)
	if isNew || changed.labels {
		for _, t := range c.topologies {
			t.move(c, n.ID, obj)
		}
	}
	if isNew {
		c.indexNominated(n)
		for _, p := range n.pods {
			c.account(p, +1)
		}
	}
	// No built-in filter reads images, which are what changes most often.
	if !isNew && changed == (nodeFields{images: true}) && len(c.observers) == 0 {
		c.markChanged(n)
	} else {
		c.markFreed(n)
	}
}

func (c *Cache) removeNode(name string) {
	n := c.NodeNamed(name)
	if n == nil {
		return
	}
	c.newEpoch()
	c.markFreed(n) // pods that were nominated to it must be retried
	for _, p := range n.pods {
		c.account(p, -1)
	}
	for _, t := range c.topologies {
		t.move(c, n.ID, nil)
	}
	c.indexNode(n.ID, n.Object, c.index.noNode, differingFields(n.Object, c.index.noNode))
	c.releaseID(n)
	n.Object = nil
	c.forgetIfUnused(n)
}

func (c *Cache) assignID(n *Node) {
	if last := len(c.freeIDs) - 1; last >= 0 {
		n.ID, c.freeIDs = c.freeIDs[last], c.freeIDs[:last]
		c.nodes[n.ID] = n
	} else {
		n.ID = nodeset.ID(len(c.nodes))
		c.nodes = append(c.nodes, n)
	}
	c.all.Add(n.ID)
	c.index.taintVersion++
	c.order.insert(n, c.nodes)
	if c.order.stale {
		c.ChangedNodes.Invalidate() // every node is about to get a new rank
	}
}

func (c *Cache) releaseID(n *Node) {
	c.order.remove(n, c.nodes)
	c.all.Remove(n.ID)
	c.index.uncordoned.Remove(n.ID)
	c.index.taintVersion++
	c.nominated.Remove(n.ID)
	c.nodes[n.ID] = nil
	c.freeIDs = append(c.freeIDs, n.ID)
}

// nodeFields has a flag for each field of a node that scheduling reads.
type nodeFields struct{ unschedulable, labels, taints, allocatable, images, features bool }

// differingFields says where two versions of a node disagree. After a heartbeat that is nowhere.
func differingFields(a, b *v1.Node) nodeFields {
	return nodeFields{
		unschedulable: a.Spec.Unschedulable != b.Spec.Unschedulable,
		labels:        !maps.Equal(a.Labels, b.Labels),
		taints:        !slices.EqualFunc(a.Spec.Taints, b.Spec.Taints, sameTaint),
		allocatable:   !maps.EqualFunc(a.Status.Allocatable, b.Status.Allocatable, resource.Quantity.Equal),
		images:        !slices.EqualFunc(a.Status.Images, b.Status.Images, sameImage),
		features:      !slices.Equal(a.Status.DeclaredFeatures, b.Status.DeclaredFeatures),
	}
}
