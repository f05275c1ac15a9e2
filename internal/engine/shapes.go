package engine

import (
	"container/list"
	"slices"

	"github.com/berth-sched/berth/internal/cluster"
	"github.com/berth-sched/berth/internal/rules"
)

// cachedShapes bounds the shapes that keep their caches. A ranking takes 24
// bytes for each node, so that all of them take at most 12 KiB for each.
const cachedShapes = 512

// A shape is a cluster.Shape with what the engine has worked out for it.
type shape struct {
	*cluster.Shape
	key     string
	program *rules.Program

	ranking *ranking
	survey  *survey
	refusal Decision // the last, good while the cluster has its version

	recency *list.Element // nil once the shape has dropped out of the recent ones
	bays    int           // that hold pods of this shape, and so keep it compiled
}

// currentProgram returns the shape's program, compiled for this epoch.
func (s *shape) currentProgram(c *cluster.Cluster) *rules.Program {
	old := s.program
	if old != nil && old.Current() {
		return old
	}
	// Compiling before releasing keeps the counters that both use.
	s.program = rules.Compile(c, s.Shape)
	if old == nil {
		return s.program
	}
	if s.ranking != nil && !slices.EqualFunc(old.Traits, s.program.Traits, func(a, b rules.Trait) bool { return a.ID == b.ID }) {
		s.ranking.current = false
	}
	if s.survey != nil && (old.HasSharedFilters() || s.program.HasSharedFilters()) {
		s.survey.current = false
	}
	old.Release()
	return s.program
}

// A shapeCache keeps the shapes that were used last, and those of parked pods.
type shapeCache struct {
	cluster *cluster.Cluster
	byKey   map[string]*shape
	recent  list.List // of *shape, the last used first
	limit   int
}

// of returns a pod's shape, which is good until the next call unless a bay holds it.
func (sc *shapeCache) of(pod *cluster.Pod) *shape {
	key := sc.cluster.ShapeKey(pod)
	s := sc.byKey[string(key)]
	if s == nil {
		s = &shape{key: string(key)}
		s.Shape = sc.cluster.HoldShape(pod)
		sc.byKey[s.key] = s
	}
	if s.recency != nil {
		sc.recent.MoveToFront(s.recency)
		return s
	}
	s.recency = sc.recent.PushFront(s)
	if sc.recent.Len() > sc.limit {
		oldest := sc.recent.Remove(sc.recent.Back()).(*shape)
		// The newcomer will rebuild the ranking, in memory that is already there.
		if s.ranking = oldest.ranking; s.ranking != nil {
			s.ranking.current = false
		}
		oldest.recency, oldest.ranking, oldest.survey = nil, nil, nil
		sc.freeIfUnused(oldest)
	}
	return s
}

func (sc *shapeCache) freeIfUnused(s *shape) {
	if s.recency != nil || s.bays > 0 {
		return
	}
	delete(sc.byKey, s.key)
	if s.program != nil {
		s.program.Release()
	}
	sc.cluster.ReleaseShape(s.Shape)
}
