package nodeset_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

const limit = 10_000

// randomSelection also says, for each node, whether a mask leaves it out. The sets differ in length and in density, and the longest span several blocks.
func randomSelection(r *rand.Rand) (selection nodeset.Selection, excluded []bool) {
	excluded = make([]bool, limit)
	for i := range 1 + r.IntN(4) {
		set, outside, size, share := nodeset.New(0), i > 0 && r.IntN(2) == 0, r.IntN(limit), []float64{0.001, 0.5, 0.999}[r.IntN(3)]
		for id := range limit {
			in := id < size && r.Float64() < share
			if in {
				set.Add(nodeset.ID(id))
			}
			excluded[id] = excluded[id] || in == outside
		}
		if outside {
			selection = append(selection, nodeset.Outside(set))
		} else {
			selection = append(selection, nodeset.In(set))
		}
	}
	return selection, excluded
}

func TestSelectionHasTheNodesThatMeetEveryMask(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var pool nodeset.Pool
	for round := range 200 {
		selection, excluded := randomSelection(r)
		var want []nodeset.ID
		for id := range nodeset.ID(limit) {
			if selection.Has(id) == excluded[id] {
				t.Fatalf("round %d: Has(%d) is %v", round, id, excluded[id])
			}
			if !excluded[id] {
				want = append(want, id)
			}
		}
		pool.Reset(limit)
		if listed, selected := selection.AppendTo(nil), pool.Select(selection).AppendTo(nil); !slices.Equal(listed, want) || !slices.Equal(selected, want) {
			t.Fatalf("round %d: AppendTo gives %v and Select %v, want %v", round, listed, selected, want)
		}
		if first, found := selection.First(); found != (len(want) > 0) || found && first != want[0] {
			t.Fatalf("round %d: First gives %d, %v of %v", round, first, found, want)
		}
		if most := r.IntN(20); min(selection.CountUpTo(most), most+1) != min(len(want), most+1) {
			t.Fatalf("round %d: CountUpTo(%d) gives %d of %d", round, most, selection.CountUpTo(most), len(want))
		}
	}
}
