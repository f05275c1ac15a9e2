package plugins

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// interPodAffinity places a pod with or away from other pods. Required anti-affinity filters, whether the term
// is the incoming pod's or an existing pod's. Every other kind of term scores, whichever pod has it.
func interPodAffinity(cc *framework.Compiler) {
	if err := cc.Shape.Err; err != nil {
		cc.Invalid = &framework.Reason{Cause: cause(InterPodAffinity, framework.CodeInvalidPod, "parsing pod"), Detail: err.Error()}
	}
	var required []*cache.AffinityTerm
	for _, t := range cc.Shape.Terms {
		if t.Required() && !t.Anti {
			required = append(required, t)
		}
	}
	if len(required) > 0 {
		requireAffinity(cc, required)
	}
	for _, t := range cc.Shape.Terms {
		if t.Required() && t.Anti {
			requireAntiAffinity(cc, t, cc.Counter(cc.Cluster.Query(t)), cause(InterPodAffinity, CodePodAntiAffinity, "node(s) didn't match pod anti-affinity rules"),
				"%s is in %s and matches %s")
		}
	}
	var existing []*antiAffinityFilter
	for _, t := range cc.Shape.SelectingTerms {
		if t.Required() && t.Anti {
			existing = append(existing, requireAntiAffinity(cc, t, t.Pods, cause(InterPodAffinity, CodeExistingAntiAffinity, "node(s) didn't satisfy existing pods anti-affinity rules"),
				"%s is in %s and keeps away %s"))
		}
	}
	if !slices.ContainsFunc(cc.Shape.Terms, (*cache.AffinityTerm).Required) {
		for _, f := range existing {
			f.onlyWithAnyOf = existing
		}
		cc.SkipFiltersWhile(InterPodAffinity, func() bool { return !slices.ContainsFunc(existing, (*antiAffinityFilter).hasPods) })
	}
	scoreAffinity(cc)
}

func termCounts(cc *framework.Compiler, t *cache.AffinityTerm, counter *cache.Counter) *cache.DomainCounts {
	return cc.DomainCounts(counter, cache.TopologyKey{Label: t.Key}, cc.All)
}

// podDelta is how many more pods a counter would have on the node in question.
type podDelta struct {
	counter *cache.Counter
	delta   int32
}

func (s *podDelta) AddPod(pod *cache.Pod, _ nodeset.ID, sign int32) {
	s.delta += sign * s.counter.Times(pod)
}

func (s *podDelta) Reset() { s.delta = 0 }

// requireAffinity asks for a pod that matches all the terms, in the node's domain for each of them.
func requireAffinity(cc *framework.Compiler, terms []*cache.AffinityTerm) {
	query := cache.Query{Namespaces: cache.Namespaces{All: true}, Terminating: true}
	selectors := make([]labels.Selector, len(terms))
	for i, t := range terms {
		own := cc.Cluster.Query(t)
		query.Namespaces = query.Namespaces.Intersect(own.Namespaces)
		selectors[i] = own.Selector
	}
	query.Selector = cache.And(selectors...)
	cc.RequiredAffinity = &query
	f := &affinityFilter{
		podDelta:      podDelta{counter: cc.Counter(query)},
		cluster:       cc.Cluster,
		terms:         terms,
		selector:      query.Selector,
		matchesItself: query.Namespaces.Has(cc.Shape.Namespace) && query.Selector.Matches(cc.Shape.Labels),
	}
	for _, t := range terms {
		counts := termCounts(cc, t, f.counter)
		cc.RequeueOn(counts, &counts.Arrivals, &counts.Departures) // once the last has left, a pod may be the first again
		f.counts = append(f.counts, counts)
	}
	cc.AddFilter(framework.Filter{Cause: cause(InterPodAffinity, CodePodAffinity, "node(s) didn't match pod affinity rules"), Scope: framework.Shared, Predicate: f})
}

type affinityFilter struct {
	podDelta
	cluster       *cache.Cache
	terms         []*cache.AffinityTerm
	counts        []*cache.DomainCounts // one for each term
	selector      labels.Selector
	matchesItself bool // the pod matches its own terms, and so may be the first of its group
}

func (f *affinityFilter) Filter(nodes []nodeset.ID, refused []bool) {
	for i, id := range nodes {
		if f.unmet(id) >= 0 {
			refused[i] = true
		}
	}
}

// unmet returns the index of a term that the node does not meet, or -1.
//
// Upstream: pkg/scheduler/framework/plugins/interpodaffinity.nodePodsSatisfyAffinity
func (f *affinityFilter) unmet(id nodeset.ID) int {
	empty, first := -1, f.matchesItself
	for i, t := range f.counts {
		if !t.Counted(id) {
			return i
		}
		if empty < 0 && t.At(id)+f.delta <= 0 {
			empty = i
		}
		first = first && t.Total()+f.delta == 0
	}
	if first {
		return -1
	}
	return empty
}

func (f *affinityFilter) Explain(id nodeset.ID, reason *framework.Reason) {
	i := f.unmet(id)
	if key := f.terms[i].Key; f.counts[i].Counted(id) {
		reason.Detail = fmt.Sprintf("no pod in %s matches %s", domainOf(f.cluster.Node(id), key), describeSelector(f.selector))
	} else {
		explainMissingLabel(reason, key)
	}
}

func (f *affinityFilter) ReliesOn(pod *cache.Pod, others []*cache.Pod) bool {
	counted, unmet, first := false, false, f.matchesItself
	for _, t := range f.counts {
		removed, own := removedByDomain(t, others), timesCounted(t, pod)
		total := t.Total() - own
		for _, count := range removed {
			counted, total = true, total-count
		}
		unmet = unmet || t.At(pod.Node.ID)-own-removed[t.Topology.Domain(pod.Node.ID)] <= 0
		first = first && total == 0
	}
	return counted && unmet && !first
}

// requireAntiAffinity refuses the domains that hold any of the counter's pods. The
// detail is a format for such a pod, the domain and the term's selector.
//
// Upstream: pkg/scheduler/framework/plugins/interpodaffinity.satisfyPodAntiAffinity, pkg/scheduler/framework/plugins/interpodaffinity.satisfyExistingPodsAntiAffinity
func requireAntiAffinity(cc *framework.Compiler, t *cache.AffinityTerm, counter *cache.Counter, why framework.Cause, detail string) *antiAffinityFilter {
	counts := termCounts(cc, t, counter)
	cc.RequeueOn(counts, &counts.Departures)
	f := &antiAffinityFilter{podDelta: podDelta{counter: counter}, cluster: cc.Cluster, term: t, counts: counts, detail: detail}
	cc.AddFilter(framework.Filter{Cause: why, Scope: framework.Shared, Resolvable: true, Predicate: f})
	return f
}

type antiAffinityFilter struct {
	podDelta
	cluster *cache.Cache
	term    *cache.AffinityTerm
	counts  *cache.DomainCounts
	detail  string
	// onlyWithAnyOf is set if the pod has no required terms itself. Upstream then skips the
	// plugin unless an assigned pod keeps the pod away, and so overlooks a nominated pod that would.
	onlyWithAnyOf []*antiAffinityFilter
}

func (f *antiAffinityFilter) hasPods() bool { return f.counts.Total() > 0 }

func (f *antiAffinityFilter) Filter(nodes []nodeset.ID, refused []bool) {
	if f.delta > 0 && f.onlyWithAnyOf != nil && !slices.ContainsFunc(f.onlyWithAnyOf, (*antiAffinityFilter).hasPods) {
		return
	}
	for i, id := range nodes {
		if f.counts.At(id)+f.delta > 0 && f.counts.Counted(id) {
			refused[i] = true
		}
	}
}

func (f *antiAffinityFilter) KeepRefusedWithout(priority int32, nodes nodeset.Set) {
	for id := range nodes.All() {
		left := f.counts.At(id)
		// Which of the node's pods would leave matters only if it has all that are in the way.
		if left > 0 && left == f.counter.On(id) {
			left -= f.cluster.CountBelow(f.counter, id, priority)
		}
		if left <= 0 {
			nodes.Remove(id)
		}
	}
}

func (f *antiAffinityFilter) Explain(id nodeset.ID, reason *framework.Reason) {
	n, pod := f.cluster.Node(id), f.cluster.FirstPodInDomain(f.counts, id)
	if pod == nil {
		nominated := slices.SortedFunc(slices.Values(n.NominatedPods), cache.CompareImportance)
		pod = nominated[slices.IndexFunc(nominated, f.counter.Counts)]
	}
	reason.Key = f.term.Key
	reason.Obstacle = types.NamespacedName{Namespace: pod.Object.Namespace, Name: pod.Object.Name}
	reason.Detail = fmt.Sprintf(f.detail, describePod(pod), domainOf(n, f.term.Key), describeSelector(f.term.Selector))
}

func describeSelector(s labels.Selector) string {
	switch {
	case labels.MatchesNothing(s):
		return "a term without labelSelector"
	case s.Empty():
		return "any labels"
	}
	return s.String()
}

// Upstream: pkg/scheduler/framework/plugins/interpodaffinity.InterPodAffinity.processExistingPod
func scoreAffinity(cc *framework.Compiler) {
	var terms weightedTerms
	for _, t := range cc.Shape.Terms {
		if !t.Required() {
			terms = append(terms, weightedTerm{termCounts(cc, t, cc.Counter(cc.Cluster.Query(t))), signedWeight(cc, t)})
		}
	}
	if len(terms) == 0 && cc.Profile.IgnoreExistingPodTerms {
		return
	}
	for _, t := range cc.Shape.SelectingTerms {
		if weight := signedWeight(cc, t); weight != 0 {
			terms = append(terms, weightedTerm{termCounts(cc, t, t.Pods), weight})
		}
	}
	if len(terms) > 0 {
		cc.AddScorer(framework.Scorer{Rule: InterPodAffinity, Scope: framework.Shared, Score: terms.score})
	}
}

func signedWeight(cc *framework.Compiler, t *cache.AffinityTerm) int64 {
	switch {
	case t.Required() && t.Anti:
		return 0
	case t.Required():
		return cc.Profile.RequiredAffinityWeight
	case t.Anti:
		return -int64(t.Weight)
	}
	return int64(t.Weight)
}

// A weightedTerm gives a node its weight, which is negative for anti-affinity, for each matching pod in its domain.
type weightedTerm struct {
	counts *cache.DomainCounts
	weight int64
}

type weightedTerms []weightedTerm

// Upstream: pkg/scheduler/framework/plugins/interpodaffinity.InterPodAffinity.NormalizeScore
func (ps weightedTerms) score(nodes []nodeset.ID, _ framework.Feasible, points []int64) bool {
	if !slices.ContainsFunc(ps, func(p weightedTerm) bool { return p.counts.Total() > 0 }) {
		return false
	}
	clear(points)
	for _, p := range ps {
		for i, id := range nodes {
			points[i] += p.weight * int64(p.counts.At(id))
		}
	}
	least, most := slices.Min(points), slices.Max(points)
	for i := range points {
		// This is in floating point to round as upstream does, where 29 of 100 scores 28.
		points[i] = int64(framework.MaxScore * (float64(points[i]-least) / float64(max(most-least, 1))))
	}
	return true
}
