package framework

import (
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// Bounds says how much a Local scorer can give nodes that fit, from their usage alone.
type Bounds interface {
	// OfAll returns at least what any node gets whose usage is within some ranges.
	OfAll(usage *Usage) int64
	// OfEach adds to points[i], times the weight, at least what the node with shares[i] gets. All are within the usage.
	// It reports false, and adds nothing, if it knows no more of a node than OfAll does.
	OfEach(usage *Usage, shares []Shares, weight int64, points []int64) bool
}

// Shares is the part of one node's usage that the default scores go by. It is small, as a search reads hundreds.
type Shares struct {
	Gap              float64
	NonZeroRequested [2]float32
}

// Shares returns those of the one node that the usage describes.
func (u *Usage) Shares() Shares {
	shares := Shares{Gap: u.Gap.Min}
	for i := range min(len(u.Resources), 2) {
		shares.NonZeroRequested[i] = float32(u.Resources[i].NonZeroRequested.Min)
	}
	return shares
}

// A Range holds the least and the most of some numbers.
type Range struct{ Min, Max float64 }

func (r *Range) include(other Range) {
	// No number is NaN, and the built-in min and max would pay for allowing that.
	if other.Min < r.Min {
		r.Min = other.Min
	}
	if other.Max > r.Max {
		r.Max = other.Max
	}
}

func (r Range) covers(other Range) bool { return r.Min <= other.Min && other.Max <= r.Max }

// Usage describes how full some nodes are. Its shares are of a node, and from 0 to 1.
type Usage struct {
	// Sum is that of the NonZeroRequested shares of the first two resources, and Gap the Requested share of the first
	// less that of the second. The default scores go by these, which vary less than the ranges of each resource would allow.
	Sum, Gap Range
	// Resources are in the order of [Compiler.UsageIndex].
	Resources []ResourceUsage
}

// ResourceUsage describes one resource. A node that does not offer it has 0 in both ranges.
type ResourceUsage struct {
	// Unit is the share that one unit of the resource is.
	Unit             Range
	NonZeroRequested Range
	// MostFree is the most that a node has free.
	MostFree int64
}

// Describe makes the usage that of one node. Resources must have an entry for each column.
func (u *Usage) Describe(columns []*cache.ResourceColumn, id nodeset.ID) {
	var sum, gap float64
	for i, column := range columns {
		r := column.Nodes.At(id)
		var unit, nonZero, requested float64
		if r.Allocatable > 0 {
			unit = 1 / float64(r.Allocatable)
			nonZero = float64(min(r.NonZeroRequested, r.Allocatable)) * unit
			requested = float64(min(r.Requested, r.Allocatable)) / float64(r.Allocatable) // rounded as in a score
		}
		u.Resources[i] = ResourceUsage{Range{unit, unit}, Range{nonZero, nonZero}, r.Allocatable - r.Requested}
		switch i {
		case 0:
			sum, gap = nonZero, requested
		case 1:
			sum, gap = sum+nonZero, gap-requested
		}
	}
	u.Sum, u.Gap = Range{sum, sum}, Range{gap, gap}
}

// CopyFrom makes the usage the same as another with as many resources.
func (u *Usage) CopyFrom(other *Usage) {
	u.Sum, u.Gap = other.Sum, other.Gap
	copy(u.Resources, other.Resources)
}

// Include widens the ranges to take in other nodes.
func (u *Usage) Include(other *Usage) {
	u.Sum.include(other.Sum)
	u.Gap.include(other.Gap)
	for i := range u.Resources {
		r, o := &u.Resources[i], &other.Resources[i]
		r.Unit.include(o.Unit)
		r.NonZeroRequested.include(o.NonZeroRequested)
		r.MostFree = max(r.MostFree, o.MostFree)
	}
}

// Covers reports whether the ranges take in other nodes already.
func (u *Usage) Covers(other *Usage) bool {
	for i := range u.Resources {
		r, o := &u.Resources[i], &other.Resources[i]
		if !r.Unit.covers(o.Unit) || !r.NonZeroRequested.covers(o.NonZeroRequested) || r.MostFree < o.MostFree {
			return false
		}
	}
	return u.Sum.covers(other.Sum) && u.Gap.covers(other.Gap)
}

// UsageIndex returns where a scorer's Bounds find the usage of a resource.
func (cc *Compiler) UsageIndex(column *cache.ResourceColumn) int {
	if !slices.Contains(cc.ScoredResources, column) {
		cc.ScoredResources = append(slices.Grow(cc.ScoredResources, 2), column)
	}
	return slices.Index(cc.ScoredResources, column)
}
