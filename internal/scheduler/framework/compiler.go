package framework

import (
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A Compiler is what a plugin is given: the shape, the cluster, and ways to add to the shape's program.
type Compiler struct {
	*Program
	Cluster *cache.Cache
	Shape   *cache.Shape
	// All holds every node. Unlike the cluster's method for that, it does not count as a read of the nodes.
	All nodeset.Set

	// MatchingAffinity holds the nodes that match the pod's node affinity, and ToleratingTaints those
	// whose taints it tolerates. The plugins for those fill them in for topology spread, which comes later.
	MatchingAffinity, ToleratingTaints nodeset.Set

	claimedTraits int // how many of the program's traits belong to a part already
	compiled      bool
}

// Compile returns the program for a shape. The caller must release it.
func Compile(c *cache.Cache, shape *cache.Shape, profile *Profile) *Program {
	nodes := c.AllNodes()
	cc := &Compiler{
		Program:          &Program{Profile: profile, cluster: c, epoch: c.Epoch(), structure: c.Structure()},
		All:              nodes,
		Cluster:          c,
		Shape:            shape,
		MatchingAffinity: nodes,
		ToleratingTaints: nodes,
	}
	// Most programs have no more parts than these, and growing the slices would be much of the cost of compiling.
	cc.Filters, cc.Scorers = make([]Filter, 0, 3+len(shape.Requests)+len(shape.Terms)+len(shape.SelectingTerms)+len(shape.Spread)), make([]Scorer, 0, 6)
	cc.StaticFeasible, cc.followers = append(make(nodeset.Selection, 0, 3), nodeset.In(nodes)), make([]func() bool, 0, 8)
	defer c.NoteNodeReads(c.NoteNodeReads(&cc.readsNodes))
	for i := range profile.Plugins {
		profile.Plugins[i].Compile(cc)
		if cc.claimedTraits < len(cc.Traits) {
			panic(profile.Plugins[i].Name + " has added a trait, and no Shared part after it")
		}
	}
	slices.SortStableFunc(cc.Filters, func(a, b Filter) int {
		return slices.Index(profile.Filters, a.Rule) - slices.Index(profile.Filters, b.Rule)
	})
	cc.compiled = true
	return cc.Program
}

// RunsPreFilter reports whether the profile lets a plugin refuse a pod outright.
func (cc *Compiler) RunsPreFilter(rule string) bool {
	return slices.Contains(cc.Profile.PreFilters, rule)
}

// RunsFilter reports whether the profile lets a plugin refuse nodes.
func (cc *Compiler) RunsFilter(rule string) bool { return slices.Contains(cc.Profile.Filters, rule) }

// FailPreFilter rules out every node at once, unless a plugin that is earlier in the profile does.
//
// Upstream: pkg/scheduler/framework/runtime.frameworkImpl.RunPreFilterPlugins
func (cc *Compiler) FailPreFilter(reason Reason) {
	if cc.RunsPreFilter(reason.Rule) && (cc.PreFilterFailure == nil || cc.Profile.PreFilteredBefore(reason.Rule, cc.PreFilterFailure.Rule)) {
		reason.PreFilter = true
		cc.PreFilterFailure = &reason
	}
}

// DependOn has the program compiled again once one of the generations changes.
func (cc *Compiler) DependOn(generations ...*nodeset.Generation) { cc.dependencies.Add(generations...) }

// OnRelease has a function called when the program is released.
func (cc *Compiler) OnRelease(release func()) { cc.releases = append(cc.releases, release) }

// AddFilter adds a filter, if the profile runs those of its plugin.
func (cc *Compiler) AddFilter(f Filter) {
	runs := cc.RunsFilter(f.Rule)
	if f.Scope == Shared {
		f.Traits = cc.claimTraits(runs)
	}
	if !runs {
		return
	}
	cc.Filters = append(cc.Filters, f)
	if f.Scope == Fixed {
		cc.Require(f.Allowed)
	}
	if delta, ok := f.Predicate.(PodDeltaPredicate); ok {
		cc.podDeltas = append(cc.podDeltas, delta)
	}
}

// Require takes the nodes outside a set out of StaticFeasible.
func (cc *Compiler) Require(nodes nodeset.Set) {
	switch {
	case nodes == cc.All:
	case cc.StaticFeasible[0] == nodeset.In(cc.All):
		cc.StaticFeasible[0] = nodeset.In(nodes)
	default:
		cc.StaticFeasible = append(cc.StaticFeasible, nodeset.In(nodes))
	}
}

// AllowOnly adds a Fixed filter that refuses the nodes outside a set. Explain fills in the details for such a node.
func (cc *Compiler) AllowOnly(allowed nodeset.Set, cause Cause, explain func(*cache.Node, *Reason)) {
	cc.AddFilter(cc.FixedFilter(allowed, cause, explain))
}

// FixedFilter returns the filter that AllowOnly would add.
func (cc *Compiler) FixedFilter(allowed nodeset.Set, cause Cause, explain func(*cache.Node, *Reason)) Filter {
	return Filter{Cause: cause, Scope: Fixed, Allowed: allowed, Predicate: &inSet{cc.Cluster, allowed, explain}}
}

type inSet struct {
	cluster *cache.Cache
	allowed nodeset.Set
	explain func(*cache.Node, *Reason)
}

func (s *inSet) Filter(nodes []nodeset.ID, refused []bool) {
	for i, id := range nodes {
		if !s.allowed.Has(id) {
			refused[i] = true
		}
	}
}

func (s *inSet) Explain(id nodeset.ID, reason *Reason) { s.explain(s.cluster.Node(id), reason) }

// AddScorer adds a scorer, if the profile gives its plugin a weight.
func (cc *Compiler) AddScorer(s Scorer) {
	s.Weight = cc.Profile.Weights[s.Rule]
	if s.Scope == Shared {
		s.Traits = cc.claimTraits(s.Weight != 0)
	}
	if s.Weight != 0 {
		cc.Scorers = append(cc.Scorers, s)
	}
}

// claimTraits returns the traits that were added since the last Shared part, or drops them if the next is not used.
func (cc *Compiler) claimTraits(used bool) []Trait {
	if !used {
		cc.Traits = cc.Traits[:cc.claimedTraits]
	}
	traits := cc.Traits[cc.claimedTraits:]
	cc.claimedTraits = len(cc.Traits)
	return traits
}

// SkipScore is for a plugin that has nothing to score the pod by. Upstream skips it in
// PreScore, so in a profile without that extension point it gives every node 0 instead.
func (cc *Compiler) SkipScore(rule string) {
	if !slices.Contains(cc.Profile.PreScores, rule) {
		cc.AddScorer(Scorer{Rule: rule, Scope: Shared, Score: func(_ []nodeset.ID, _ Feasible, points []int64) bool {
			clear(points)
			return true
		}})
	}
}

// Counter returns the counter for a query, which lasts as long as the program.
func (cc *Compiler) Counter(q cache.Query) *cache.Counter {
	k := cc.Cluster.HoldCounter(q)
	cc.counters = append(cc.counters, k)
	return k
}

// DomainCounts returns a counter's sums by topology domain, which last as long as the program, and makes
// them a trait of the next Shared part that is added.
func (cc *Compiler) DomainCounts(k *cache.Counter, key cache.TopologyKey, eligible nodeset.Set) *cache.DomainCounts {
	cluster := cc.Cluster
	counts := unnoticed(cc, func() *cache.DomainCounts { return cluster.HoldDomainCounts(k, key, eligible) })
	cc.follow(func() bool { return cluster.CatchUp(counts, eligible) })
	cc.domainCounts = append(cc.domainCounts, counts)
	cc.Traits = append(cc.Traits, Trait{Counts: counts})
	return counts
}

// RequeueOn says that a Shared filter reads some counts, and which of their events may make it accept more nodes.
//
// Upstream: k8s.io/kube-scheduler/framework.EnqueueExtensions
func (cc *Compiler) RequeueOn(counts *cache.DomainCounts, events ...*uint64) {
	cc.filteredBy = append(cc.filteredBy, counts)
	cc.requeueEvents = append(cc.requeueEvents, events...)
}

// AddTrait makes it a trait of the next Shared part whether a node is in a set, unless all are or none is.
// The index tells the sets of one plugin apart.
func (cc *Compiler) AddTrait(rule string, index int, set nodeset.Set) {
	if set == cc.All {
		return
	}
	isEven := func() bool {
		size := set.Len()
		return size == 0 || size == cc.Cluster.NodeCount()
	}
	if !cc.Given(isEven) {
		cc.Traits = append(cc.Traits, Trait{Set: set, rule: rule, index: index})
	}
}

// AddChangingTrait is like AddTrait, for a set that a node may enter or leave whenever the cache lists it as changed.
func (cc *Compiler) AddChangingTrait(name string, set nodeset.Set) {
	cc.Traits = append(cc.Traits, Trait{Set: set, rule: name, index: len(cc.Traits)})
}
