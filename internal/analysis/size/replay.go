package size

import (
	"maps"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/analysis/whatif"
	"github.com/berth-sched/berth/internal/kube"
)

// replayer judges candidates with the engine alone, which is many times quicker than the whole simulation.
type replayer struct {
	*survey
	pods    int
	groupOf map[*v1.Pod]*group
	// surges has the pods that each rollout or job adds for a while.
	surges                         [][]*v1.Pod
	preempts                       bool
	lowestPriority, daemonPriority int32

	// orders are their numbers. The first hard of them have failed some candidate, the latest first.
	orders   []int
	hard     int
	tried    map[int]bool // the orders that some candidate has been replayed in
	verdicts map[string]*verdict
	// work counts decisions.
	work int
}

// verdict is what is known of a candidate.
type verdict struct {
	failed bool
	// placed is the share of the pods that had a node when it failed, and stranded the group of one that got none, or nil.
	placed   float64
	stranded *group
	passed   map[int]bool
}

func newReplayer(s *survey) *replayer {
	r := &replayer{survey: s, groupOf: map[*v1.Pod]*group{}, tried: map[int]bool{}, verdicts: map[string]*verdict{}}
	for _, g := range s.groups {
		r.pods += len(g.pods)
		r.addSurge(g, g.surge)
		for _, pod := range g.pods {
			s.engine.Set(pod)
			r.groupOf[pod] = g
		}
	}
	for _, g := range s.jobs {
		r.addSurge(g, 1)
	}
	r.readPriorities()
	return r
}

func (r *replayer) addSurge(g *group, count int) {
	var pods []*v1.Pod
	for i := range count {
		pods = append(pods, renamed(nextRevisionOf(g.pods[0]), strconv.Itoa(i)))
		r.groupOf[pods[i]] = g
	}
	if count > 0 {
		r.surges = append(r.surges, pods)
	}
}

func renamed(pod *v1.Pod, suffix string) *v1.Pod {
	other := new(*pod)
	other.Name, other.UID = pod.Name+"/"+suffix, pod.UID+types.UID("/"+suffix)
	return other
}

func (r *replayer) verdictOn(c candidate) *verdict {
	key := c.key()
	if r.verdicts[key] == nil {
		r.verdicts[key] = &verdict{passed: map[int]bool{}}
	}
	return r.verdicts[key]
}

// passes reports whether a candidate meets the demands in a number of orders, the hardest known.
func (r *replayer) passes(c candidate, orders int) bool { return r.passesIn(c, r.hardest(orders)) }

// hardest returns the numbers of some orders. The slice is good until a candidate fails.
func (r *replayer) hardest(orders int) []int {
	for len(r.orders) < orders {
		r.orders = append(r.orders, len(r.orders))
	}
	return r.orders[:orders]
}

// passesIn is like passes, for the orders of these numbers. None is run twice.
func (r *replayer) passesIn(c candidate, orders []int) bool {
	v := r.verdictOn(c)
	if v.failed || !slices.ContainsFunc(orders, func(number int) bool { return !v.passed[number] }) {
		return !v.failed
	}
	defer r.engine.Begin().Rollback()
	t := r.newTrial(r.nodes(c))
	for _, number := range orders {
		if v.passed[number] {
			continue
		}
		r.tried[number] = true
		if !t.passes(r.order(number)) {
			v.failed, v.placed, v.stranded = true, float64(len(t.nodeOf))/float64(max(r.pods, 1)), r.groupOf[t.stranded]
			i := slices.Index(r.orders, number)
			if i >= r.hard {
				r.hard++
			}
			r.orders = slices.Insert(slices.Delete(r.orders, i, i+1), 0, number)
			return false
		}
		v.passed[number] = true
	}
	return true
}

// nodesPerDecision is how many nodes make a decision cost as much again.
const nodesPerDecision = 200

// trial is some nodes in the engine.
type trial struct {
	*replayer
	list nodeList
	// daemonPods are bound to their nodes. surgingDaemons are the second pods that their rollouts add.
	daemonPods, surgingDaemons []*v1.Pod
	nodeOf                     map[*v1.Pod]string
	// stranded is the pod for which the last order failed, or nil if it failed otherwise.
	stranded *v1.Pod
}

func (r *replayer) newTrial(list nodeList) *trial {
	t := &trial{replayer: r, list: list, nodeOf: make(map[*v1.Pod]string, r.pods)}
	for _, obj := range list.objects {
		r.engine.Set(obj)
	}
	for i, node := range list.nodes {
		for _, d := range r.daemons[list.classes[i]] {
			pod := renamed(d.pod, strconv.Itoa(i))
			pod.Spec.NodeName = node.Name
			t.daemonPods = append(t.daemonPods, pod)
			if d.surges {
				t.surgingDaemons = append(t.surgingDaemons, renamed(pod, "next"))
			}
		}
	}
	r.recompiled(len(list.nodes))
	return t
}

// recompiled charges for nodes that changed, after which the engine compiles each shape again.
func (r *replayer) recompiled(nodes int) {
	const decisionsPerNode, decisionsPerShape = 8, 3
	r.work += decisionsPerNode*nodes + decisionsPerShape*len(r.groups)
}

func (t *trial) passes(pods order) bool {
	defer t.engine.Begin().Rollback()
	clear(t.nodeOf)
	t.work += 2*len(t.daemonPods) + len(t.surgingDaemons)
	return t.place(pods) && !slices.ContainsFunc(t.surges, t.lacksRoomFor) && !slices.ContainsFunc(t.surgingDaemons, t.blocksDaemonRollout) && t.survives(pods)
}

// place schedules pods without preempting. Those that wait for others are tried again for as long as any gets a node.
func (t *trial) place(pods order) bool {
	for len(pods) > 0 {
		var waiting order
		for _, pod := range pods {
			switch {
			case pod == nil && !t.placeDaemons():
				return false
			case pod == nil, t.placeOne(pod):
			case dependsOnOthers(&pod.Spec):
				waiting = append(waiting, pod)
			default:
				t.stranded = pod
				return false
			}
		}
		if len(waiting) == len(pods) {
			t.stranded = waiting[0]
			return false
		}
		pods = waiting
	}
	return true
}

func (t *trial) placeOne(pod *v1.Pod) bool {
	if decided := t.placeGang(pod); decided {
		return t.nodeOf[pod] != ""
	}
	t.work += 1 + len(t.list.nodes)/nodesPerDecision
	d := t.engine.Decide(pod)
	if d.Node != "" {
		t.engine.Record(d)
		t.nodeOf[pod] = d.Node
	}
	return d.Node != ""
}

func (t *trial) placeDaemons() bool {
	for _, pod := range t.daemonPods {
		if node, _ := t.engine.Node(pod.Spec.NodeName); !t.engine.FitsOn(pod, node.ID) {
			return false
		}
		t.engine.Set(pod)
	}
	return true
}

// lacksRoomFor reports whether one of some more pods gets no node, even by preempting a pod that is then replaced.
func (t *trial) lacksRoomFor(pods []*v1.Pod) bool {
	defer t.engine.Begin().Rollback()
	const decisionsPerPod = 3 // no pod before it has its shape
	t.work += decisionsPerPod * len(pods)
	for i, pod := range pods {
		switch d := t.engine.Decide(pod); {
		case d.Node == "" && d.Preemption != nil && t.preempts:
			return false
		case d.Node == "":
			t.stranded = pod
			return true
		case i < len(pods)-1:
			placed := new(*pod)
			placed.Spec.NodeName = d.Node
			t.engine.Set(placed)
		}
	}
	return false
}

// blocksDaemonRollout reports whether a DaemonSet's second pod neither fits on its node nor can preempt.
func (t *trial) blocksDaemonRollout(pod *v1.Pod) bool {
	node, _ := t.engine.Node(pod.Spec.NodeName)
	return !t.engine.FitsOn(pod, node.ID) && (!t.preempts || t.priority(pod) <= t.lowestPriority)
}

// survives loses each node or zone in turn. Its pods are replaced in the order in which they came.
func (t *trial) survives(pods order) bool {
	if t.Survive == "" {
		return true
	}
	domainOf, nodes := map[string]string{}, map[string][]*v1.Node{}
	for i, node := range t.list.nodes {
		domain := node.Name
		if t.Survive == whatif.EachZone {
			domain = t.list.classes[i].zone.name
		}
		domainOf[node.Name], nodes[domain] = domain, append(nodes[domain], node)
	}
	moving, home, apart := map[string]order{}, map[kube.Ref]string{}, map[kube.Ref]bool{}
	for _, pod := range pods {
		if pod == nil {
			continue
		}
		g, domain := t.groupOf[pod], domainOf[t.nodeOf[pod]]
		if !t.excused.has(notReplaced, g.workload) {
			moving[domain] = append(moving[domain], pod)
		}
		other, seen := home[g.workload]
		home[g.workload], apart[g.workload] = domain, apart[g.workload] || seen && other != domain || g.onControlPlane
	}
	for workload, isApart := range apart {
		if !isApart && workload.Kind != kube.KindJob && !t.excused.has(NotSurvived, workload) {
			return false
		}
	}
	return !slices.ContainsFunc(slices.Sorted(maps.Keys(nodes)), func(domain string) bool { return !t.survivesLoss(nodes[domain], moving[domain]) })
}

// survivesLoss makes nodes unreachable, and places the pods that replace theirs.
func (t *trial) survivesLoss(nodes []*v1.Node, moving order) bool {
	defer t.engine.Begin().Rollback()
	for _, node := range nodes {
		lost := new(*node)
		lost.Spec.Taints = append(slices.Clip(node.Spec.Taints), v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoSchedule})
		t.engine.Set(lost)
	}
	for _, pod := range moving {
		delete(t.nodeOf, pod)
		t.engine.Remove(pod)
		t.engine.Set(pod)
	}
	t.work += 3 * len(moving)
	return t.place(moving)
}
