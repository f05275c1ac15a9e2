package engine

import (
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// This file runs filters on sets of nodes. Its sets are from the search's pool.

// feasible returns the nodes that pass every filter.
func (a *attempt) feasible() nodeset.Set {
	feasible := a.sets.Select(a.program.StaticFeasible)
	for i := range a.program.Filters {
		if f := &a.program.Filters[i]; f.Scope != framework.Fixed {
			a.removeRefused(f, feasible)
		}
	}
	if a.cluster.HasNominatedPods() {
		a.nodes = feasible.AppendShared(a.nodes[:0], a.cluster.NominatedNodes())
		a.effort += len(a.nodes)
		for _, id := range a.nodes {
			feasible.SetTo(id, !a.refusedWithNominated(framework.Local, id) && !a.refusedWithNominated(framework.Shared, id))
		}
	}
	return feasible
}

// removeRefused removes the nodes that fail a filter, from some that pass the Fixed ones.
func (a *attempt) removeRefused(f *framework.Filter, nodes nodeset.Set) {
	if p, ok := f.Predicate.(framework.SetPredicate); ok {
		nodes.Subtract(p.Refused())
		return
	}
	if f.Scope == framework.Shared {
		a.removeByVerdict(f, nodes, true)
		return
	}
	defer a.sets.TakeBack(a.sets.Lent())
	refused := a.sets.Empty()
	f.MayFail(refused)
	refused.Intersect(nodes)
	a.removeByVerdict(f, refused, false)
	nodes.Subtract(refused)
}

// keepRefused removes the nodes that pass a filter, without their nominated pods.
func (a *attempt) keepRefused(f *framework.Filter, nodes nodeset.Set) {
	if f.Scope == framework.Fixed {
		nodes.Subtract(f.Allowed)
	} else if p, ok := f.Predicate.(framework.SetPredicate); ok {
		nodes.Intersect(p.Refused())
	} else {
		a.removeByVerdict(f, nodes, false)
	}
}

// removeByVerdict asks a filter about some nodes, and removes either those that it refuses or those that it does not.
func (a *attempt) removeByVerdict(f *framework.Filter, nodes nodeset.Set, refused bool) {
	defer a.sets.TakeBack(a.sets.Lent())
	var pieces []nodeset.Selection
	if f.Scope == framework.Shared {
		a.nodes, pieces = a.representatives(nodes, nodes.Len(), f.Traits)
	} else {
		a.nodes = nodes.AppendTo(a.nodes[:0])
		a.effort += len(a.nodes) / 2
	}
	a.refused = zeroed(a.refused, len(a.nodes))
	f.Filter(a.nodes, a.refused)
	for i, id := range a.nodes {
		switch {
		case a.refused[i] != refused:
		case pieces != nil:
			lent := a.sets.Lent()
			nodes.Subtract(a.sets.Select(pieces[i]))
			a.sets.TakeBack(lent)
		default:
			nodes.Remove(id)
		}
	}
}

// representatives divides a set of some size into pieces of nodes with equal traits, and returns them with one node
// of each. Where that would cost more than asking about every node, it returns all nodes and no pieces.
func (a *attempt) representatives(set nodeset.Set, size int, traits []framework.Trait) (nodes []nodeset.ID, pieces []nodeset.Selection) {
	lent := a.sets.Lent()
	if divided := a.divide(set, size, traits); divided {
		a.took[askedByTraits]++
		return a.nodes, a.pieces
	}
	a.took[askedNodeByNode]++
	a.effort += size / 2
	a.sets.TakeBack(lent)
	a.nodes = set.AppendTo(a.nodes[:0])
	return a.nodes, nil
}

// divide fills pieces and nodes, or gives up once it has spent what it could save.
func (a *attempt) divide(set nodeset.Set, size int, traits []framework.Trait) bool {
	// Finding out that a piece is empty costs about as much as asking about one node, and one more for every thousand in the cluster.
	probeCost := 1 + a.cluster.IDLimit()/1000
	budget := size - probeCost*len(traits)
	if budget <= 0 {
		return false
	}
	a.pieces, a.nodes = append(a.pieces[:0], a.sets.Narrow(nil, nodeset.In(set))), append(a.nodes[:0], set.First())
	for i := range traits {
		if counts := traits[i].Counts; counts != nil && counts.KeepsLevels() {
			a.took[levelsReused]++
		}
		a.cases = traits[i].AppendCases(a.cases[:0], &a.sets, a.cluster.NodeCount())
		probes := len(a.pieces) * (len(a.cases) - 1)
		budget -= probeCost * probes
		if budget < 0 {
			return false
		}
		a.effort += probes
		for piece := range a.pieces {
			a.split(piece, a.cases)
		}
	}
	return true
}

// split makes a piece of each case that has some of a piece's nodes. The case of its representative takes its place.
func (a *attempt) split(piece int, cases []nodeset.Selection) {
	whole, pieces := a.pieces[piece], len(a.pieces)
	own := slices.IndexFunc(cases, func(c nodeset.Selection) bool { return c.Has(a.nodes[piece]) })
	for i, c := range cases {
		if i == own {
			continue
		}
		nodes := a.sets.Narrow(whole, c...)
		if first, found := nodes.First(); found {
			a.pieces, a.nodes = append(a.pieces, nodes), append(a.nodes, first)
		}
	}
	if len(a.pieces) > pieces {
		a.pieces[piece] = a.sets.Narrow(whole, cases[own]...)
	}
}
