package e2e

import (
	"strings"
	"syscall"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The test is the other scheduler.
func TestShadow(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(2, 4)
	c.create(newPod("earlier", "1", on("node-1")))
	p := c.proxy()
	b := c.run(p.flag, "--shadow", "--leader-elect", c.config(`
profiles:
- schedulerName: default-scheduler
  plugins: {multiPoint: {disabled: [{name: NodePorts}]}}`))
	bind := func(pod *v1.Pod, node string) {
		c.create(pod)
		binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: v1.ObjectReference{Name: node}}
		c.check(c.pods.Bind(t.Context(), binding, metav1.CreateOptions{}))
	}
	bind(newPod("best", "500m", withPort), "node-2")
	bind(newPod("worse", "1"), "node-1")
	bind(newPod("same-port", "500m", withPort), "node-2") // which this profile allows
	bind(newPod("wrong", "1", selecting("disk", "ssd")), "node-1")
	bind(newPod("not-ours", "1", scheduledBy("other")), "node-1")
	c.create(newPod("unbound", "1"))
	b.awaitMetric(`berth_shadow_disagreements_total{kind="refused"}`, 1)
	for series, want := range map[string]float64{
		"berth_shadow_bindings_total": 4, "berth_shadow_allowed_total": 3, "berth_shadow_best_total": 2,
		`berth_shadow_disagreements_total{kind="not_best"}`: 1,
	} {
		c.want(series, b.metric(series), want)
	}
	b.signal(syscall.SIGTERM)
	c.want("exit code", b.exitCode(), 0)
	for _, want := range []string{
		"/worse on node-1: node-2 scores ",
		"/wrong on node-1: NodeAffinity: node(s) didn't match Pod's node affinity/selector",
		"Bindings seen: 4. Allowed: 3, of which 2 among berth's best. Refused: 1. Not checked: 0.\n",
	} {
		if !strings.Contains(b.stdout.String(), want) {
			t.Errorf("the summary lacks %q:\n%s", want, b.stdout.String())
		}
	}
	c.want("writes", p.count(anyWrite), 0)
}
