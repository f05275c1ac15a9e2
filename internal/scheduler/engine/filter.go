package engine

import (
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A pod must pass the filters both with a node's nominated pods of its own
// priority or more, and without them, since they may never be bound.

// addNominatedPods adds those pods to a node, or with a negative sign removes
// them again. It reports whether there are any.
//
// Upstream: pkg/scheduler/framework/runtime.frameworkImpl.RunFilterPluginsWithNominatedPods
func (a *attempt) addNominatedPods(id nodeset.ID, sign int32) (found bool) {
	for _, nominated := range a.cluster.Node(id).NominatedPods {
		if (nominated != a.pod || a.anonymous) && nominated.Spec.Priority >= a.pod.Spec.Priority {
			a.program.AddPod(nominated, id, sign)
			found = true
		}
	}
	return found
}

func (a *attempt) hasNominatedPods(id nodeset.ID) bool {
	return a.cluster.HasNominatedPods() && a.cluster.NominatedNodes().Has(id)
}

// fits reports whether the pod passes every filter on a node, with whatever pods have been added or removed.
func (a *attempt) fits(id nodeset.ID) bool {
	return (!a.hasNominatedPods(id) || a.passesWithNominated(id)) && a.passes(id)
}

// passesWithNominated is true without running a filter if none of the node's nominated pods counts.
func (a *attempt) passesWithNominated(id nodeset.ID) bool {
	added := a.addNominatedPods(id, +1)
	if !added {
		return true
	}
	passes := a.passes(id)
	a.addNominatedPods(id, -1)
	return passes
}

func (a *attempt) passes(id nodeset.ID) bool {
	for i := range a.program.Filters {
		if f := &a.program.Filters[i]; a.refuses(f, id) && (a.member == nil || !slices.Contains(a.member.skipped, f.Rule)) {
			return false
		}
	}
	return true
}

func (a *attempt) refuses(f *framework.Filter, id nodeset.ID) bool {
	if f.Scope == framework.Fixed {
		return !f.Allowed.Has(id)
	}
	a.single[0], a.singleRefused[0] = id, false
	f.Filter(a.single[:], a.singleRefused[:])
	return a.singleRefused[0]
}

// refuseInScope returns, for each node, whether a filter of one scope refuses it.
func (a *attempt) refuseInScope(scope framework.Scope, nodes []nodeset.ID) []bool {
	a.refused = zeroed(a.refused, len(nodes))
	for i := range a.program.Filters {
		if f := &a.program.Filters[i]; f.Scope == scope {
			f.Filter(nodes, a.refused)
		}
	}
	if a.cluster.HasNominatedPods() {
		for i, id := range nodes {
			if !a.refused[i] && a.hasNominatedPods(id) {
				a.refused[i] = a.refusedWithNominated(scope, id)
			}
		}
	}
	return a.refused
}

func (a *attempt) refusedWithNominated(scope framework.Scope, id nodeset.ID) bool {
	a.addNominatedPods(id, +1)
	defer a.addNominatedPods(id, -1)
	for i := range a.program.Filters {
		if f := &a.program.Filters[i]; f.Scope == scope && a.refuses(f, id) {
			return true
		}
	}
	return false
}

// hasRoom reports whether a node passes the Local filters, with whatever pods have been added or removed.
func (a *attempt) hasRoom(id nodeset.ID) bool { return !a.refusedWithNominated(framework.Local, id) }
