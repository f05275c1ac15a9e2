package cache

import (
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// Version grows whenever anything that a decision reads changes.
func (c *Cache) Version() uint64 { return c.version }

// SettledVersion is like Version, but trials leave it as it was.
func (c *Cache) SettledVersion() uint64 { return c.version - c.trialVersions }

// BeginTrial starts changes to pods that the caller takes back before EndTrial. They free no node. Trials may nest.
func (c *Cache) BeginTrial() {
	if c.trials == 0 {
		c.trialStart = c.version
	}
	c.trials++
}

// EndTrial ends the last trial that was begun.
func (c *Cache) EndTrial() {
	c.trials--
	if c.trials == 0 {
		c.trialVersions += c.version - c.trialStart
	}
}

// GroupChanged records a change to a pod group or to its members, which the cache does not hold.
func (c *Cache) GroupChanged() { c.version++ }

// VictimChanged records that preempting a pod now takes other pods with it than before.
func (c *Cache) VictimChanged(p *Pod) {
	if p.Node != nil {
		c.markFreed(p.Node)
	}
}

// Epoch grows when a node, a namespace or a device class changes. Node sets, resolved namespaces and DomainCounts
// are valid in the epoch in which they were asked for.
func (c *Cache) Epoch() uint64 {
	c.ReadNodeObjects()
	return c.epoch
}

// changeStructure records a change that ends every program.
func (c *Cache) changeStructure() {
	c.structure++
	c.newEpoch()
}

// newEpoch records that a node has joined or left, or that its object has changed.
func (c *Cache) newEpoch() {
	c.epoch++
	c.version++
}

// markChanged records a change on a node that cannot let a pod fit there.
func (c *Cache) markChanged(n *Node) {
	c.version++
	if n.Exists() {
		c.ChangedNodes.Record(n.ID, len(c.nodes))
	}
}

// markFreed records a change on a node that may let a pod fit there.
func (c *Cache) markFreed(n *Node) {
	c.markChanged(n)
	if n.Exists() && c.trials == 0 {
		c.FreedNodes.Record(n.ID, len(c.nodes))
	}
}

// changeEveryNode records a change that may alter any answer for any node.
func (c *Cache) changeEveryNode() {
	c.changeStructure()
	c.ChangedNodes.Invalidate()
	c.FreedNodes.Invalidate()
}

// advance records a change to something that belongs to no one node.
func (c *Cache) advance(g *nodeset.Generation) {
	c.version++
	c.AnyGeneration++
	*g++
}

// RequeueTriggers returns the generations whose change may make a pod with claims schedulable, or give it another shape.
func (c *Cache) RequeueTriggers(p *Pod) (triggers nodeset.Dependencies) {
	c.Devices.addRequeueTriggers(p, &triggers)
	c.Volumes.AddRequeueTriggers(&triggers, p.volumes)
	return triggers
}
