package framework

import (
	"math/rand/v2"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A Program is the plugins as they apply to one shape. It follows the pods that come and go,
// and most changes to nodes: see [Program.CatchUp].
type Program struct {
	Profile *Profile
	Filters []Filter // in the profile's order
	Scorers []Scorer
	Traits  []Trait // of all Shared parts
	// ScoredResources are those whose usage the Local scorers' upper bounds read.
	ScoredResources []*cache.ResourceColumn

	// StaticFeasible holds the nodes that pass every Fixed filter, and are among the PreFilterNodes.
	StaticFeasible nodeset.Selection
	// PreFilterNodes holds the only nodes that kube-scheduler would run its filters on, or is nil for all.
	PreFilterNodes *nodeset.Set
	// NotInPreFilterResult is the reason of the other nodes, and of all but a pod's TargetNode.
	NotInPreFilterResult func() Reason

	// Invalid is set for a shape with an Err.
	Invalid *Reason
	// PreFilterFailure, if set, rules out every node at once.
	PreFilterFailure *Reason
	// PreEnqueueFailed says that for that failure kube-scheduler would not even queue the pod.
	PreEnqueueFailed bool
	// FilterErrors is nil unless a filter can meet an error.
	FilterErrors FilterErrors
	// ScoreErr, if set, is why nodes cannot be scored. It matters only if several fit.
	ScoreErr error
	// Explaining is the pod for which a filter is to Explain. The names of its claims are not a part of the shape.
	Explaining *cache.Pod

	// The next three are for explanations and rebalancing. Scheduling does not read them.

	// RequiredAffinity describes the pods that required pod affinity asks for, or is nil if it asks for none.
	RequiredAffinity *cache.Query
	// SpreadConstraints are the pod's own and the profile's hard ones, the hard ones first.
	SpreadConstraints []SpreadCount
	// PreferredNodes are the terms of preferred node affinity.
	PreferredNodes WeightedSets

	cluster      *cache.Cache
	structure    nodeset.Generation
	dependencies nodeset.Dependencies
	epoch        uint64        // that the followers have caught up with
	followers    []func() bool // see follow.go
	readsNodes   bool          // in ways that no follower repeats

	podDeltas     []PodDeltaPredicate
	reserves      []extension[ReserveFunc]
	postFilters   []extension[PostFilterFunc]
	skips         []skip
	filteredBy    []*cache.DomainCounts // the counts that Shared filters read
	requeueEvents []*uint64

	counters     []*cache.Counter
	domainCounts []*cache.DomainCounts
	releases     []func()
}

// CatchUp brings the program up to date with the changes to nodes. If it reports false, the program is of no further use.
func (p *Program) CatchUp() bool {
	if p.structure != p.cluster.Structure() || p.Outdated() {
		return false
	}
	epoch := p.cluster.Epoch()
	if p.epoch == epoch {
		return true
	}
	if p.readsNodes || slices.ContainsFunc(p.followers, func(update func() bool) bool { return !update() }) {
		return false
	}
	p.epoch = epoch
	return true
}

// Outdated reports whether something has changed that may alter the answer for nodes that no journal lists.
func (p *Program) Outdated() bool { return p.dependencies.Changed() }

// Release gives up what the program holds in the cache.
func (p *Program) Release() {
	for _, release := range p.releases {
		release()
	}
	for _, counts := range p.domainCounts {
		p.cluster.ReleaseDomainCounts(counts)
	}
	for _, k := range p.counters {
		p.cluster.ReleaseCounter(k)
	}
}

// AddPod makes the filters answer as if a pod were on a node, or with a negative sign as
// if it were not. The cache does not change. Until Reset, only that node may be asked about.
//
// Upstream: pkg/scheduler/framework/runtime.frameworkImpl.RunPreFilterExtensionAddPod
func (p *Program) AddPod(pod *cache.Pod, node nodeset.ID, sign int32) {
	for _, delta := range p.podDeltas {
		delta.AddPod(pod, node, sign)
	}
}

// Reset takes back every AddPod.
func (p *Program) Reset() {
	for _, delta := range p.podDeltas {
		delta.Reset()
	}
}

// RequeueGeneration grows whenever a pod's coming or going may have made a Shared filter accept more nodes.
func (p *Program) RequeueGeneration() (sum uint64) {
	for _, count := range p.requeueEvents {
		sum += *count
	}
	return sum
}

// HasSharedFilters reports whether any filter reads other nodes.
func (p *Program) HasSharedFilters() bool { return len(p.filteredBy) > 0 }

// SharedDigest is a hash of all that the Shared filters read of other nodes.
// It can be compared with that of an earlier program for the same shape.
func (p *Program) SharedDigest() uint64 {
	digest := p.cluster.NamespaceVersion()
	for _, counts := range p.filteredBy {
		digest = rand.NewPCG(digest, counts.Digest()).Uint64()
	}
	return digest
}

// Preference returns the sum of the weights of the preferred node affinity terms that a node meets.
func (p *Program) Preference(id nodeset.ID) int64 {
	var sum [1]int64
	p.PreferredNodes.Sum([]nodeset.ID{id}, sum[:])
	return sum[0]
}
