package kubelet

import (
	"context"
	"errors"
	"strings"

	v1 "k8s.io/api/core/v1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/berth-sched/berth/internal/eviction"
)

// machine is the computer that the eviction manager believes it runs on: of the
// Node's size, with one file system, on which only pods use anything.
type machine struct{ *kubelet }

// Get returns the node's statistics, from its pods' annotations.
func (m machine) Get(context.Context, bool) (*stats.Summary, error) {
	node := m.node(m.name)
	if node == nil || eviction.Silent(node) {
		return nil, errors.New("the node is down")
	}
	var (
		summary      stats.Summary
		memory, disk uint64
	)
	for _, pod := range m.table.active() {
		summary.Pods = append(summary.Pods, podStats(pod))
		memory += usage(pod, eviction.Memory)
		disk += usage(pod, eviction.Disk)
	}

	capacity := size(node.Status.Capacity, v1.ResourceMemory)
	for name := range node.Status.Capacity {
		if strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix) {
			capacity = left(capacity, size(node.Status.Capacity, name))
		}
	}
	summary.Node.Memory = &stats.MemoryStats{WorkingSetBytes: &memory, AvailableBytes: new(left(capacity, memory))}

	// Pods share a control group as large as the allocatable plus the threshold.
	group := size(node.Status.Allocatable, v1.ResourceMemory) + memoryThreshold
	summary.Node.SystemContainers = []stats.ContainerStats{{
		Name:   stats.SystemContainerPods,
		Memory: &stats.MemoryStats{WorkingSetBytes: &memory, AvailableBytes: new(left(group, memory))},
	}}

	volume := size(node.Status.Capacity, v1.ResourceEphemeralStorage)
	summary.Node.Fs = &stats.FsStats{CapacityBytes: &volume, AvailableBytes: new(left(volume, disk))}
	return &summary, nil
}

// podStats puts all of a pod's usage down to its first container.
func podStats(pod *v1.Pod) stats.PodStats {
	memory := &stats.MemoryStats{WorkingSetBytes: new(usage(pod, eviction.Memory))}
	return stats.PodStats{
		PodRef: stats.PodReference{Name: pod.Name, Namespace: pod.Namespace, UID: string(pod.UID)},
		Memory: memory,
		Containers: []stats.ContainerStats{{
			Name:   pod.Spec.Containers[0].Name,
			Memory: memory,
			Rootfs: &stats.FsStats{UsedBytes: new(usage(pod, eviction.Disk))},
			Logs:   &stats.FsStats{UsedBytes: new(uint64(0))},
		}},
	}
}

// boundless is more than any machine has, yet thousands of it fit in an int64.
const boundless = 1 << 50

func usage(pod *v1.Pod, of eviction.Pressure) uint64 {
	used := of.Usage(pod)
	return uint64(min(used.AsApproximateFloat64(), boundless))
}

// size treats a resource that the node does not state as one that cannot run out.
func size(resources v1.ResourceList, name v1.ResourceName) uint64 {
	quantity, stated := resources[name]
	if !stated {
		return boundless
	}
	return uint64(min(quantity.AsApproximateFloat64(), boundless))
}

func left(total, used uint64) uint64 { return total - min(used, total) }

// GetCPUAndMemoryStats returns what Get does.
func (m machine) GetCPUAndMemoryStats(ctx context.Context) (*stats.Summary, error) {
	return m.Get(ctx, false)
}

// HasDedicatedImageFs reports false.
func (machine) HasDedicatedImageFs(context.Context) (bool, error) { return false, nil }

// HasDedicatedContainerFs reports false.
func (machine) HasDedicatedContainerFs(context.Context) (bool, error) { return false, nil }

// DeleteUnusedImages frees nothing, as there are none.
func (machine) DeleteUnusedImages(context.Context) error { return nil }

// DeleteAllUnusedContainers frees nothing, as there are none.
func (machine) DeleteAllUnusedContainers(context.Context) error { return nil }
