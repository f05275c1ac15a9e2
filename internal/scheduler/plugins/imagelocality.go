package plugins

import (
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// Below leastBytes of images already there, a node gains nothing; at mostBytes
// for each image it gains all that it can.
const (
	leastBytes = 23 << 20
	mostBytes  = 1000 << 20
)

// imageLocality favours nodes that hold the pod's images. An image counts for
// less the fewer nodes have it, or all pods would crowd onto the first to pull it.
//
// Upstream: pkg/scheduler/framework/plugins/imagelocality.calculatePriority, pkg/scheduler/framework/plugins/imagelocality.scaledImageScore
func imageLocality(cc *framework.Compiler) {
	names := cc.Shape.Images
	present, most := make(framework.WeightedSets, len(names)), mostBytes*int64(max(len(names), 1))
	// The images of a small workload are on so few nodes that they earn none of them a point.
	earnsNothing := func() bool {
		var total int64
		for i, name := range names {
			nodes, size := cc.Cluster.NodesWithImage(name)
			share := float64(nodes.Len()) / float64(max(cc.Cluster.NodeCount(), 1))
			present[i].Weight = int64(min(float64(size)*share, float64(most)))
			total += max(present[i].Weight, 0)
		}
		return total <= leastBytes
	}
	var scored framework.WeightedSets
	if !framework.Assume(cc, earnsNothing) {
		scored = present
		for i, name := range names {
			present[i].Nodes = cc.SetOf(func() *nodeset.Group {
				nodes, _ := cc.Cluster.NodesWithImage(name)
				return nodes
			})
			// The weight changes with the number of nodes, so the trait is the set alone.
			cc.AddTrait(ImageLocality, i, present[i].Nodes)
		}
	}
	cc.AddScorer(framework.Scorer{Rule: ImageLocality, Scope: framework.Shared,
		Score: func(nodes []nodeset.ID, _ framework.Feasible, points []int64) bool {
			scored.Sum(nodes, points)
			for i, bytes := range points {
				points[i] = 0
				if bytes > leastBytes {
					points[i] = framework.MaxScore * (min(bytes, most) - leastBytes) / (most - leastBytes)
				}
			}
			return true
		}})
}
