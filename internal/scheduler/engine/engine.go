// Package engine decides where pods go, with kube-scheduler's answers. It keeps the queue, filters and
// scores nodes, chooses, and preempts. It is handed the plugins in a profile, and names none of them.
//
// It is a state machine: objects go in through Set and Remove, and decisions
// come out as values for the caller to act on. It has no client, clock or
// goroutine, and is not safe for concurrent use. The usual loop is
//
//	for pod, ok := e.Next(); ok; pod, ok = e.Next() {
//		decision := e.Decide(pod)
//		e.Record(decision)
//		// bind the pod, or evict the victims, or report the message
//	}
//
// A pod for which GroupOf reports a group takes DecideGroup and RecordGroup instead, which deal with all its members.
//
// Where things are:
//
//   - engine.go: objects in, and the states of a pod
//   - queue.go: the active queue; unschedulable.go: the pods that were refused; requeue.go: when they are requeued
//   - decide.go: one attempt, with filter.go and score.go. search.go (with filtersets.go, search_tree.go and nodetree.go)
//     and ranking.go (with classes.go) find the best node quickly
//   - postfilter.go, diagnosis.go, preemption*.go and failure.go: when no node fits
//   - podgroup*.go: pods that are scheduled together. podgroups.go says which file does what
//   - record.go and reserve.go: acting on a decision; txn.go: taking changes back; copies.go: replicas that are only counted
//   - shapes.go: the cache of compiled programs
//   - explain.go, inspect.go, topscoring.go, views.go, waiting.go and extenders.go: questions that change nothing
package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
)

// Options configure an Engine.
type Options struct {
	// SchedulerNames are the values of spec.schedulerName whose pods are queued.
	// If it is empty, all are. Other pods are still accounted for.
	SchedulerNames []string
	// DefaultProfile, which is required, is for each scheduler name that Profiles lacks, and for Check.
	DefaultProfile *framework.Profile
	// Profiles holds the profile for each scheduler name.
	Profiles map[string]*framework.Profile
	// TieSeed, if not 0, breaks ties among the best nodes at random, as a real
	// cluster does. Otherwise they go to the node with the fewest pods, then by name.
	TieSeed uint64
	// Groups says how pod groups are scheduled.
	Groups GroupOptions
	// ExpectedPods, if known, spares the engine's index of pods from growing to that size.
	ExpectedPods int
}

// Engine is a scheduler without a cluster. Make one with New.
type Engine struct {
	options Options
	cluster *cache.Cache
	pods    map[types.NamespacedName]*entry
	objects map[objectKey]runtime.Object // all but pods, for a transaction to restore
	arrived uint64                       // how many pods were ever added
	inState [states]int
	// lastPopped spares looking up the pod that the caller has from Next.
	lastPopped *entry

	active        queue
	unschedulable unschedulablePods
	groups        podGroups
	shapes        *shapeCache
	work          workspace
	log           undoLog
}

// An entry is a pod that the engine knows.
type entry struct {
	cache.Pod
	arrival      uint64      // orders the pod among those of its priority
	group        *shapeGroup // set while it is unschedulable
	podGroup     *podGroup   // set if it is a member
	reservations *reservations
	memberSlot   int32 // its index among the members
	slot         int32 // its index in the queue that holds it
	savedAt      int32 // the index in the undo log at which it was last saved
	state        state
	victim       bool // a preemption has chosen it
	untried      bool // it is unschedulable only because kube-scheduler would not queue it yet
	held         bool // its nomination holds room for its group, and is from no preemption
}

type state uint8

const (
	unknown       state = iota // only being asked about, or removed
	ignored                    // pending, but terminating or another scheduler's
	gated                      // held back by scheduling gates
	active                     // in the queue
	popped                     // with the caller, until Record or Retry
	unschedulable              // refused, and waiting for a change that can help
	withGroup                  // likewise, as a member of a pod group
	assumed                    // on a node that its object does not show yet
	bound
	states
)

// New returns an engine with an empty cluster.
func New(options Options) *Engine {
	c := cache.New()
	profiles := newProfiles(c, options.DefaultProfile, options.Profiles)
	c.NoTargetNodes = !profiles.allowTargetNodes()
	e := &Engine{
		options:       options,
		cluster:       c,
		pods:          make(map[types.NamespacedName]*entry, options.ExpectedPods),
		objects:       map[objectKey]runtime.Object{},
		unschedulable: unschedulablePods{groups: map[groupKey]*shapeGroup{}},
	}
	e.work.groups = &e.groups
	e.shapes = newShapeCache(c, profiles, &e.work.took)
	return e
}

// Set adds or updates an object: a Node, Pod, Namespace, Service,
// ReplicationController, ReplicaSet, StatefulSet, PodDisruptionBudget, PodGroup, or one about
// volumes or devices. Other kinds are ignored. The object must have the API's defaults.
// The engine keeps it, so nobody may modify it afterwards.
func (e *Engine) Set(obj runtime.Object) {
	if pod, ok := obj.(*v1.Pod); ok {
		e.setPod(pod)
	} else {
		e.setObject(objectKeyOf(obj), obj)
	}
}

// Remove deletes the object of the same kind and name, if there is one.
func (e *Engine) Remove(obj runtime.Object) {
	pod, ok := obj.(*v1.Pod)
	if !ok {
		e.removeObject(objectKeyOf(obj), obj)
		return
	}
	if pod.Status.Phase == v1.PodSucceeded {
		e.RemoveSucceeded(pod)
	}
	if p := e.pods[keyOf(pod)]; p != nil {
		e.removePod(p)
	}
}

// Version grows whenever anything that a decision reads changes.
func (e *Engine) Version() uint64 { return e.cluster.SettledVersion() }

// Stats counts what an engine holds.
type Stats struct {
	Nodes         int
	Active        int // pods in the queue
	Unschedulable int // pods that were refused
	Gated         int // pods with scheduling gates
	Assumed       int // pods that were given a node and are not yet seen bound
	Shapes        int // compiled shapes
}

// Stats returns the current counts.
func (e *Engine) Stats() Stats {
	return Stats{
		Nodes:         e.cluster.NodeCount(),
		Active:        e.inState[active],
		Unschedulable: e.inState[unschedulable] + e.inState[withGroup],
		Gated:         e.inState[gated],
		Assumed:       e.inState[assumed],
		Shapes:        len(e.shapes.byKey),
	}
}

// NotChecked names what a pod needs and the engine does not model, such as
// `volume claim "data"`. Decisions leave those needs out.
func (e *Engine) NotChecked(pod *v1.Pod) (needs []string) {
	plugins := e.Profile(pod).Plugins
	for i := range plugins {
		if notChecked := plugins[i].NotChecked; notChecked != nil {
			needs = append(needs, notChecked(e.cluster, pod)...)
		}
	}
	return e.appendGroupNotChecked(needs, pod)
}

func (e *Engine) setPod(pod *v1.Pod) {
	finished := kube.IsFinished(pod)
	p := e.pods[keyOf(pod)]
	if p != nil && (finished || p.Object.UID != pod.UID) {
		e.removePod(p)
		p = nil
	}
	e.SetSucceeded(pod)
	if finished {
		return
	}
	changed, lastNomination := true, ""
	if p == nil {
		e.arrived++
		p = &entry{arrival: e.arrived}
		e.save(p)
		e.track(p, pod)
	} else {
		e.save(p)
		lastNomination = p.Object.Status.NominatedNodeName
		changed = e.update(p, pod)
	}
	switch {
	case pod.Spec.NodeName != "":
		if p.state == assumed {
			e.postBind(p)
		}
		e.assign(p, pod.Spec.NodeName, bound)
	case p.state != assumed:
		// An object that repeats its last nomination may only be lagging behind the engine's.
		if name := pod.Status.NominatedNodeName; name != lastNomination && name != p.NominatedName() {
			e.cluster.Nominate(&p.Pod, name)
			changed = true
		}
		e.cluster.Assign(&p.Pod, "")
		e.enqueue(p, changed)
	}
}

func (e *Engine) track(p *entry, pod *v1.Pod) {
	e.cluster.Track(&p.Pod, pod)
	e.pods[keyOf(pod)] = p
	e.regroup(p)
}

// update gives a pod a new object, and reports whether it changed in a way that bears on where it fits.
func (e *Engine) update(p *entry, pod *v1.Pod) bool {
	changed := e.cluster.Update(&p.Pod, pod)
	changed = e.regroup(p) || changed
	if p.podGroup != nil {
		e.memberUpdated(p.podGroup, changed)
	}
	return changed
}

// enqueue puts a new or updated pending pod on the queue, unless it may not be scheduled or is with the caller.
// An unschedulable pod is requeued only if it has changed in a way that bears on where it fits.
func (e *Engine) enqueue(p *entry, changed bool) {
	switch next := e.pendingState(p.Object); {
	case next != active:
		e.move(p, next)
	case p.state == popped:
	case changed || p.state != unschedulable && p.state != withGroup && p.state != active:
		e.move(p, active)
	}
}

func (e *Engine) pendingState(pod *v1.Pod) state {
	names := e.options.SchedulerNames
	switch {
	case pod.DeletionTimestamp != nil, len(names) > 0 && !slices.Contains(names, pod.Spec.SchedulerName):
		return ignored
	case len(pod.Spec.SchedulingGates) > 0 && !e.Profile(pod).IgnoreGates:
		return gated
	}
	return active
}

// assign puts a pod on a node, as assumed or bound.
func (e *Engine) assign(p *entry, node string, as state) {
	e.move(p, as)
	e.cluster.Nominate(&p.Pod, "")
	e.cluster.Assign(&p.Pod, node)
}

func (e *Engine) removePod(p *entry) {
	e.move(p, unknown)
	e.unreserve(p)
	e.leavePodGroup(p)
	e.cluster.Untrack(&p.Pod)
	delete(e.pods, keyOf(p.Object))
}

// move is the only place where a pod's state changes. Only markUnschedulable may make one unschedulable.
func (e *Engine) move(p *entry, to state) {
	e.save(p)
	switch p.state {
	case active:
		e.active.remove(p)
	case unschedulable:
		e.leaveGroup(p)
	}
	if p.podGroup != nil {
		e.memberMoved(p.podGroup, p.state, to)
	}
	e.inState[p.state]--
	e.inState[to]++
	p.state = to
	if to == active {
		e.active.push(p)
	}
}

// find returns the entry for a pod, or nil if it is gone or another has its name now.
func (e *Engine) find(pod *v1.Pod) *entry {
	if p := e.lastPopped; p != nil && p.Object == pod && p.state != unknown {
		return p
	}
	if p := e.pods[keyOf(pod)]; p != nil && p.Object.UID == pod.UID {
		return p
	}
	return nil
}

func keyOf(pod *v1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
