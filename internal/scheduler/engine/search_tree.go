package engine

import (
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// This file is the part of a search that goes down the nodeTree, by the bounds of the Local scorers.

// descend looks in a cell for the best of some nodes, which all have the same points from
// the Shared scorers. It always opens the cell with the best bound, until none can win.
func (a *attempt) descend(nodes nodeset.Selection, top *cell, points int64) {
	a.frontier = a.frontier[:0]
	a.reach(top, points)
	for len(a.frontier) > 0 {
		c := a.frontier[len(a.frontier)-1]
		a.frontier = a.frontier[:len(a.frontier)-1]
		if !a.mayWin(c.bound.plus(points)) {
			return
		}
		if c.bit == 0 {
			a.scan(c, nodes, points)
			continue
		}
		for _, half := range c.halves {
			if a.mayWin(half.first.plus(c.bound.score() + points)) {
				a.reach(half, points)
			}
		}
	}
}

// scan looks for the best of some nodes in a leaf. It bounds each, and scores the one with the best bound first:
// if that gets all that its bound allows, no other can beat it.
func (a *attempt) scan(leaf *cell, nodes nodeset.Selection, points int64) {
	a.effort += 2 + len(leaf.members)/16
	a.tree.opened(leaf)
	bounds, common := a.boundEach(leaf)
	common += points
	best := a.leader
	for i, bound := range bounds {
		if bound+common < best.score() {
			continue
		}
		if m := leaf.members[i].plus(bound + common); (m.beats(best) || best.node == none) && nodes.Has(m.node) {
			best = m
		}
	}
	if best != a.leader {
		a.single[0] = best.node
		a.consider(a.single[:], nil, points)
	}
	if a.leader == best && !a.keepsTies {
		return
	}
	a.took[leafScored]++
	a.nodes = a.nodes[:0]
	for i, m := range leaf.members {
		if m.node != best.node && a.mayWin(m.plus(bounds[i]+common)) && nodes.Has(m.node) {
			a.nodes = append(a.nodes, m.node)
		}
	}
	a.consider(a.nodes, nil, points)
}

// boundEach bounds the Local points of each node in a leaf, by a number of its own and one that all have in common.
func (a *attempt) boundEach(leaf *cell) (own []int64, common int64) {
	a.bounds = zeroed(a.bounds, len(leaf.members))
	for _, s := range a.localScorers {
		if s.Bounds == nil || !s.Bounds.OfEach(&leaf.usage, leaf.shares, s.Weight, a.bounds) {
			common += mostPoints(s, &leaf.usage)
		}
	}
	return a.bounds, common
}

// reach puts a cell in its place in the frontier, unless none of its nodes can win.
//
// A cell in which the last search had to scan a leaf is very likely to be opened again, so its halves are reached at once.
func (a *attempt) reach(c *cell, points int64) {
	if c.bit != 0 && c.scannedIn+1 >= a.tree.searches {
		a.took[cellOpenedAgain]++
		a.reach(c.halves[0], points)
		a.reach(c.halves[1], points)
		return
	}
	bound := a.bound(c)
	if !a.mayWin(bound.plus(points)) {
		a.took[cellPassedOver]++
		return
	}
	a.frontier = append(a.frontier, c)
	i := len(a.frontier) - 1
	for ; i > 0 && a.frontier[i-1].bound.beats(bound); i-- {
		a.frontier[i] = a.frontier[i-1]
	}
	a.frontier[i] = c
}

// bound returns a member that is as good as any node in a cell can be by its Local points.
func (a *attempt) bound(c *cell) member {
	if c.boundIn != a.tree.searches {
		c.bound, c.boundIn = c.first, a.tree.searches
		for _, s := range a.localScorers {
			c.bound = c.bound.plus(mostPoints(s, &c.usage))
		}
		a.effort++
	}
	return c.bound
}

func mostPoints(s *framework.Scorer, usage *framework.Usage) int64 {
	if s.Bounds == nil {
		return s.Weight * framework.MaxScore
	}
	return s.Weight * max(s.Bounds.OfAll(usage), 0)
}
