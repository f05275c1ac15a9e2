package engine

import (
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"github.com/berth-sched/berth/internal/cluster"
	"github.com/berth-sched/berth/internal/rules"
)

// A ranking lets a shape consider every node without visiting it.
//
// It holds the nodes that pass the Fixed and Local filters, in classes of equal
// traits. Shared filters and scorers say the same of all nodes in a class, so
// only the class's leader can win: its best by Local score, then by the tie
// rule. A decision runs the Shared parts on the leaders alone.
//
// A node's class and standing depend on nothing but that node. The ranking is
// therefore exact once it has refiled the nodes touched since its cursor.
type ranking struct {
	classes
	cursor  cluster.Cursor
	current bool // false if it must be rebuilt
}

// currentRanking returns the shape's ranking, brought up to date.
func (a *attempt) currentRanking() *ranking {
	a.anonymous = true
	defer func() { a.anonymous = false }()
	if a.shape.ranking == nil {
		if !a.shape.Shared() {
			a.skim(&a.spareRanking)
			return &a.spareRanking
		}
		a.shape.ranking = &ranking{}
	}
	r, known := a.shape.ranking, false
	if r.current && !r.bloated() {
		a.changed, known = a.cluster.Touched.Since(r.cursor, a.changed[:0])
	}
	// Filing a node costs a few times more on its own than in a rebuild.
	if known && len(a.changed) <= a.cluster.NodeCount()/3+1 {
		a.refile(r)
	} else {
		a.rebuild(r)
	}
	r.cursor, r.current = a.cluster.Touched.End(), true
	return r
}

// batch is how many nodes the rules take at a time, so that their data stays in the processor's cache from one rule to the next.
const batch = 256

// inBatches passes on every node that belongs in a ranking, with its class.
func (a *attempt) inBatches(r *ranking, use func([]member, []classID)) {
	a.nodes = a.program.Open.AppendTo(a.nodes[:0])
	for nodes := range slices.Chunk(a.nodes, batch) {
		nodes = kept(nodes, a.refuseInScope(rules.Local, nodes))
		use(a.standings(nodes), a.classify(r, nodes))
	}
}

// skim finds only the leaders and sizes of the classes, which is enough for one decision.
func (a *attempt) skim(r *ranking) {
	r.reset(0)
	a.inBatches(r, r.count)
}

func (a *attempt) rebuild(r *ranking) {
	r.reset(a.cluster.IDLimit())
	a.allMembers, a.allClasses = a.allMembers[:0], a.allClasses[:0]
	a.inBatches(r, func(members []member, classes []classID) {
		r.count(members, classes)
		a.allMembers, a.allClasses = append(a.allMembers, members...), append(a.allClasses, classes...)
	})
	r.fill(a.allMembers, a.allClasses)
}

func (a *attempt) refile(r *ranking) {
	r.expect(len(a.changed), a.cluster.IDLimit())
	a.nodes = a.nodes[:0]
	for _, id := range a.changed {
		if a.program.Open.Has(id) {
			a.nodes = append(a.nodes, id)
		} else {
			r.drop(id)
		}
	}
	refused := a.refuseInScope(rules.Local, a.nodes)
	for i, id := range a.nodes {
		if refused[i] {
			r.drop(id)
		}
	}
	nodes := kept(a.nodes, refused)
	classes := a.classify(r, nodes)
	for i, m := range a.standings(nodes) {
		r.put(m, classes[i])
	}
}

// classify returns the class of each node.
func (a *attempt) classify(r *ranking, nodes []cluster.NodeID) []classID {
	a.classes, a.values = zeroed(a.classes, len(nodes)), sized(a.values, len(nodes))
	for _, trait := range a.program.Traits {
		trait.Read(nodes, a.values)
		r.refine(a.classes, a.values)
	}
	// Shared filters count a node's nominees, which makes it a class of its own.
	if a.cluster.HasNominees() && a.program.HasSharedFilters() {
		for i, id := range nodes {
			if a.hasNominees(id) {
				a.classes[i] = r.subclass(a.classes[i], int64(id))
			}
		}
	}
	return a.classes
}

// standings returns each node as a member of its class.
func (a *attempt) standings(nodes []cluster.NodeID) []member {
	scores, slots, ranks := a.score(rules.Local, nodes, nil), a.cluster.PodSlots().Stocks, a.cluster.NameRanks()
	a.members = sized(a.members, len(nodes))
	members := a.members
	for i, id := range nodes {
		members[i] = member{standing: uint64(scores[i])<<32 | uint64(^uint32(slots.At(id).Requested)), rank: ranks[id], node: id}
	}
	if a.tieSeed != 0 {
		for i, id := range nodes {
			members[i].standing = uint64(scores[i])<<32 | uint64(a.draw(id))
		}
	}
	return members
}

// draw returns a node's lot in a random tie. It draws anew whenever its number of pods changes.
func (a *attempt) draw(id cluster.NodeID) uint32 {
	name := fnv.New64a()
	name.Write([]byte(a.cluster.Node(id).Name))
	pods := a.cluster.PodSlots().Stocks.At(id).Requested
	return rand.New(rand.NewPCG(a.tieSeed, name.Sum64()+uint64(pods))).Uint32()
}

// score returns each node's weighted points from the scorers of one scope.
func (a *attempt) score(scope rules.Scope, nodes []cluster.NodeID, sizes []int32) []int64 {
	a.totals, a.values = zeroed(a.totals, len(nodes)), sized(a.values, len(nodes))
	totals, values := a.totals, a.values
	for i := range a.program.Scorers {
		if s := &a.program.Scorers[i]; s.Scope == scope && s.Score(nodes, sizes, values) {
			weight := s.Weight
			for j, points := range values {
				totals[j] += weight * points
			}
		}
	}
	return totals
}

// bestOf returns the best node of a ranking, and how many fit.
func (a *attempt) bestOf(r *ranking) (best cluster.NodeID, fitting int) {
	a.members, a.sizes = r.leaders(a.members[:0], a.sizes[:0])
	a.nodes = a.nodes[:0]
	for _, leader := range a.members {
		a.nodes = append(a.nodes, leader.node)
	}
	nodes, leaders, sizes := a.nodes, a.members, a.sizes
	if a.program.HasSharedFilters() {
		refused := a.refuseInScope(rules.Shared, nodes)
		nodes, leaders, sizes = kept(nodes, refused), kept(leaders, refused), kept(sizes, refused)
	}
	if len(nodes) == 0 {
		return 0, 0
	}
	var winner member
	for i, points := range a.score(rules.Shared, nodes, sizes) {
		leader := leaders[i]
		if leader.standing += uint64(points) << 32; i == 0 || leader.beats(winner) {
			winner = leader
		}
		fitting += int(sizes[i])
	}
	return winner.node, fitting
}
