package engine

import (
	"hash/fnv"
	"math/rand/v2"

	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A member is a node with what orders it among others.
type member struct {
	order uint64 // the score in the high half, and what breaks ties in the low: more is better
	rank  uint32 // of the node's name: less is better
	node  nodeset.ID
}

const none nodeset.ID = -1

func (m member) beats(other member) bool {
	return m.order > other.order || m.order == other.order && m.rank < other.rank
}

func better(a, b member) member {
	if b.beats(a) {
		return b
	}
	return a
}

func (m member) score() int64 { return int64(m.order >> 32) }

func (m member) plus(points int64) member {
	m.order += uint64(points) << 32
	return m
}

// localScores returns the nodes as members, with their points from the Local scorers.
func (a *attempt) localScores(nodes []nodeset.ID) []member {
	members := a.unscored(nodes)
	for i, points := range a.score(framework.Local, nodes, nil) {
		members[i] = members[i].plus(points)
	}
	return members
}

// unscored returns the nodes as members that are tied on points.
func (a *attempt) unscored(nodes []nodeset.ID) []member {
	a.members = sized(a.members, len(nodes))
	members, slots, ranks := a.members, a.cluster.PodSlots().Nodes, a.cluster.NameRanks()
	for i, id := range nodes {
		members[i] = member{order: uint64(^uint32(slots.At(id).Requested)), rank: ranks[id], node: id}
	}
	if a.tieSeed != 0 {
		for i, m := range members {
			members[i].order = a.draw(m)
		}
	}
	return members
}

// draw returns the random number that breaks a node's ties. It changes with the node's number of pods.
func (a *attempt) draw(m member) uint64 {
	name := fnv.New64a()
	name.Write([]byte(a.cluster.Node(m.node).Name))
	return rand.NewPCG(a.tieSeed, name.Sum64()+m.order).Uint64() >> 32
}

// score returns each node's weighted points from the scorers of one scope.
// Each node stands for so many that fit as sizes says, or if that is nil for itself alone.
func (a *attempt) score(scope framework.Scope, nodes []nodeset.ID, sizes []int32) []int64 {
	a.totals, a.values = zeroed(a.totals, len(nodes)), sized(a.values, len(nodes))
	for i := range a.program.Scorers {
		if s := &a.program.Scorers[i]; s.Scope == scope && s.Score(nodes, framework.Feasible{Sizes: sizes}, a.values) {
			addWeighted(a.totals, a.values, s.Weight)
		}
	}
	return a.totals
}

func addWeighted(totals, points []int64, weight int64) {
	for i, p := range points {
		totals[i] += weight * p
	}
}
