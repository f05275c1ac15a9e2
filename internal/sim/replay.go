package sim

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/podgroup"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A Replayed pod is one of the cluster, with the node that it gets in a [Cluster.Replay], or "".
type Replayed struct {
	Pod  *v1.Pod
	Node string
}

// Replay places the pods of one scheduler again, Pending ones too, as if that had always had the profile. It takes them in the order
// of their creation, and none preempts. The pods of nodes and of other schedulers stay. The cluster is left as it is.
func (c *Cluster) Replay(scheduler string, profile *framework.Profile) []Replayed {
	options := c.options.engineOptions(c.schedulers, len(c.store.Pods()))
	options.SchedulerNames, options.Profiles = nil, map[string]*framework.Profile{scheduler: profile}
	e := engine.New(options)
	for _, kind := range c.store.Kinds() {
		for _, o := range c.store.List(kind, "") {
			e.Set(o.Value)
		}
	}
	var replayed []Replayed
	unbound, members := map[kube.Ref]*v1.Pod{}, map[podgroup.Key][]*v1.Pod{}
	for _, p := range slices.SortedFunc(slices.Values(c.store.Pods()), compareAges) {
		switch {
		case !p.Active(), !p.Bound() && c.Obstacle(p.Pod) != "":
		case p.Spec.SchedulerName == scheduler && p.Workload.Kind != kube.KindDaemonSet && !kube.IsMirror(p.Pod):
			pod := new(*p.Pod)
			pod.Spec.NodeName, pod.Status = "", v1.PodStatus{Phase: v1.PodPending, ResourceClaimStatuses: p.Status.ResourceClaimStatuses}
			replayed, unbound[p.Ref()] = append(replayed, Replayed{Pod: p.Pod}), pod
			if key, ok := e.GroupOf(pod); ok {
				members[key] = append(members[key], pod)
			}
		case p.Bound():
			e.Set(p.Pod)
		}
	}
	nodes := map[kube.Ref]string{}
	for i, r := range replayed {
		ref := store.PodRef(r.Pod)
		for _, d := range decideOnce(e, unbound[ref], members) {
			if d.Node != "" {
				e.Record(d)
				nodes[store.PodRef(d.Pod)] = d.Node
			}
		}
		replayed[i].Node = nodes[ref]
	}
	return replayed
}

// decideOnce decides on a pod or, if it is the first of its group, on all members.
func decideOnce(e *engine.Engine, pod *v1.Pod, untried map[podgroup.Key][]*v1.Pod) (decisions []engine.Decision) {
	key, inGroup := e.GroupOf(pod)
	if !inGroup {
		e.Set(pod)
		return []engine.Decision{e.Decide(pod)}
	}
	if untried[key] == nil {
		return nil
	}
	for _, member := range untried[key] {
		e.Set(member)
	}
	delete(untried, key)
	for _, member := range e.DecideGroup(key).Members {
		decisions = append(decisions, member.Decision)
	}
	return decisions
}

func compareAges(a, b *store.Pod) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Serial, b.Serial))
}
