package sim

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/eviction"
)

// nodeCondition returns the status of a node's condition, or "" if it has none of that type.
func nodeCondition(node *v1.Node, kind v1.NodeConditionType) v1.ConditionStatus {
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == kind {
			return node.Status.Conditions[i].Status
		}
	}
	return ""
}

// readiness is the status of the Ready condition. A node without one is ready.
func readiness(node *v1.Node) v1.ConditionStatus {
	return cmp.Or(nodeCondition(node, v1.NodeReady), v1.ConditionTrue)
}

// setNodeCondition adds or replaces a condition of a node that is not stored yet.
func setNodeCondition(node *v1.Node, kind v1.NodeConditionType, status v1.ConditionStatus) {
	others := slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c v1.NodeCondition) bool { return c.Type == kind })
	node.Status.Conditions = slices.Concat(others, []v1.NodeCondition{{Type: kind, Status: status}})
}

// outageKey returns the key of the taints of a node that is not ready, or "" for one that is.
func outageKey(node *v1.Node) string {
	switch readiness(node) {
	case v1.ConditionFalse:
		return v1.TaintNodeNotReady
	case v1.ConditionUnknown:
		return v1.TaintNodeUnreachable
	}
	return ""
}

// impliedTaints returns the keys of the taints that follow from a node's conditions and cordon.
func impliedTaints(node *v1.Node) []string {
	var keys []string
	for _, implied := range []struct {
		key   string
		holds bool
	}{
		{outageKey(node), outageKey(node) != ""},
		{v1.TaintNodeUnschedulable, node.Spec.Unschedulable},
		{v1.TaintNodeMemoryPressure, nodeCondition(node, v1.NodeMemoryPressure) == v1.ConditionTrue},
		{v1.TaintNodeDiskPressure, nodeCondition(node, v1.NodeDiskPressure) == v1.ConditionTrue},
		{v1.TaintNodePIDPressure, nodeCondition(node, v1.NodePIDPressure) == v1.ConditionTrue},
		{v1.TaintNodeNetworkUnavailable, nodeCondition(node, v1.NodeNetworkUnavailable) == v1.ConditionTrue},
	} {
		if implied.holds {
			keys = append(keys, implied.key)
		}
	}
	return keys
}

func hasTaint(node *v1.Node, taint v1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.MatchTaint(&taint) })
}

// setTaint gives a node that is not stored yet the taint, or takes it away.
func setTaint(node *v1.Node, taint v1.Taint, present bool) {
	switch {
	case hasTaint(node, taint) == present:
	case present:
		node.Spec.Taints = append(slices.Clip(node.Spec.Taints), taint)
	default:
		node.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return t.MatchTaint(&taint) })
	}
}

// followConditions does to a node that is not stored yet what the node lifecycle controller does at
// once. Taints that were written by hand, and that no condition ever implied, are left alone.
func followConditions(old, node *v1.Node) {
	switch {
	case eviction.Silent(node):
		setNodeCondition(node, v1.NodeReady, v1.ConditionUnknown)
	case eviction.Silent(old):
		setNodeCondition(node, v1.NodeReady, v1.ConditionTrue)
	}
	before, after := impliedTaints(old), impliedTaints(node)
	for _, key := range before {
		if !slices.Contains(after, key) {
			setTaint(node, v1.Taint{Key: key, Effect: v1.TaintEffectNoSchedule}, false)
			setTaint(node, v1.Taint{Key: key, Effect: v1.TaintEffectNoExecute}, false)
		}
	}
	for _, key := range after {
		if taint := (v1.Taint{Key: key, Effect: v1.TaintEffectNoSchedule}); !slices.Contains(before, key) || hasTaint(old, taint) {
			setTaint(node, taint, true)
		}
	}
}

// putNode stores a new or changed node, and has its pods feel the change.
func (c *Cluster) putNode(old, now *object) {
	node := now.value.(*v1.Node)
	before := &v1.Node{Spec: v1.NodeSpec{Unschedulable: node.Spec.Unschedulable}} // a new node's cordon is taken as written
	if old != nil {
		before = old.value.(*v1.Node)
	}
	followConditions(before, node)
	wasSilent := c.silent(node.Name)
	c.put(old, now)

	c.healthChanged = c.healthChanged || len(c.down) > 0
	switch {
	case c.down[node.Name] && outageKey(before) == "":
		c.markPodsNotReady(node.Name)
	case !c.down[node.Name] && (wasSilent || outageKey(before) != ""):
		c.restartKubelet(node.Name)
	}
	if !slices.EqualFunc(noExecuteTaints(before), noExecuteTaints(node), sameTaint) {
		for _, p := range c.onNode[node.Name].sorted() {
			if p.terminating() && c.outOfService(node.Name) {
				c.putPod(p, nil)
			} else if p.active() {
				c.watchPod(p)
			}
		}
	}
	if len(pressuresOn(node)) > len(pressuresOn(before)) {
		c.strained.add(node.Name)
	}
}

func noExecuteTaints(node *v1.Node) []v1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return t.Effect != v1.TaintEffectNoExecute })
}

func sameTaint(a, b v1.Taint) bool { return a.Key == b.Key && a.Value == b.Value }

func (c *Cluster) markPodsNotReady(node string) {
	for _, p := range c.onNode[node].sorted() {
		if p.ready {
			lost := p.edit()
			lost.setReady(false, c.clock.Now())
			c.putPod(p, lost)
		}
	}
}

// outOfService reports whether an operator has declared a node that is down to be off, so that its pods need no kubelet to go.
func (c *Cluster) outOfService(name string) bool {
	return c.down[name] && slices.ContainsFunc(c.node(name).Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeOutOfService })
}

// zone is a failure domain, as the node lifecycle controller sees them.
type zone struct{ region, name string }

func zoneOf(node *v1.Node) zone {
	return zone{
		cmp.Or(node.Labels[v1.LabelFailureDomainBetaRegion], node.Labels[v1.LabelTopologyRegion]),
		cmp.Or(node.Labels[v1.LabelFailureDomainBetaZone], node.Labels[v1.LabelTopologyZone]),
	}
}

// markUnreachableNodes gives the nodes that are down their NoExecute taints, unless so many are that
// Kubernetes suspects its own network. It reports whether it had to look.
func (c *Cluster) markUnreachableNodes() bool {
	if !c.healthChanged {
		return false
	}
	downIn := map[zone]int{}
	for name := range c.down {
		downIn[zoneOf(c.node(name))]++
	}
	allDown := len(c.down) == len(c.objects[kindNode])
	for _, name := range slices.Sorted(maps.Keys(c.down)) {
		o := c.get(nodeRef(name))
		node := new(*o.value.(*v1.Node))
		taint, zone := v1.Taint{Key: outageKey(node), Effect: v1.TaintEffectNoExecute}, zoneOf(node)
		switch {
		case !o.edited: // as the snapshot has it
			continue
		case allDown:
			c.warn(WarnEvictionsPaused, Ref{}, c.section.source, "every node is down, so Kubernetes evicts no pod from them")
		case !hasTaint(node, taint) && pausesEvictions(downIn[zone], c.zoneSizes[zone]):
			c.warn(WarnEvictionsPaused, Ref{}, c.section.source,
				"%d of the %d nodes in the zone of %s are down, so Kubernetes evicts no pod from them", downIn[zone], c.zoneSizes[zone], name)
			continue
		}
		if hasTaint(node, taint) == allDown {
			setTaint(node, taint, !allDown)
			c.putNode(o, o.with(func(o *object) { o.value = node }))
		}
	}
	c.healthChanged = false
	return true
}

// pausesEvictions reports whether a zone is small, and mostly but not wholly down.
func pausesEvictions(down, size int) bool {
	const largeZone, unhealthyPercent = 50, 55
	return size <= largeZone && down > 2 && down < size && down*100 >= size*unhealthyPercent
}
