package cache

import (
	"slices"
	"sort"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/tolerance"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// Tolerations are shared by all specs that have the same, and so are the nodes that they tolerate.
type Tolerations struct {
	List []v1.Toleration // without tolerationSeconds, which only eviction reads
	tolerance.Index

	nodes   TaintedNodes
	version uint64 // of the cache's taints, when the nodes were worked out
	key     string
	refs    int
}

// TaintedNodes sorts nodes by the taints that some tolerations leave untolerated. The sets must not be changed.
type TaintedNodes struct {
	// Tolerated holds the nodes without a taint for which [Refuses] holds.
	Tolerated nodeset.Set
	// Avoided holds, at index i, the nodes with more than i of PreferNoSchedule. The last sets may be empty.
	Avoided []nodeset.Set
}

// Refuses reports whether a taint keeps away a pod that does not tolerate it.
func Refuses(taint v1.Taint) bool {
	return taint.Effect == v1.TaintEffectNoSchedule || taint.Effect == v1.TaintEffectNoExecute
}

// NodesByTaints brings the sets of some tolerations up to date, in place.
func (c *Cache) NodesByTaints(t *Tolerations) TaintedNodes {
	c.ReadNodeObjects()
	if t.nodes.Tolerated == (nodeset.Set{}) {
		t.nodes.Tolerated = c.NoNodes()
	} else if t.version == c.index.taintVersion {
		return t.nodes
	}
	t.version = c.index.taintVersion
	t.nodes.Tolerated.CopyFrom(c.all)
	for _, set := range t.nodes.Avoided {
		set.Clear()
	}
	for taint, nodes := range c.index.taints {
		switch {
		case t.Tolerates(taint):
		case Refuses(taint):
			nodes.RemoveFrom(t.nodes.Tolerated)
		case taint.Effect == v1.TaintEffectPreferNoSchedule:
			t.nodes.Avoided = c.countOnceMore(t.nodes.Avoided, nodes)
		}
	}
	return t.nodes
}

// countOnceMore adds some nodes to the first of the sets that lacks each.
func (c *Cache) countOnceMore(sets []nodeset.Set, nodes *nodeset.Group) []nodeset.Set {
	if len(sets) == 0 {
		sets = append(sets, c.NoNodes())
	}
	if !nodes.Meets(sets[0]) {
		nodes.AddTo(sets[0])
		return sets
	}
	for _, id := range nodes.AppendTo(nil) {
		i := sort.Search(len(sets), func(i int) bool { return !sets[i].Has(id) })
		if i == len(sets) {
			sets = append(sets, c.NoNodes())
		}
		sets[i].Add(id)
	}
	return sets
}

func (c *Cache) holdTolerations(list []v1.Toleration) *Tolerations {
	c.key.Reset()
	c.key.tolerations(list)
	t := c.tolerations[string(c.key.Bytes)]
	if t == nil {
		t = &Tolerations{List: slices.Clone(list), key: string(c.key.Bytes)}
		for i := range t.List {
			t.List[i].TolerationSeconds = nil
		}
		t.Index = tolerance.Of(t.List)
		c.tolerations[t.key] = t
	}
	t.refs++
	return t
}

func (c *Cache) releaseTolerations(t *Tolerations) {
	t.refs--
	if t.refs == 0 {
		delete(c.tolerations, t.key)
	}
}
