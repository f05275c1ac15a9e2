package plugins

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/tolerance"
	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// taintToleration refuses nodes with a NoSchedule or NoExecute taint that the pod does
// not tolerate, and favours those with the fewest such PreferNoSchedule taints.
//
// Upstream: pkg/scheduler/framework/plugins/tainttoleration.TaintToleration.Filter, pkg/scheduler/framework/plugins/tainttoleration.TaintToleration.countIntolerableTaintsPreferNoSchedule
func taintToleration(cc *framework.Compiler) {
	tolerations := cc.Shape.Tolerations
	var nodes cache.TaintedNodes
	framework.Assume(cc, func() int {
		nodes = cc.Cluster.NodesByTaints(tolerations)
		return len(nodes.Avoided)
	})
	cc.ToleratingTaints = nodes.Tolerated
	cc.AllowOnly(nodes.Tolerated, cause(TaintToleration, CodeUntoleratedTaint, "node(s) had untolerated taint(s)"),
		func(n *cache.Node, reason *framework.Reason) {
			explainTaints(reason, UntoleratedTaints(n.Object, tolerations.List))
		})
	scoreTaints(cc, nodes.Avoided)
}

func scoreTaints(cc *framework.Compiler, avoided []nodeset.Set) {
	soft := make(framework.WeightedSets, len(avoided))
	for i, set := range avoided {
		soft[i] = framework.WeightedSet{Nodes: set, Weight: 1}
		cc.AddTrait(TaintToleration, i, set)
	}
	cc.AddScorer(framework.Scorer{Rule: TaintToleration, Scope: framework.Shared,
		Score: func(nodes []nodeset.ID, _ framework.Feasible, points []int64) bool {
			soft.Sum(nodes, points)
			scaleToMax(points)
			for i := range points {
				points[i] = framework.MaxScore - points[i]
			}
			return true
		}})
}

// Tolerates reports whether one of the tolerations matches the taint, whatever its effect.
func Tolerates(tolerations []v1.Toleration, taint v1.Taint) bool {
	return tolerance.Of(tolerations).Tolerates(taint)
}

// UntoleratedTaints returns the node's taints that keep away a pod with these tolerations.
func UntoleratedTaints(node *v1.Node, tolerations []v1.Toleration) []v1.Taint {
	index := tolerance.Of(tolerations)
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint v1.Taint) bool { return !cache.Refuses(taint) || index.Tolerates(taint) })
}

// UntoleratedPreferNoSchedule returns the node's PreferNoSchedule taints that a pod with these tolerations does not tolerate.
func UntoleratedPreferNoSchedule(node *v1.Node, tolerations []v1.Toleration) []v1.Taint {
	index := tolerance.Of(tolerations)
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint v1.Taint) bool {
		return taint.Effect != v1.TaintEffectPreferNoSchedule || index.Tolerates(taint)
	})
}

func explainTaints(reason *framework.Reason, taints []v1.Taint) {
	texts := make([]string, len(taints))
	for i := range taints {
		texts[i] = taints[i].ToString()
	}
	reason.Taints, reason.Detail = taints, strings.Join(texts, ", ")
}
