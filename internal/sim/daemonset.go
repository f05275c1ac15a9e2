package sim

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/third_party/forked/golang/btree"
)

// daemonWork is what a DaemonSet's controller has yet to look at, and has found out since the cluster was last at rest.
type daemonWork struct {
	// nodes are those where something has changed. everywhere stands for all.
	nodes      queue[string]
	everywhere bool
	// mayStart and mayStay are the probes for daemonFits.
	mayStart, mayStay *v1.Pod
	// roll is nil unless a rolling update is under way.
	roll *daemonUpdate
}

// daemonUpdate sorts the nodes by their part in a rolling update.
type daemonUpdate struct {
	// wanted are the nodes that should run a pod.
	wanted map[string]bool
	// busy are the nodes that count against maxUnavailable or, if there is one, maxSurge.
	busy map[string]bool
	// due are the nodes that run an old pod, available, and no new one.
	due *btree.BTree[string]
}

func (c *Cluster) daemonWorkOf(ref Ref) *daemonWork {
	if c.daemonWork[ref] == nil {
		c.daemonWork[ref] = &daemonWork{}
	}
	return c.daemonWork[ref]
}

// nudgeDaemonSets has every DaemonSet look at a node that has changed.
func (c *Cluster) nudgeDaemonSets(node string) {
	for _, o := range c.list(kindDaemonSet, "") {
		c.daemonWorkOf(o.ref).nodes.add(node)
		c.dirty.add(o.ref)
	}
}

// daemonSet is a DaemonSet with its pods.
type daemonSet struct {
	*Cluster
	*daemonWork
	object *object
	family *family
	// strategy is nil for OnDelete.
	strategy *appsv1.RollingUpdateDaemonSet
}

func (c *Cluster) daemonSetOf(o *object) daemonSet {
	d := daemonSet{Cluster: c, daemonWork: c.daemonWorkOf(o.ref), object: o, family: c.family(o.ref)}
	spec := &o.value.(*appsv1.DaemonSet).Spec
	if spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
		d.strategy = spec.UpdateStrategy.RollingUpdate
	}
	if d.mayStart == nil {
		podSpec := spec.Template.Spec
		podSpec.Tolerations = daemonTolerations(&podSpec)
		d.mayStart = daemonProbe(&podSpec)
		podSpec.Tolerations = toleratingAll(podSpec.Tolerations, v1.TaintEffectNoSchedule)
		d.mayStay = daemonProbe(&podSpec)
	}
	return d
}

func (c *Cluster) syncDaemonSet(o *object) {
	d := c.daemonSetOf(o)
	outdated := d.family.active > d.family.revisions[o.wanted.hash]
	if outdated && d.strategy != nil && d.roll == nil {
		d.roll = &daemonUpdate{wanted: map[string]bool{}, busy: map[string]bool{}, due: btree.NewOrdered[string](treeDegree)}
		d.everywhere = true
	}
	if d.everywhere {
		d.everywhere = false
		for _, node := range c.list(kindNode, "") {
			d.nodes.add(node.ref.Name)
		}
		for _, node := range slices.Sorted(maps.Keys(d.family.onNode)) {
			d.nodes.add(node)
		}
	}
	// Each change to a pod puts its node back on the queue, so at the end all are sorted rightly.
	for d.nodes.len() > 0 && c.err == nil {
		d.tend(d.nodes.take(0))
	}
	switch {
	case outdated && d.roll != nil:
		d.advance()
	case !outdated && d.family.serving == d.family.active && d.family.terminating == 0:
		c.finishRollout(o)
	}
}

func (d daemonSet) surges() bool {
	return d.strategy != nil && scaled(d.strategy.MaxSurge, 1, true) > 0
}

// tend gives a node the pods that it should have, short of moving an update on.
func (d daemonSet) tend(node string) {
	start := d.daemonFits(d.mayStart, node)
	stay := start || len(d.family.onNode[node]) > 0 && d.daemonFits(d.mayStay, node)
	old, current := d.weed(node, stay)
	replaced := current != nil && old != nil && (!old.ready || current.serving())
	// An update loses nothing by an old pod that is not available. Only a surge starts its successor first.
	useless := current == nil && old != nil && !old.serving() && d.roll != nil && (!d.surges() || !start)
	switch {
	case replaced || useless:
		d.deletePod(old, ReasonRollout, "replaced by a rollout", nil)
	case !start || current != nil:
	case len(d.family.onNode[node]) == 0, d.surges() && (old == nil || !old.serving()):
		d.create(node)
	}
	if d.roll == nil {
		return
	}
	mark(d.roll.wanted, node, start)
	if d.roll.due.Delete(node); old != nil && current == nil && old.serving() {
		d.roll.due.ReplaceOrInsert(node)
	}
	if d.surges() {
		mark(d.roll.busy, node, old != nil && current != nil)
	} else {
		concerned := start || len(d.family.onNode[node]) > 0
		mark(d.roll.busy, node, concerned && (old == nil || !old.serving()) && (current == nil || !current.serving()))
	}
}

// weed deletes the pods that a node should not have, and returns the one of an old revision and
// the one of the wanted revision that are left. It has both only during a surge.
func (d daemonSet) weed(node string, stay bool) (old, current *pod) {
	for _, p := range d.family.onNode[node].sorted() {
		slot, other := &old, current
		if p.revision() == d.object.wanted.hash {
			slot, other = &current, old
		}
		switch {
		case p.terminating():
		case !stay:
			d.deletePod(p, ReasonScaleDown, "the node no longer suits its DaemonSet", nil)
		case p.finished():
			if !d.holds.Has(holdKey{d.object.ref, node}) {
				d.putPod(p, nil)
			}
		case *slot != nil || other != nil && !d.surges():
			d.deletePod(p, ReasonScaleDown, "the node has another pod of its DaemonSet", nil)
		default:
			*slot = p
		}
	}
	return old, current
}

// advance starts the update of as many nodes as the strategy allows.
func (d daemonSet) advance() {
	maxSurge, maxUnavailable := rollingLimits(d.strategy.MaxSurge, d.strategy.MaxUnavailable, len(d.roll.wanted), true)
	limit := maxUnavailable
	if d.surges() {
		limit = max(maxSurge, 1)
	}
	for len(d.roll.busy) < limit && d.roll.due.Len() > 0 {
		node, _ := d.roll.due.DeleteMin()
		if d.surges() && d.roll.wanted[node] {
			d.roll.busy[node] = true
			d.create(node)
			continue
		}
		if old, _ := d.weed(node, true); old != nil {
			d.roll.busy[node] = true
			d.deletePod(old, ReasonRollout, "replaced by a rollout", nil)
		}
	}
}

func (d daemonSet) create(node string) {
	if !d.held(d.object.ref) && !d.holds.Has(holdKey{d.object.ref, node}) {
		d.createPod(d.object, d.podFor(node))
	}
}

func (d daemonSet) podFor(node string) *v1.Pod {
	pod := fromTemplate(d.object, d.object.spec().template, "", revisionLabels(d.object.wanted))
	pod.Spec.Tolerations = daemonTolerations(&pod.Spec)
	pod.Spec.Affinity = pinnedTo(node, pod.Spec.Affinity)
	return pod
}

// nextNode returns the first node that suits the DaemonSet and lacks its pod, or else the first that suits it, or else any.
func (d daemonSet) nextNode() string {
	var suited, first string
	for _, node := range d.list(kindNode, "") {
		name := node.ref.Name
		if first = cmp.Or(first, name); !d.daemonFits(d.mayStart, name) {
			continue
		}
		if len(d.family.onNode[name]) == 0 {
			return name
		}
		suited = cmp.Or(suited, name)
	}
	return cmp.Or(suited, first)
}
