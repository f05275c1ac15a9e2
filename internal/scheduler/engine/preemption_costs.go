package engine

import (
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A preemptionCosts caches what it would cost a shape to preempt on each node.
//
// An estimate holds until its node changes. All of them are dropped when a budget
// changes, or anything that the shape's Shared filters read.
type preemptionCosts struct {
	estimates []estimate // by node

	cursor                      nodeset.Cursor
	budgetVersion, sharedDigest uint64
	current                     bool
}

type estimate struct {
	cost
	kind estimateKind
	gain int32 // only for a member of a group: how many like it the victims make room for
}

type estimateKind uint8

const (
	unestimated estimateKind = iota
	atLeast                  // the victims were not worked out, but cannot cost less
	exact
	impossible
)

// A cost orders preemptions, by its fields from first to last.
type cost struct {
	violations int32
	highest    int32 // priority among the victims
	sum        int64 // of their priorities, each raised to be positive so that more victims cost more
	victims    int32
	started    int64 // when the first of those with the highest priority did: later costs less
}

// costOf takes victims with the most important first.
func costOf(victims []*cache.Pod, violations int) cost {
	c := cost{violations: int32(violations), highest: victims[0].Spec.Priority, victims: int32(len(victims)), started: victims[0].Started}
	highest := c.highest
	for _, victim := range victims {
		priority := victim.Spec.Priority
		c.sum += int64(priority) - math.MinInt32
		if priority > highest || priority == highest && victim.Started < c.started {
			highest, c.started = priority, victim.Started // the members of groups come first, whenever they started
		}
	}
	return c
}

// less reports whether c is the cheaper, or else ifEqual if they cost the same.
//
// Upstream: pkg/scheduler/framework/preemption.pickOneNodeForPreemption
func (c *cost) less(other *cost, ifEqual bool) bool {
	switch {
	case c.violations != other.violations:
		return c.violations < other.violations
	case c.highest != other.highest:
		return c.highest < other.highest
	case c.sum != other.sum:
		return c.sum < other.sum
	case c.victims != other.victims:
		return c.victims < other.victims
	case c.started != other.started:
		return c.started > other.started
	}
	return ifEqual
}

// cheapestPreemption returns the one of the given nodes on which preempting costs least. Ties go by name.
func (a *attempt) cheapestPreemption(nodes []nodeset.ID) (best nodeset.ID, found bool) {
	if len(nodes) == 0 {
		return 0, false
	}
	if len(nodes) == 1 {
		victims, _ := a.victimsOn(nodes[0])
		return nodes[0], len(victims) > 0
	}
	estimates, ranks := a.currentCosts(&a.shapes.tablesOf(a.shape).preemptionCosts), a.cluster.NameRanks()
	// The pod's own nomination counts for every other pod of its shape, so that node's estimate cannot be shared.
	if n := a.pod.Nominated; n != nil && n.Exists() {
		estimates[n.ID].kind = unestimated
		defer func() { estimates[n.ID].kind = unestimated }()
	}
	var least *cost
	// Victims are worked out only where the bound beats the best so far. That is seldom, unless each node is cheaper
	// than the last. So the nodes that joined last come first, as their pods are younger and cost less.
	for _, id := range slices.Backward(nodes) {
		e := &estimates[id]
		if e.kind == unestimated {
			*e = a.lowerBound(id)
		}
		for e.kind != impossible && (least == nil || e.less(least, ranks[id] < ranks[best])) {
			if e.kind == exact {
				best, least = id, &e.cost
				break
			}
			*e = a.exactCost(id)
		}
	}
	return best, least != nil
}

// lowerBound is the cost of evicting only a node's least important pod.
func (a *attempt) lowerBound(id nodeset.ID) estimate {
	pods := a.cluster.Node(id).Pods()
	if len(pods) == 0 || pods[len(pods)-1].Priority >= a.preemptsBelow {
		return estimate{kind: impossible}
	}
	if len(a.groups.byKey) > 0 && slices.ContainsFunc(pods, func(p *cache.Pod) bool { return p.Member }) {
		return estimate{cost: cost{highest: math.MinInt32}, kind: atLeast} // a more important member may cost less
	}
	return estimate{cost: costOf(pods[len(pods)-1:], 0), kind: atLeast}
}

func (a *attempt) exactCost(id nodeset.ID) estimate {
	victims, violations := a.victimsOn(id)
	if len(victims) == 0 {
		return estimate{kind: impossible}
	}
	return estimate{cost: costOf(victims, violations), kind: exact}
}

// currentCosts returns the estimates of one of the shape's tables, less those that are out of date.
func (a *attempt) currentCosts(s *preemptionCosts) []estimate {
	a.groups.reportChangedUnits(a.cluster)
	budgetVersion, sharedDigest := a.cluster.BudgetVersion(), a.program.SharedDigest()
	var known bool
	if s.current && s.budgetVersion == budgetVersion && s.sharedDigest == sharedDigest && len(s.estimates) == a.cluster.IDLimit() {
		a.changed, known = a.cluster.ChangedNodes.Since(s.cursor, a.changed[:0])
	}
	if known {
		a.took[costsReused]++
		for _, id := range a.changed {
			s.estimates[id].kind = unestimated
		}
	} else {
		s.estimates = zeroed(s.estimates, a.cluster.IDLimit())
	}
	s.cursor, s.budgetVersion, s.sharedDigest, s.current = a.cluster.ChangedNodes.End(), budgetVersion, sharedDigest, true
	return s.estimates
}
