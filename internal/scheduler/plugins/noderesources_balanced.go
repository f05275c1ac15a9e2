package plugins

import (
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// balancedAllocation favours nodes whose use of CPU and of memory, or of the profile's
// resources, the pod would bring closer together. Leaving the balance as it is scores 75.
//
// Upstream: pkg/scheduler/framework/plugins/noderesources.balancedResourceScorer
func balancedAllocation(cc *framework.Compiler) {
	b := &balanceScorer{resources: make([]scoredResource, 0, len(cc.Profile.Balanced))}
	for _, name := range cc.Profile.Balanced {
		if res, scored := scoredResourceOf(cc, name, func(r cache.Request) int64 { return r.Allocated }); scored {
			b.resources = append(b.resources, res)
		}
	}
	if slices.ContainsFunc(b.resources, func(res scoredResource) bool { return res.added > 0 }) {
		addResourceScorer(cc, framework.Scorer{Rule: NodeResourcesBalancedAllocation, Score: b.score, Bounds: b}, b.resources)
	} else {
		cc.SkipScore(NodeResourcesBalancedAllocation)
	}
}

type balanceScorer struct{ resources []scoredResource }

func (b *balanceScorer) score(nodes []nodeset.ID, _ framework.Feasible, points []int64) bool {
	before, after := make([]float64, 0, 8), make([]float64, 0, 8) // the used share of each resource
	for i, id := range nodes {
		before, after = before[:0], after[:0]
		for j := range b.resources {
			res := &b.resources[j]
			s := res.column.Nodes.At(id)
			if s.Allocatable == 0 && res.devices != nil {
				s = res.devices(id)
			}
			if s.Allocatable > 0 {
				before, after = append(before, usedShare(s, 0)), append(after, usedShare(s, res.added))
			}
		}
		points[i] = balanceScore(evenness(after) - evenness(before))
	}
	return true
}

func usedShare(s cache.NodeResource, added int64) float64 {
	return float64(min(s.Requested, s.Allocatable-added)+added) / float64(s.Allocatable)
}

// balanceScore is the score for a rise in evenness.
func balanceScore(gain int64) int64 { return framework.MaxScore/2 + (framework.MaxScore/2+gain)>>1 }

// evenness runs from 50 to 100. It is in floating point to round as upstream does.
func evenness(shares []float64) int64 {
	if len(shares) == 2 {
		return pairEvenness(math.Abs(shares[0] - shares[1]))
	}
	return int64((1 - deviation(shares)) * framework.MaxScore)
}

func pairEvenness(gap float64) int64 { return int64((1 - gap/2) * framework.MaxScore) }

func deviation(shares []float64) float64 {
	count := float64(max(len(shares), 1))
	var sum, squares float64
	for _, share := range shares {
		sum += share
	}
	for _, share := range shares {
		squares += (share - sum/count) * (share - sum/count)
	}
	return math.Sqrt(squares / count)
}
