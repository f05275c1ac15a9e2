package size

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/berth-sched/berth/internal/sim"
)

var errNoAnswer = errors.New("berth found no nodes of the catalogue that run the workloads under every seed")

// effort bounds a search by its work, so that the answer does not depend on the machine.
type effort struct {
	// decisions is how many the search for cheaper candidates may take.
	decisions int
	// quick is how many orders make a candidate worth going on from, orders how many an answer passes, and seeds how many simulations.
	quick, orders, seeds int
	// fewReplays is set for so many pods that the effort allows only some dozens of replays. The search
	// then looks for the orders that refute a candidate before it spends replays on small savings or on known orders.
	fewReplays bool
}

func effortFor(pods int) effort {
	within := func(least, work, most int) int { return max(least, min(work/max(pods, 1), most)) }
	const fewestOrders = 12
	e := effort{
		decisions: max(min(20_000+4_000*pods, 380_000), 90*pods),
		quick:     within(2, 6_000, 12), orders: within(fewestOrders, 80_000, 240), seeds: within(3, 8_000, 32),
	}
	e.fewReplays = e.orders == fewestOrders
	return e
}

// proof is a candidate that has passed, with one of the clusters in which it did.
type proof struct {
	candidate
	cluster       *sim.Cluster
	orders, seeds int
}

// search looks for the cheapest candidate that passes.
type search struct {
	*survey
	*model
	*replayer
	ctx    context.Context
	effort effort
	// nodeFee stands for the room that is stranded on each node, and makes covers prefer few. leastSaving is the least worth a replay.
	nodeFee, leastSaving float64
	handicaps            []float64
	twins                [][]int

	// passed are the candidates that have passed so far, each cheaper than the last. lastMix gave the latest that is not from a move.
	passed  []candidate
	lastMix *mix
	// floor is a price up to which candidates fail in the whole simulation, for a reason that replays do not show.
	floor float64
}

func newSearch(ctx context.Context, survey *survey) *search {
	s := &search{survey: survey, model: newModel(survey, "", false), replayer: newReplayer(survey), ctx: ctx}
	s.effort = effortFor(s.pods)
	bound := s.lowerBound()
	s.nodeFee, s.leastSaving = bound/float64(2*s.pods+1), bound/2000
	s.findHandicaps()
	s.findTwins()
	return s
}

func (s *search) best() candidate {
	if len(s.passed) == 0 {
		return nil
	}
	return s.passed[len(s.passed)-1]
}

// limit is the price that a candidate must be below to be worth a replay.
func (s *search) limit() float64 {
	if len(s.passed) == 0 {
		return math.Inf(1)
	}
	return s.cost(s.best()) - s.leastSaving
}

// spent reports whether a share of the effort is used up.
func (s *search) spent(share float64) bool {
	const arithmeticPerDecision = 2_500
	return float64(s.work+s.Work/arithmeticPerDecision) > share*float64(s.effort.decisions) || s.ctx.Err() != nil
}

// run searches, and proves what it finds. If the proof fails, it searches again among dearer candidates.
func (s *search) run() (proof, error) {
	mixes := s.mixes(nil)
	for margin := 0.005; margin < 4; margin *= 2 {
		s.converge(mixes)
		if err := s.ctx.Err(); err != nil {
			return proof{}, err
		}
		if len(s.passed) == 0 {
			break
		}
		p, ok, err := s.prove(s.best())
		if ok || err != nil {
			return p, err
		}
		s.floor = s.cost(s.best()) * (1 + margin)
		s.confirm()
	}
	return proof{}, errNoAnswer
}

// converge improves on the best candidate under a few orders, and confirms the result under many. An
// order that refutes it is among the few from then on, so that each round is misled less than the last.
func (s *search) converge(mixes []*mix) {
	// A round may use the effort up to its share. Of that, whole mixes may use a part, and those of one pool a little more.
	const mostRounds, firstShare, sharePerRound, forMixes, forPools = 10, 0.55, 0.15, 0.7, 0.85
	for round := range mostRounds {
		before := s.limit()
		share := min(firstShare+sharePerRound*float64(round), 1)
		s.tryMixes(mixes, share*forMixes)
		for _, scope := range s.scopes() {
			if !s.spent(share * forPools) {
				s.tryMixes(s.mixes(scope), share*forPools)
			}
		}
		if len(s.passed) == 0 && !s.accept(s.plenty()) {
			return
		}
		if round > 0 || !s.effort.fewReplays {
			s.tryMoves(share)
		}
		hoped := s.limit()
		s.confirm()
		// Another round helps only if this one was refuted, or was cut short with effort left.
		confirmed := hoped == s.limit()
		cutShort := (s.spent(share*forMixes) || round == 0 && s.effort.fewReplays) && !s.spent(1)
		if hoped == before || confirmed && !cutShort {
			return
		}
	}
}

// accept makes a candidate the best if it passes the hardest orders known.
func (s *search) accept(c candidate) bool { return s.acceptAfter(c, s.quickOrders()) }

// quickOrders grows with the number of orders that have refuted some candidate.
func (s *search) quickOrders() int { return min(s.effort.quick+s.hard/2, 3*s.effort.quick) }

// acceptAfter makes a candidate the best if it passes a number of orders, the hardest known.
func (s *search) acceptAfter(c candidate, orders int) bool {
	if s.cost(c) < s.floor || c.nodes() > sim.MaxNodes || !s.passes(c, orders) {
		return false
	}
	s.passed = append(s.passed, c)
	return true
}

// tryMixes goes by their estimates, after the last that helped. That one is tried whatever the effort, as are others until one passes.
func (s *search) tryMixes(mixes []*mix, share float64) {
	if s.lastMix != nil {
		s.tryMix(s.lastMix)
	}
	for left := slices.Clone(mixes); len(left) > 0 && !s.spent(2) && (len(s.passed) == 0 || !s.spent(share)); {
		m := slices.MinFunc(left, func(a, b *mix) int { return cmp.Compare(a.estimate, b.estimate) })
		if m.blended && !m.screened {
			s.screen(m)
			continue
		}
		left = slices.DeleteFunc(left, func(other *mix) bool { return other == m })
		if helped := s.tryMix(m); !helped || !m.blended {
			continue
		}
		// Slack in one resource alone shifts the blend towards the shape that has more of it.
		for _, resource := range []int{memory, cpu} {
			shifted := new(*m)
			if shifted.slack = s.slackIn(resource); !s.spent(share) {
				s.tryMix(shifted)
			}
		}
	}
}

// screen replays a blend with little slack. How far that gets shows how much more it would take.
func (s *search) screen(m *mix) {
	m.screened = true
	if c := s.candidateOf(m, screeningStep); c != nil && s.cost(c) < s.limit() && !s.passes(c, 1) {
		m.estimate /= max(s.verdictOn(c).placed, 0.1)
	}
}

// tryMix looks for the least slack at which a mix passes. Most mixes cost one replay: that of the most slack that would save anything.
func (s *search) tryMix(m *mix) (helped bool) {
	if m.scope != nil && len(s.passed) == 0 {
		return false
	}
	candidates := map[int]candidate{}
	at := func(step int) candidate {
		if _, known := candidates[step]; !known {
			candidates[step] = s.candidateOf(m, step)
		}
		return candidates[step]
	}
	saves := func(step int) bool { return at(step) != nil && s.cost(at(step)) < s.limit() }
	if !saves(0) {
		return false
	}
	most := sort.Search(slackSteps, func(step int) bool { return !saves(step) }) - 1
	if usual := slackSteps * 2 / 3; most > usual && len(s.passed) == 0 && saves(usual) && s.accept(at(usual)) {
		most = usual
	} else if !s.accept(at(most)) {
		return false
	}
	s.lastMix = m
	for least := 0; least < most; {
		if middle := (least + most) / 2; at(middle) != nil && (!saves(middle) || s.accept(at(middle))) {
			most = middle
		} else {
			least = middle + 1
		}
	}
	return true
}

// tryMoves takes the most promising move that passes, for as long as one of the first few does.
func (s *search) tryMoves(share float64) {
	const mostRefused = 20
	needs := s.needs()
	for moved := true; moved && !s.spent(share); {
		moved = false
		from, patience := s.best(), mostRefused
		for _, m := range s.movesFrom(from) {
			c := m.applyTo(from)
			if !s.meets(c, needs) || s.verdictOn(c).failed {
				continue
			}
			moved, patience = s.accept(c), patience-1
			if moved || patience == 0 || s.spent(share) {
				break
			}
		}
	}
}

// prove runs the whole simulation under each seed. The last, 0, is that of a plan without one.
func (s *search) prove(c candidate) (p proof, ok bool, err error) {
	p = proof{candidate: c, orders: s.effort.orders, seeds: s.effort.seeds}
	for seed := p.seeds - 1; seed >= 0; seed-- {
		s.Progress(fmt.Sprintf("proving the answer under seed %d of %d", p.seeds-seed, p.seeds))
		var found faults
		p.cluster, found, err = s.try(s.nodes(c), uint64(seed), s.excused)
		if err = errors.Join(err, s.ctx.Err()); err != nil || len(found) > 0 {
			return proof{}, false, err
		}
	}
	return p, true, nil
}
