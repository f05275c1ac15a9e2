package plugins

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
)

// nodeUnschedulable keeps pods off nodes that are marked unschedulable. A pod that tolerates
// the taint for that mark is exempt, whether or not the node has that taint.
//
// Upstream: pkg/scheduler/framework/plugins/nodeunschedulable.NodeUnschedulable.Filter
func nodeUnschedulable(cc *framework.Compiler) {
	if cc.Shape.Tolerations.Tolerates(v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}) {
		return
	}
	cc.AllowOnly(cc.Cluster.UncordonedNodes(), cause(NodeUnschedulable, CodeNodeUnschedulable, "node(s) were unschedulable"),
		func(_ *cache.Node, reason *framework.Reason) { reason.Detail = "the node is cordoned" })
}
