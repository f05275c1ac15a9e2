package plugins

import (
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
)

// nodeDeclaredFeatures refuses nodes whose kubelet does not declare a feature that the pod uses.
//
// Upstream: pkg/scheduler/framework/plugins/nodedeclaredfeatures.NodeDeclaredFeatures.Filter
func nodeDeclaredFeatures(cc *framework.Compiler) {
	features := cc.Shape.Features
	if len(features) == 0 {
		return
	}
	allowed := cc.All
	for _, feature := range features {
		allowed = cc.Both(allowed, cc.NodesWithFeature(feature))
	}
	cc.AllowOnly(allowed, cause(NodeDeclaredFeatures, CodeMissingFeatures, "node(s) didn't match Pod's required features"), func(n *cache.Node, reason *framework.Reason) {
		reason.Features = slices.DeleteFunc(slices.Clone(features), func(feature string) bool {
			return slices.Contains(n.Object.Status.DeclaredFeatures, feature)
		})
		reason.Detail = "node does not declare " + strings.Join(reason.Features, ", ")
	})
}
