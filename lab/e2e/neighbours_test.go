package e2e

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/lab/sandbox/sandboxtest"
)

// Two schedulers that bind at the same instant can overfill a node, whichever
// they are. So they race while there is room for both, and then take turns.
func TestBesideKubeScheduler(t *testing.T) {
	c := ownCluster(t, sandboxtest.Options{Scheduler: "upstream", NoControllers: true, NoKubelets: true})
	c.addNodes(9, 4)
	b := c.run("--scheduler-name", "berth")
	var race []*v1.Pod
	for i := range 20 {
		race = append(race, newPod(fmt.Sprint("ours-", i), "100m", scheduledBy("berth")), newPod(fmt.Sprint("theirs-", i), "100m"))
	}
	c.createAll(race)
	c.await("both schedulers", func() bool { return c.bound() == 40 })
	c.createAll(crowd("their-turn", 60))
	c.await("kube-scheduler", func() bool { return c.bound() == 100 })
	b.awaitMetric(`scheduler_cache_size{type="pods"}`, 100)
	c.createAll(crowd("our-turn", 350, scheduledBy("berth")))
	c.settle(b)
	c.want("pods bound by berth", b.attempts("scheduled"), float64(c.bound()-80))
}

func TestRespectsAnotherSchedulersNomination(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(1, 1)
	c.create(newPod("theirs", "1", scheduledBy("other")))
	must(c.pods.Patch(t.Context(), "theirs", types.MergePatchType, []byte(`{"status":{"nominatedNodeName":"node-1"}}`), metav1.PatchOptions{}, "status"))
	b := c.run()
	c.create(newPod("ours", "1"))
	c.awaitMessage("ours", "Insufficient cpu")
	c.want("conditions of the other scheduler's pod", len(c.pod("theirs").Status.Conditions), 0)
	c.remove("theirs")
	c.settle(b)
}

// A kubelet evicts a pod for memory. Its replacement must avoid that node.
func TestPressureEviction(t *testing.T) {
	c := ownCluster(t, sandboxtest.Options{Nodes: 2})
	b := c.run()
	template := newPod("", "1")
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: appsv1.ReplicaSetSpec{
		Replicas: new(int32(4)), Selector: inApp(template, "web"),
		Template: v1.PodTemplateSpec{ObjectMeta: template.ObjectMeta, Spec: template.Spec},
	}}
	must(c.Client.AppsV1().ReplicaSets(c.namespace).Create(t.Context(), set, metav1.CreateOptions{}))
	running := func(n int) func() bool { return func() bool { return len(c.list("status.phase=Running")) == n } }
	c.await("the replicas", running(4))

	hog := c.list("spec.nodeName=node-1")[0].Name
	must(c.pods.Patch(t.Context(), hog, types.MergePatchType, []byte(`{"metadata":{"annotations":{"berth.dev/memory-usage":"1Ti"}}}`), metav1.PatchOptions{}))
	c.await("the eviction", func() bool { return c.pod(hog).Status.Reason == "Evicted" })
	c.await("the replacement", running(4))
	c.await("the pressure taint", func() bool {
		return len(must(c.Client.CoreV1().Nodes().Get(t.Context(), "node-1", metav1.GetOptions{})).Spec.Taints) > 0
	})
	time.Sleep(time.Second) // nodes and pods reach berth through different watches
	c.create(newPod("pinned", "1", selecting(v1.LabelHostname, "node-1")))
	c.awaitMessage("pinned", "untolerated taint")

	// This one fits only if the evicted pod no longer counts.
	left := 4 - len(c.list("spec.nodeName=node-1,status.phase=Running"))
	c.create(newPod("tolerant", fmt.Sprint(left), selecting(v1.LabelHostname, "node-1"),
		tolerating(v1.TaintNodeMemoryPressure, v1.TaintEffectNoSchedule, nil)))
	c.awaitBound("tolerant")
	c.settle(b)
	c.want("failed pods", len(c.list("status.phase=Failed")), 1)
}

func TestTaintEviction(t *testing.T) {
	slow(t)
	c := sharedCluster(t)
	c.addNodes(2, 4)
	tolerates := func(seconds *int64) option { return tolerating("broken", v1.TaintEffectNoExecute, seconds) }
	c.create(newPod("intolerant", "1", on("node-1"), lingering))
	c.create(newPod("brief", "1", on("node-1"), tolerates(new(int64(3)))))
	c.create(newPod("forever", "1", on("node-1"), tolerates(nil)))
	c.create(newPod("reprieved", "1", on("node-2"), tolerates(new(int64(3)))))
	const taint = `{"spec":{"taints":[{"key":"broken","effect":"NoExecute"}]}}`
	c.patchNode("node-1", taint)

	off := c.run()
	time.Sleep(quiet)
	c.want("evicted without the flag", c.pod("intolerant").DeletionTimestamp != nil, false)
	off.kill()

	began := time.Now()
	b := c.run("--taint-eviction")
	c.patchNode("node-2", taint)
	c.patchNode("node-2", `{"spec":{"taints":null}}`)
	c.awaitEvent("intolerant", "TaintManagerEviction", "Marking for deletion")
	intolerant := c.pod("intolerant")
	c.want("terminating", intolerant.DeletionTimestamp != nil, true)
	c.want("reason", condition(intolerant, v1.DisruptionTarget).Reason, "DeletionByTaintManager")
	if stay := c.awaitEvent("brief", "TaintManagerEviction", "").EventTime.Sub(began); stay < 3*time.Second {
		t.Errorf("a pod that tolerates the taint for 3s was evicted after %s", stay)
	}
	time.Sleep(quiet)
	c.want("brief, forever and reprieved exist", []bool{c.exists("brief"), c.exists("forever"), c.exists("reprieved")}, []bool{false, true, true})
	c.settle(b)
}
