package engine

import (
	"container/list"
	"encoding/binary"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

const (
	// keptShapes bounds the compiled shapes, besides those of unschedulable pods. One takes up to a few bits for each node.
	keptShapes = 4096
	// keptTables bounds the shapes with tables. Those take up to 64 bytes for each node.
	keptTables = 256
)

// A shape is a cache.Shape with what the engine has worked out for it.
type shape struct {
	*cache.Shape
	key     string
	profile *framework.Profile
	program *framework.Program
	tables  *tables

	failure        *Failure // the last one, which holds while the cluster has failureVersion
	failureVersion uint64

	cursor nodeset.Cursor // the end of the ChangedNodes journal at its last decision
	// inBurst weighs these.
	searchEffort int // what its last search cost
	classes      int // how many its last ranking had
	fitting      int // how many nodes it last fitted
	saved        int // by a ranking, over its recent decisions

	epoch      uint64 // in which its program was last used
	tablesUsed uint64 // when it last asked for tables, by the shapeCache's count
	took       *pathCounts

	inRecent, inTabled *list.Element
	groups             int // that hold unschedulable pods of this shape, and so keep it compiled
}

// tables are the caches of a shape that have an entry for each node.
type tables struct {
	ranking         ranking
	preemptionCosts preemptionCosts
	memberCosts     preemptionCosts // for a pod that preempts with its group
}

// currentProgram returns the shape's program, up to date.
func (s *shape) currentProgram(c *cache.Cache) *framework.Program {
	old, epoch := s.program, s.epoch
	s.epoch = c.Epoch()
	if old != nil && old.CatchUp() {
		if epoch != s.epoch {
			s.took[programKept]++
		}
		return old
	}
	// Compiling before releasing keeps the counters that both use.
	s.program = framework.Compile(c, s.Shape, s.profile)
	if old == nil {
		return s.program
	}
	switch {
	case s.tables == nil:
	case old.Outdated():
		s.tables.emptied()
	case !slices.Equal(old.ScoredResources, s.program.ScoredResources) || !slices.EqualFunc(old.Traits, s.program.Traits, framework.Trait.Continues):
		s.tables.ranking.current = false
	}
	old.Release()
	return s.program
}

// A shapeCache keeps the shapes that were used last, and those of unschedulable pods.
type shapeCache struct {
	cluster        *cache.Cache
	profiles       profiles
	byKey          map[string]*shape
	key            []byte // scratch
	recent, tabled lru
	spare          tables // lent for one use at a time, and emptied before each
	tableRequests  uint64
	took           *pathCounts
}

func newShapeCache(c *cache.Cache, profiles profiles, took *pathCounts) *shapeCache {
	return &shapeCache{
		cluster:  c,
		profiles: profiles,
		byKey:    map[string]*shape{},
		recent:   lru{limit: keptShapes},
		tabled:   lru{limit: keptTables},
		took:     took,
	}
}

// of returns a pod's shape, which is good until the next call unless a shapeGroup holds it.
func (sc *shapeCache) of(pod *cache.Pod) *shape {
	return sc.under(sc.profiles.indexFor(pod.Object), pod)
}

// under is like of, for the profile with the given index.
func (sc *shapeCache) under(profile int, pod *cache.Pod) *shape {
	sc.key = append(binary.AppendUvarint(sc.key[:0], uint64(profile)), sc.cluster.ShapeKey(pod)...)
	s := sc.byKey[string(sc.key)]
	if s == nil {
		s = &shape{key: string(sc.key), profile: sc.profiles.all[profile], took: sc.took}
		s.Shape = sc.cluster.HoldShape(pod)
		sc.byKey[s.key] = s
	}
	if oldest := sc.recent.use(s, &s.inRecent); oldest != nil {
		sc.recent.drop(&oldest.inRecent)
		sc.freeIfUnused(oldest)
	}
	return s
}

// tablesOf returns a shape's tables, or empty ones for one use.
func (sc *shapeCache) tablesOf(s *shape) *tables {
	kept := sc.keepTables(s)
	if !kept {
		return sc.spare.emptied()
	}
	return s.tables
}

// keepTables gives a shape tables of its own if they are likely to be used again, and reports whether it has some.
//
// When all are given out, a shape takes over the oldest only if it has itself asked for tables since those were
// used. If more shapes take turns than there are tables, most thus keep theirs, and not each loses them before its turn.
func (sc *shapeCache) keepTables(s *shape) bool {
	sc.tableRequests++
	previous := s.tablesUsed
	s.tablesUsed = sc.tableRequests
	if s.tables == nil {
		if oldest := sc.tabled.nextToDrop(); !s.Shared() || oldest != nil && previous < oldest.tablesUsed {
			return false
		}
	}
	if oldest := sc.tabled.use(s, &s.inTabled); oldest != nil {
		sc.tabled.drop(&oldest.inTabled)
		s.tables, oldest.tables = oldest.tables.emptied(), nil
		sc.took[tablesPassedOn]++
	}
	if s.tables == nil {
		s.tables = &tables{}
	}
	return true
}

func (t *tables) emptied() *tables {
	t.ranking.current, t.preemptionCosts.current, t.memberCosts.current = false, false, false
	return t
}

func (sc *shapeCache) freeIfUnused(s *shape) {
	if s.inRecent != nil || s.groups > 0 {
		return
	}
	sc.took[shapeDropped]++
	delete(sc.byKey, s.key)
	sc.tabled.drop(&s.inTabled)
	if s.program != nil {
		s.program.Release()
	}
	sc.cluster.ReleaseShape(s.Shape)
}
