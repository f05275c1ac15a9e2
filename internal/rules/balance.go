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
			scoreBalance(nodes, points, cpu.Ledger.Stocks, memory.Ledger.Stocks, cpu.Held, memory.Held)
			return true
		}})
}

func scoreBalance(nodes []cluster.NodeID, points []int64, cpus, memories cluster.Stocks, addedCPU, addedMemory int64) {
	for i, id := range nodes {
		var gain int64
		if cpu, memory := cpus.At(id), memories.At(id); cpu.Allocatable > 0 && memory.Allocatable > 0 {
			gain = evenness(cpu.ShareWith(addedCPU), memory.ShareWith(addedMemory)) - evenness(cpu.Share, memory.Share)
		}
		points[i] = maxScore/2 + (maxScore/2+gain)/2
	}
}

// evenness runs from 50 to 100. It is in floating point because upstream's rounding is.
func evenness(a, b float64) int64 { return int64((1 - math.Abs(a-b)/2) * maxScore) }
