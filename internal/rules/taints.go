package rules

import (
	"slices"
	"sort"
	"strings"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-sched/berth/internal/cluster"
)

// taints refuses nodes with a NoSchedule or NoExecute taint that the pod does
// not tolerate, and favours those with the fewest such PreferNoSchedule taints.
func taints(cc *compiler) {
	tolerations := cc.shape.Tolerations
	var barred []cluster.NodeID
	var dislikes weightedSets // set i holds the nodes with more than i such taints
	for taint, nodes := range cc.cluster.NodesByTaint() {
		switch {
		case bars(taint, tolerations):
			barred = append(barred, nodes...)
		case repels(taint, tolerations):
			for _, id := range nodes {
				i := sort.Search(len(dislikes), func(i int) bool { return !dislikes[i].nodes.Has(id) })
				if i == len(dislikes) {
					dislikes = append(dislikes, weightedSet{cc.cluster.NoNodes(), 1})
				}
				dislikes[i].nodes.Add(id)
			}
		}
	}
	if len(barred) > 0 {
		cc.tolerated = cc.cluster.AllNodes().Clone()
		cc.tolerated.Remove(barred...)
		cc.allowOnly(cc.tolerated, TaintToleration, "node(s) had untolerated taint(s)",
			func(n *cluster.Node) string { return barringTaints(n.Object, tolerations) })
	}
	scoreTaints(cc, dislikes)
}

func scoreTaints(cc *compiler, dislikes weightedSets) {
	for i, set := range dislikes {
		cc.setTrait(TaintToleration, i, set.nodes)
	}
	cc.scorer(Scorer{Rule: TaintToleration, Scope: Shared,
		Score: func(nodes []cluster.NodeID, _ []int32, points []int64) bool {
			dislikes.sum(nodes, points)
			scaleToMax(points)
			for i := range points {
				points[i] = maxScore - points[i]
			}
			return true
		}})
}

func bars(taint v1.Taint, tolerations []v1.Toleration) bool {
	hard := taint.Effect == v1.TaintEffectNoSchedule || taint.Effect == v1.TaintEffectNoExecute
	return hard && !tolerates(tolerations, taint)
}

func repels(taint v1.Taint, tolerations []v1.Toleration) bool {
	return taint.Effect == v1.TaintEffectPreferNoSchedule && !tolerates(tolerations, taint)
}

func tolerates(tolerations []v1.Toleration, taint v1.Taint) bool {
	const comparisonOperators = false // Gt and Lt are behind a feature gate that is off by default
	return corev1helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, &taint, comparisonOperators)
}

// Barring returns the node's taints that keep away a pod with these tolerations.
func Barring(node *v1.Node, tolerations []v1.Toleration) []v1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint v1.Taint) bool { return !bars(taint, tolerations) })
}

func barringTaints(node *v1.Node, tolerations []v1.Toleration) string {
	var texts []string
	for _, taint := range Barring(node, tolerations) {
		texts = append(texts, taint.ToString())
	}
	return strings.Join(texts, ", ")
}
