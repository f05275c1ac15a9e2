package cluster

// HasClaims reports whether a pod needs volumes or devices.
func (p *Pod) HasClaims() bool {
	return false
}

// Hopes watches what, besides room on a node, may help a pod with claims or change its shape.
func (c *Cluster) Hopes(_ *Pod) (hopes Watch) {
	return hopes
}
