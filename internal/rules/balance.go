package rules

import (
	"math"

	"github.com/berth-sched/berth/internal/cluster"
)

// balance favours nodes whose use of CPU and of memory the pod would bring
// closer together. Leaving the balance as it is scores 75.
func balance(cc *compiler) {
	cpu, memory := cc.shape.CPU(), cc.shape.Memory()
	if cpu.Held == 0 && memory.Held == 0 {
		return
	}
	cc.scorer(Scorer{Rule: NodeResourcesBalancedAllocation, Weight: 1, Scope: Local,
		Score: func(nodes []cluster.NodeID, _ []int32, points []int64) bool {
			for i, id := range nodes {
				c, m := cpu.Ledger.At(id), memory.Ledger.At(id)
				var gain int64
				if c.Allocatable > 0 && m.Allocatable > 0 {
					gain = evenness(usedShare(c, cpu.Held), usedShare(m, memory.Held)) - evenness(usedShare(c, 0), usedShare(m, 0))
				}
				points[i] = maxScore/2 + (maxScore/2+gain)/2
			}
			return true
		}})
}

// evenness runs from 50 to 100. It is in floating point because upstream's rounding is.
func evenness(a, b float64) int64 { return int64((1 - math.Abs(a-b)/2) * maxScore) }

func usedShare(s cluster.Stock, added int64) float64 {
	return float64(min(s.Requested, s.Allocatable-added)+added) / float64(s.Allocatable)
}
