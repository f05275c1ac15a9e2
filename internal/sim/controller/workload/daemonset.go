package workload

import (
	"cmp"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/third_party/forked/golang/btree"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/controller"
	"github.com/berth-sched/berth/internal/sim/result"
	"github.com/berth-sched/berth/internal/sim/store"
)

// daemonSetWork is what a DaemonSet's controller has yet to look at, and has found out since the cluster was last at rest.
type daemonSetWork struct {
	// nodes are those where something has changed. allNodes stands for every node.
	nodes    controller.Queue[string]
	allNodes bool
	// startProbe and stayProbe are the probes for shouldRunOn.
	startProbe, stayProbe *v1.Pod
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

func (w *daemonSetWork) clone() *daemonSetWork {
	clone := *w
	clone.nodes = w.nodes.Clone()
	if w.roll != nil {
		clone.roll = &daemonUpdate{wanted: maps.Clone(w.roll.wanted), busy: maps.Clone(w.roll.busy), due: w.roll.due.Clone()}
	}
	return &clone
}

func (c *Controller) daemonSetWorkOf(ref kube.Ref) *daemonSetWork {
	if c.daemonSets[ref] == nil {
		c.daemonSets[ref] = &daemonSetWork{}
	}
	return c.daemonSets[ref]
}

// nodeChanged has every DaemonSet look at the node.
func (c *Controller) nodeChanged(node string) {
	for _, o := range c.store.List(kube.KindDaemonSet, "") {
		c.daemonSetWorkOf(o.Ref).nodes.Add(node)
		c.queue.Add(o.Ref)
	}
}

// daemonSet is a DaemonSet with its pods.
type daemonSet struct {
	*Controller
	*daemonSetWork
	object *store.Object
	pods   *store.ControlledPods
	index  *podIndex
	// wanted is the revision of its template.
	wanted revision
	// strategy is nil for OnDelete.
	strategy *appsv1.RollingUpdateDaemonSet
}

func (c *Controller) daemonSetOf(o *store.Object) daemonSet {
	d := daemonSet{
		Controller: c, daemonSetWork: c.daemonSetWorkOf(o.Ref), object: o,
		pods: c.store.ControlledBy(o.Ref), index: c.podIndexOf(o.Ref), wanted: c.revisionsOf(o.Ref).wanted,
	}
	spec := &o.Value.(*appsv1.DaemonSet).Spec
	if spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
		d.strategy = spec.UpdateStrategy.RollingUpdate
	}
	if d.startProbe == nil {
		podSpec := spec.Template.Spec
		podSpec.Tolerations = withDaemonTolerations(&podSpec)
		d.startProbe = probePod(&podSpec)
		podSpec.Tolerations = store.ToleratingAll(podSpec.Tolerations, v1.TaintEffectNoSchedule)
		d.stayProbe = probePod(&podSpec)
	}
	return d
}

// syncDaemonSet looks at the nodes where something has changed, and then moves the rollout on.
//
// Upstream: pkg/controller/daemon.DaemonSetsController.manage
func (c *Controller) syncDaemonSet(o *store.Object) {
	d := c.daemonSetOf(o)
	outdated := d.pods.Active > d.index.revisions[d.wanted.hash]
	if outdated && d.strategy != nil && d.roll == nil {
		d.roll = &daemonUpdate{wanted: map[string]bool{}, busy: map[string]bool{}, due: btree.New(treeDegree, updateOrder(d.store.Seed()))}
		d.allNodes = true
	}
	if d.allNodes {
		d.allNodes = false
		for _, node := range c.store.List(kube.KindNode, "") {
			d.nodes.Add(node.Ref.Name)
		}
		for _, node := range slices.Sorted(maps.Keys(d.index.onNode)) {
			d.nodes.Add(node)
		}
	}
	// Each change to a pod puts its node back on the queue, so the update knows the state of each at the end.
	for d.nodes.Len() > 0 && c.store.Err() == nil {
		d.syncNode(d.nodes.Pop())
	}
	switch {
	case outdated && d.roll != nil:
		d.rollingUpdate()
	case !outdated && d.pods.Serving == d.pods.Active && d.pods.Terminating == 0:
		c.finishRollout(o)
	}
}

func (d daemonSet) surges() bool {
	return d.strategy != nil && resolveIntOrPercent(d.strategy.MaxSurge, 1, true) > 0
}

// syncNode gives a node the pods that it should have, short of moving an update on.
//
// Upstream: pkg/controller/daemon.DaemonSetsController.podsShouldBeOnNode
func (d daemonSet) syncNode(node string) {
	start := d.shouldRunOn(d.startProbe, node)
	stay := start || len(d.index.onNode[node]) > 0 && d.shouldRunOn(d.stayProbe, node)
	old, current := d.deleteSurplus(node, stay)
	replaced := current != nil && old != nil && (!old.Ready || current.Serving())
	// An update loses nothing by an old pod that is not available. Only a surge starts its successor first.
	expendable := current == nil && old != nil && !old.Serving() && d.roll != nil && (!d.surges() || !start)
	switch {
	case replaced || expendable:
		d.store.DeletePod(old, result.ReasonRollout, "replaced by a rollout", nil)
	case !start || current != nil:
	case len(d.index.onNode[node]) == 0, d.surges() && (old == nil || !old.Serving()):
		d.create(node)
	}
	if d.roll == nil {
		return
	}
	store.SetMember(d.roll.wanted, node, start)
	d.roll.due.Delete(node)
	if old != nil && current == nil && old.Serving() {
		d.roll.due.ReplaceOrInsert(node)
	}
	if d.surges() {
		store.SetMember(d.roll.busy, node, old != nil && current != nil)
	} else {
		concerned := start || len(d.index.onNode[node]) > 0
		store.SetMember(d.roll.busy, node, concerned && (old == nil || !old.Serving()) && (current == nil || !current.Serving()))
	}
}

// deleteSurplus deletes the pods that a node should not have, and returns the one of an old revision and
// the one of the wanted revision that are left. It has both only during a surge.
func (d daemonSet) deleteSurplus(node string, stay bool) (old, current *store.Pod) {
	for _, p := range d.index.onNode[node].Sorted() {
		slot, other := &old, current
		if revisionHashOf(p) == d.wanted.hash {
			slot, other = &current, old
		}
		switch {
		case p.Terminating():
		case !stay:
			d.store.DeletePod(p, result.ReasonScaleDown, "the node no longer suits its DaemonSet", nil)
		case p.Finished():
			if !d.backoffs.Has(backoffKey{d.object.Ref, node}) {
				d.store.PutPod(p, nil)
			}
		case *slot != nil || other != nil && !d.surges():
			d.store.DeletePod(p, result.ReasonScaleDown, "the node has another pod of its DaemonSet", nil)
		default:
			*slot = p
		}
	}
	return old, current
}

// updateOrder goes by name unless there is a seed. The real controller takes the nodes in the order of a map.
func updateOrder(seed uint64) btree.LessFunc[string] {
	if seed == 0 {
		return cmp.Less[string]
	}
	rank := func(node string) uint64 { return rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(node)))).Uint64() }
	return func(a, b string) bool { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) < 0 }
}

// rollingUpdate starts the update of as many nodes as the strategy allows.
//
// Upstream: pkg/controller/daemon.DaemonSetsController.rollingUpdate
func (d daemonSet) rollingUpdate() {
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
		old, _ := d.deleteSurplus(node, true)
		if old != nil {
			d.roll.busy[node] = true
			d.store.DeletePod(old, result.ReasonRollout, "replaced by a rollout", nil)
		}
	}
}

func (d daemonSet) create(node string) {
	if !d.inBackoff(d.object.Ref) && !d.backoffs.Has(backoffKey{d.object.Ref, node}) {
		d.createPod(d.object, d.podFor(node))
	}
}

func (d daemonSet) podFor(node string) *v1.Pod {
	pod := podFromTemplate(d.object, d.object.Template(), "", revisionLabels(d.wanted))
	pod.Spec.Tolerations = withDaemonTolerations(&pod.Spec)
	pod.Spec.Affinity = pinnedTo(node, pod.Spec.Affinity)
	return pod
}

// nextNode returns the first node that suits the DaemonSet and lacks its pod, or else the first that suits it, or else any.
func (d daemonSet) nextNode() string {
	var suited, first string
	for _, node := range d.store.List(kube.KindNode, "") {
		name := node.Ref.Name
		first = cmp.Or(first, name)
		if !d.shouldRunOn(d.startProbe, name) {
			continue
		}
		if len(d.index.onNode[name]) == 0 {
			return name
		}
		suited = cmp.Or(suited, name)
	}
	return cmp.Or(suited, first)
}
