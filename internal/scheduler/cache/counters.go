package cache

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/scheduler/internal/collections"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A Query describes a set of pods.
type Query struct {
	Namespaces  Namespaces
	Selector    labels.Selector
	Terminating bool // whether terminating pods count
}

// Selects reports whether the query's namespaces and selector match a label group.
func (q Query) Selects(group *LabelGroup) bool {
	return q.Namespaces.Has(group.Namespace) && q.Selector.Matches(group.Labels)
}

// A Counter holds, for each node, the number of assigned pods that match a query or that have an
// affinity term. It is exact at all times, since each assignment updates it.
type Counter struct {
	query Query
	term  *AffinityTerm // if set, the counter is of the pods that have this term, and has no query

	counts       collections.Counts[nodeset.ID]
	domainCounts collections.Bag[*DomainCounts]
	key          string
	refs         int
}

// Counts reports whether the counter would count a pod if it were assigned.
func (k *Counter) Counts(p *Pod) bool { return k.Times(p) > 0 }

// Times returns what a pod would add to the counter: more than 1 if it repeats the counter's term.
func (k *Counter) Times(p *Pod) (times int32) {
	if k.term == nil && (k.query.Terminating || !p.terminating) && k.query.Selects(p.LabelGroup) {
		return 1
	}
	for _, t := range p.Spec.Terms {
		if t == k.term {
			times++
		}
	}
	return times
}

// On returns the count on a node.
func (k *Counter) On(id nodeset.ID) int32 { return k.counts.At(id) }

func (k *Counter) add(id nodeset.ID, delta int32) {
	onNode := k.counts.Add(id, delta)
	for _, dc := range k.domainCounts.Items() {
		if dc.current() {
			dc.add(id, delta, onNode)
		}
	}
}

// HoldCounter returns the counter for a query. The caller must release it.
func (c *Cache) HoldCounter(q Query) *Counter {
	c.key.Reset()
	c.key.Flag(q.Terminating)
	c.key.Flag(q.Namespaces.All)
	c.key.Texts(q.Namespaces.Names)
	c.key.selector(q.Selector)
	k := c.counters[string(c.key.Bytes)]
	if k == nil {
		k = &Counter{query: q, key: string(c.key.Bytes)}
		c.counters[k.key] = k
		c.counterIndex.add(k, q.Namespaces.only(), q.Selector)
		c.fill(k)
	}
	k.refs++
	return k
}

// ReleaseCounter frees a counter once nobody holds it.
func (c *Cache) ReleaseCounter(k *Counter) {
	k.refs--
	if k.refs > 0 {
		return
	}
	delete(c.counters, k.key)
	c.counterIndex.remove(k)
	for _, group := range c.groupsFor(k.query) {
		group.counters.Remove(k)
	}
}

// SelectedPods yields the assigned pods that a counter's query selects, terminating ones too, in no fixed order.
func (c *Cache) SelectedPods(k *Counter) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, group := range c.groupsFor(k.query) {
			for _, p := range group.assigned {
				if !yield(p.Pod) {
					return
				}
			}
		}
	}
}

// CountBelow returns what the pods below a priority add to a counter on a node.
func (c *Cache) CountBelow(k *Counter, id nodeset.ID, priority int32) (count int32) {
	// A node without limits, as berth size makes, may have most of the cluster's pods. The counter's own are then fewer.
	const manyPods = 512
	n := c.nodes[id]
	add := func(p *Pod) {
		if p.Node == n && p.Priority < priority {
			count += k.Times(p)
		}
	}
	if k.term == nil && len(n.pods) > manyPods {
		for p := range c.SelectedPods(k) {
			add(p)
		}
		return count
	}
	for _, p := range n.pods {
		add(p)
	}
	return count
}

func (c *Cache) fill(k *Counter) {
	groups, pods := c.groupsFor(k.query), 0
	for _, group := range groups {
		pods += len(group.assigned)
	}
	if pods > 0 {
		k.counts.Reserve(min(pods, len(c.nodes)))
	}
	for _, group := range groups {
		group.counters.Add(k)
		for _, p := range group.assigned {
			if k.query.Terminating || !p.terminating {
				k.add(p.node, 1)
			}
		}
	}
}
