package warn

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/podsum"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/sim"
)

// mostOvercommit is the multiple of a node's memory that its pods' limits may add up to.
const mostOvercommit = 2

// burst is the memory that one workload's changed pods on a node may take beyond their requests.
type burst struct {
	workload kube.Ref
	pod      *v1.Pod
	bytes    float64
}

// memoryOvercommit blames, on each node, the workload of the change that can burst the most.
func memoryOvercommit(c *checker) []warning {
	type blame struct {
		burst
		nodes []string
		worst string
		ratio float64
	}
	var order []*blame
	blamed := map[kube.Ref]*blame{}
	largest := c.largestBursts()
	for _, node := range c.Cluster.Nodes() {
		b, ok := largest[node.Name]
		if !ok {
			continue
		}
		ratio := limitsOn(c.Cluster, node.Name) / memoryIn(node.Status.Allocatable)
		if memoryIn(node.Status.Allocatable) == 0 || ratio <= mostOvercommit {
			continue
		}
		if blamed[b.workload] == nil {
			blamed[b.workload] = &blame{burst: b}
			order = append(order, blamed[b.workload])
		}
		entry := blamed[b.workload]
		entry.nodes = append(entry.nodes, node.Name)
		if ratio > entry.ratio {
			size := framework.FormatRoom(v1.ResourceMemory, node.Status.Allocatable.Memory().Value())
			entry.ratio, entry.worst = ratio, fmt.Sprintf("%.1f times the %s of %s", ratio, size, node.Name)
		}
	}
	var all []warning
	for _, b := range order {
		where := ""
		if len(b.nodes) > 1 {
			where = fmt.Sprintf(", the worst of %d such nodes", len(b.nodes))
		}
		all = append(all, warningAt(b.workload, specPath(b.workload)+"."+largestLimit(&b.pod.Spec),
			"with its pods, memory limits add up to %s%s. If they use what they may, pods are evicted or killed", b.worst, where))
	}
	return all
}

// largestBursts returns them by node.
func (c *checker) largestBursts() map[string]burst {
	type place struct {
		workload kube.Ref
		node     string
	}
	moved, candidates := setOf(c.moved), c.mayBeOvercommitted()
	sums, largest := map[place]float64{}, map[string]burst{}
	for _, pod := range c.Result.Pods {
		if !pod.Changed && !c.unchanged || !runs(pod) || !candidates[pod.Object.Spec.NodeName] || !moved[pod.Workload] {
			continue
		}
		at := place{pod.Workload, pod.Object.Spec.NodeName}
		limit := memoryLimit(pod.Object)
		if limit == 0 {
			continue
		}
		sums[at] += limit - memoryIn(podsum.Requests(pod.Object, resourcehelper.PodResourcesOptions{}))
		if sums[at] > largest[at.node].bytes {
			largest[at.node] = burst{pod.Workload, pod.Object, sums[at]}
		}
	}
	return largest
}

// mayBeOvercommitted adds up every limit that is written on each node. That is never less than
// what counts, and spares most nodes the exact sum, which makes several maps for each pod.
func (c *checker) mayBeOvercommitted() map[string]bool {
	totals := map[string]float64{}
	for _, pod := range c.Result.Pods {
		totals[pod.Object.Spec.NodeName] += writtenLimits(&pod.Object.Spec)
	}
	nodes := map[string]bool{}
	for name, total := range totals {
		if node := c.Cluster.Node(name); node != nil && total > mostOvercommit*memoryIn(node.Status.Allocatable) {
			nodes[name] = true
		}
	}
	return nodes
}

func writtenLimits(spec *v1.PodSpec) float64 {
	total := memoryIn(spec.Overhead)
	if spec.Resources != nil {
		total += memoryIn(spec.Resources.Limits)
	}
	for _, list := range [][]v1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			total += memoryIn(list[i].Resources.Limits)
		}
	}
	return total
}

func limitsOn(c *sim.Cluster, node string) float64 {
	total := 0.0
	for _, pod := range c.PodsOn(node) {
		if !kube.IsFinished(pod) {
			total += memoryLimit(pod)
		}
	}
	return total
}

func memoryLimit(pod *v1.Pod) float64 {
	return memoryIn(podsum.Limits(pod, resourcehelper.PodResourcesOptions{}))
}

func memoryIn(amounts v1.ResourceList) float64 { return amounts.Memory().AsApproximateFloat64() }

// largestLimit returns the path of the largest memory limit in a spec.
func largestLimit(spec *v1.PodSpec) string {
	largest, most := "resources", 0.0
	for path, container := range containers(spec) {
		if limit := memoryIn(container.Resources.Limits); limit > most {
			largest, most = path+".resources", limit
		}
	}
	return largest + ".limits[memory]"
}
