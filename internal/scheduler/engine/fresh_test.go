package engine_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/scheduler/config"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/plugins"
	"github.com/berth-sched/berth/internal/testing/gen"
)

const (
	defaultSeeds = 40
	histories    = "histories"
	bloated      = "ranking given up as bloated"
)

var seeds = flag.Uint64("seeds", defaultSeeds, "how many random histories each property test runs")

// A history is a random cluster, and one engine that lives through all its changes.
type history struct {
	*testing.T
	seed    uint64
	random  *rand.Rand
	cluster *gen.Cluster
	warm    *engine.Engine
	options engine.Options
}

// newHistory varies the size, the devices, the configuration and the caches with the seed.
func newHistory(t *testing.T, seed uint64) *history {
	h := &history{T: t, seed: seed, options: defaultOptions(), random: rand.New(rand.NewPCG(seed, 0)), cluster: gen.New(seed)}
	if seed%6 == 0 {
		h.cluster = gen.NewSized(seed, 70+h.random.IntN(60)) // deep heaps, several words to a set, far subclasses
	}
	if seed%20 == 8 {
		h.cluster = gen.NewSized(seed, 250) // many racks, and a deep node tree
	}
	if seed%4 == 1 && len(h.cluster.Nodes()) <= 40 {
		h.cluster.AddDevices()
	}
	if seed%7 == 0 {
		h.options.TieSeed = seed
	}
	if seed%4 >= 2 {
		h.configure(h.cluster.Configuration(seed))
	} else if seed%20 == 4 {
		h.configure([]byte(heavyWeights))
	}
	if seed >= firstSeedWithRules {
		h.addRules()
	}
	h.warm = h.fresh()
	if seed%5 == 0 {
		h.warm.LimitShapes(2)
	}
	return h
}

// eachHistory runs a property on every seed, and requires that the warm engines took the given paths.
func eachHistory(t *testing.T, paths []string, run func(*history)) {
	var mu sync.Mutex
	took := map[string]int{}
	t.Cleanup(func() {
		for _, path := range paths {
			if took[path] == 0 && !t.Failed() && took[histories] >= defaultSeeds {
				t.Errorf("no history took the path %q", path)
			}
		}
	})
	for seed := range *seeds + *seeds/4 {
		if seed >= *seeds {
			seed += firstSeedWithRules - *seeds
		}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, seed)
			run(h)
			mu.Lock()
			defer mu.Unlock()
			took[histories]++
			for path, count := range h.warm.AllPaths() {
				took[path] += count
			}
		})
	}
}

const heavyWeights = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [{plugins: {score: {enabled: [{name: NodeResourcesFit, weight: 50}]}}}]`

func (h *history) configure(text []byte) {
	c, err := config.Parse("configuration", bytes.NewReader(text))
	if err != nil {
		h.Fatal(err)
	}
	h.options.Profiles = c.Profiles
}

func (h *history) fresh() *engine.Engine {
	e := engine.New(h.options)
	for _, obj := range h.cluster.Objects() {
		e.Set(obj)
	}
	return e
}

func (h *history) set(pod *v1.Pod) {
	h.cluster.Set(pod)
	h.warm.Set(pod)
}

// carryOut records a decision, and writes to the objects what a scheduler would.
func (h *history) carryOut(d engine.Decision) {
	h.warm.Record(d)
	gen.Deallocated(d.Failure.ClaimToDeallocate()).Apply(h.cluster, h.warm)
	gen.Allocated(d.Pod, plugins.DeviceAllocations(d.Reservations)).Apply(h.cluster, h.warm)
	if d.Node != "" {
		for _, b := range plugins.VolumeBindings(d.Reservations) {
			gen.Change{Set: []runtime.Object{b.Written(d.Node)}}.Apply(h.cluster, h.warm)
		}
		h.set(gen.Bound(d.Pod, d.Node))
		return
	}
	h.set(gen.Nominated(d.Pod, d.Nominated))
	if d.Preemption == nil {
		return
	}
	for _, pod := range d.Preemption.Displaced {
		h.set(gen.Nominated(pod, ""))
	}
	for _, victim := range d.Preemption.Victims {
		if victim.DeletionTimestamp == nil {
			h.set(gen.Preempted(victim))
		}
	}
}

func diffDecisions(want, got engine.Decision) string {
	return cmp.Diff(want.Failure.Message(), got.Failure.Message()) + cmp.Diff(want, got, cmpopts.IgnoreUnexported(engine.Decision{}, engine.Failure{}),
		cmp.Comparer(func(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) }),
		cmp.Transformer("name", func(p *v1.Pod) string { return p.Namespace + "/" + p.Name }))
}

func diffExplanations(want, got engine.Explanation) string {
	if !reflect.DeepEqual(want.Nodes, got.Nodes) { // cmp is too slow for the thousands that are equal
		return cmp.Diff(want.Nodes, got.Nodes)
	}
	return diffDecisions(want.Decision, got.Decision)
}

func TestWarmEngineAnswersAsAFreshOne(t *testing.T) {
	paths := engine.New(defaultOptions()).Paths()
	delete(paths, bloated) // It takes a burst, as in the next test.
	eachHistory(t, slices.Collect(maps.Keys(paths)), func(h *history) {
		regulars := []*v1.Pod{h.cluster.NewPod(), h.cluster.NewPod(), h.cluster.NewPod()}
		for step := range 40 {
			for range h.random.IntN(4) {
				h.cluster.Change().Apply(h.warm)
			}
			pod := h.cluster.Replica(regulars[h.random.IntN(len(regulars))])
			h.set(pod)
			pods := h.cluster.Pods()
			fresh := h.fresh()
			for _, subject := range []*v1.Pod{h.cluster.NewPod(), pods[h.random.IntN(len(pods))], pod} {
				want := fresh.Explain(subject)
				if d := diffExplanations(want, h.warm.Explain(subject)); d != "" {
					h.Fatalf("step %d, pod %s (-fresh +warm):\n%s", step, subject.Name, d)
				}
				h.requireBest(want)
				h.requireCounts(want)
			}
			h.carryOut(h.warm.Decide(pod))
		}
	})
}

// A warm engine answers a burst from its ranking, and a fresh one by a search.
func TestRankingStaysExactThroughABurst(t *testing.T) {
	eachHistory(t, []string{"ranking built", "ranking updated", bloated}, func(h *history) {
		for range 3 {
			template := h.roomyPod()
			for step := range 25 {
				if step > 6 && h.random.IntN(2) == 0 {
					h.cluster.Change().Apply(h.warm)
				}
				pod := h.cluster.Replica(template)
				h.set(pod)
				want, got := h.fresh().Decide(pod), h.warm.Decide(pod)
				if d := diffDecisions(want, got); d != "" {
					h.Fatalf("step %d, pod %s (-fresh +warm):\n%s", step, pod.Name, d)
				}
				h.carryOut(got)
			}
		}
	})
}

// roomyPod returns a new pod, if it can one that fits somewhere.
func (h *history) roomyPod() *v1.Pod {
	pod := h.cluster.NewPod()
	for tries := 0; tries < 10 && h.warm.Decide(pod).Node == ""; tries++ {
		pod = h.cluster.NewPod()
	}
	return pod
}

// requireBest checks the choice, which looks at class leaders only, against the verdicts on every node.
func (h *history) requireBest(x engine.Explanation) {
	fitting := slices.DeleteFunc(slices.Clone(x.Nodes), func(v engine.NodeVerdict) bool { return len(v.Reasons) > 0 })
	if x.Failure.IsError() || len(fitting) == 0 && x.Node == "" {
		return
	}
	chosen := slices.IndexFunc(fitting, func(v engine.NodeVerdict) bool { return v.Name == x.Node })
	if chosen < 0 {
		h.Fatalf("pod %s goes to %q, which is not among the %d nodes that fit", x.Pod.Name, x.Node, len(fitting))
	}
	if x.Node == x.Pod.Status.NominatedNodeName {
		return
	}
	var ties []string
	for _, v := range fitting {
		if v.Total == fitting[chosen].Total {
			ties = append(ties, v.Name)
		}
	}
	if got := h.warm.Ties(x.Pod); !slices.Equal(got, ties) {
		h.Fatalf("pod %s: got the ties %v, want %v", x.Pod.Name, got, ties)
	}
	load := map[string]int{}
	for _, pod := range h.cluster.Pods() {
		if pod.Name != x.Pod.Name && pod.Status.Phase != v1.PodSucceeded && pod.Status.Phase != v1.PodFailed {
			load[pod.Spec.NodeName]++
		}
	}
	for i, v := range fitting {
		winsTie := h.options.TieSeed == 0 && (load[v.Name] < load[x.Node] || load[v.Name] == load[x.Node] && i < chosen)
		if v.Total > fitting[chosen].Total || v.Total == fitting[chosen].Total && winsTie {
			h.Fatalf("pod %s goes to %+v, but %+v is better", x.Pod.Name, fitting[chosen], v)
		}
	}
}

// requireCounts checks a failure, which is counted from sets of nodes, against the verdicts on every node.
func (h *history) requireCounts(x engine.Explanation) {
	if x.Failure == nil || x.Failure.IsError() || x.Failure.PreFilter != nil || x.Pod.Status.NominatedNodeName != "" {
		return
	}
	first, anywhere := map[framework.Cause]int{}, map[framework.Cause]int{}
	for _, v := range x.Nodes {
		for i, reason := range v.Reasons {
			anywhere[reason.Cause]++
			if i == 0 {
				first[reason.Cause]++
			}
		}
	}
	for _, count := range x.Failure.Counts {
		if count.Nodes < first[count.Cause] || count.Nodes > anywhere[count.Cause] {
			h.Fatalf("pod %s: %d nodes count for %q, but it refuses %d, and %d of them first", x.Pod.Name, count.Nodes, count.Message, anywhere[count.Cause], first[count.Cause])
		}
		delete(first, count.Cause)
	}
	if len(first) > 0 {
		h.Fatalf("pod %s: the failure leaves out %v", x.Pod.Name, first)
	}
}

func TestNoPodStaysUnschedulableThatAChangeHasHelped(t *testing.T) {
	eachHistory(t, []string{"freed nodes skipped after a rollback"}, func(h *history) {
		for step := range 40 {
			if step%4 == 3 {
				h.tryWithoutAPod()
			}
			for range 1 + h.random.IntN(3) {
				h.cluster.Change().Apply(h.warm)
			}
			if step%3 == 0 {
				pod := h.cluster.NewPod()
				h.set(h.inAnotherWorkload(pod))
				for range 1 + h.random.IntN(4) {
					h.set(h.cluster.Replica(pod))
				}
			}
			h.drain()
			fresh := h.fresh()
			for _, pod := range h.warm.Unschedulable() {
				d := fresh.Decide(pod)
				if d.Node != "" || d.Nominated != pod.Status.NominatedNodeName && pod.Status.NominatedNodeName == "" {
					h.Fatalf("step %d: pod %s is unschedulable, but could go to %q or preempt on %q", step, pod.Name, d.Node, d.Nominated)
				}
			}
		}
	})
}

// inAnotherWorkload returns a pod with the same spec, and the labels and owner of another.
func (h *history) inAnotherWorkload(pod *v1.Pod) *v1.Pod {
	like, other := h.cluster.Replica(pod), h.cluster.NewPod()
	like.Labels, like.OwnerReferences = other.Labels, other.OwnerReferences
	return like
}

// tryWithoutAPod lets the unschedulable pods take the room of some pod, and rolls that back.
func (h *history) tryWithoutAPod() {
	defer h.warm.Begin().Rollback()
	pods := h.cluster.Pods()
	h.warm.Remove(pods[h.random.IntN(len(pods))])
	for range 20 {
		if pod, ok := h.warm.Next(); ok {
			h.warm.Record(h.warm.Decide(pod))
		}
	}
}

func (h *history) drain() {
	for turn := range 10_000 {
		pod, ok := h.warm.Next()
		if !ok {
			return
		}
		d := h.warm.Decide(pod)
		if turn%8 == 0 {
			if diff := diffDecisions(h.fresh().Decide(pod), d); diff != "" {
				h.Fatalf("pod %s (-fresh +warm):\n%s", pod.Name, diff)
			}
		}
		h.carryOut(d)
	}
	h.Fatal("the queue never empties")
}
