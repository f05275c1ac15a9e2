package admission

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// criticalScope is the scope that GKE lists under limitedResources in the configuration of the ResourceQuota plugin.
var criticalScope = v1.ScopedResourceSelectorRequirement{
	ScopeName: v1.ResourceQuotaScopePriorityClass, Operator: v1.ScopeSelectorOpIn, Values: []string{"system-node-critical", "system-cluster-critical"},
}

// checkCriticalPod refuses a pod of a system class unless a ResourceQuota of its namespace selects it by that class.
//
// Upstream: pkg/quota/v1/evaluator/core.podEvaluator.UncoveredQuotaScopes
func (a *Admitter) checkCriticalPod(pod *v1.Pod) error {
	// The platform itself keeps such a quota in kube-system.
	if !meetsScope(pod, criticalScope) || !a.Enabled(CriticalPodQuota) || pod.Namespace == metav1.NamespaceSystem {
		return nil
	}
	ns := a.namespace(pod.Namespace)
	for _, q := range ns.quotas {
		if selectsByClass(&q.Spec, pod) {
			return nil
		}
	}
	if !a.options.Server.Lists(kube.KindResourceQuota) && ns.hasCriticalPod() {
		return nil // the quota that admitted it is not in the input
	}
	return &Error{
		Code: MissingQuota, Name: pod.Spec.PriorityClassName,
		err: fmt.Errorf("insufficient quota to match these scopes: [{%s %s %v}]", criticalScope.ScopeName, criticalScope.Operator, criticalScope.Values),
	}
}

func selectsByClass(quota *v1.ResourceQuotaSpec, pod *v1.Pod) bool {
	return slices.Contains(quota.Scopes, v1.ResourceQuotaScopePriorityClass) ||
		quota.ScopeSelector != nil && slices.ContainsFunc(quota.ScopeSelector.MatchExpressions, func(scope v1.ScopedResourceSelectorRequirement) bool {
			return scope.ScopeName == v1.ResourceQuotaScopePriorityClass && meetsScope(pod, scope)
		})
}

func (ns *namespace) hasCriticalPod() bool {
	ns.indexPods()
	for _, obj := range ns.objects {
		if pod, ok := obj.(*v1.Pod); ok && meetsScope(pod, criticalScope) {
			return true
		}
	}
	return false
}
