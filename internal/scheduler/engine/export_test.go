package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/framework"
)

// LimitShapes lets a test reach cache eviction with few shapes.
func (e *Engine) LimitShapes(limit int) {
	e.shapes.recent.limit, e.shapes.tabled.limit = 2*limit, limit
}

// AllPaths adds to Paths those that are taken between decisions.
func (e *Engine) AllPaths() map[string]int {
	counts, took := e.Paths(), &e.work.took
	counts["freed nodes skipped after a rollback"] = took[freedNodesSkipped]
	counts["replica copied"] = took[replicaCopied]
	return counts
}

// Compiled returns a pod's program, to be compared with a later one.
func (e *Engine) Compiled(pod *v1.Pod) *framework.Program { return e.ProgramOf(pod).program }

// Traits returns the number of traits in a pod's program.
func (e *Engine) Traits(pod *v1.Pod) int { return len(e.ProgramOf(pod).program.Traits) }

// HoldsRoom reports whether room is held for any gang.
func (e *Engine) HoldsRoom() bool { return slices.ContainsFunc(e.groups.holders, (*podGroup).holds) }

// Evicts reports whether there is a preemption with a victim that is not terminating already.
func (p *Preemption) Evicts() bool { return p.evicts() }
