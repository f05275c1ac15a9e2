package engine

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A search finds a shape's best node with nothing kept from its last decision,
// for shapes that are new or that take turns with many others.
//
// The filters cut down a set of nodes, 64 at a step (filtersets.go). Each Shared scorer
// then rates that set, part by part. The search goes through the combinations of their
// parts, the best first, and within each down a nodeTree. It passes over whatever cannot
// beat the best node so far, and so commonly bounds a few hundred nodes and scores about ten.
type search struct {
	sets         nodeset.Pool
	trees        []*nodeTree
	tree         *nodeTree // the one in use, if any
	frontier     []*cell   // the cells that are yet to be opened, the best last
	localScorers []*framework.Scorer

	ratings []rating
	parts   []part              // of all ratings
	pieces  []nodeset.Selection // what divide returned
	cases   []nodeset.Selection // scratch
	bounds  []int64             // scratch

	leader    member   // the best node so far
	keepsTies bool     // every node with the leader's score is wanted
	tied      []member // those nodes
	effort    int      // what the search has cost, in nodes scored or the like
}

// A rating is what one Shared scorer gives the nodes that fit, if that is not the same for all.
type rating struct {
	parts []part // by points, the most first
	later int64  // the most that a node can get from the ratings after this one
}

// A part is some nodes that get the same points.
type part struct {
	masks  nodeset.Selection // that tell them from the other nodes that fit
	points int64
}

// bestBySearch returns the best node and how many fit. With keepTies, it lists all that have the best score in tied.
func (a *attempt) bestBySearch(keepTies bool) (best nodeset.ID, fitting int) {
	a.took[searched]++
	a.sets.Reset(a.cluster.IDLimit())
	a.leader, a.keepsTies, a.tied, a.effort = member{node: none}, keepTies, a.tied[:0], 0
	feasible := a.feasible()
	fitting = feasible.Len()
	if fitting == 0 {
		return 0, 0
	}
	a.rate(feasible, fitting)
	nodes := a.sets.Narrow(nil, nodeset.In(feasible))
	a.tree = nil
	if !a.few(fitting) {
		a.tree = a.currentTree(fitting)
	}
	if a.tree == nil {
		a.considerAll(nodes, a.ratings, 0)
	} else {
		a.explore(nodes, a.tree.root, a.ratings, 0)
	}
	return a.leader.node, fitting
}

// few reports whether it costs less to score so many nodes than to look for them in the tree.
func (a *attempt) few(nodes int) bool { return nodes <= a.fewLimit() }

func (a *attempt) fewLimit() int { return int(math.Sqrt(float64(a.cluster.NodeCount()))) }

// rate fills the ratings, and lists the Local scorers.
func (a *attempt) rate(feasible nodeset.Set, size int) {
	a.ratings, a.parts, a.localScorers = a.ratings[:0], a.parts[:0], a.localScorers[:0]
	for i := range a.program.Scorers {
		switch s := &a.program.Scorers[i]; {
		case s.Scope == framework.Local:
			a.localScorers = append(a.localScorers, s)
		case len(s.Traits) > 0:
			a.addRating(s, feasible, size)
		}
	}
	for i := len(a.ratings) - 1; i > 0; i-- {
		a.ratings[i-1].later = a.ratings[i].later + a.ratings[i].parts[0].points
	}
}

func (a *attempt) addRating(s *framework.Scorer, feasible nodeset.Set, size int) {
	nodes, pieces := a.representatives(feasible, size, s.Traits)
	a.values = sized(a.values, len(nodes))
	rated := len(nodes) > 1 && s.Score(nodes, framework.Feasible{Set: feasible}, a.values)
	if !rated || slices.Min(a.values) == slices.Max(a.values) {
		return
	}
	// What all nodes get decides nothing.
	first, least := len(a.parts), slices.Min(a.values)
	for i, piece := range pieces {
		a.parts = append(a.parts, part{piece[1:], s.Weight * (a.values[i] - least)})
	}
	if pieces == nil {
		byScore := map[int64]nodeset.Set{}
		for i, score := range a.values {
			if byScore[score] == (nodeset.Set{}) {
				byScore[score] = a.sets.Empty()
				a.parts = append(a.parts, part{a.sets.Narrow(nil, nodeset.In(byScore[score])), s.Weight * (score - least)})
			}
			byScore[score].Add(nodes[i])
		}
	}
	parts := a.parts[first:]
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(b.points, a.points) })
	a.ratings = append(a.ratings, rating{parts: parts})
}

// explore looks for the best of some nodes, all of which are in a cell. They have some points, and get more from the given ratings and the Local scorers.
func (a *attempt) explore(nodes nodeset.Selection, top *cell, ratings []rating, points int64) {
	size := nodes.CountUpTo(a.fewLimit())
	if size == 0 {
		return
	}
	if a.few(size) {
		a.considerAll(nodes, ratings, points)
		return
	}
	if top.bit == taintedBit {
		if _, found := a.sets.Narrow(nodes, nodeset.In(a.cluster.TaintedNodes())).First(); !found {
			a.took[taintedPassedOver]++
			top = top.halves[0]
		}
	}
	if len(ratings) == 0 {
		a.descend(nodes, top, points)
		return
	}
	lent, r, local := a.sets.Lent(), ratings[0], a.bound(top)
	for parts := r.parts; len(parts) > 0 && a.mayWin(local.plus(points+parts[0].points+r.later)); {
		equal := 1
		for equal < len(parts) && parts[equal].points == parts[0].points {
			equal++
		}
		a.explore(a.inAny(nodes, parts[:equal]), top, ratings[1:], points+parts[0].points)
		a.sets.TakeBack(lent)
		parts = parts[equal:]
	}
}

// inAny returns those of some nodes that are in one of the parts.
func (a *attempt) inAny(nodes nodeset.Selection, parts []part) nodeset.Selection {
	if len(parts) == 1 {
		return a.sets.Narrow(nodes, parts[0].masks...)
	}
	union, whole := a.sets.Empty(), a.sets.Narrow(nil, nodeset.In(a.sets.Select(nodes)))
	for _, p := range parts {
		lent := a.sets.Lent()
		union.Union(a.sets.Select(a.sets.Narrow(whole, p.masks...)))
		a.sets.TakeBack(lent)
	}
	return a.sets.Narrow(nil, nodeset.In(union))
}

// mayWin reports whether a node that is no better than a member may be wanted.
func (a *attempt) mayWin(m member) bool {
	return m.beats(a.leader) || a.leader.node == none || a.keepsTies && m.score() == a.leader.score()
}

func (a *attempt) considerAll(nodes nodeset.Selection, ratings []rating, points int64) {
	a.nodes = nodes.AppendTo(a.nodes[:0])
	a.consider(a.nodes, ratings, points)
}

// consider scores nodes that have some points already, and get more from the given ratings.
func (a *attempt) consider(nodes []nodeset.ID, ratings []rating, points int64) {
	if len(nodes) == 0 {
		return
	}
	a.effort += len(nodes)
	for _, m := range a.localScores(nodes) {
		m = m.plus(points)
		for _, r := range ratings {
			m = m.plus(r.pointsOf(m.node))
		}
		if a.keepsTies {
			a.tied = keepIfBest(a.tied, m)
		}
		if a.leader.node == none || m.beats(a.leader) {
			a.leader = m
		}
	}
}

func (r rating) pointsOf(id nodeset.ID) int64 {
	return r.parts[slices.IndexFunc(r.parts, func(p part) bool { return p.masks.Has(id) })].points
}
