package cache

import (
	"cmp"
	"math"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/internal/collections"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
	"github.com/berth-sched/berth/internal/scheduler/volumes"
)

// A Pod is a pod that the cache tracks, assigned or pending. Its fields are changed only through the Cache.
type Pod struct {
	Object     *v1.Pod
	Spec       *Spec
	LabelGroup *LabelGroup

	// TargetNode is the only node that the pod's required node affinity allows, if it says no more than
	// that. It is kept out of the Spec so that a DaemonSet's pods share one.
	TargetNode string

	Node      *Node // the node to which the pod is assigned, or nil
	Nominated *Node // the node to which it is nominated, or nil
	Started   int64 // in Unix nanoseconds; a pod that has not started counts as the youngest

	volumes *volumes.Pod // nil for a pod without mounts

	// Priority is the one that counts when the pod is preempted: its group's, or else its own.
	Priority int32
	// Member says that the pod names a scheduling group, which makes it more important than others of its priority.
	Member bool

	slot        int32 // the pod's index in Node.pods
	groupSlot   int32 // and in LabelGroup.assigned
	terminating bool
	victim      bool // chosen for preemption, which its object may not show yet
	accounted   bool // counted in resource columns and counters, as it is while its node exists
}

// Name returns the pod's namespace and name, as in "default/web".
func (p *Pod) Name() string { return p.Object.Namespace + "/" + p.Object.Name }

// Preempted reports whether the pod is terminating because a scheduler preempted it, or is marked as a victim.
//
// Upstream: pkg/scheduler/framework/preemption.PodTerminatingByPreemption
func (p *Pod) Preempted() bool {
	if !p.terminating {
		return p.victim
	}
	for _, c := range p.Object.Status.Conditions {
		if c.Type == v1.DisruptionTarget {
			return c.Status == v1.ConditionTrue && c.Reason == v1.PodReasonPreemptionByScheduler
		}
	}
	return false
}

// Leaving reports whether the pod is terminating, or is marked as a victim.
func (p *Pod) Leaving() bool { return p.terminating || p.victim }

// CompareImportance sorts pods from the last that preemption would take to the first. Names break ties.
//
// Upstream: pkg/scheduler/framework/preemption.MoreImportantVictim
func CompareImportance(a, b *Pod) int {
	switch {
	case a.Priority != b.Priority:
		return cmp.Compare(b.Priority, a.Priority)
	case a.Member && !b.Member:
		return -1
	case b.Member && !a.Member:
		return +1
	case a.Started != b.Started:
		return cmp.Compare(a.Started, b.Started)
	}
	return ComparePodNames(a, b)
}

// ComparePodNames sorts pods by namespace, then name.
func ComparePodNames(a, b *Pod) int {
	return cmp.Or(strings.Compare(a.Object.Namespace, b.Object.Namespace), strings.Compare(a.Object.Name, b.Object.Name))
}

// Track fills in a zero Pod for an object, on no node. The caller must call Untrack when done with it.
func (c *Cache) Track(p *Pod, obj *v1.Pod) {
	p.Object = obj
	if !c.NoTargetNodes {
		p.TargetNode = targetNodeOf(obj)
	}
	p.Spec = c.holdSpec(obj, p.TargetNode != "")
	p.Spec.pods++
	p.Priority, p.Member = p.Spec.Priority, obj.Spec.SchedulingGroup != nil
	p.LabelGroup = c.holdLabelGroup(obj)
	p.volumes = c.Volumes.Track(obj)
	p.terminating = obj.DeletionTimestamp != nil
	p.Started = math.MaxInt64
	if obj.Status.StartTime != nil {
		p.Started = obj.Status.StartTime.UnixNano()
	}
}

// CanCopy reports whether a second pod with the same object would count as any other replica does. Claims belong to
// one pod, and an observer may tell pods apart by name.
func (c *Cache) CanCopy(p *Pod) bool {
	return p.volumes == nil && len(p.Object.Spec.ResourceClaims) == 0 && !p.Member && len(c.observers) == 0
}

// Copy tracks one more pod with the object and the node of one for which CanCopy holds. The caller must call Untrack when done with it.
func (c *Cache) Copy(model *Pod) *Pod {
	p := &Pod{Object: model.Object, Spec: model.Spec, LabelGroup: model.LabelGroup, TargetNode: model.TargetNode, Started: model.Started, Priority: model.Priority}
	p.Spec.refs++
	p.Spec.pods++
	p.LabelGroup.refs++
	c.Assign(p, model.NodeName())
	return p
}

// Untrack takes a pod out of the cache.
func (c *Cache) Untrack(p *Pod) {
	c.Assign(p, "")
	c.Nominate(p, "")
	p.Spec.pods--
	c.releaseSpec(p.Spec)
	c.releaseLabelGroup(p.LabelGroup)
	c.Volumes.Untrack(p.volumes)
}

// Update gives a pod a new object, and keeps its node and nomination. It reports
// whether the pod changed in a way that bears on where it fits.
func (c *Cache) Update(p *Pod, obj *v1.Pod) bool {
	var next Pod
	c.Track(&next, obj)
	next.victim = p.victim
	if next.Member && p.Member {
		next.Priority = p.Priority
	}
	same := next.Spec == p.Spec && next.Member == p.Member && next.TargetNode == p.TargetNode && next.terminating == p.terminating && volumes.SameMounts(p.volumes, next.volumes)
	relabelled := next.LabelGroup != p.LabelGroup
	if same && relabelled && p.accounted && p.LabelGroup.isCountedLike(next.LabelGroup) {
		// No filter can tell, as with the topology labels that a pod gets with its binding. So the node is not freed.
		p.LabelGroup.removeAssigned(p)
		p.LabelGroup, next.LabelGroup = next.LabelGroup, p.LabelGroup
		p.LabelGroup.addAssigned(p)
		c.markChanged(p.Node)
	} else if relabelled {
		same = false
	}
	if same {
		if p.Node != nil {
			c.recordStatusChange(p, &next)
		}
		c.observeNeighbour(p, obj)
		claimsChanged := len(obj.Spec.ResourceClaims) > 0 && !sameDeviceClaims(p.Object, obj)
		p.Object, p.Started = obj, next.Started
		if p.volumes != nil {
			p.volumes.Object = obj
		}
		c.Untrack(&next)
		return claimsChanged || relabelled
	}
	node, nominated := p.Node.name(), p.Nominated.name()
	c.Untrack(p)
	*p = next
	c.Assign(p, node)
	c.Nominate(p, nominated)
	return true
}

// recordStatusChange records the changes to an assigned pod's status that preemption reads.
func (c *Cache) recordStatusChange(p, next *Pod) {
	if next.Started != p.Started {
		p.Node.ordered = false
		c.markChanged(p.Node)
	}
	if next.Preempted() != p.Preempted() {
		c.markFreed(p.Node)
	}
}

// Assign puts a pod on the named node, or with "" on none.
func (c *Cache) Assign(p *Pod, name string) {
	if p.Node.name() == name {
		return
	}
	if n := p.Node; n != nil {
		if p.accounted {
			c.account(p, -1)
		}
		last := len(n.pods) - 1
		n.pods[p.slot], n.pods[last].slot = n.pods[last], p.slot
		n.pods[last] = nil
		n.pods, n.ordered, p.Node = n.pods[:last], false, nil
		c.markFreed(n)
		c.forgetIfUnused(n)
	}
	if name != "" {
		n := c.node(name)
		p.Node, p.slot = n, int32(len(n.pods))
		n.pods, n.ordered = append(n.pods, p), false
		if n.Exists() {
			c.account(p, +1)
		}
		c.markArrived(n)
	}
}

// Nominate nominates a pending pod to the named node, or with "" to none.
func (c *Cache) Nominate(p *Pod, name string) {
	if p.Nominated.name() == name {
		return
	}
	if n := p.Nominated; n != nil {
		n.NominatedPods, p.Nominated = collections.Without(n.NominatedPods, p), nil
		c.nominatedPods--
		if p.volumes != nil {
			c.Volumes.Nominate(p.volumes, "")
		}
		c.indexNominated(n)
		c.markFreed(n)
		c.forgetIfUnused(n)
	}
	if name != "" {
		n := c.node(name)
		n.NominatedPods, p.Nominated = append(n.NominatedPods, p), n
		c.nominatedPods++
		if p.volumes != nil {
			c.Volumes.Nominate(p.volumes, name)
		}
		c.indexNominated(n)
		c.markArrived(n)
	}
}

func (c *Cache) indexNominated(n *Node) {
	if n.Exists() {
		c.nominated.SetTo(n.ID, len(n.NominatedPods) > 0)
	}
}

// NominatedNodes returns the nodes that have nominated pods. The set is the cache's own.
func (c *Cache) NominatedNodes() nodeset.Set { return c.nominated }

// NodeName returns the name of the node to which the pod is assigned, or "".
func (p *Pod) NodeName() string { return p.Node.name() }

// NominatedName returns the name of the node to which the pod is nominated, or "".
func (p *Pod) NominatedName() string { return p.Nominated.name() }

// HasNominatedPods reports whether any pod is nominated to a node.
func (c *Cache) HasNominatedPods() bool { return c.nominatedPods > 0 }

// MarkVictim marks an assigned pod as preempted until its object shows it, or removes the mark.
func (c *Cache) MarkVictim(p *Pod, victim bool) {
	if p.victim != victim && p.Node != nil {
		c.markFreed(p.Node)
	}
	p.victim = victim
}

// SetPriority sets the priority that counts when a pod is preempted.
func (c *Cache) SetPriority(p *Pod, priority int32) {
	if p.Priority != priority {
		node := p.NodeName()
		c.Assign(p, "")
		p.Priority = priority
		c.Assign(p, node)
	}
}

// HasPodsBelow reports whether any assigned pod has a priority below the given one.
func (c *Cache) HasPodsBelow(priority int32) bool {
	for other := range c.priorities {
		if other < priority {
			return true
		}
	}
	return false
}

// PodsBelow returns the number of such pods.
func (c *Cache) PodsBelow(priority int32) (count int) {
	for other, pods := range c.priorities {
		if other < priority {
			count += pods
		}
	}
	return count
}

// NodesWithPodsBelow returns the nodes that have such pods. The set must not be changed, and is good until the next call.
func (c *Cache) NodesWithPodsBelow(priority int32) nodeset.Set {
	return c.lowestPriority.below(c, int64(priority), func(id nodeset.ID) int64 {
		lowest := int32(math.MaxInt32)
		for _, p := range c.nodes[id].pods {
			lowest = min(lowest, p.Priority)
		}
		return int64(lowest)
	})
}

// priorityFrom returns the highest priority that has the same assigned pods below it as the given one.
func (c *Cache) priorityFrom(priority int32) int32 {
	next := int32(math.MaxInt32)
	for other := range c.priorities {
		if other >= priority {
			next = min(next, other)
		}
	}
	return next
}

// account counts a pod on its node, or with a negative sign stops counting it.
//
// Upstream: pkg/scheduler/framework.NodeInfo.update
func (c *Cache) account(p *Pod, sign int) {
	n, spec := p.Node, p.Spec
	p.accounted = sign > 0
	if p.volumes != nil {
		c.accountMounts(p)
	}
	for i := range spec.Requests {
		r := &spec.Requests[i]
		res := r.Column.edit(n.ID)
		if p.accounted {
			res.add(r)
		} else {
			res.remove(r, n)
		}
	}
	if p.accounted {
		n.Ports = append(n.Ports, spec.Ports...)
		p.LabelGroup.addAssigned(p)
	} else {
		if len(spec.Ports) > 0 {
			n.recountPorts()
		}
		p.LabelGroup.removeAssigned(p)
	}
	c.priorities[p.Priority] += sign
	if c.priorities[p.Priority] == 0 {
		delete(c.priorities, p.Priority)
	}
	for _, counter := range p.LabelGroup.counters.Items() {
		if counter.query.Terminating || !p.terminating {
			counter.add(n.ID, int32(sign))
		}
	}
	for _, term := range spec.Terms {
		term.Pods.add(n.ID, int32(sign))
	}
}

func (n *Node) recountPorts() {
	n.Ports = n.Ports[:0]
	for _, p := range n.pods {
		if p.accounted {
			n.Ports = append(n.Ports, p.Spec.Ports...)
		}
	}
}

func (n *Node) name() string {
	if n == nil {
		return ""
	}
	return n.Name
}
