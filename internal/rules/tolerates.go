package rules

import v1 "k8s.io/api/core/v1"

// Tolerates reports whether one of the tolerations matches the taint, whatever its effect.
func Tolerates(tolerations []v1.Toleration, taint v1.Taint) bool {
	return tolerates(tolerations, taint)
}
