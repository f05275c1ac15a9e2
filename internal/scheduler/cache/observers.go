package cache

import v1 "k8s.io/api/core/v1"

// An Observer reads fields of pods and nodes that the cache's own keys and comparisons leave out, as a custom rule does.
type Observer interface {
	// AppendPod appends all that it reads of a pod that is to be placed. Pods share a Spec only if that is the same.
	AppendPod(key []byte, pod *v1.Pod) []byte
	// NeighbourChanged reports whether it can tell apart two versions of a pod that is on a node.
	NeighbourChanged(old, now *v1.Pod) bool
	// NodeChanged reports whether it can tell apart two versions of a node, and if so whether a Fixed part reads the difference.
	NodeChanged(old, now *v1.Node) (changed, fixed bool)
}

// Observe adds an observer, and returns a number that no other has. It must be called before the first pod.
func (c *Cache) Observe(o Observer) int {
	c.observers = append(c.observers, o)
	return len(c.observers)
}

// FreeOnArrival says that from now on a pod's coming to a node may let another pod fit there.
func (c *Cache) FreeOnArrival() { c.freeOnArrival = true }

// markArrived records that a pod was assigned or nominated to a node.
func (c *Cache) markArrived(n *Node) {
	if c.freeOnArrival {
		c.markFreed(n)
	} else {
		c.markChanged(n)
	}
}

// observedKey appends to the key of a pod's Spec what the observers read of the pod.
func (c *Cache) observedKey(key []byte, pod *v1.Pod) []byte {
	for _, o := range c.observers {
		key = o.AppendPod(key, pod)
	}
	c.key.Bytes = key // to keep the memory
	return key
}

// observeNeighbour records a change to a pod that leaves its Spec as it is.
func (c *Cache) observeNeighbour(p *Pod, now *v1.Pod) {
	for _, o := range c.observers {
		for _, n := range [...]*Node{p.Node, p.Nominated} {
			if n != nil && o.NeighbourChanged(p.Object, now) {
				c.markFreed(n)
			}
		}
	}
}

// observeNode records a change to a node in none of the nodeFields.
func (c *Cache) observeNode(n *Node, now *v1.Node) {
	for _, o := range c.observers {
		changed, fixed := o.NodeChanged(n.Object, now)
		if changed && fixed {
			c.newEpoch()
		}
		if changed {
			c.markFreed(n)
		}
	}
}
