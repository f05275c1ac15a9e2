package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/podgroup"
	"github.com/berth-sched/berth/internal/sim/result"
	"github.com/berth-sched/berth/internal/sim/store"
)

// RejectedError says that the API server would not admit a workload's next pod.
type RejectedError struct {
	Workload kube.Ref
	Err      error
}

func (e *RejectedError) Error() string {
	return fmt.Sprintf("%s cannot create pods: %v", e.Workload, e.Err)
}

// Unwrap returns the API server's refusal.
func (e *RejectedError) Unwrap() error { return e.Err }

// Subject returns the pod that a name stands for: the pod itself, or a workload's first
// pod that has no node or waits for a volume, or else the one that it would make next. The pod must not be written to.
func (c *Cluster) Subject(ref kube.Ref) (*v1.Pod, error) {
	if p := c.store.Pod(ref); p != nil {
		return p.Pod, nil
	}
	pods := c.store.PodsOf(ref)
	if i := slices.IndexFunc(pods, func(p *store.Pod) bool { return p.Waiting() && (!p.Bound() || c.VolumeWait(p.Pod) != nil) }); i >= 0 {
		return pods[i].Pod, nil
	}
	next, err := c.podMaker(ref)
	if err != nil {
		return nil, err
	}
	return next()
}

// podMaker returns a function that gives the next pod of a workload, admitted but not stored.
// For a pod, or an owner that berth does not know, those are copies.
func (c *Cluster) podMaker(ref kube.Ref) (func() (*v1.Pod, error), error) {
	o := cmp.Or(c.operators.NewReplicaSet(ref), c.store.Get(ref))
	if next := c.operators.NextPodOf(ref); next != nil {
		return c.withClaims(ref, next), nil
	}
	if o == nil {
		model := c.store.Pod(ref)
		if pods := c.store.PodsOf(ref); len(pods) > 0 {
			model = pods[len(pods)-1]
		}
		if model == nil {
			return nil, store.NotFound(ref)
		}
		return func() (*v1.Pod, error) {
			value := c.workloads.CopyOf(model)
			return value, c.volumes.PrepareClaims(value)
		}, nil
	}
	if _, isGroup := podgroup.Of(o.Value); isGroup {
		return nil, fmt.Errorf("%s makes no pods: name the workload of its members", ref)
	}
	if !kube.IsWorkload(o.Value) && ref.Kind != kube.KindCronJob {
		return nil, fmt.Errorf("%s has no pods", ref)
	}
	if ref.Kind == kube.KindDaemonSet && len(c.store.All(kube.KindNode)) == 0 {
		return nil, fmt.Errorf("%s has no node to make a pod for", ref)
	}
	return c.withClaims(ref, c.workloads.NextPodOf(o)), nil
}

// withClaims has a workload's next pods come with their claims, or with a [RejectedError].
func (c *Cluster) withClaims(ref kube.Ref, next func() (*v1.Pod, error)) func() (*v1.Pod, error) {
	return func() (*v1.Pod, error) {
		value, err := next()
		if err == nil {
			c.podGroups.Join(value)
			err = c.volumes.PrepareClaims(value)
		}
		if err != nil {
			return nil, &RejectedError{Workload: ref, Err: err}
		}
		return value, nil
	}
}

// Room is how many more replicas of a workload found a node.
type Room struct {
	Placed int
	// Next is the first replica that found none. It is nil if all did, or if the API server refused it.
	Next *v1.Pod
	// Message says why Next has no node, or why it was rejected.
	Message string
	// Rejected is set if the API server or a kubelet refused it.
	Rejected bool
	// Err is the rejection, if it was the API server's.
	Err error
	// ByGroup is set if the replicas are members of a gang that does not fit as a whole.
	// Wanted are then the nodes that some of them would have got.
	ByGroup bool
	Wanted  []string
}

// reject notes the error of a pod that could not be made, and reports whether there was one.
func (r *Room) reject(err error) bool {
	rejected, ok := errors.AsType[*RejectedError](err)
	if ok {
		r.Message, r.Rejected, r.Err = rejected.Err.Error(), true, rejected.Err
	}
	return ok
}

// Fill adds replicas of a workload one at a time, without preempting, until one does not
// fit or their number reaches most. Its controller is not told, so Fill must be called within
// [Cluster.Try], and no Run may follow it there.
//
// Of replicas that differ only in name, it stores the first on each node. Only the engine knows of the others.
func (c *Cluster) Fill(ref kube.Ref, most int) (Room, error) { return c.fill(ref, most, false) }

// FillAndStore is a slower [Cluster.Fill] that stores every replica, for a caller that goes on to ask the autoscalers.
func (c *Cluster) FillAndStore(ref kube.Ref, most int) (Room, error) { return c.fill(ref, most, true) }

func (c *Cluster) fill(ref kube.Ref, most int, storeAll bool) (Room, error) {
	if !c.store.InTry() {
		return Room{}, errors.New("sim: Fill was called outside of Try")
	}
	if ref.Kind == kube.KindDaemonSet {
		return Room{}, fmt.Errorf("%s runs one pod on each node, and has no replicas", ref)
	}
	next, err := c.podMaker(ref)
	if err != nil {
		return Room{}, err
	}
	c.store.BeginStep(result.StepResult{}, "")
	c.podGroups.CreateFor(ref)
	// A quota must see every pod.
	storeAll = storeAll || len(c.store.List(kube.KindResourceQuota, ref.Namespace)) > 0
	var room Room
	copies, copied := c.store.Engine.Copies(), 0
	for room.Placed < most {
		value, err := next()
		if room.reject(err) {
			break
		}
		if key, ok := c.store.Engine.GroupOf(value); ok && c.Obstacle(value) == "" {
			return c.fillGroup(key, value, next, most)
		}
		room.Message, room.Rejected = c.startIfItFits(value)
		if room.Message != "" {
			room.Next = value
			break
		}
		room.Placed++
		if !storeAll && value.Spec.NodeName == "" && kube.ControllerOf(value).Kind == kube.KindReplicaSet {
			placed := copies.Place(value, min(most-room.Placed, MaxPods+1-len(c.store.Pods())-copied))
			room.Placed, copied = room.Placed+placed, copied+placed
		}
		if pods := len(c.store.Pods()) + copied; pods > MaxPods {
			c.store.Fail(store.TooMany("pods", pods, MaxPods))
		}
		if c.store.Err() != nil {
			return Room{}, c.store.Err()
		}
	}
	return room, nil
}

// startIfItFits starts a pod without preempting. Otherwise it says why not, and whether a kubelet said so.
func (c *Cluster) startIfItFits(value *v1.Pod) (message string, rejected bool) {
	if obstacle := c.Obstacle(value); obstacle != "" {
		return obstacle, false
	}
	p := c.store.NewPod(value, "")
	if len(p.Spec.ResourceClaims) > 0 || p.Bound() {
		p = p.Edit() // the caller's pod is to stay as it is
		c.claims.CreateClaims(p)
	}
	if obstacle := c.claims.Obstacle(p.Pod); obstacle != "" {
		return obstacle, false
	}
	if !p.Bound() {
		d := c.store.Engine.Decide(p.Pod)
		if d.Node == "" {
			return d.Failure.Message(), false
		}
		c.scheduler.PreBind(d)
		p = p.Edit() // the engine may have kept the other
		p.Spec.NodeName = d.Node
	}
	admitted := c.store.Assign(nil, p, value.Spec.NodeName != "")
	if !admitted {
		return p.Status.Reason + ": " + p.Status.Message, true
	}
	if wait := c.VolumeWait(p.Pod); wait != nil {
		return wait.String(), false
	}
	return "", false
}
