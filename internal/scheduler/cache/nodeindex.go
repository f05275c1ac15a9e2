package cache

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// nodeIndex lists the nodes that have each label, taint, image and feature.
type nodeIndex struct {
	keys     nodeGroups[string]
	values   map[string]nodeGroups[string] // by label key, then value
	taints   nodeGroups[v1.Taint]
	images   map[string]*imageNodes
	features nodeGroups[string]
	none     nodeset.Group
	noNode   *v1.Node // the empty object of a node that does not exist

	uncordoned, tainted nodeset.Set
	taintVersion        uint64 // grows when a node's taints change, or it joins or leaves
}

// imageNodes are the nodes that have an image.
type imageNodes struct {
	nodeset.Group
	size  int64 // that the first of them reported
	mixed bool  // some node has reported another since
	// sizeEpoch is the epoch in which size was last that of the first node by name, if mixed is set.
	sizeEpoch uint64
}

// nodeGroups holds no empty groups.
type nodeGroups[K comparable] map[K]*nodeset.Group

func newNodeIndex() nodeIndex {
	return nodeIndex{
		keys: nodeGroups[string]{}, values: map[string]nodeGroups[string]{},
		taints: nodeGroups[v1.Taint]{}, images: map[string]*imageNodes{}, features: nodeGroups[string]{},
		uncordoned: nodeset.New(0), tainted: nodeset.New(0), noNode: &v1.Node{},
	}
}

// update adds a node under a key, or with a negative sign removes it.
func (m nodeGroups[K]) update(key K, id nodeset.ID, sign int) {
	g := m[key]
	if g == nil {
		g = &nodeset.Group{}
		m[key] = g
	}
	if sign > 0 {
		g.Add(id)
		return
	}
	g.Remove(id)
	if g.Len() == 0 {
		delete(m, key)
	}
}

// indexNode replaces a node's entries for the fields that have changed.
func (c *Cache) indexNode(id nodeset.ID, old, now *v1.Node, changed nodeFields) {
	x := &c.index
	if changed.labels {
		forEachDifference(old.Labels, now.Labels, func(key, value string, sign int) { x.updateLabel(key, value, id, sign) })
	}
	if changed.taints {
		forEachDifference(taintsOf(old), taintsOf(now), func(taint v1.Taint, _ sets.Empty, sign int) { x.taints.update(taint, id, sign) })
		x.tainted.SetTo(id, len(now.Spec.Taints) > 0)
		x.taintVersion++
	}
	if changed.images {
		forEachDifference(imageSizes(old), imageSizes(now), func(name string, size int64, sign int) { x.updateImage(name, size, id, sign) })
	}
	if before, after := old.Status.DeclaredFeatures, now.Status.DeclaredFeatures; changed.features {
		forEachDifference(sets.New(before...), sets.New(after...), func(name string, _ sets.Empty, sign int) { x.features.update(name, id, sign) })
	}
	if changed.allocatable {
		c.indexAllocatable(id, old.Status.Allocatable, now.Status.Allocatable)
	}
}

// forEachDifference calls update with a negative sign for each entry that only old has, and then with a positive one for each that only now has.
func forEachDifference[K, V comparable](old, now map[K]V, update func(key K, value V, sign int)) {
	for key, value := range old {
		if other, ok := now[key]; !ok || other != value {
			update(key, value, -1)
		}
	}
	for key, value := range now {
		if other, ok := old[key]; !ok || other != value {
			update(key, value, +1)
		}
	}
}

func (x *nodeIndex) updateLabel(key, value string, id nodeset.ID, sign int) {
	values := x.values[key]
	if values == nil {
		values = nodeGroups[string]{}
		x.values[key] = values
	}
	x.keys.update(key, id, sign)
	values.update(value, id, sign)
	if len(values) == 0 {
		delete(x.values, key)
	}
}

func (x *nodeIndex) updateImage(name string, size int64, id nodeset.ID, sign int) {
	image := x.images[name]
	switch {
	case image == nil:
		image = &imageNodes{size: size}
		x.images[name] = image
	case sign < 0 && image.Len() == 1:
		delete(x.images, name)
	}
	if sign < 0 {
		image.Remove(id)
		return
	}
	image.Add(id)
	image.mixed = image.mixed || size != image.size
}

// taintOf drops the time, which scheduling ignores, and so makes taints comparable.
func taintOf(t v1.Taint) v1.Taint {
	t.TimeAdded = nil
	return t
}

func sameTaint(a, b v1.Taint) bool { return taintOf(a) == taintOf(b) }

func taintsOf(node *v1.Node) sets.Set[v1.Taint] {
	taints := sets.New[v1.Taint]()
	for _, taint := range node.Spec.Taints {
		taints.Insert(taintOf(taint))
	}
	return taints
}

func sameImage(a, b v1.ContainerImage) bool {
	return a.SizeBytes == b.SizeBytes && slices.Equal(a.Names, b.Names)
}

// imageSizes returns the size of the first of a node's images that has each name.
func imageSizes(node *v1.Node) map[string]int64 {
	sizes := make(map[string]int64, 2*len(node.Status.Images))
	for _, image := range slices.Backward(node.Status.Images) {
		for _, name := range image.Names {
			sizes[name] = image.SizeBytes
		}
	}
	return sizes
}

// The groups that the methods below return are the index's own. They are never nil, and must not be changed.

// NodesWithKey returns the nodes that have a label, whatever its value.
func (c *Cache) NodesWithKey(key string) *nodeset.Group {
	c.ReadNodeObjects()
	return cmp.Or(c.index.keys[key], &c.index.none)
}

// NodesWithLabel returns the nodes on which a label has the given value.
func (c *Cache) NodesWithLabel(key, value string) *nodeset.Group {
	c.ReadNodeObjects()
	return cmp.Or(c.index.values[key][value], &c.index.none)
}

// NodesByValue yields each value that a label has, with its nodes, in no fixed order.
func (c *Cache) NodesByValue(key string) iter.Seq2[string, *nodeset.Group] {
	c.ReadNodeObjects()
	return maps.All(c.index.values[key])
}

// TaintedNodes returns the nodes that have any taint, in a set that follows them.
func (c *Cache) TaintedNodes() nodeset.Set { return c.index.tainted }

// NodesWithFeature returns the nodes that declare a feature.
func (c *Cache) NodesWithFeature(name string) *nodeset.Group {
	c.ReadNodeObjects()
	return cmp.Or(c.index.features[name], &c.index.none)
}

// UncordonedNodes returns the nodes that are not marked unschedulable, in a set that follows them.
func (c *Cache) UncordonedNodes() nodeset.Set { return c.index.uncordoned }

// NodesWithImage returns the nodes that have an image, and its size. Where they disagree on the size,
// that of the first node by name is used, as by a kube-scheduler that has just listed them.
//
// Upstream: pkg/scheduler/backend/cache.cacheImpl.addNodeImageStates
func (c *Cache) NodesWithImage(name string) (nodes *nodeset.Group, size int64) {
	c.ReadNodeObjects()
	image := c.index.images[name]
	if image == nil {
		return &c.index.none, 0
	}
	if image.mixed && image.sizeEpoch != c.epoch {
		image.size, image.sizeEpoch = imageSizes(c.nodes[c.firstByName(&image.Group)].Object)[name], c.epoch
	}
	return &image.Group, image.size
}
