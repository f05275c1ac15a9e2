package eviction

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Scale finds the workload that sets the number of pods like this one, which
// has a controller: for a Deployment's pod it is the Deployment, not the
// ReplicaSet. It reports false if that is gone or has no replicas, as a Job or
// a DaemonSet has none.
type Scale func(pod *v1.Pod) (workload types.UID, replicas int32, ok bool)

// Selector returns the budget's selector, for matching many pods of its
// namespace. An empty one selects every pod; a missing or invalid one, none.
func Selector(budget *policyv1.PodDisruptionBudget) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// Covers reports whether the budget selects the pod.
func Covers(budget *policyv1.PodDisruptionBudget, pod *v1.Pod) bool {
	return budget.Namespace == pod.Namespace && Selector(budget).Matches(labels.Set(pod.Labels))
}

// BudgetStatus returns the status that the disruption controller gives a budget
// that covers exactly these pods, finished and terminating ones included. Where
// the expected number cannot be known, no disruption is allowed, and the
// status's one condition says why.
func BudgetStatus(budget *policyv1.PodDisruptionBudget, pods []*v1.Pod, scale Scale) policyv1.PodDisruptionBudgetStatus {
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation}
	expected, desired, err := expectations(&budget.Spec, pods, scale)
	if err != nil {
		status.Conditions = []metav1.Condition{{
			Type:    policyv1.DisruptionAllowedCondition,
			Status:  metav1.ConditionFalse,
			Reason:  policyv1.SyncFailedReason,
			Message: err.Error(),
		}}
		return status
	}
	status.ExpectedPods, status.DesiredHealthy = int32(expected), int32(desired)
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && Ready(pod) {
			status.CurrentHealthy++
		}
	}
	if expected > 0 {
		status.DisruptionsAllowed = max(0, status.CurrentHealthy-status.DesiredHealthy)
	}
	return status
}

// expectations returns how many pods there should be, and how many of them must
// stay healthy. Percentages round up, for either field.
func expectations(spec *policyv1.PodDisruptionBudgetSpec, pods []*v1.Pod, scale Scale) (expected, desired int, err error) {
	switch {
	case spec.MinAvailable == nil && spec.MaxUnavailable == nil:
		return 0, 0, nil
	case spec.MaxUnavailable == nil && spec.MinAvailable.Type == intstr.Int:
		return len(pods), spec.MinAvailable.IntValue(), nil
	}
	if expected, err = totalReplicas(pods, scale); err != nil {
		return 0, 0, err
	}
	if spec.MaxUnavailable == nil {
		desired, err = intstr.GetScaledValueFromIntOrPercent(spec.MinAvailable, expected, true)
		return expected, desired, err
	}
	spare, err := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnavailable, expected, true)
	return expected, max(0, expected-spare), err
}

// totalReplicas adds up the replicas of the pods' workloads. Pods without a controller add nothing.
func totalReplicas(pods []*v1.Pod, scale Scale) (int, error) {
	total := 0
	counted := map[types.UID]bool{}
	for _, pod := range pods {
		if metav1.GetControllerOfNoCopy(pod) == nil {
			continue
		}
		workload, replicas, ok := scale(pod)
		if !ok {
			return 0, fmt.Errorf("found no controllers for pod %q", pod.Name)
		}
		if !counted[workload] {
			counted[workload] = true
			total += int(replicas)
		}
	}
	return total, nil
}
