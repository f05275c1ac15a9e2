package sim

import (
	"cmp"
	"math"
	"slices"
)

// rescaled reports whether the Deployment's replicas have changed since it last sized its ReplicaSets.
func (r *rollout) rescaled() bool {
	return slices.ContainsFunc(r.sized(), func(set *object) bool {
		was, noted := numberIn(set, desiredAnnotation)
		return noted && was != r.desired
	})
}

// rescale follows a change of replicas without moving the rollout on.
func (r *rollout) rescale() {
	sized := r.sized()
	switch {
	case len(sized) == 0 && r.newSet != nil:
		r.resize(r.newSet, r.desired)
	case len(sized) == 0 && len(r.oldSets) > 0:
		r.resize(r.oldSets[len(r.oldSets)-1], r.desired)
	case len(sized) == 1:
		r.setSize(sized[0], r.desired)
	case len(sized) > 1 && r.saturated():
		for _, set := range r.oldSets {
			r.resize(set, 0)
		}
		r.setSize(r.newSet, r.desired)
	case len(sized) > 1:
		r.shareOut(sized)
	}
}

// shareOut resizes several ReplicaSets in proportion. The largest takes what rounding leaves.
func (r *rollout) shareOut(sets []*object) {
	ceiling, total := r.desired+r.maxSurge, asked(sets)
	if r.desired == 0 {
		ceiling = 0
	}
	left := ceiling - total
	if left > 0 {
		slices.Reverse(sets) // among equals, the newest gains first and the oldest loses first
	}
	slices.SortStableFunc(sets, func(a, b *object) int { return cmp.Compare(b.replicas(), a.replicas()) })
	sizes := make([]int, len(sets))
	for i, set := range sets {
		was, _ := numberIn(set, ceilingAnnotation)
		share := int(math.Round(float64(set.replicas())*float64(ceiling)/float64(cmp.Or(was, total)))) - set.replicas()
		switch {
		case left == 0:
			share = 0
		case ceiling > total:
			share = min(share, left)
		default:
			share = max(share, left)
		}
		sizes[i], left = set.replicas()+share, left-share
	}
	sizes[0] += left
	for i, set := range sets {
		r.setSize(set, max(sizes[i], 0))
	}
}
