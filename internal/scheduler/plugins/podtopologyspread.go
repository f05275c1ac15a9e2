package plugins

import (
	"fmt"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

const spreadMessage = "node(s) didn't match pod topology spread constraints"

// podTopologySpread refuses nodes on which the pod would break a hard topology spread
// constraint, and favours the domains with the fewest pods under the soft ones.
func podTopologySpread(cc *framework.Compiler) {
	hard, soft := make([]countedConstraint, 0, 4), make([]countedConstraint, 0, 4)
	add := func(c cache.SpreadConstraint, pods *cache.Counter) {
		if c.Hard {
			hard = append(hard, countedConstraint{c, pods})
		} else {
			soft = append(soft, countedConstraint{c, pods})
		}
	}
	for _, c := range cc.Shape.Spread {
		add(c, spreadCounter(cc, c.Selector))
	}
	lenient := false
	if peers := cc.Shape.DefaultSelector; !peers.Empty() && len(cc.Profile.DefaultSpread) > 0 {
		pods := spreadCounter(cc, peers)
		for _, c := range cc.Profile.DefaultSpread {
			c.Selector = peers
			add(c, pods)
		}
		lenient = cc.Profile.LenientSpread
	}
	if len(hard) > 0 {
		requireSpread(cc, hard)
	}
	switch {
	case len(soft) == 0:
	case lenient:
		preferSpread(cc, soft, cc.All)
	default:
		preferSpread(cc, soft, nodesWithAllKeys(cc, soft))
	}
}

// A countedConstraint is a constraint with the counter of the pods that it selects.
type countedConstraint struct {
	cache.SpreadConstraint
	pods *cache.Counter
}

func spreadCounter(cc *framework.Compiler, selector labels.Selector) *cache.Counter {
	if selector.Empty() {
		// It matches every pod, yet upstream counts only those that preemption puts back.
		selector = labels.SelectorFromValidatedSet(labels.Set{framework.ReprievedLabel: ""})
	}
	return cc.Counter(cache.Query{Namespaces: cache.Namespaces{Names: []string{cc.Shape.Namespace}}, Selector: selector})
}

func nodesWithAllKeys(cc *framework.Compiler, constraints []countedConstraint) nodeset.Set {
	nodes := cc.All
	for _, c := range constraints {
		nodes = cc.Both(nodes, cc.NodesWithKey(c.Key))
	}
	return nodes
}

// spreadCounts counts a constraint's pods on those of the eligible nodes that its inclusion policies let in.
//
// Upstream: pkg/scheduler/framework/plugins/podtopologyspread.PodTopologySpread.calPreFilterState
func spreadCounts(cc *framework.Compiler, c countedConstraint, mode cache.TopologyMode, eligible nodeset.Set) *cache.DomainCounts {
	if c.HonorAffinity {
		eligible = cc.Both(eligible, cc.MatchingAffinity)
	}
	if c.HonorTaints {
		eligible = cc.Both(eligible, cc.ToleratingTaints)
	}
	counts := cc.DomainCounts(c.pods, cache.TopologyKey{Label: c.Key, Mode: mode}, eligible)
	if len(cc.Shape.Spread) > 0 || c.Hard {
		cc.SpreadConstraints = append(cc.SpreadConstraints, framework.SpreadCount{SpreadConstraint: c.SpreadConstraint, Counts: counts})
	}
	return counts
}

func requireSpread(cc *framework.Compiler, constraints []countedConstraint) {
	labelled := nodesWithAllKeys(cc, constraints)
	for _, c := range constraints {
		cc.AllowOnly(cc.NodesWithKey(c.Key), cause(PodTopologySpread, CodeSpreadMissingLabel, spreadMessage+" (missing required label)"),
			func(_ *cache.Node, reason *framework.Reason) { explainMissingLabel(reason, c.Key) })

		count := framework.SpreadCount{SpreadConstraint: c.SpreadConstraint, Counts: spreadCounts(cc, c, cache.ByLabel, labelled)}
		limit := &skewFilter{SpreadCount: count, cluster: cc.Cluster, namespace: cc.Shape.Namespace}
		if c.Selector.Matches(cc.Shape.Labels) {
			limit.self = 1
		}
		cc.RequeueOn(limit.Counts, &limit.Counts.Departures, &limit.Counts.Rises)
		cc.AddFilter(framework.Filter{Cause: cause(PodTopologySpread, CodeSpreadSkew, spreadMessage), Scope: framework.Shared, Resolvable: true, Predicate: limit})
	}
}

// skewFilter refuses a node whose domain would have over maxSkew more pods than the emptiest.
//
// Upstream: pkg/scheduler/framework/plugins/podtopologyspread.PodTopologySpread.Filter
type skewFilter struct {
	framework.SpreadCount
	cluster   *cache.Cache
	namespace string
	self      int32 // 1 if the pod matches the selector itself
	delta     int32
}

func (f *skewFilter) Filter(nodes []nodeset.ID, refused []bool) {
	for i, id := range nodes {
		if count, lowest := f.counts(id); count+f.self-lowest > f.MaxSkew && f.Counts.Topology.Domain(id) != cache.NoDomain {
			refused[i] = true
		}
	}
}

func (f *skewFilter) counts(id nodeset.ID) (count, lowest int32) {
	count = f.Counts.At(id) + f.delta
	if f.delta != 0 && !f.LacksDomains() {
		return count, min(count, f.Counts.LowestElsewhere(id))
	}
	return count, f.Floor()
}

func (f *skewFilter) Explain(id nodeset.ID, reason *framework.Reason) {
	count, lowest := f.counts(id)
	least := fmt.Sprintf("the emptiest domain has %d", lowest)
	if f.LacksDomains() {
		least = fmt.Sprintf("the minimum counts as 0 with only %d of minDomains %d", f.Counts.Domains(), f.MinDomains)
	}
	reason.Key = f.Key
	reason.Detail = fmt.Sprintf("%s would have %d matching pods and %s: over maxSkew %d",
		domainOf(f.cluster.Node(id), f.Key), count+f.self, least, f.MaxSkew)
}

// AddPod goes by the selector alone, as upstream does: removing a
// terminating pod lowers a count that it was never part of.
//
// Upstream: pkg/scheduler/framework/plugins/podtopologyspread.PodTopologySpread.updateWithPod
func (f *skewFilter) AddPod(pod *cache.Pod, node nodeset.ID, sign int32) {
	if pod.LabelGroup.Namespace == f.namespace && f.Counts.Counted(node) && f.Selector.Matches(pod.LabelGroup.Labels) {
		f.delta += sign
	}
}

func (f *skewFilter) Reset() { f.delta = 0 }

func (f *skewFilter) ReliesOn(pod *cache.Pod, others []*cache.Pod) bool {
	removed := removedByDomain(f.Counts, others)
	if len(removed) == 0 {
		return false
	}
	id, domain := pod.Node.ID, f.Counts.Topology.Domain
	count := f.Counts.At(id) - removed[domain(id)] - timesCounted(f.Counts, pod)
	lowest := min(f.Floor(), count)
	for _, other := range others {
		if timesCounted(f.Counts, other) > 0 {
			lowest = min(lowest, f.Counts.At(other.Node.ID)-removed[domain(other.Node.ID)])
		}
	}
	return count+f.self-lowest > f.MaxSkew
}

// preferSpread scores the given nodes, and gives the others 0.
func preferSpread(cc *framework.Compiler, constraints []countedConstraint, scored nodeset.Set) {
	s := &spreadScore{scored: scored, scoresAll: scored == cc.All, terms: make([]spreadTerm, 0, len(constraints))}
	cc.AddTrait(PodTopologySpread, len(constraints), scored)
	for i, c := range constraints {
		// For the score, nodes without the key make up one more domain, and a host is a node whatever its label says.
		mode := cache.ByLabelOrBlank
		if c.Key == v1.LabelHostname {
			mode = cache.ByNode
			// Upstream counts a host's pods whatever the policies. That shows only where no filter keeps the host out.
			c.HonorAffinity = c.HonorAffinity && cc.RunsFilter(NodeAffinity)
			c.HonorTaints = c.HonorTaints && cc.RunsFilter(TaintToleration)
		}
		labelled := cc.NodesWithKey(c.Key)
		cc.AddTrait(PodTopologySpread, i, labelled)
		s.terms = append(s.terms, spreadTerm{spreadCounts(cc, c, mode, scored), labelled, float64(c.MaxSkew - 1)})
	}
	cc.AddScorer(framework.Scorer{Rule: PodTopologySpread, Scope: framework.Shared, Score: s.score})
}

type spreadScore struct {
	terms     []spreadTerm
	scored    nodeset.Set
	scoresAll bool

	raw  []float64 // scratch, by position
	seen []bool    // scratch, by domain; all false between calls
}

type spreadTerm struct {
	counts   *cache.DomainCounts
	labelled nodeset.Set
	offset   float64 // a greater maxSkew makes the differences count for less
}

// Upstream: pkg/scheduler/framework/plugins/podtopologyspread.PodTopologySpread.Score, pkg/scheduler/framework/plugins/podtopologyspread.PodTopologySpread.NormalizeScore
func (s *spreadScore) score(nodes []nodeset.ID, feasible framework.Feasible, points []int64) bool {
	s.raw = append(s.raw[:0], make([]float64, len(nodes))...)
	for _, term := range s.terms {
		// A pod weighs more among many small domains than among a few large ones.
		weight := math.Log(float64(s.countDomains(term.counts.Topology, nodes, feasible) + 2))
		for i, id := range nodes {
			if term.labelled.Has(id) {
				s.raw[i] += float64(term.counts.At(id))*weight + term.offset
			}
		}
	}
	least, most := int64(math.MaxInt64), int64(0)
	for i, id := range nodes {
		points[i] = int64(math.Round(s.raw[i]))
		if s.scored.Has(id) {
			least, most = min(least, points[i]), max(most, points[i])
		}
	}
	for i, id := range nodes {
		switch {
		case !s.scored.Has(id):
			points[i] = 0
		case most == 0:
			points[i] = framework.MaxScore
		default:
			points[i] = framework.MaxScore * (most + least - points[i]) / most
		}
	}
	return true
}

// countDomains returns how many domains the scored nodes that fit lie in.
func (s *spreadScore) countDomains(topology *cache.Topology, nodes []nodeset.ID, feasible framework.Feasible) (count int32) {
	switch {
	case feasible.Set == nodeset.Set{}:
	case s.scoresAll:
		return topology.CountDomains(feasible.Set)
	default:
		scored := feasible.Set.Clone()
		scored.Intersect(s.scored)
		return topology.CountDomains(scored)
	}
	for i, id := range nodes {
		switch d := topology.Domain(id); {
		case !s.scored.Has(id):
		case topology.Alone(d) && feasible.Sizes == nil:
			count++
		case topology.Alone(d):
			count += feasible.Sizes[i]
		case int(d) >= len(s.seen):
			s.seen = slices.Grow(s.seen, int(d)+1)[:d+1]
			fallthrough
		case !s.seen[d]:
			s.seen[d] = true
			count++
		}
	}
	clear(s.seen)
	return count
}
