package engine_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

func TestAlikePodsShareAShape(t *testing.T) {
	e := newEngine(newNode("n1", "8"), newNode("n2", "8"))
	requireShapes := func(want int) {
		t.Helper()
		if got := e.Stats().Shapes; got != want {
			t.Fatalf("got %d shapes, want %d", got, want)
		}
	}
	for _, name := range []string{"db-0", "db-1"} {
		e.Set(newPod(name, "1", labelled("app", "db"), labelled("pod-name", name), awayFromDB))
	}
	requireTurns(t, e, "db-0>n1 db-1>n2")
	requireShapes(1)

	e.Set(newPod("agent-a", "1", pinnedTo("n2")))
	e.Set(newPod("agent-b", "1", pinnedTo("n1")))
	requireTurns(t, e, "agent-a>n2 agent-b>n1")
	requireShapes(2)
}

func TestOldShapesAreDropped(t *testing.T) {
	e := newEngine(newNode("n", "8"))
	e.LimitShapes(4)
	for i := range 100 {
		e.Decide(newPod("probe", fmt.Sprint(i+1, "m")))
	}
	if got := e.Stats().Shapes; got != 8 {
		t.Errorf("got %d shapes, want the limit of 8", got)
	}
}

func TestAProgramOutlastsMostChangesToNodes(t *testing.T) {
	pod := newPod("picky", "1")
	pod.Labels, pod.Spec.NodeSelector, pod.Spec.Containers[0].Image = map[string]string{"app": "web"}, map[string]string{"disk": "ssd"}, "web:1"
	pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
		{TopologyKey: "disk", LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
	}}}
	pull := func(image string) func(*v1.Node) {
		return func(n *v1.Node) { n.Status.Images = []v1.ContainerImage{{Names: []string{image}, SizeBytes: 1 << 30}} }
	}
	for _, c := range []struct {
		name   string
		change func(*v1.Node)
		ends   bool
		want   string
	}{
		{"another label", func(n *v1.Node) { n.Labels["team"] = "a" }, false, "n1"},
		{"another image", pull("db:1"), false, "n1"},
		{"its size", func(n *v1.Node) { n.Status.Allocatable = newNode("n1", "500m").Status.Allocatable }, false, ""},
		{"the selector's label", func(n *v1.Node) { delete(n.Labels, "disk") }, false, ""},
		{"a cordon", func(n *v1.Node) { n.Spec.Unschedulable = true }, false, ""},
		{"a taint", func(n *v1.Node) { n.Spec.Taints = []v1.Taint{{Key: "k", Effect: v1.TaintEffectNoSchedule}} }, false, ""},
		{"a node that joins", func(n *v1.Node) { n.Name = "n0" }, false, "n0"},
		{"the first copy of the pod's image", pull("web:1"), true, "n1"},
	} {
		node, other := newNode("n1", "8"), newNode("n2", "8")
		node.Labels["disk"] = "ssd"
		e := newEngine(node, other, newNode("n3", "8"), pod)
		before := e.Compiled(pod)
		node = node.DeepCopy()
		c.change(node)
		e.Set(node)
		e.Remove(other)
		if ended, got := e.Compiled(pod) != before, e.Decide(pod).Node; ended != c.ends || got != c.want {
			t.Errorf("%s: the program ended: %v, and the pod goes to %q; want %v and %q", c.name, ended, got, c.ends, c.want)
		}
	}
}

func TestMoreShapesThanTablesKeepThoseThatThereAre(t *testing.T) {
	const tables, shapes, rounds = 4, 5, 10
	e := newEngine(newNode("n1", "1"), newNode("n2", "1"), newPod("low-1", "1", on("n1")), newPod("low-2", "1", on("n2")))
	e.LimitShapes(tables)
	var pods []*v1.Pod
	for i := range shapes {
		size := fmt.Sprint(100*(i+1), "m")
		pods = append(pods, newPod(fmt.Sprint("urgent-", i), size, priority(10)))
		e.Set(pods[i])
		e.Set(newPod(fmt.Sprint("twin-", i), size, priority(10)))
	}
	for range rounds {
		for _, pod := range pods {
			e.Decide(pod)
		}
	}
	if got, want := e.Paths()["preemption costs reused"], tables*(rounds-1); got != want {
		t.Errorf("the costs were reused %d times, want %d", got, want)
	}
}

func TestALonePodNeverPaysForARanking(t *testing.T) {
	e := newEngine(newNode("n1", "8"), newNode("n2", "8"))
	pod := newPod("lone", "1")
	e.Set(pod)
	for range 20 {
		e.Decide(pod)
	}
	if paths := e.Paths(); paths["search"] != 20 || paths["ranking built"] != 0 {
		t.Errorf("got %v, want only searches", paths)
	}
}

func TestWarmDecisionDoesNotAllocate(t *testing.T) {
	e := engine.New(defaultOptions())
	for i := range 100 {
		e.Set(newNode(fmt.Sprint("n", i), "8"))
	}
	e.Set(newPod("a", "1", labelled("app", "db"), awayFromDB))
	pod := newPod("b", "1", labelled("app", "db"), awayFromDB)
	e.Set(pod)
	for range 10 {
		e.Decide(pod)
	}
	if allocations := testing.AllocsPerRun(100, func() { e.Decide(pod) }); allocations > 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

func TestHugeRequestsNeverOverflowIntoAFit(t *testing.T) {
	e := newEngine(newNode("n", "1e30"))
	for _, cores := range []string{"9223372036854775807", "9223372036854775807m", "1e30", "1e300"} {
		if node := e.Decide(newPod("huge", cores)).Node; node != "" {
			t.Errorf("a request of %s fits", cores)
		}
	}
	const hogs = 300 // enough to pass the range of int64 twice
	for i := range hogs {
		e.Set(newPod(fmt.Sprint("hog-", i), "1e30", on("n"), priority(int32(i))))
	}
	for i := range hogs {
		if d := e.Decide(newPod("small", "1", priority(hogs-1))); d.Node != "" || d.Preemption != nil {
			t.Fatalf("with %d hogs, one of which it cannot preempt, a pod gets %+v", hogs-i, d)
		}
		e.Remove(newPod(fmt.Sprint("hog-", i), "1"))
	}
	if node := e.Decide(newPod("small", "1")).Node; node != "n" {
		t.Error("the node is still full after the hogs have left")
	}
}
