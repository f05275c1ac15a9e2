package workload_test

import (
	"flag"
	"runtime"
	"testing"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/testing/workload"
)

func TestProductionHasRoomForItsPods(t *testing.T) {
	for _, size := range []workload.Size{{Nodes: 60, Pods: 30}, {Nodes: 120, Pods: 60}, {Nodes: 500, Pods: 300}} {
		for _, w := range workload.Productions() {
			s := w.Build(size)
			if got := len(s.AssignedPods); got < 9*size.Nodes || got > 10*size.Nodes {
				t.Errorf("%s has %d pods on %d nodes, want about ten on each", w.Name, got, size.Nodes)
			}
			for _, d := range s.DecideAll(s.Load(), nil) {
				if d.Node == "" {
					t.Errorf("%s on %d nodes: %s: %s", w.Name, size.Nodes, d.Pod.Name, d.Failure.Message())
				}
			}
		}
	}
}

var scale = flag.Int("scale", 1, "how many times the full size BenchmarkDecisions runs")

// BenchmarkDecisions times berth's side of lab/bench, for profiling without linking Kubernetes.
func BenchmarkDecisions(b *testing.B) {
	for _, w := range workload.All() {
		b.Run(w.Name, func(b *testing.B) {
			s, err := w.Build(workload.Size{Nodes: *scale * workload.Full.Nodes, Pods: *scale * workload.Full.Pods}).OffTheWire()
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				b.StopTimer()
				e, decisions := s.Load(), make([]engine.Decision, 0, 2*len(s.Pending))
				runtime.GC()
				b.StartTimer()
				s.DecideAll(e, decisions)
			}
			b.ReportMetric(float64(b.N*len(s.Pending))/b.Elapsed().Seconds(), "pods/s")
		})
	}
}
