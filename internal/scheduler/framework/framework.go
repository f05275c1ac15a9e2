// Package framework is what the engine and the plugins share.
//
// A kube-scheduler plugin is called for each pod and node. Here a [Plugin] is called once for each
// shape of pod, with a [Compiler], and adds filters, scorers and other parts to the shape's [Program].
// The parts read node sets and counts, never pods, and they work on lists of nodes: all of them to
// explain a pod, the few that changed to keep a ranking current. In messages and explanations a
// plugin is called a rule.
//
//   - framework.go: Plugin, Filter, Scorer, Trait and the scopes
//   - compiler.go: what a plugin calls; program.go: what the engine calls
//   - follow.go and sets.go: how a program outlasts changes to nodes
//   - extensions.go: Reserve, PreBind and PostFilter
//   - custom.go: how a rule of the user's own becomes a plugin
//   - usage.go: what a Local scorer is told of many nodes, to bound their scores
//   - reason.go: why a node is refused
//   - profile.go: which plugins run, and their arguments
package framework

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A Plugin is one rule, with the settings that the default profile gives it.
type Plugin struct {
	Name    string
	Filters bool  // it can refuse a node
	Weight  int64 // of its score, or 0 if it has none
	// ReadsTargetNode marks the plugin that holds a pod to the one node that its affinity names.
	// The engine does that in its place, so that the pods of a DaemonSet share a shape.
	ReadsTargetNode bool
	// LostInGroupPreemption marks a plugin whose score is 0 while kube-scheduler places a pod group without its possible victims.
	LostInGroupPreemption bool
	// Compile adds the plugin's parts to the program of one shape.
	Compile func(*Compiler)
	// Custom is set for a rule of the user's own, which gets its Compile from [Profile.AttachedTo].
	Custom Custom
	// GroupPostFilter is what the plugin says when its PostFilter has had its turn with the members of a pod group.
	GroupPostFilter string
	// NotChecked, if set, names the needs of a pod that the plugin has to leave out.
	NotChecked func(*cache.Cache, *v1.Pod) []string
}

// MaxScore is the most that a plugin gives a node, before its weight.
const MaxScore = 100

// A Score is what one plugin gives a node, weighted.
type Score struct {
	Rule   string
	Points int64
}

// Scope says what a filter or a scorer reads, and so when its answer for a node may change.
type Scope int

const (
	// Fixed parts read only the node's own object.
	Fixed Scope = iota
	// Local parts also read the pods on the node.
	Local
	// Shared parts read other nodes. They must say the same of any two nodes on
	// which all their traits agree.
	Shared
)

// A Filter is one way in which a plugin can refuse a node.
type Filter struct {
	Predicate
	Scope Scope
	Cause
	// Resolvable says that preemption may make the filter pass, except on the nodes that Unresolvable
	// returns, if it is set. Upstream's statuses are Unschedulable and UnschedulableAndUnresolvable.
	Resolvable   bool
	Unresolvable func() nodeset.Set
	// Allowed, which a Fixed filter must have, holds the nodes that pass it.
	Allowed nodeset.Set
	// MayFail, which a Local filter must have unless it is a SetPredicate, adds to a set
	// at least those of the nodes that it refuses that pass the Fixed filters.
	MayFail func(nodeset.Set)
	// Joined says that the filter is reported even if the one before it has refused the node.
	Joined bool
	// Traits are those of a Shared filter. AddFilter sets them.
	Traits []Trait
}

// A Predicate is the test behind a filter.
type Predicate interface {
	// Filter sets refused[i] if nodes[i] fails, and otherwise leaves it as it is.
	Filter(nodes []nodeset.ID, refused []bool)
	// Explain fills in the details for a node that fails.
	Explain(node nodeset.ID, reason *Reason)
}

// A SetPredicate knows which nodes fail without visiting each. It is not asked while pods are added or removed.
type SetPredicate interface {
	// Refused returns them, in a set that must not be changed and is good until any predicate is asked again.
	Refused() nodeset.Set
}

// A PreemptionPredicate can test many nodes for preemption more quickly than by removing the pods of each.
type PreemptionPredicate interface {
	// KeepRefusedWithout removes the nodes that would pass without their own pods below a priority.
	KeepRefusedWithout(priority int32, nodes nodeset.Set)
}

// A PodDeltaPredicate reads pods, and can answer as if some were added to a node or removed from it.
// Preemption and nominated pods need that of every predicate that reads pods.
//
// Upstream: k8s.io/kube-scheduler/framework.PreFilterExtensions
type PodDeltaPredicate interface {
	// AddPod counts a pod on a node, or with a negative sign discounts it.
	// Until Reset, only that one node may be changed or tested.
	AddPod(pod *cache.Pod, node nodeset.ID, sign int32)
	// Reset takes back every AddPod.
	Reset()
}

// An AssignedPredicate has a test of its own for a pod that is on its node already, as removing the pod would not give the right answer.
type AssignedPredicate interface {
	RefusesAssigned(pod *cache.Pod) bool
}

// A ReliantPredicate can pass a node because of pods on other nodes, and so fail once those are gone.
type ReliantPredicate interface {
	// ReliesOn reports whether the predicate counts any of the others, and would refuse
	// the pod's node without them and the pod itself. All must be on nodes that exist.
	ReliesOn(pod *cache.Pod, others []*cache.Pod) bool
}

// A Scorer is what a plugin gives the nodes that fit.
type Scorer struct {
	Rule   string
	Weight int64 // the profile's
	Scope  Scope
	// Score sets points[i], from 0 to 100, for nodes[i]. A Shared scorer compares the nodes that fit, so it must be
	// given at least one with each combination of its traits. It reports false if it skips the pod.
	Score func(nodes []nodeset.ID, feasible Feasible, points []int64) bool
	// Bounds lets a search pass over most nodes of a Local scorer. Without it, every node that may win is scored.
	Bounds Bounds
	// Traits are those of a Shared scorer. AddScorer sets them.
	Traits []Trait
}

// Feasible tells a Shared scorer which nodes fit, if it is given only some of them. At most one field is set.
type Feasible struct {
	// Set holds all nodes that fit.
	Set nodeset.Set
	// Sizes says for how many nodes each given one stands. Those share its domains, unless each is alone in its own.
	Sizes []int32
}

// A Trait is something about a node that a Shared part reads: the count of
// some pods in its topology domain, or else whether it is in a set.
type Trait struct {
	Counts *cache.DomainCounts
	Set    nodeset.Set

	rule  string // with index, names the set
	index int
}

// Read sets values[i], which is never negative, for nodes[i].
func (t *Trait) Read(nodes []nodeset.ID, values []int64) {
	if t.Counts != nil {
		t.Counts.Classify(nodes, values)
		return
	}
	for i, id := range nodes {
		values[i] = 0
		if t.Set.Has(id) {
			values[i] = 1
		}
	}
}

// AppendCases appends selections that divide all nodes into those with equal values of the trait.
func (t *Trait) AppendCases(cases []nodeset.Selection, pool *nodeset.Pool, nodeCount int) []nodeset.Selection {
	if t.Counts != nil {
		return t.Counts.AppendCases(cases, pool, nodeCount)
	}
	return append(cases, pool.Narrow(nil, nodeset.In(t.Set)), pool.Narrow(nil, nodeset.Outside(t.Set)))
}

// Continues reports whether a trait of a recompiled program is still the same.
// If so, it has the same value on every node that did not change in between.
func (t Trait) Continues(other Trait) bool {
	if t.Counts == nil || other.Counts == nil {
		return t.rule == other.rule && t.index == other.index
	}
	return t.Counts.Counter == other.Counts.Counter && t.Counts.Topology == other.Counts.Topology
}
