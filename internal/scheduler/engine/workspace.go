package engine

import (
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A workspace is memory that every attempt reuses, so that a warm decision allocates nothing.
type workspace struct {
	search

	changed, nodes, preemptible []nodeset.ID
	refused                     []bool
	values, totals              []int64
	classes                     []classID
	members                     []member
	sizes                       []int32
	victims                     []*cache.Pod
	protected                   []bool

	single        [1]nodeset.ID
	singleRefused [1]bool

	groups *podGroups // the engine's
	took   pathCounts
}

// sized returns a buffer of length n with any content.
func sized[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }

// zeroed returns a buffer of n zeros.
func zeroed[T any](buffer []T, n int) []T {
	buffer = sized(buffer, n)
	clear(buffer)
	return buffer
}

// kept returns the items that are not refused, in place.
func kept[T any](items []T, refused []bool) []T {
	count := slices.Index(refused, true)
	if count < 0 {
		return items
	}
	for i := count + 1; i < len(items); i++ {
		if !refused[i] {
			items[count] = items[i]
			count++
		}
	}
	return items[:count]
}
