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
			cpus, memories := cpu.Ledger.Stocks, memory.Ledger.Stocks
			for i, id := range nodes {
				c, m := cpus.At(id), memories.At(id)
				points[i] = balanceScore(evenness(c, m, 0, 0), evenness(c, m, cpu.Held, memory.Held))
			}
			return true
		},
		Ceiling: func(nodes []cluster.NodeID, points []int64) {
			for i, id := range nodes {
				points[i] = balanceScore(evenness(cpu.Ledger.Stocks.At(id), memory.Ledger.Stocks.At(id), 0, 0), maxScore)
			}
		}})
}

func balanceScore(before, after int64) int64 { return maxScore/2 + (maxScore/2+after-before)/2 }

// evenness runs from 50 to 100. It is in floating point because upstream's rounding is.
func evenness(cpu, memory cluster.Stock, addedCPU, addedMemory int64) int64 {
	if cpu.Allocatable == 0 || memory.Allocatable == 0 {
		return maxScore
	}
	return int64((1 - math.Abs(usedShare(cpu, addedCPU)-usedShare(memory, addedMemory))/2) * maxScore)
}

func usedShare(s cluster.Stock, added int64) float64 {
	return float64(min(s.Requested, s.Allocatable-added)+added) / float64(s.Allocatable)
}
