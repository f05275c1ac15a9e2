package sim

// SourceOf returns the file and line that an object was last applied from, or "".
func (c *Cluster) SourceOf(ref Ref) string { return c.sourceOf(ref) }
