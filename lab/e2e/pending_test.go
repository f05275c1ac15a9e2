package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// One pod's life: refused, left alone, told anew, and at last bound.
func TestAPendingPod(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(3, 1)
	p := c.proxy()
	b := c.run(p.flag)
	c.create(newPod("web", "1", selecting("gpu", "yes")))
	const text = "0/%[1]d nodes are available: %[1]d node(s) didn't match Pod's node affinity/selector. " +
		"preemption: 0/%[1]d nodes are available: %[1]d Preemption is not helpful for scheduling."
	first := c.awaitMessage("web", "^0/3")
	c.want("condition", []any{first.Reason, first.Message, first.ObservedGeneration}, []any{"Unschedulable", fmt.Sprintf(text, 3), int64(1)})
	event := c.awaitEvent("web", "FailedScheduling", "")
	c.want("event", []string{event.Type, event.Action, event.ReportingController, event.Note},
		[]string{"Warning", "Scheduling", "default-scheduler", first.Message})

	// None of this can help the pod, or changes its message.
	c.patchNode("node-1", `{"metadata":{"annotations":{"a":"b"}}}`)
	c.create(newPod("other", "1", on("node-2")))
	c.remove("other")
	time.Sleep(quiet)
	c.want("attempts", b.attempts("unschedulable"), 1.0)
	c.want("writes", p.count(anyWrite), 2)

	// Nor does a restart write the same text again.
	b.kill()
	b = c.run(p.flag)
	time.Sleep(quiet)
	c.want("writes after a restart", p.count(anyWrite), 2)

	c.deleteNode("node-3")
	second := c.awaitMessage("web", "^0/2")
	c.want("message", second.Message, fmt.Sprintf(text, 2))
	c.want("time of the transition", second.LastTransitionTime, first.LastTransitionTime)

	c.patchNode("node-2", `{"metadata":{"labels":{"gpu":"yes"}}}`)
	c.want("node", c.awaitBound("web"), "node-2")
	event = c.awaitEvent("web", "Scheduled", "")
	c.want("event", []string{event.Type, event.Action}, []string{"Normal", "Binding"})
	c.settle(b)
	c.wantEachBindingTold()
}

func TestAChangingMessageIsPaced(t *testing.T) {
	slow(t)
	c := sharedCluster(t)
	p := c.proxy()
	b := c.run(p.flag)
	c.create(newPod("huge", "100"))
	c.awaitMessage("huge", "no nodes available")
	began := time.Now()
	for i := range 40 {
		must(c.Client.CoreV1().Nodes().Create(t.Context(), newNode(i+1, 1), metav1.CreateOptions{}))
		time.Sleep(100 * time.Millisecond)
	}
	c.awaitMessage("huge", "^0/40")
	if got, most := p.count(statusPatches), 2+int(time.Since(began)/(5*time.Second)); got > most {
		t.Errorf("%d status writes, want at most %d", got, most)
	}
	c.settle(b)
}

// The conditions of the hopeless pods are never answered.
func TestHopelessPodsHoldUpNobody(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(2, 1)
	c.createAll(crowd("hopeless", 200, func(p *v1.Pod) { p.Spec.Containers[0].Resources.Requests[v1.ResourceCPU] = resource.MustParse("9") }))
	p := c.proxy()
	release := p.hold(statusPatches + "|" + eventWrites)
	b := c.run(p.flag)
	c.create(newPod("web", "1"))
	c.awaitBound("web")
	if waiting := b.metric(`scheduler_pending_async_api_calls{call_type="pod_status_patch"}`); waiting < 100 {
		t.Errorf("only %v conditions were still to be written when the pod was bound", waiting)
	}
	release()
	c.await("all events", func() bool { return len(c.events("FailedScheduling")) == 200 })
	for _, pod := range c.list("spec.nodeName=") {
		c.awaitMessage(pod.Name, "Insufficient cpu")
	}
	c.settle(b)
}

func TestWhatIsNotCheckedIsNotPlaced(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(1, 4)
	class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("example.com/gpu")}}
	must(c.Client.ResourceV1().DeviceClasses().Create(t.Context(), class, metav1.CreateOptions{}))
	p := c.proxy()
	p.refuse(`/resourceslices`, http.StatusForbidden)
	b := c.run(p.flag)
	c.create(newPod("db", "1", func(p *v1.Pod) {
		for i := range 12 { // enough for a text that is too long for an event
			disk := &v1.AWSElasticBlockStoreVolumeSource{VolumeID: fmt.Sprint("aws://zone/no-such-id", strings.Repeat("x", 20*i))}
			p.Spec.Volumes = append(p.Spec.Volumes, v1.Volume{Name: fmt.Sprint("v", i), VolumeSource: v1.VolumeSource{AWSElasticBlockStore: disk}})
		}
	}))
	c.create(newPod("model", "1", func(p *v1.Pod) {
		p.Spec.Containers[0].Resources.Limits = v1.ResourceList{"example.com/gpu": resource.MustParse("1")}
	}))
	c.awaitEvent("db", "FailedScheduling", `^NotChecked: .*disk "v0".* \.\.\.$`)
	c.awaitMessage("model", `^NotChecked: .*example.com/gpu`)
	c.want("gauge", b.metric("berth_not_checked_pods"), 2.0)

	c.check(c.Client.ResourceV1().DeviceClasses().Delete(t.Context(), "gpu", metav1.DeleteOptions{}))
	c.awaitMessage("model", "Insufficient example.com/gpu")
	c.want("pods bound", c.bound(), 0)
	c.want("gauge", b.metric("berth_not_checked_pods"), 1.0)
	c.remove("db") // the invariants know nothing of disks, and would have it fit
	c.settle(b)
}

// The API server accepts this preference, and upstream fails to score it.
func TestAnOddPodStopsNothing(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(2, 1)
	b := c.run()
	c.create(newPod(strings.Repeat("long.", 50)+"x", "9e18"))
	c.create(newPod("odd", "1", func(p *v1.Pod) {
		term := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: "size", Operator: v1.NodeSelectorOpGt, Values: []string{"big"}}}}
		p.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{Weight: 1, Preference: term}},
		}}
	}))
	c.want("reason", c.awaitMessage("odd", "").Reason, v1.PodReasonSchedulerError)
	c.await("an event for each", func() bool { return len(c.events("FailedScheduling")) == 2 })
	c.remove("odd")
	c.create(newPod("web", "1"))
	c.awaitBound("web")
	c.settle(b)
}

func TestHealthAndMetrics(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(1, 2)
	b := c.run()
	for _, path := range []string{"/healthz", "/livez", "/readyz"} {
		c.want(path, b.status(path), http.StatusOK)
	}
	c.create(newPod("fits", "1"))
	c.create(newPod("huge", "9"))
	c.create(newPod("gated", "1", func(p *v1.Pod) { p.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/wait"}} }))
	c.awaitEvent("fits", "Scheduled", "")
	for series, want := range map[string]float64{
		`scheduler_pending_pods{queue="active"}`:                                                              0,
		`scheduler_pending_pods{queue="backoff"}`:                                                             0,
		`scheduler_pending_pods{queue="unschedulable"}`:                                                       1,
		`scheduler_pending_pods{queue="gated"}`:                                                               1,
		`scheduler_cache_size{type="pods"}`:                                                                   1,
		`scheduler_schedule_attempts_total{profile="default-scheduler",result="scheduled"}`:                   1,
		`scheduler_scheduling_attempt_duration_seconds_count{profile="default-scheduler",result="scheduled"}`: 1,
		`scheduler_pod_scheduling_sli_duration_seconds_count{attempts="1"}`:                                   1,
		`scheduler_pod_scheduling_attempts_count`:                                                             1,
		`scheduler_scheduling_algorithm_duration_seconds_count`:                                               2,
	} {
		b.awaitMetric(series, want)
	}
	must(c.pods.Patch(t.Context(), "gated", types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`), metav1.PatchOptions{}))
	c.awaitBound("gated")
	c.settle(b)
	for line := range strings.Lines(b.log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line of the log is not JSON: %s", line)
		}
	}
}
