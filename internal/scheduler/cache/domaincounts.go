package cache

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/internal/collections"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// DomainCounts is a counter summed by topology domain, over the nodes that are eligible. It is exact until
// a node joins or leaves one of the domains. After that it is not updated until CatchUp refills it.
type DomainCounts struct {
	Counter  *Counter
	Topology *Topology

	// Arrivals and Departures count the pods that were added and removed, and Rises how often the minimum
	// went up. They tell which unschedulable pods a change may help.
	Arrivals, Departures, Rises uint64

	eligible  nodeset.Set                // the zero value if all nodes are
	sums      collections.Counts[Domain] // of the domains with several nodes; that of any other is the counter's own
	total     int32
	domains   int32   // those with an eligible node
	histogram []int32 // how many of those have each sum
	lowest    int32   // the least sum among them

	levels *levels // kept only if making them takes long: see AppendCases

	digest uint64 // the sums, each times a hash of its domain, added up

	firstPods map[Domain]*Pod // see FirstPodInDomain; filled on demand, and dropped at any change

	moves uint64 // the topology's, when the sums were filled
	refs  int
}

// HoldDomainCounts returns a counter's sums by domain, over the eligible nodes. The caller must release them.
func (c *Cache) HoldDomainCounts(counter *Counter, key TopologyKey, eligible nodeset.Set) *DomainCounts {
	topology := c.holdTopology(key)
	for _, dc := range counter.domainCounts.Items() {
		if dc.Topology == topology && c.CatchUp(dc, eligible) {
			dc.refs++
			c.releaseTopology(topology) // dc holds it already
			return dc
		}
	}
	dc := &DomainCounts{Counter: counter, Topology: topology, refs: 1}
	if !c.isAll(eligible) {
		dc.eligible = eligible.Clone()
	}
	dc.refill()
	counter.domainCounts.Add(dc)
	return dc
}

// CatchUp makes some counts exact again after changes to nodes. It reports false if they are not for these eligible nodes.
func (c *Cache) CatchUp(dc *DomainCounts, eligible nodeset.Set) bool {
	if all := c.isAll(eligible); all != dc.allEligible() || !all && !dc.eligible.Equal(eligible) {
		return false
	}
	if !dc.current() {
		dc.refill()
	}
	return true
}

func (c *Cache) isAll(nodes nodeset.Set) bool {
	return nodes == c.AllNodes() || nodes.Len() == c.NodeCount()
}

func (dc *DomainCounts) allEligible() bool { return dc.eligible == nodeset.Set{} }

func (dc *DomainCounts) current() bool { return dc.moves == dc.Topology.moves }

// ReleaseDomainCounts frees the counts once nobody holds them.
func (c *Cache) ReleaseDomainCounts(dc *DomainCounts) {
	dc.refs--
	if dc.refs == 0 {
		dc.Counter.domainCounts.Remove(dc)
		c.releaseTopology(dc.Topology)
	}
}

// Retain keeps another holder's counts of a query exact for the rest of the epoch, or until release is called.
func (c *Cache) Retain(dc *DomainCounts) (release func()) {
	dc.refs++
	dc.Counter.refs++
	return func() {
		c.ReleaseDomainCounts(dc)
		c.ReleaseCounter(dc.Counter)
	}
}

// Histogram returns, for each count, how many of the domains with an eligible node have it. The caller must not change the slice.
func (dc *DomainCounts) Histogram() []int32 { return dc.histogram }

// At returns the sum for a node's domain, or 0 if it is in none.
func (dc *DomainCounts) At(id nodeset.ID) int32 {
	if dc.Topology.alone.Has(id) {
		if dc.isEligible(id) {
			return dc.Counter.On(id)
		}
	} else if d := dc.Topology.domainOf[id]; d != NoDomain {
		return dc.sums.At(d)
	}
	return 0
}

// Counted reports whether pods on the node add to the sums.
func (dc *DomainCounts) Counted(id nodeset.ID) bool {
	return dc.Topology.covered.Has(id) && dc.isEligible(id)
}

func (dc *DomainCounts) isEligible(id nodeset.ID) bool {
	return dc.allEligible() || dc.eligible.Has(id)
}

// Total returns the sum over all domains.
func (dc *DomainCounts) Total() int32 { return dc.total }

// Digest is a hash of the sums and the number of domains. It can be compared across epochs, while the topology lives.
func (dc *DomainCounts) Digest() uint64 { return dc.digest + uint64(dc.domains) }

// Domains returns the number of domains that have an eligible node.
func (dc *DomainCounts) Domains() int32 { return dc.domains }

// Lowest returns the least sum among the domains that have an eligible node.
func (dc *DomainCounts) Lowest() int32 { return dc.lowest }

// LowestElsewhere is like Lowest, but leaves out the domain of a node that is
// counted. It returns math.MaxInt32 if there is no other.
func (dc *DomainCounts) LowestElsewhere(id nodeset.ID) int32 {
	if dc.At(id) > dc.lowest || dc.histogram[dc.lowest] > 1 {
		return dc.lowest
	}
	for sum := int(dc.lowest) + 1; sum < len(dc.histogram); sum++ {
		if dc.histogram[sum] > 0 {
			return int32(sum)
		}
	}
	return math.MaxInt32
}

// Classify gives each node a number. Nodes with equal numbers have equal counts, now and until one of
// them is listed in ChangedNodes. The number stands for the domain if the node shares it with others,
// and for the count if the node is alone in it.
func (dc *DomainCounts) Classify(nodes []nodeset.ID, classes []int64) {
	for i, id := range nodes {
		if dc.Topology.alone.Has(id) {
			classes[i] = 1 + 2*int64(dc.At(id))
		} else {
			classes[i] = 2 * int64(dc.Topology.domainOf[id]-NoDomain)
		}
	}
}

// FirstPodInDomain returns the first by name of the pods that are counted in a node's domain, or nil.
// It walks pods, and so is for explanations only.
func (c *Cache) FirstPodInDomain(dc *DomainCounts, id nodeset.ID) *Pod {
	if dc.firstPods == nil {
		dc.firstPods = map[Domain]*Pod{}
		for _, on := range dc.Counter.counts.Entries() {
			d := dc.Topology.domainOf[on.Key]
			if on.N > 0 && dc.Counted(on.Key) && !dc.Topology.Alone(d) {
				dc.firstPods[d] = dc.firstOn(c.nodes[on.Key], dc.firstPods[d])
			}
		}
	}
	d := dc.Topology.domainOf[id]
	if dc.Counted(id) && dc.Topology.Alone(d) {
		return dc.firstOn(c.nodes[id], nil)
	}
	return dc.firstPods[d]
}

func (dc *DomainCounts) firstOn(n *Node, first *Pod) *Pod {
	for _, p := range n.pods {
		if dc.Counter.Counts(p) && (first == nil || ComparePodNames(p, first) < 0) {
			first = p
		}
	}
	return first
}

func (dc *DomainCounts) refill() {
	t, counts := dc.Topology, dc.Counter.counts.Entries()
	dc.moves, dc.total, dc.lowest, dc.digest, dc.firstPods, dc.levels = t.moves, 0, 0, 0, nil, nil
	dc.domains = int32(t.domains)
	if !dc.allEligible() {
		dc.domains = t.CountDomains(dc.eligible)
	}
	dc.histogram = append(slices.Grow(dc.histogram[:0], 4), dc.domains)
	dc.sums.Clear()
	if shared := min(len(counts), len(t.shared.Items())); shared > 0 {
		dc.sums.Reserve(shared)
	}
	for _, on := range counts {
		if on.N > 0 {
			dc.add(on.Key, on.N, on.N)
		}
	}
}

// add follows a change to the count of a node, which is now onNode.
func (dc *DomainCounts) add(id nodeset.ID, delta, onNode int32) {
	if !dc.Counted(id) {
		return
	}
	sum, name := onNode, ^uint64(id)
	if !dc.Topology.alone.Has(id) {
		d := dc.Topology.domainOf[id]
		sum, name = dc.sums.Add(d, delta), uint64(d)
	}
	dc.digest += uint64(delta) * rand.NewPCG(name, 0).Uint64()
	if int(sum) >= len(dc.histogram) {
		dc.histogram = collections.Grown(dc.histogram, int(sum)+1)
	}
	dc.histogram[sum-delta]--
	dc.histogram[sum]++
	if dc.levels != nil {
		dc.changeLevel(dc.Topology.domainOf[id], sum-delta, sum)
	}
	dc.total += delta
	dc.firstPods = nil
	if delta < 0 {
		dc.Departures++
		dc.lowest = min(dc.lowest, sum)
		return
	}
	dc.Arrivals++
	for dc.histogram[dc.lowest] == 0 {
		dc.lowest++
		dc.Rises++
	}
}
