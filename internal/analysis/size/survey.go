package size

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/bits-and-blooms/bitset"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/input/catalogue"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/podgroup"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/plugins"
	"github.com/berth-sched/berth/internal/scheduler/units"
	"github.com/berth-sched/berth/internal/sim"
)

// A vector has an amount of each of the survey's resources, of which these are the first.
type vector []float64

const (
	cpu = iota
	memory
	podCount
)

func (v vector) within(limit vector) bool {
	for i, amount := range v {
		if amount > limit[i] {
			return false
		}
	}
	return true
}

// group is the pods of a workload that have the same shape and can use the same nodes.
type group struct {
	workload kube.Ref
	// pods wait for a node.
	pods     []*v1.Pod
	requests vector
	// classes are those whose nodes it could use if they were empty and had no limits. onControlPlane says so of a node that stays.
	classes        *bitset.BitSet
	onControlPlane bool
	// surge is how many more pods a rollout needs room for, unless it is excused.
	surge int
	// gang is the pods' PodGroup, or nil. If that has a topology key, domain may have the classes that candidates are to give it.
	gang   *podgroup.Group
	domain *bitset.BitSet
}

// daemon is the pod that a DaemonSet has on each node of a class.
type daemon struct {
	pod    *v1.Pod
	surges bool
}

// survey is what the workloads show when they run on as many nodes without limits as help.
type survey struct {
	*market
	// excused are the faults that no purchase cures.
	excused faults
	// counts has how many nodes of each class that took.
	counts    []int
	resources []v1.ResourceName
	// jobs has a group of one pod for each of [jobPods].
	groups, jobs     []*group
	daemons          map[*class][]daemon
	offers           []offer
	daemonsComeFirst bool
	// gangSizes counts the members of each PodGroup that ran.
	gangSizes map[podgroup.Key]int
	// engine has the objects of the cluster and the pods of the groups, but no worker.
	engine *engine.Engine
}

// newSurvey starts again if the new nodes bring out workloads that read other labels. Today's
// nodes do not show those that follow a Helm hook which cannot run there.
func newSurvey(ctx context.Context, q Question) (*survey, error) {
	use := newLabelUse()
	use.read(q.Today)
	for {
		m, err := newMarket(q, use)
		if err != nil {
			return nil, err
		}
		s := &survey{market: m, counts: slices.Repeat([]int{2}, len(m.classes)), daemons: map[*class][]daemon{}, gangSizes: map[podgroup.Key]int{}}
		cluster, list, err := s.run(ctx)
		if err != nil {
			return nil, err
		}
		if grew := use.read(cluster); !grew {
			s.read(cluster, list)
			return s, nil
		}
	}
}

// run adds nodes for as long as that cures a fault, and returns the last cluster in which it did.
func (s *survey) run(ctx context.Context) (cluster *sim.Cluster, list nodeList, err error) {
	for gained, counts := true, s.counts; gained; {
		next := s.unlimited(counts)
		c, found, err := s.try(next, 1, nil)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, nodeList{}, err
		}
		if cluster != nil && len(s.excused.beyond(found)) == 0 {
			break
		}
		cluster, list, s.excused, s.counts = c, next, found, counts
		counts, gained = s.moreNodes(c, next)
	}
	return cluster, list, nil
}

// read turns a cluster into groups and offers.
func (s *survey) read(cluster *sim.Cluster, list nodeList) {
	s.daemonsComeFirst = daemonsComeFirst(cluster)
	s.describePending(cluster)
	s.readPods(cluster, list)
	s.listOffers()
	s.confineGangs(list)
	s.excuseTooLarge()
	s.excuseLargeJobs()
	s.excuseShortGangs()
}

// try runs the whole simulation on some nodes. See [Demands.faultsOf] for excused.
func (s *survey) try(list nodeList, seed uint64, excused faults) (*sim.Cluster, faults, error) {
	c, err := s.simulate(list, seed)
	if err != nil {
		return nil, nil, err
	}
	found, err := s.faultsOf(c, excused, int(seed))
	return c, found, err
}

// unlimited returns nodes of each class that have more of each of its types' resources than any workloads request.
func (s *survey) unlimited(counts []int) (list nodeList) {
	for i, c := range s.classes {
		room := v1.ResourceList{v1.ResourceCPU: resource.MustParse("1G"), v1.ResourcePods: resource.MustParse("1G")}
		for _, t := range c.types {
			for name := range t.Allocatable {
				if _, known := room[name]; !known {
					room[name] = resource.MustParse("8Pi")
				}
			}
		}
		for range counts[i] {
			node := s.add(&list, c, c.types[0])
			node.Status.Capacity, node.Status.Allocatable = room, room
		}
	}
	return list
}

// moreNodes adds enough nodes for each workload with a fault to have one for each pod, in each zone that it can use.
func (s *survey) moreNodes(c *sim.Cluster, list nodeList) (counts []int, gained bool) {
	const mostNodes = sim.MaxNodes / 2
	pods, added := podsByWorkload(c), map[*class]int{}
	for key := range s.excused {
		own := pods[key.workload]
		single := len(own) == 1 && (key.kind == NotSurvived || key.kind == notReplaced)
		if len(own) == 0 || single || servesItsNode(key.workload) {
			continue
		}
		gained = gained || key.kind != Unschedulable || !failsPodAffinityEverywhere(c, own[len(own)-1])
		program, served, wanted := c.Engine().ProgramOf(own[len(own)-1]), map[*zone]bool{}, c.WorkloadStatus(key.workload).Wanted
		for i, node := range list.nodes {
			if view, _ := c.Engine().Node(node.Name); !served[list.classes[i].zone] && program.Allows(view.ID) {
				served[list.classes[i].zone] = true
				added[list.classes[i]] = max(added[list.classes[i]], wanted)
			}
		}
	}
	counts, total := slices.Clone(s.counts), 0
	for i, class := range s.classes {
		if added[class] > 0 {
			counts[i] += max(counts[i], added[class])
		}
		total += counts[i]
	}
	return counts, gained && len(added) > 0 && total <= mostNodes
}

// failsPodAffinityEverywhere reports whether no node is near the pods that a pod requires. More nodes of the same classes would not be either.
func failsPodAffinityEverywhere(c *sim.Cluster, pod *v1.Pod) bool {
	if pod.Spec.NodeName != "" || c.Engine().ProgramOf(pod).RequiredAffinity() == nil {
		return false
	}
	return !slices.ContainsFunc(c.Engine().Explain(pod).Nodes, func(node engine.NodeVerdict) bool {
		return !slices.ContainsFunc(node.Reasons, func(r framework.Reason) bool { return r.Code == plugins.CodePodAffinity })
	})
}

// readPods takes over the cluster's engine, and makes groups of the pods that run on the new nodes.
func (s *survey) readPods(c *sim.Cluster, list nodeList) {
	s.engine = c.Engine()
	classOf, first := map[string]*class{}, map[*class]string{}
	for i, node := range slices.Backward(list.nodes) {
		classOf[node.Name], first[list.classes[i]] = list.classes[i], node.Name
	}
	pods, jobs, surges := podsByWorkload(c), jobPods(c), map[kube.Ref]int{}
	for workload := range pods {
		if s.needsRolloutRoom(workload) {
			surges[workload] = surgeOf(c, workload)
		}
	}
	for pod := range c.AllPods() {
		if node := c.Node(pod.Spec.NodeName); node == nil || isWorker(node) {
			s.engine.Remove(pod)
		}
	}
	s.freeNewVolumes(c)
	s.findResources(pods, jobs)
	grouper := grouper{survey: s, classOf: classOf, usable: map[string]*group{}}
	for _, workload := range sortedRefs(pods) {
		running := slices.DeleteFunc(pods[workload], func(pod *v1.Pod) bool { return classOf[pod.Spec.NodeName] == nil })
		if !servesItsNode(workload) {
			grouper.add(workload, running, surges[workload])
			continue
		}
		for _, pod := range running {
			if class := classOf[pod.Spec.NodeName]; first[class] == pod.Spec.NodeName {
				s.daemons[class] = append(s.daemons[class], daemon{forAnyNode(pod), surges[workload] > 0})
			}
		}
	}
	for _, job := range sortedRefs(jobs) {
		g := grouper.modelFor(jobs[job])
		g.workload, g.pods = job, []*v1.Pod{jobs[job]}
		s.jobs = append(s.jobs, g)
	}
	for _, obj := range list.objects {
		s.engine.Remove(obj)
	}
}

func (s *survey) needsRolloutRoom(workload kube.Ref) bool {
	return !s.NoRollouts && !s.excused.has(RolloutStuck, workload) && !s.excused.has(Unschedulable, workload)
}

// freeNewVolumes unties the volumes that the survey has provisioned from their zones, which other nodes would choose anew.
func (s *survey) freeNewVolumes(c *sim.Cluster) {
	given := map[string]bool{}
	for _, obj := range s.base {
		if volume, ok := obj.(*v1.PersistentVolume); ok {
			given[volume.Name] = true
		}
	}
	for _, obj := range c.Objects(kube.KindPersistentVolume, "") {
		volume := new(*obj.(*v1.PersistentVolume))
		ref := kube.Ref{Kind: kube.KindPersistentVolume, Name: volume.Name}
		if !given[volume.Name] && c.SourceOf(ref) == "" && metav1.HasAnnotation(volume.ObjectMeta, volumehelpers.AnnDynamicallyProvisioned) {
			volume.Spec.NodeAffinity = nil
			s.engine.Set(volume)
		}
	}
}

// findResources lists those that the types have and some workload requests.
func (s *survey) findResources(pods map[kube.Ref][]*v1.Pod, jobs map[kube.Ref]*v1.Pod) {
	s.resources = []v1.ResourceName{cpu: v1.ResourceCPU, memory: v1.ResourceMemory, podCount: v1.ResourcePods}
	requested := map[v1.ResourceName]int64{}
	for _, own := range pods {
		maps.Copy(requested, s.engine.Requests(own[0]))
	}
	for _, pod := range jobs {
		maps.Copy(requested, s.engine.Requests(pod))
	}
	for _, name := range []v1.ResourceName{v1.ResourceEphemeralStorage, catalogue.ResourceGPU} {
		if _, found := requested[name]; found {
			s.resources = append(s.resources, name)
		}
	}
}

func (s *survey) requestsOf(pod *v1.Pod) vector {
	requests, v := s.engine.Requests(pod), make(vector, len(s.resources))
	for i, name := range s.resources {
		v[i] = float64(requests[name])
	}
	v[podCount] = 1
	return v
}

func (s *survey) vectorOf(list v1.ResourceList) vector {
	v := make(vector, len(s.resources))
	for i, name := range s.resources {
		v[i] = float64(units.Amount(name, list[name]))
	}
	return v
}

// grouper makes groups while the survey's nodes are empty.
type grouper struct {
	*survey
	classOf map[string]*class
	// usable has a group without pods for each shape that has no claim.
	usable map[string]*group
}

func (g *grouper) add(workload kube.Ref, pods []*v1.Pod, surge int) {
	index := map[string]*group{}
	for _, pod := range pods {
		pod = unbound(pod)
		key := g.engine.ShapeOf(pod)
		model := g.usable[key]
		if model == nil {
			model = g.modelFor(pod)
		}
		if hasClaim(&pod.Spec) {
			key += model.classes.String()
		} else {
			g.usable[key] = model
		}
		gang := podGroupOf(g.engine, pod)
		if gang != nil {
			key += gang.String()
			g.gangSizes[gang.Key]++
		}
		if index[key] == nil {
			index[key] = new(*model)
			index[key].workload, index[key].surge, index[key].gang = workload, surge, gang
			g.groups = append(g.groups, index[key])
		}
		index[key].pods = append(index[key].pods, pod)
	}
}

func hasClaim(spec *v1.PodSpec) bool {
	return slices.ContainsFunc(spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
}

// modelFor asks the engine which classes a pod can use, whatever other pods there are.
func (g *grouper) modelFor(pod *v1.Pod) *group {
	model, allowed := &group{requests: g.requestsOf(pod), classes: bitset.New(uint(len(g.classes)))}, map[*class]bool{}
	for _, verdict := range g.engine.Explain(pod).Nodes {
		if slices.ContainsFunc(verdict.Reasons, func(r framework.Reason) bool {
			return r.Rule != plugins.InterPodAffinity && r.Code != plugins.CodeSpreadSkew
		}) {
			continue
		}
		allowed[g.classOf[verdict.Name]] = true
	}
	for i, c := range g.classes {
		model.classes.SetTo(uint(i), allowed[c])
	}
	model.onControlPlane = allowed[nil]
	return model
}
