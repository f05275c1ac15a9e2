package engine_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/testing/gen"
)

func TestCopiesCountAsReplicasDoAndLeaveNoTrace(t *testing.T) {
	eachHistory(t, []string{"replica copied"}, func(h *history) {
		for range 4 {
			template, others := h.roomyPod(), []*v1.Pod{h.cluster.NewPod(), h.cluster.NewPod()}
			fresh, txn := h.fresh(), h.warm.Begin()
			want := fill(fresh, template, func(*v1.Pod, int) int { return 0 })
			if got := fill(h.warm, template, h.warm.Copies().Place); got != want {
				h.Fatalf("%d replicas of %s fit, but %d with copies", want, template.Name, got)
			}
			for _, pod := range append(others, template) {
				h.requireSameNode(fresh, pod)
			}
			txn.Rollback()
			if diff := diffExplanations(h.fresh().Explain(template), h.warm.Explain(template)); diff != "" {
				h.Fatalf("after the rollback (-fresh +warm):\n%s", diff)
			}
		}
	})
}

// fill binds pods that differ only in name for as long as they fit. After each, more may place others.
func fill(e *engine.Engine, template *v1.Pod, more func(pending *v1.Pod, most int) int) (placed int) {
	const most = 60
	for placed < most {
		pod := template.DeepCopy()
		pod.Name, pod.UID = fmt.Sprint("replica-", placed), types.UID(fmt.Sprint("replica-", placed))
		d := e.Decide(pod)
		if d.Node == "" {
			break
		}
		e.Set(gen.Bound(pod, d.Node))
		placed++
		placed += more(pod, most-placed)
	}
	return placed
}

// requireSameNode leaves out preemption, which tells replicas apart by name.
func (h *history) requireSameNode(fresh *engine.Engine, pod *v1.Pod) {
	want, got := fresh.Explain(pod), h.warm.Explain(pod)
	if diff := diffExplanations(engine.Explanation{Decision: engine.Decision{Pod: pod, Node: want.Node}, Nodes: want.Nodes},
		engine.Explanation{Decision: engine.Decision{Pod: pod, Node: got.Node}, Nodes: got.Nodes}); diff != "" {
		h.Fatalf("pod %s (-replicas +copies):\n%s", pod.Name, diff)
	}
}
