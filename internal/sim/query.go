package sim

import (
	"cmp"
	"iter"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/rebalance"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/result"
	"github.com/berth-sched/berth/internal/sim/store"
)

// What the queries in this file return must not be written to.

// Engine returns the engine, which knows the cluster as it stands. The caller may only ask it questions.
func (c *Cluster) Engine() *engine.Engine { return c.store.Engine }

// Now returns the time of the virtual clock.
func (c *Cluster) Now() time.Time { return c.store.Clock.Now() }

// SchedulerNames are the schedulers whose pods the cluster places.
func (c *Cluster) SchedulerNames() []string { return c.schedulers.names }

// Size counts the nodes, the pods, and those of the pods that have yet to start.
func (c *Cluster) Size() (nodes, pods, waiting int) {
	return len(c.store.All(kube.KindNode)), len(c.store.Pods()), len(c.store.WaitingPods())
}

// Shows reports whether the cluster stores the objects of a kind.
func (c *Cluster) Shows(kind string) bool { return kube.KindNamed(kind) != nil }

// IsOutdated reports whether a pod is of another revision than its workload's template.
func (c *Cluster) IsOutdated(pod *v1.Pod) bool {
	p := c.store.Pod(store.PodRef(pod))
	return p != nil && c.workloads.IsOutdated(p)
}

// StuckRollout says what holds up a workload's rollout, or returns nil if none is under way.
func (c *Cluster) StuckRollout(workload kube.Ref) *result.StuckRollout {
	if !c.WorkloadStatus(workload).Stalled {
		return nil
	}
	for _, problem := range c.manager.Problems() {
		if problem.Kind == result.RolloutStuck && problem.Object == workload {
			return problem.Rollout
		}
	}
	return nil
}

// Object returns an object or a pod as the API has it, or nil.
func (c *Cluster) Object(ref kube.Ref) runtime.Object { return c.store.Find(ref) }

// Objects returns those of a kind other than Pod in one namespace, or in all if that is "", by namespace and name.
func (c *Cluster) Objects(kind, namespace string) []runtime.Object {
	var values []runtime.Object
	for _, o := range c.store.List(kind, namespace) {
		values = append(values, o.Value)
	}
	return values
}

// SourceOf returns the file and line that an object was last applied from, or "".
func (c *Cluster) SourceOf(ref kube.Ref) string {
	if resource, _ := c.operators.ChildFor(ref, nil); resource != nil && c.store.Get(ref) == nil {
		return resource.Source
	}
	return c.store.SourceOf(ref)
}

// Node returns the node of that name, or nil.
func (c *Cluster) Node(name string) *v1.Node { return c.store.Node(name) }

// Nodes returns the nodes, by name.
func (c *Cluster) Nodes() []*v1.Node { return c.store.Nodes() }

// AllPods yields every pod that has not finished, in no fixed order.
func (c *Cluster) AllPods() iter.Seq[*v1.Pod] {
	return c.podsWhere(func(p *store.Pod) bool { return !p.Finished() })
}

// PodsWithWorkloads yields every pod, finished ones too, after its workload and in no fixed order. It reads neither, and so is quick.
func (c *Cluster) PodsWithWorkloads() iter.Seq2[*kube.Ref, *v1.Pod] {
	return func(yield func(*kube.Ref, *v1.Pod) bool) {
		for _, p := range c.store.Pods() {
			if !yield(&p.Workload, p.Pod) {
				return
			}
		}
	}
}

// FailedPods yields the pods that have failed, in no order.
func (c *Cluster) FailedPods() iter.Seq[*v1.Pod] {
	return c.podsWhere(func(p *store.Pod) bool { return p.Status.Phase == v1.PodFailed })
}

// AssignedPods yields the pods that have a node, finished ones too, in no order.
func (c *Cluster) AssignedPods() iter.Seq[*v1.Pod] { return c.podsWhere((*store.Pod).Bound) }

func (c *Cluster) podsWhere(holds func(*store.Pod) bool) iter.Seq[*v1.Pod] {
	return func(yield func(*v1.Pod) bool) {
		for _, p := range c.store.Pods() {
			if holds(p) && !yield(p.Pod) {
				return
			}
		}
	}
}

// PodsOn returns a node's pods, oldest first.
func (c *Cluster) PodsOn(node string) []*v1.Pod {
	var pods []*v1.Pod
	for _, p := range c.store.PodsOn(node).Sorted() {
		pods = append(pods, p.Pod)
	}
	return pods
}

// WorkloadOf returns a pod's topmost owner, or the pod itself if it has none. The pod need not be stored.
func (c *Cluster) WorkloadOf(pod *v1.Pod) kube.Ref { return c.store.WorkloadOf(pod) }

// Obstacle says what keeps a pod from starting whatever the engine would decide: a scheduling
// gate, another scheduler's name, a node that is missing or down, or a volume that it cannot mount there. It is "" if nothing does.
func (c *Cluster) Obstacle(pod *v1.Pod) string { return c.scheduler.Obstacle(pod) }

// VolumeWait returns why a pod that has a node and has yet to start cannot mount its volumes, or nil.
func (c *Cluster) VolumeWait(pod *v1.Pod) *result.VolumeWait {
	if pod.Status.Phase != v1.PodPending {
		return nil
	}
	return c.attachments.Wait(pod)
}

// HasAdmissionPlugin reports whether the API server is taken to have a plugin of admission.PluginNames on.
func (c *Cluster) HasAdmissionPlugin(name string) bool { return c.store.Admitter.Enabled(name) }

// NotChecked names what has a say in where a pod goes, and is left out of the simulation.
func (c *Cluster) NotChecked(pod *v1.Pod) []string { return c.scheduler.NotChecked(pod) }

// BudgetsOver returns the disruption budgets that cover a pod, with the status that an eviction would
// meet. That may take bringing them up to date, so it is to be called within [Cluster.Try].
func (c *Cluster) BudgetsOver(pod *v1.Pod) []*policyv1.PodDisruptionBudget {
	return c.budgets.BudgetsOver(pod)
}

// ForRebalancing returns the cluster as planning moves sees it, until it next changes.
// A cluster that has not been run is taken as it was given.
func (c *Cluster) ForRebalancing() rebalance.Cluster { return c.descheduler.View() }

// WorkloadStatus returns how a workload is doing. Its cost grows with that workload's pods.
func (c *Cluster) WorkloadStatus(ref kube.Ref) result.WorkloadStatus {
	status := result.WorkloadStatus{Replicas: c.store.ReplicasOf(ref), Err: c.rejection(ref)}
	status.Stalled = c.workloads.RolloutUnfinished(ref) || c.operators.RolloutUnfinished(ref)
	status.Wanted = status.Running + status.Pending
	if wanted, byOperator := c.operators.Wanted(ref); byOperator {
		status.Wanted = wanted
	} else if o := c.store.Get(ref); o != nil && ref.Kind != kube.KindDaemonSet && ref.Kind != kube.KindJob {
		status.Wanted = o.Replicas()
	}
	pods := c.store.PodsOf(ref)
	if p := c.store.Pod(ref); p != nil {
		pods = append(pods, p)
	}
	slices.SortFunc(pods, func(a, b *store.Pod) int { return cmp.Compare(b.Serial, a.Serial) })
	for _, p := range pods {
		if p.Active() {
			status.Pods = append(status.Pods, p.Pod)
		}
	}
	return status
}
