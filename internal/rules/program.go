package rules

import (
	"math/rand/v2"

	"github.com/berth-sched/berth/internal/cluster"
)

// A Program is the rules as they apply to one shape. It is good for one epoch
// of the cluster, and follows the pods that come and go in it.
type Program struct {
	Filters []Filter // in kube-scheduler's order
	Scorers []Scorer
	Traits  []Trait
	// LocalRules is the same for programs whose Local scorers have the same ceilings.
	LocalRules string

	// Open holds the nodes that pass every Fixed filter.
	Open cluster.NodeSet
	// Named holds the only nodes that kube-scheduler would look at, or is nil if it would look at all.
	Named *cluster.NodeSet
	// Sought describes the pods that required pod affinity asks for, or is nil if it asks for none.
	Sought *cluster.Query
	// Rejection, if set, is a reason that rules out every node at once.
	Rejection string
	// ScoreErr, if set, is why nodes cannot be scored. It matters only if several fit.
	ScoreErr error

	cluster   *cluster.Cluster
	epoch     uint64
	supposers []supposer
	reliefs   []*uint64
	counters  []*cluster.Counter
	tallies   []*cluster.Tally
	spreads   []spreadSource
	watched   []*cluster.Tally // those that filters read
}

// Compile returns the program for a shape. The caller must release it.
func Compile(c *cluster.Cluster, shape *cluster.Shape) *Program {
	nodes := c.AllNodes()
	cc := &compiler{
		Program:   &Program{cluster: c, epoch: c.Epoch(), Open: nodes},
		shape:     shape,
		selected:  nodes,
		tolerated: nodes,
	}
	for _, rule := range all() {
		rule(cc)
	}
	return cc.Program
}

// Current reports whether the program's epoch is still the cluster's.
func (p *Program) Current() bool { return p.epoch == p.cluster.Epoch() }

// Release gives up the program's counters and tallies.
func (p *Program) Release() {
	for _, t := range p.tallies {
		p.cluster.ReleaseTally(t)
	}
	for _, k := range p.counters {
		p.cluster.ReleaseCounter(k)
	}
}

// Suppose makes the filters pretend that a pod is on a node, or with a negative
// sign that it is not. Until Forget, they may be asked about that node only.
func (p *Program) Suppose(pod *cluster.Pod, node cluster.NodeID, sign int32) {
	for _, s := range p.supposers {
		s.suppose(pod, node, sign)
	}
}

// Forget ends all pretence.
func (p *Program) Forget() {
	for _, s := range p.supposers {
		s.forget()
	}
}

// Relief grows whenever a pod's coming or going may have made a Shared filter accept more nodes.
func (p *Program) Relief() (sum uint64) {
	for _, count := range p.reliefs {
		sum += *count
	}
	return sum
}

// HasSharedFilters reports whether any filter reads other nodes.
func (p *Program) HasSharedFilters() bool { return len(p.watched) > 0 }

// SharedDigest is a hash of all that the Shared filters read of other nodes.
// It can be compared with that of an earlier program for the same shape.
func (p *Program) SharedDigest() uint64 {
	digest := p.cluster.NamespaceVersion()
	for _, t := range p.watched {
		digest = rand.NewPCG(digest, t.Digest()).Uint64()
	}
	return digest
}
