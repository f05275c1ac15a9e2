package kubelet

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	kubeleteviction "k8s.io/kubernetes/pkg/kubelet/eviction"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"
	"k8s.io/utils/clock"

	"github.com/berth-sched/berth/internal/eviction"
)

const (
	monitorPeriod = 250 * time.Millisecond

	// What must stay free: the kubelet's defaults. Inodes and images, for which
	// it has thresholds too, take no room here.
	memoryThreshold = 100 << 20
	diskThreshold   = "10%"
)

// A pressureMonitor is the real kubelet's eviction manager, reading made-up
// statistics.
type pressureMonitor struct {
	kubeleteviction.Manager
	gate lifecycle.PodAdmitHandler
}

// watchPressure starts the monitor once a pod states its usage. It polls, which
// would be costly on every node of a large cluster.
func (k *kubelet) watchPressure(ctx context.Context, pods []*v1.Pod) error {
	if k.monitor != nil || !slices.ContainsFunc(pods, statesUsage) {
		return nil
	}
	hard := map[string]string{"memory.available": strconv.Itoa(memoryThreshold), "nodefs.available": diskThreshold}
	thresholds, err := kubeleteviction.ParseThresholdConfig([]string{kubetypes.NodeAllocatableEnforcementKey}, hard, nil, nil, nil)
	if err != nil {
		return fmt.Errorf("reading the eviction thresholds: %w", err)
	}
	config := kubeleteviction.Config{Thresholds: thresholds, PressureTransitionPeriod: k.PressureHold}
	evict := func(pod *v1.Pod, evicted bool, grace *int64, explain func(*v1.PodStatus)) error {
		k.awaitPressureTaint(ctx)
		return k.kill(pod, evicted, grace, explain)
	}
	machine := machine{k}
	self := &v1.ObjectReference{Kind: "Node", Name: k.name, UID: k.uid}
	manager, gate := kubeleteviction.NewManager(machine, config, evict, machine, machine, k.events, self, clock.RealClock{}, false)
	quiet := klog.NewContext(ctx, logr.Discard()) // it logs each missing statistic at every poll
	manager.Start(quiet, machine, k.table.active, func(*v1.Pod) bool { return true }, monitorPeriod)
	k.monitor = &pressureMonitor{manager, gate}

	// The manager tells nobody when a pressure begins or ends.
	go wait.UntilWithContext(ctx, func(context.Context) { k.wake() }, monitorPeriod)
	return nil
}

func statesUsage(pod *v1.Pod) bool {
	return usage(pod, eviction.Memory) > 0 || usage(pod, eviction.Disk) > 0
}

// awaitPressureTaint gives the node controller a moment to taint the node, so
// that an evicted pod's replacement does not come straight back. In a real
// cluster the seconds that a container takes to stop do that.
func (k *kubelet) awaitPressureTaint(ctx context.Context) {
	const interval, patience = 20 * time.Millisecond, 10 * time.Second
	k.wake()
	_ = wait.PollUntilContextTimeout(ctx, interval, patience, true, func(context.Context) (bool, error) { // without controllers no taint comes
		node := k.node(k.name)
		return node == nil || slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
			return taint.Key == v1.TaintNodeMemoryPressure || taint.Key == v1.TaintNodeDiskPressure
		}), nil
	})
}
