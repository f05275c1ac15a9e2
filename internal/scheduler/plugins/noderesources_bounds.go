package plugins

import (
	"math"

	"github.com/berth-sched/berth/internal/scheduler/framework"
)

// This file bounds the two scores for resources from above, so that a search need not score every node.
// The bounds for two resources, as in the default profile, are seldom above the score of a node, and have few branches.

// roundingSlack is more than the error of floating point in a percentage, and keeps a bound from falling short by it.
const roundingSlack = 1e-9

// isFirstPair reports whether some resources are those of a usage's Sum and Gap, in that order.
func isFirstPair(resources []scoredResource) bool {
	return len(resources) == 2 && resources[0].usage == 0 && resources[1].usage == 1
}

// offersPair reports whether all nodes offer the first two resources.
func offersPair(usage *framework.Usage) bool {
	return usage.Resources[0].Unit.Min > 0 && usage.Resources[1].Unit.Min > 0
}

// addedShare returns by how much the pod raises the used share of some nodes, if that stays below 1.
func (res *scoredResource) addedShare(u *framework.ResourceUsage) framework.Range {
	return framework.Range{Min: float64(res.added) * u.Unit.Min, Max: float64(res.added) * u.Unit.Max}
}

// fitsNone reports whether all of some nodes offer the resource, and none has enough of it free.
func (res *scoredResource) fitsNone(u *framework.ResourceUsage) bool {
	return u.MostFree < res.needed && res.needed > 0 && u.Unit.Min > 0
}

// OfAll is the mean of the most that each resource can score. If a
// resource may drop out of the mean on some nodes, it is the most that any can.
func (a *allocationScorer) OfAll(usage *framework.Usage) int64 {
	if a.evenPair && offersPair(usage) {
		return a.ofPair(usage)
	}
	var sum, weights uint32
	highest, mayDropOut := int64(0), false
	for i := range a.resources {
		res := &a.resources[i]
		u := &usage.Resources[res.usage]
		if res.fitsNone(u) {
			return 0
		}
		if u.Unit.Max == 0 {
			continue
		}
		share := res.addedShare(u)
		most, mayBeLeftOut := a.mostFor(framework.Range{Min: u.NonZeroRequested.Min + share.Min, Max: u.NonZeroRequested.Max + share.Max})
		sum, weights, highest = sum+uint32(most*res.weight), weights+uint32(res.weight), max(highest, most)
		mayDropOut = mayDropOut || mayBeLeftOut || u.Unit.Min == 0
	}
	if mayDropOut {
		return highest
	}
	return a.mean(sum, weights)
}

// ofPair also goes by the sum of the shares, as the node that is best in one resource is seldom best in the other too.
func (a *allocationScorer) ofPair(usage *framework.Usage) int64 {
	u, v := &usage.Resources[0], &usage.Resources[1]
	if a.resources[0].fitsNone(u) || a.resources[1].fitsNone(v) {
		return 0
	}
	toU, toV := a.resources[0].addedShare(u), a.resources[1].addedShare(v)
	if a.Strategy == framework.MostAllocated {
		apart := (percentDown(u.NonZeroRequested.Max+toU.Max) + percentDown(v.NonZeroRequested.Max+toV.Max)) >> 1
		return min(apart, percentDown((usage.Sum.Max+toU.Max+toV.Max)/2))
	}
	apart := (200 - percentUp(u.NonZeroRequested.Min+toU.Min) - percentUp(v.NonZeroRequested.Min+toV.Min)) >> 1
	if u.NonZeroRequested.Max+toU.Max > 1 || v.NonZeroRequested.Max+toV.Max > 1 {
		return apart // A share stops at 1, and the sum does not tell where.
	}
	return min(apart, 100-percentUp((usage.Sum.Min+toU.Min+toV.Min)/2))
}

func (a *allocationScorer) OfEach(usage *framework.Usage, shares []framework.Shares, weight int64, points []int64) bool {
	if !a.evenPair || !offersPair(usage) {
		return false
	}
	// Each resource scores its start, plus the slope times its share before the pod.
	const slack = 1e-3 // is more than the error of a float32
	toU, toV := a.resources[0].addedShare(&usage.Resources[0]), a.resources[1].addedShare(&usage.Resources[1])
	startU, startV, slope := float32(100*min(toU.Max, 1)+slack), float32(100*min(toV.Max, 1)+slack), float32(100)
	if a.Strategy == framework.LeastAllocated {
		startU, startV, slope = float32(100-100*min(toU.Min, 1)+slack), float32(100-100*min(toV.Min, 1)+slack), -100
	}
	points = points[:len(shares)]
	for i := range shares {
		u, v := int64(startU+slope*shares[i].NonZeroRequested[0]), int64(startV+slope*shares[i].NonZeroRequested[1])
		points[i] += weight * ((max(u, 0) + max(v, 0)) >> 1)
	}
	return true
}

// mostFor returns the most that a resource scores for a used share in some range, and whether it may drop out of the mean.
func (a *allocationScorer) mostFor(used framework.Range) (most int64, mayDropOut bool) {
	switch a.Strategy {
	case framework.LeastAllocated:
		return 100 - percentUp(used.Min), false
	case framework.MostAllocated:
		return percentDown(used.Max), false
	}
	least, most := a.Curve.Between(percentUp(used.Min)-1, percentDown(used.Max))
	return most, least == 0
}

// percentDown rounds a share down to a percentage of at most 100, and percentUp rounds it up. Both take a near miss for a whole number.
func percentDown(share float64) int64 {
	if share >= 1 {
		return 100
	}
	return int64(100*share + roundingSlack)
}

func percentUp(share float64) int64 {
	if share >= 1 {
		return 100
	}
	return 100 - int64(100+roundingSlack-100*share)
}

func (b *balanceScorer) OfAll(usage *framework.Usage) int64 {
	if isFirstPair(b.resources) && offersPair(usage) {
		return balanceScore(b.move(usage).mostGain(usage.Gap))
	}
	// A standard deviation changes by at most half the greatest change to one of its values.
	var greatest int64
	for i := range b.resources {
		res := &b.resources[i]
		greatest = max(greatest, percentDown(res.rise(&usage.Resources[res.usage]).Max))
	}
	return balanceScore(greatest/2 + 1)
}

func (b *balanceScorer) OfEach(usage *framework.Usage, shares []framework.Shares, weight int64, points []int64) bool {
	if !isFirstPair(b.resources) || !offersPair(usage) {
		return false
	}
	move := b.move(usage)
	points = points[:len(shares)]
	for i := range shares {
		gap := shares[i].Gap
		points[i] += weight * balanceScore(pairEvenness(move.leastAfter(gap))-pairEvenness(math.Abs(gap)))
	}
	return true
}

// rise returns by how much the pod raises the used share of some nodes that it fits.
func (res *scoredResource) rise(u *framework.ResourceUsage) framework.Range {
	share := res.addedShare(u)
	if res.needed < res.added {
		share.Min = 0 // the node may be full already, and a share stops at 1
	}
	return share
}

// A gapMove says that a pod changes the gap between two used shares by middle, give or take reach.
type gapMove struct{ middle, reach float64 }

func (b *balanceScorer) move(usage *framework.Usage) gapMove {
	u, v := b.resources[0].rise(&usage.Resources[0]), b.resources[1].rise(&usage.Resources[1])
	least, most := u.Min-v.Max, u.Max-v.Min
	if least < -1 || most > 1 {
		return gapMove{reach: 1 + roundingSlack}
	}
	return gapMove{(least + most) / 2, (most-least)/2 + roundingSlack}
}

// leastAfter returns at most the magnitude that a gap has after the move.
func (m gapMove) leastAfter(gap float64) float64 { return math.Abs(gap+m.middle) - m.reach }

// mostGain bounds the rise in the evenness of nodes whose gaps are in a range.
func (m gapMove) mostGain(gap framework.Range) int64 {
	// Whatever the move, the gap closes most at one of the ends of its range.
	low, high := math.Abs(gap.Min), math.Abs(gap.Max)
	byMove := max(gainFor(low-m.leastAfter(gap.Min)), gainFor(high-m.leastAfter(gap.Max)))
	// That allows for rounding either way. Where the nodes are much alike, it is closer to compare the extremes.
	after := min(pairEvenness(m.leastAfter((gap.Min+gap.Max)/2)-(gap.Max-gap.Min)/2), framework.MaxScore)
	return min(byMove, after-min(pairEvenness(low), pairEvenness(high)))
}

// gainFor returns the most that evenness can rise by when the gap closes by so much, which is at least -2.
func gainFor(closed float64) int64 {
	return int64((closed+2)*framework.MaxScore/2) - framework.MaxScore + 1
}
