package engine

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A domain is the nodes that have one value of a label. Where it is nil, it stands for the whole cluster.
type domain struct {
	value string
	nodes []nodeset.ID
	index *domainIndex

	usage    []cache.NodeResource // the sums of the resources that usageFor scores
	usageFor *framework.Profile   // nil if a node has changed since
}

func (d *domain) has(id nodeset.ID) bool { return d == nil || d.index.byNode[id] == d }

func (d *domain) name() string {
	if d == nil {
		return ""
	}
	return d.value
}

func (d *domain) size(c *cache.Cache) int { return len(d.byName(c)) }

// byName returns the nodes, in a slice that must not be modified.
func (d *domain) byName(c *cache.Cache) []nodeset.ID {
	if d == nil {
		return c.NodesByName()
	}
	return d.nodes
}

// A domainIndex divides the nodes by one label.
type domainIndex struct {
	domains []*domain // by value
	byNode  []*domain
	cursor  nodeset.Cursor // into ChangedNodes
}

// domainIndexes holds those that were asked for in one epoch.
type domainIndexes struct {
	epoch uint64
	byKey map[string]*domainIndex
}

func (xs *domainIndexes) of(c *cache.Cache, key string) *domainIndex {
	if xs.byKey == nil || xs.epoch != c.Epoch() {
		xs.epoch, xs.byKey = c.Epoch(), map[string]*domainIndex{}
	}
	if x := xs.byKey[key]; x != nil {
		return x
	}
	x, ranks := &domainIndex{byNode: make([]*domain, c.IDLimit()), cursor: c.ChangedNodes.End()}, c.NameRanks()
	for value, nodes := range c.NodesByValue(key) {
		d := &domain{value: value, nodes: nodes.AppendTo(nil), index: x}
		slices.SortFunc(d.nodes, func(a, b nodeset.ID) int { return cmp.Compare(ranks[a], ranks[b]) })
		for _, id := range d.nodes {
			x.byNode[id] = d
		}
		x.domains = append(x.domains, d)
	}
	slices.SortFunc(x.domains, func(a, b *domain) int { return cmp.Compare(a.value, b.value) })
	xs.byKey[key] = x
	return x
}

// catchUp drops the sums of the domains in which a node has changed.
func (x *domainIndex) catchUp(c *cache.Cache, w *workspace) {
	var known bool
	w.changed, known = c.ChangedNodes.Since(x.cursor, w.changed[:0])
	if !known {
		w.changed = c.AllNodes().AppendTo(w.changed)
	}
	for _, id := range w.changed {
		if d := x.byNode[id]; d != nil {
			d.usageFor = nil
		}
	}
	x.cursor = c.ChangedNodes.End()
}

// candidateDomains returns those in which the group may be placed. Members that have a node leave only theirs.
//
// Upstream: pkg/scheduler/framework/plugins/topologyaware.TopologyPlacement.GeneratePlacements
func (c *cycle) candidateDomains() ([]*domain, error) {
	key := c.group.spec.TopologyKey
	if key == "" {
		return []*domain{nil}, nil
	}
	x := c.groups.domains.of(c.cluster, key)
	var taken *domain
	for _, p := range c.scheduled {
		var err error
		switch {
		case !p.Node.Exists():
			err = fmt.Errorf("getting node for pod %s: nodeinfo not found for node name %q", p.Name(), p.Node.Name)
		case x.byNode[p.Node.ID] == nil:
			err = errors.New("no topology domain found for pod " + p.Name())
		case taken != nil && x.byNode[p.Node.ID] != taken:
			err = fmt.Errorf("more than 1 domain found for pod group: %s, %s", taken.value, x.byNode[p.Node.ID].value)
		default:
			taken = x.byNode[p.Node.ID]
			continue
		}
		return nil, fmt.Errorf("cannot determine domain for already scheduled pods: %w", err)
	}
	if taken != nil {
		return []*domain{taken}, nil
	}
	return x.domains, nil
}

// tryInOrder is kube-scheduler's attempt. It returns the outcome in the best domain, or if none will do in the one that comes nearest.
//
// A domain scores most if all members fit, and that score is known beforehand. So
// the domains are tried from the fullest on, and the first that takes all members wins.
//
// Upstream: pkg/scheduler.Scheduler.podGroupSchedulingPlacementAlgorithm
func (c *cycle) tryInOrder(domains []*domain) *outcome {
	if len(domains) == 0 {
		return &outcome{}
	}
	var nearest *outcome
	var feasible []*outcome
	for _, d := range c.fullestFirst(domains) {
		o := c.tryIn(d)
		if o.err != nil {
			return o
		}
		if nearest == nil || len(o.placed) > len(nearest.placed) {
			nearest = o
		}
		if c.suffices(o) {
			feasible = append(feasible, o)
		}
		if len(o.placed) == len(c.pending) && c.fewerScoreLess() && !c.mayFailElsewhere() {
			break
		}
	}
	if len(feasible) < 2 {
		return nearest
	}
	scores := c.domainScores(feasible)
	return feasible[slices.Index(scores, slices.Max(scores))]
}

// fullestFirst orders domains by their score for resources with all members in them.
func (c *cycle) fullestFirst(domains []*domain) []*domain {
	if len(domains) < 2 {
		return domains
	}
	domains[0].index.catchUp(c.cluster, &c.work)
	added, ranked := c.requestsOf(c.pending), make([]member, len(domains))
	for i, d := range domains {
		ranked[i] = member{rank: uint32(i)}.plus(c.fullness(d, added))
		if seed := c.options.TieSeed; seed != 0 {
			name := fnv.New64a()
			name.Write([]byte(c.group.key.Name + "/" + d.value))
			ranked[i].order += rand.NewPCG(seed, name.Sum64()).Uint64() >> 32
		}
	}
	slices.SortFunc(ranked, func(a, b member) int { return cmp.Or(cmp.Compare(b.order, a.order), cmp.Compare(a.rank, b.rank)) })
	ordered := make([]*domain, len(domains))
	for i, m := range ranked {
		ordered[i] = domains[m.rank]
	}
	return ordered
}

// fewerScoreLess is false if leaving out a member can raise a domain's score, by taking a resource out of the mean.
func (c *cycle) fewerScoreLess() bool {
	if c.needed() == len(c.pending) {
		return true
	}
	return !slices.ContainsFunc(c.profile().Allocation.Resources, func(r framework.WeightedResource) bool { return !alwaysScored(r.Name) })
}

// alwaysScored is false for the resources that count only if a member asks for them.
func alwaysScored(name v1.ResourceName) bool {
	return name == v1.ResourceCPU || name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage
}

// domainScores gives each outcome up to 100 for the members that it places, and as many for how full it leaves its domain.
//
// Upstream: pkg/scheduler/framework/plugins/podgrouppodscount.PodGroupPodsCount.ScorePlacement
func (c *cycle) domainScores(outcomes []*outcome) []int64 {
	outcomes[0].domain.index.catchUp(c.cluster, &c.work)
	most := len(c.scheduled) + len(slices.MaxFunc(outcomes, func(a, b *outcome) int { return len(a.placed) - len(b.placed) }).placed)
	scores := make([]int64, len(outcomes))
	for i, o := range outcomes {
		members := make([]*entry, len(o.placed))
		for j, p := range o.placed {
			members[j] = p.member
		}
		scores[i] = int64((len(c.scheduled)+len(members))*framework.MaxScore/most) + c.fullness(o.domain, c.requestsOf(members))
	}
	return scores
}

// requestsOf adds up what members request of each resource that the profile scores.
func (c *cycle) requestsOf(members []*entry) []int64 {
	resources := c.profile().Allocation.Resources
	sums := make([]int64, len(resources))
	for i, resource := range resources {
		column := c.cluster.ResourceColumn(resource.Name)
		for _, p := range members {
			if r := p.Spec.Request(column); r != nil {
				sums[i] = boundedSum(sums[i], r.NonZero)
			}
		}
	}
	return sums
}

// fullness scores a domain as MostAllocated does a node, whichever strategy the profile has. Its index must have caught up.
//
// Upstream: pkg/scheduler/framework/plugins/noderesources.resourceAllocationScorer.scorePlacement
func (c *cycle) fullness(d *domain, added []int64) int64 {
	profile := c.profile()
	if d.usageFor != profile {
		d.sumUsage(c.cluster, profile)
	}
	var sum, weights int64
	for i, resource := range profile.Allocation.Resources {
		if usage := d.usage[i]; usage.Allocatable > 0 && (added[i] > 0 || alwaysScored(resource.Name)) {
			sum += resource.Weight * (min(usage.NonZeroRequested+added[i], usage.Allocatable) * framework.MaxScore / usage.Allocatable)
			weights += resource.Weight
		}
	}
	return sum / max(weights, 1)
}

func (d *domain) sumUsage(c *cache.Cache, profile *framework.Profile) {
	d.usageFor, d.usage = profile, zeroed(d.usage, len(profile.Allocation.Resources))
	for i, resource := range profile.Allocation.Resources {
		column, sum := c.ResourceColumn(resource.Name), &d.usage[i]
		if column == nil || column == c.PodSlots() {
			continue
		}
		for _, id := range d.nodes {
			if on := column.Nodes.At(id); on.Allocatable > 0 {
				sum.Allocatable, sum.NonZeroRequested = boundedSum(sum.Allocatable, on.Allocatable), boundedSum(sum.NonZeroRequested, on.NonZeroRequested)
			}
		}
	}
}

// boundedSum stops where a percentage of the sum would overflow.
func boundedSum(sum, amount int64) int64 {
	const limit = 1 << 56
	return min(sum+min(amount, limit), limit)
}

// bestInDomain scores every node of the attempt's domain that fits. It returns the best, and how many fit.
func (a *attempt) bestInDomain() (best nodeset.ID, fitting int) {
	a.nodes = a.allowedNodes(a.nodes[:0])
	nodes := kept(a.nodes, a.refuseInScope(framework.Local, a.nodes))
	if a.program.HasSharedFilters() {
		nodes = kept(nodes, a.refuseInScope(framework.Shared, nodes))
	}
	if len(nodes) == 0 {
		return 0, 0
	}
	members, winner := a.localScores(nodes), member{}
	for i, points := range a.score(framework.Shared, nodes, nil) {
		if m := members[i].plus(points); i == 0 || m.beats(winner) {
			winner = m
		}
	}
	return winner.node, len(nodes)
}

// allowedNodes appends, by name, the nodes of the attempt's domain that pass the Fixed filters.
func (a *attempt) allowedNodes(nodes []nodeset.ID) []nodeset.ID {
	switch all := a.domain().byName(a.cluster); {
	case a.program.Invalid != nil || a.program.PreFilterFailure != nil:
	case a.pod.TargetNode != "":
		if n := a.cluster.NodeNamed(a.pod.TargetNode); n != nil && a.domain().has(n.ID) && a.program.StaticFeasible.Has(n.ID) {
			nodes = append(nodes, n.ID)
		}
	default:
		for _, id := range all {
			if a.program.StaticFeasible.Has(id) {
				nodes = append(nodes, id)
			}
		}
	}
	return nodes
}
