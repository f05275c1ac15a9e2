package store

import (
	"cmp"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/eviction"
	"github.com/berth-sched/berth/internal/kube"
)

// Node returns the node of that name, or nil.
func (s *Store) Node(name string) *v1.Node { return ValueOf[*v1.Node](s, NodeRef(name)) }

// Nodes returns the nodes, by name.
func (s *Store) Nodes() []*v1.Node {
	if s.sortedNodes == nil {
		stored := s.List(kube.KindNode, "")
		s.sortedNodes = make([]*v1.Node, len(stored))
		for i, o := range stored {
			s.sortedNodes[i] = o.Value.(*v1.Node)
		}
	}
	return slices.Clone(s.sortedNodes)
}

// IsDown reports whether the node exists and is not ready.
func (s *Store) IsDown(node string) bool { return s.down[node] }

// DownNodes returns the names of the nodes that are not ready. The map is only to be read.
func (s *Store) DownNodes() map[string]bool { return s.down }

// IsUnreachable reports whether no kubelet answers for the node: it is missing, or its readiness is unknown.
func (s *Store) IsUnreachable(name string) bool {
	node := s.Node(name)
	return node == nil || NodeReadiness(node) == v1.ConditionUnknown
}

// IsOutOfService reports whether an operator has declared a node that is down to be off, so that its pods need no kubelet to go.
func (s *Store) IsOutOfService(name string) bool {
	return s.down[name] && slices.ContainsFunc(s.Node(name).Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeOutOfService })
}

// Zone is a failure domain, as the node lifecycle controller sees them.
type Zone struct{ region, name string }

// ZoneOf returns a node's zone.
//
// Upstream: k8s.io/component-helpers/node/topology.GetZoneKey
func ZoneOf(node *v1.Node) Zone {
	return Zone{
		cmp.Or(node.Labels[v1.LabelFailureDomainBetaRegion], node.Labels[v1.LabelTopologyRegion]),
		cmp.Or(node.Labels[v1.LabelFailureDomainBetaZone], node.Labels[v1.LabelTopologyZone]),
	}
}

// ZoneSizes returns the number of nodes in each zone. The map is only to be read.
func (s *Store) ZoneSizes() map[Zone]int { return s.zoneSizes }

// NodeReadiness returns the status of the Ready condition. A node without one is ready.
func NodeReadiness(node *v1.Node) v1.ConditionStatus {
	return cmp.Or(kube.NodeConditionStatus(node, v1.NodeReady), v1.ConditionTrue)
}

// SetNodeCondition adds or replaces a condition of a node that is not stored yet.
func SetNodeCondition(node *v1.Node, kind v1.NodeConditionType, status v1.ConditionStatus) {
	others := slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c v1.NodeCondition) bool { return c.Type == kind })
	node.Status.Conditions = slices.Concat(others, []v1.NodeCondition{{Type: kind, Status: status}})
}

// PressuresOn returns the shortages that the node's conditions report.
func PressuresOn(node *v1.Node) []eviction.Pressure {
	var pressures []eviction.Pressure
	for _, pressure := range [...]eviction.Pressure{eviction.Memory, eviction.Disk} {
		if kube.NodeConditionStatus(node, pressure.Condition()) == v1.ConditionTrue {
			pressures = append(pressures, pressure)
		}
	}
	return pressures
}

// NotReadyTaintKey returns the key of the taints of a node that is not ready, or "" for one that is.
func NotReadyTaintKey(node *v1.Node) string {
	switch NodeReadiness(node) {
	case v1.ConditionFalse:
		return v1.TaintNodeNotReady
	case v1.ConditionUnknown:
		return v1.TaintNodeUnreachable
	}
	return ""
}

// ConditionTaintKeys returns the keys of the taints that follow from a node's conditions and cordon.
func ConditionTaintKeys(node *v1.Node) []string {
	var keys []string
	for _, taint := range []struct {
		key   string
		holds bool
	}{
		{NotReadyTaintKey(node), NotReadyTaintKey(node) != ""},
		{v1.TaintNodeUnschedulable, node.Spec.Unschedulable},
		{v1.TaintNodeMemoryPressure, kube.NodeConditionStatus(node, v1.NodeMemoryPressure) == v1.ConditionTrue},
		{v1.TaintNodeDiskPressure, kube.NodeConditionStatus(node, v1.NodeDiskPressure) == v1.ConditionTrue},
		{v1.TaintNodePIDPressure, kube.NodeConditionStatus(node, v1.NodePIDPressure) == v1.ConditionTrue},
		{v1.TaintNodeNetworkUnavailable, kube.NodeConditionStatus(node, v1.NodeNetworkUnavailable) == v1.ConditionTrue},
	} {
		if taint.holds {
			keys = append(keys, taint.key)
		}
	}
	return keys
}

// NodeChange returns both versions of a node that has been created or changed, or false for any other change.
// A new node is taken to have been healthy and untainted, and cordoned if it is now.
func NodeChange(old, now *Object) (before, after *v1.Node, ok bool) {
	if now == nil || now.Ref.Kind != kube.KindNode {
		return nil, nil, false
	}
	after = now.Value.(*v1.Node)
	if old == nil {
		return &v1.Node{Spec: v1.NodeSpec{Unschedulable: after.Spec.Unschedulable}}, after, true
	}
	return old.Value.(*v1.Node), after, true
}

// NodeName returns the name of the made-up node with that number.
func NodeName(number int) string { return "node-" + strconv.Itoa(number) }

// NoExecuteTaintsDiffer reports whether two versions of a node differ in the taints that evict.
func NoExecuteTaintsDiffer(a, b *v1.Node) bool {
	noExecute := func(node *v1.Node) []v1.Taint {
		return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return t.Effect != v1.TaintEffectNoExecute })
	}
	return !slices.EqualFunc(noExecute(a), noExecute(b), func(a, b v1.Taint) bool { return a.Key == b.Key && a.Value == b.Value })
}
