package cache

import "github.com/berth-sched/berth/internal/scheduler/nodeset"

// NoteNodeReads has a flag set by every method whose answer depends on which nodes there are or on
// their objects, until it is called again. The flag may be nil. It returns the flag that it replaces.
func (c *Cache) NoteNodeReads(flag *bool) (previous *bool) {
	previous, c.nodesRead = c.nodesRead, flag
	return previous
}

// ReadNodeObjects records that the caller reads nodes' objects for itself.
func (c *Cache) ReadNodeObjects() {
	if c.nodesRead != nil {
		*c.nodesRead = true
	}
}

// Structure is read by every program. It stands for the namespaces, the device classes, and which resources any node offers.
func (c *Cache) Structure() nodeset.Generation { return c.structure }
