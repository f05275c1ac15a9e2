package cache

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/scheduler/internal/collections"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A LabelGroup is the pods that have the same namespace, labels and controller. No selector can tell them apart,
// so each selector is matched against them once.
type LabelGroup struct {
	Namespace string
	Labels    labels.Set

	controller ownerKey // zero unless its kind adds to the default selector
	key        string
	refs       int
	assigned   []assignedPod             // exactly those of its pods that are on a node
	counters   collections.Bag[*Counter] // exactly those whose query selects the group
	selectors  *matchingSelectors
}

// An assignedPod repeats what a counter reads of a pod, so that filling one follows no pointers.
type assignedPod struct {
	*Pod
	node        nodeset.ID
	terminating bool
}

func (g *LabelGroup) addAssigned(p *Pod) {
	p.groupSlot, g.assigned = int32(len(g.assigned)), append(g.assigned, assignedPod{p, p.Node.ID, p.terminating})
}

func (g *LabelGroup) removeAssigned(p *Pod) {
	last := len(g.assigned) - 1
	g.assigned[last].groupSlot, g.assigned[p.groupSlot] = p.groupSlot, g.assigned[last]
	g.assigned = slices.Delete(g.assigned, last, last+1)
}

// isCountedLike reports whether the same counters select both groups.
func (g *LabelGroup) isCountedLike(other *LabelGroup) bool {
	own := g.counters.Items()
	return len(own) == len(other.counters.Items()) && !slices.ContainsFunc(own, func(k *Counter) bool { return !k.query.Selects(other) })
}

// matchingSelectors is everything that selects a group, as of one selectorVersion.
type matchingSelectors struct {
	version  uint64
	terms    []*AffinityTerm // in the order of their keys
	budgets  []*Budget       // in the order of their names
	services labels.Set      // the selectors of the Services, merged
	owner    *owner          // nil if the group has no controller that adds to the default selector

	// shapeKey is the start of the key that was last asked for, of a pod with the spec whose serial is shapeSpec.
	shapeKey  string
	shapeSpec uint64
}

func (c *Cache) holdLabelGroup(pod *v1.Pod) *LabelGroup {
	c.key.Reset()
	c.key.Text(pod.Namespace)
	c.key.Labels(pod.Labels)
	controller := controllerOf(pod)
	c.key.Text(controller.kind)
	c.key.Text(controller.Name)
	group := c.groups[string(c.key.Bytes)]
	if group == nil {
		group = &LabelGroup{Namespace: pod.Namespace, Labels: pod.Labels, controller: controller, key: string(c.key.Bytes)}
		c.groups[group.key] = group
		c.indexLabelGroup(group, +1)
		for counter := range c.counterIndex.candidates(group) {
			if counter.query.Selects(group) {
				group.counters.Add(counter)
			}
		}
	}
	group.refs++
	return group
}

func (c *Cache) releaseLabelGroup(group *LabelGroup) {
	group.refs--
	if group.refs == 0 {
		delete(c.groups, group.key)
		c.indexLabelGroup(group, -1)
	}
}

func (c *Cache) indexLabelGroup(group *LabelGroup, sign int) {
	c.groupIndex.Update(indexKey{namespace: group.Namespace}, group, sign)
	for key, value := range group.Labels {
		c.groupIndex.Update(indexKey{key: key, value: value}, group, sign)
	}
}

// groupsFor returns the groups that a query selects. It searches from the query's rarest label or from
// its namespaces.
func (c *Cache) groupsFor(q Query) []*LabelGroup {
	choices := indexKeysOf("", q.Selector)
	if !q.Namespaces.All {
		var namespaces []indexKey
		for _, name := range q.Namespaces.Names {
			namespaces = append(namespaces, indexKey{namespace: name})
		}
		choices = append(choices, namespaces)
	}
	var found []*LabelGroup
	if len(choices) == 0 {
		found = slices.Collect(maps.Values(c.groups))
	} else {
		for _, a := range leastUsed(c.groupIndex, choices) {
			found = append(found, c.groupIndex.Get(a)...)
		}
	}
	return slices.DeleteFunc(found, func(group *LabelGroup) bool { return !q.Selects(group) })
}

func (c *Cache) matchingSelectorsOf(group *LabelGroup) *matchingSelectors {
	if group.selectors != nil && group.selectors.version == c.selectorVersion {
		return group.selectors
	}
	m := &matchingSelectors{version: c.selectorVersion, owner: c.owners[group.controller]}
	for term := range c.termIndex.candidates(group) {
		if term.selects(group, c.namespaces[group.Namespace]) {
			m.terms = append(m.terms, term)
		}
	}
	for budget := range c.budgetIndex.candidates(group) {
		if len(group.Labels) > 0 && budget.selector.Matches(group.Labels) {
			m.budgets = append(m.budgets, budget)
		}
	}
	for service := range c.serviceIndex.candidates(group) {
		if service.selector.Matches(group.Labels) {
			m.services = labels.Merge(m.services, service.labels)
		}
	}
	slices.SortFunc(m.terms, func(a, b *AffinityTerm) int { return cmp.Compare(a.key, b.key) })
	slices.SortFunc(m.budgets, func(a, b *Budget) int { return cmp.Compare(a.Object.Name, b.Object.Name) })
	group.selectors = m
	return m
}
