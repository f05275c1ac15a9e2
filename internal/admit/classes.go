package admit

import v1 "k8s.io/api/core/v1"

// Priority returns the value of a PriorityClass, stored or built in.
func (a *Admitter) Priority(class string) (int32, bool) {
	spec := v1.PodSpec{PriorityClassName: class}
	if err := a.priorities.resolve(&spec); err != nil {
		return 0, false
	}
	return *spec.Priority, true
}
