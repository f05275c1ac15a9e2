package engine

import v1 "k8s.io/api/core/v1"

// ShapeOf returns a key that pods share if the rules are compiled alike for them, as a workload's
// replicas do. They may still differ in the node that they name, and in their claims.
func (e *Engine) ShapeOf(pod *v1.Pod) string {
	s := e.subject(pod)
	defer e.dismiss(s)
	return string(e.cluster.ShapeKey(s.pod))
}
