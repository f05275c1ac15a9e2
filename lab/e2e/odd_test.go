package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// oddities are what the API server accepts and no sane manifest has.
func oddities() map[string]option {
	const many = 999 // with one request, the most that berth places
	everything := &metav1.LabelSelector{}
	return map[string]option{
		"huge": func(p *v1.Pod) {
			p.Spec.Containers[0].Resources.Requests = v1.ResourceList{v1.ResourceCPU: resource.MustParse("1e300"), v1.ResourceMemory: resource.MustParse("8Ei")}
		},
		"sum-overflows": func(p *v1.Pod) {
			for i := range 4 {
				p.Spec.Containers = append(p.Spec.Containers, v1.Container{Name: fmt.Sprint("c", i), Image: "i", Resources: v1.ResourceRequirements{
					Requests: v1.ResourceList{v1.ResourceMemory: resource.MustParse("4Ei")},
				}})
			}
		},
		"resources": func(p *v1.Pod) {
			p.Spec.Containers[0].Resources.Limits = v1.ResourceList{}
			for i := range many {
				p.Spec.Containers[0].Resources.Limits[v1.ResourceName(fmt.Sprint("example.com/r", i))] = resource.MustParse("1")
			}
		},
		"labels": func(p *v1.Pod) {
			p.Labels = map[string]string{}
			for i := range many {
				p.Labels[fmt.Sprint("l", i)] = "v"
			}
		},
		"tolerations": func(p *v1.Pod) {
			for i := range many {
				tolerating(fmt.Sprint("t", i), v1.TaintEffectNoExecute, new(int64(math.MaxInt64)))(p)
			}
		},
		"ports": func(p *v1.Pod) {
			for i := range int32(many) {
				p.Spec.Containers[0].Ports = append(p.Spec.Containers[0].Ports, v1.ContainerPort{ContainerPort: i + 1, HostPort: i + 1})
			}
		},
		"terms": func(p *v1.Pod) {
			anti := &v1.PodAntiAffinity{}
			for i := range many {
				selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": fmt.Sprint("a", i)}}
				anti.RequiredDuringSchedulingIgnoredDuringExecution = append(anti.RequiredDuringSchedulingIgnoredDuringExecution,
					v1.PodAffinityTerm{LabelSelector: selector, NamespaceSelector: everything, TopologyKey: fmt.Sprint("k", i)})
			}
			p.Spec.Affinity = &v1.Affinity{PodAntiAffinity: anti}
		},
		"too-many": func(p *v1.Pod) {
			term := v1.PreferredSchedulingTerm{Weight: 1}
			p.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: slices.Repeat([]v1.PreferredSchedulingTerm{term}, 20*many),
			}}
		},
		"spread": func(p *v1.Pod) {
			for i := range many {
				p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, v1.TopologySpreadConstraint{
					MaxSkew: math.MaxInt32, TopologyKey: fmt.Sprint("k", i), WhenUnsatisfiable: v1.ScheduleAnyway, LabelSelector: everything,
				})
			}
		},
		"no-selector": func(p *v1.Pod) {
			p.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
				MaxSkew: 1, MinDomains: new(int32(math.MaxInt32)), TopologyKey: "not a key\n", WhenUnsatisfiable: v1.DoNotSchedule,
			}}
		},
		"not-a-number": func(p *v1.Pod) {
			term := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: "size", Operator: v1.NodeSelectorOpGt, Values: []string{"big"}}}}
			p.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{term, {}}},
			}}
		},
		"claim": func(p *v1.Pod) {
			claim := &v1.PersistentVolumeClaimVolumeSource{ClaimName: "../\x1b[2J" + strings.Repeat("港", many)}
			p.Spec.Volumes = []v1.Volume{{Name: "v", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: claim}}}
		},
	}
}

// Each oddity comes as a pod to place, and as one that was put on a node past the scheduler.
func TestOddPodsStopNothing(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(3, 8)
	b := c.run("--taint-eviction")
	for name, oddity := range oddities() {
		c.create(newPod(name, "10m", oddity))
		c.create(newPod(name+"-resident", "10m", oddity, on("node-1")))
		c.create(newPod(name+"-astray", "10m", oddity, on("no-such-node")))
		c.create(newPod("after-"+name, "10m"))
		c.awaitBound("after-" + name)
		c.await("an answer for "+name, func() bool { return condition(c.pod(name), v1.PodScheduled).Status != "" })
	}
	for _, name := range []string{"huge", "sum-overflows", "resources"} {
		c.awaitMessage(name, "Insufficient")
	}
	c.awaitMessage("too-many", "^NotChecked: the pod needs over 1000 ")
	c.awaitBound("terms")
	b.kill()
	b = c.run()
	c.create(newPod("last", "1", c.priority(10)))
	c.awaitBound("last")
	c.want("engine panics", b.metric("berth_panics_total"), 0.0)
}
