package size

import (
	"cmp"
	"slices"
)

// confirm leaves as the best a candidate that passes every order, if there is one. A candidate that fails
// one is seldom far off, so it is repaired, by more each time. Earlier ones are taken where they cost less.
func (s *search) confirm() {
	const firstShare, growth = 0.002, 1.5
	for share := firstShare; len(s.passed) > 0; {
		c := s.best()
		if s.cost(c) >= s.floor && s.passesAll(c) {
			return
		}
		s.passed = s.passed[:len(s.passed)-1]
		if repaired := s.repair(c, max(share*s.cost(c), s.floor-s.cost(c))); repaired {
			share *= growth
		}
	}
}

// passesAll reports whether a candidate passes every order. One that was repaired seldom fails an order that it passed
// before, so with few replays those come last. They are then run once, and not after each repair.
func (s *search) passesAll(c candidate) bool {
	orders := s.hardest(s.effort.orders)
	if s.effort.fewReplays {
		untried := slices.DeleteFunc(slices.Clone(orders), func(number int) bool { return s.tried[number] })
		orders = slices.Concat(orders[:1], untried, orders)
	}
	return s.passesIn(c, orders)
}

// repair looks for an addition that makes a candidate pass. It tries a few at each of a series of rising prices.
func (s *search) repair(c candidate, least float64) (repaired bool) {
	const growth = 1.5
	triesAtPrice, tries, orders := 4, 0, s.quickOrders
	if s.spent(1) || s.effort.fewReplays {
		triesAtPrice = 2
	}
	if s.effort.fewReplays {
		orders = func() int { return 1 } // the one that the candidate has just failed
	}
	for _, m := range s.additionsTo(c) {
		switch price := -m.saving; {
		case price < least:
			continue
		case s.cost(c)+price >= s.limit() || s.ctx.Err() != nil:
			return false
		case s.acceptAfter(m.applyTo(c), orders()):
			return true
		}
		if tries++; tries%triesAtPrice == 0 {
			least = -m.saving * growth
		}
	}
	return false
}

// additionsTo returns the moves that add nodes like a candidate's or enlarge its own, the cheapest
// first. If it is known which pod found no room, they are only for nodes that could hold that.
func (s *search) additionsTo(c candidate) (moves []move) {
	add := func(changes ...change) {
		for _, changes := range [][]change{changes, s.inEachZone(c, changes)} {
			if len(changes) > 0 {
				moves = append(moves, move{changes: changes, saving: s.savingOf(changes)})
			}
		}
	}
	stranded, added := s.verdictOn(c).stranded, map[int]bool{}
	helps := func(o int) bool {
		return stranded == nil || stranded.classes.Test(uint(s.offers[o].class)) && stranded.requests.within(s.offers[o].room)
	}
	for o, count := range c {
		if count == 0 {
			continue
		}
		for nodes := 2; nodes <= count && helps(o); nodes *= 2 {
			add(change{o, nodes})
		}
		for other := range s.offers {
			if s.offers[other].class != s.offers[o].class || !helps(other) {
				continue
			}
			switch sameShape := shapeOf(&s.offers[other]) == shapeOf(&s.offers[o]); {
			case other != o && s.offers[o].room.within(s.offers[other].room) && (sameShape || sizeOf(&s.offers[other]) == sizeOf(&s.offers[o])):
				add(change{o, -1}, change{other, 1})
			case sameShape && !added[other]:
				added[other] = true
				add(change{other, 1})
			}
		}
	}
	slices.SortStableFunc(moves, func(a, b move) int { return cmp.Compare(b.saving, a.saving) })
	return moves
}
