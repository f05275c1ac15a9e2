package plugins

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A scoredResource is a resource that a score reads, with what the pod would add to it.
type scoredResource struct {
	column        *cache.ResourceColumn
	added, weight int64
	// devices, if set, gives the amounts on the nodes that do not list the resource.
	devices func(nodeset.ID) cache.NodeResource

	needed int64 // see neededFree
	usage  int   // the index of the resource among those that an upper bound is given
}

// scoredResourceOf returns a resource to which the pod would add an amount, or false if scores leave it out.
// They leave out the extended resources that the pod does not ask for, so that idle GPUs do not attract it.
func scoredResourceOf(cc *framework.Compiler, name v1.ResourceName, amount func(cache.Request) int64) (scoredResource, bool) {
	request := cache.Request{Column: cc.Cluster.ResourceColumn(name)}
	if request.Column == nil || name == v1.ResourcePods {
		return scoredResource{}, false
	}
	if r := cc.Shape.Request(request.Column); r != nil {
		request = *r
	}
	if amount(request) == 0 && name != v1.ResourceCPU && name != v1.ResourceMemory && name != v1.ResourceEphemeralStorage {
		return scoredResource{}, false
	}
	return scoredResource{
		column: request.Column, added: amount(request), devices: resourceFromDevices(cc, name),
		needed: neededFree(cc, request), usage: cc.UsageIndex(request.Column),
	}, true
}

// addResourceScorer adds a Local scorer, with its bounds unless it reads devices, which no Usage describes.
func addResourceScorer(cc *framework.Compiler, s framework.Scorer, resources []scoredResource) {
	s.Scope = framework.Local
	if slices.ContainsFunc(resources, func(res scoredResource) bool { return res.devices != nil }) {
		s.Bounds = nil
	}
	cc.AddScorer(s)
}

func scoreAllocation(cc *framework.Compiler) {
	a := &allocationScorer{Allocation: &cc.Profile.Allocation, resources: make([]scoredResource, 0, len(cc.Profile.Allocation.Resources))}
	for _, resource := range a.Resources {
		if res, scored := scoredResourceOf(cc, resource.Name, func(r cache.Request) int64 { return r.NonZero }); scored {
			res.weight = resource.Weight
			a.resources = append(a.resources, res)
		}
	}
	a.evenPair = isFirstPair(a.resources) && a.resources[0].weight == a.resources[1].weight && a.Strategy != framework.RequestedToCapacityRatio
	addResourceScorer(cc, framework.Scorer{Rule: NodeResourcesFit, Score: a.score, Bounds: a}, a.resources)
}

type allocationScorer struct {
	*framework.Allocation
	resources []scoredResource
	evenPair  bool // the score is the plain mean of the first pair's shares, free or used, which has closer bounds
}

// Upstream: pkg/scheduler/framework/plugins/noderesources.leastResourceScorer, pkg/scheduler/framework/plugins/noderesources.mostResourceScorer, pkg/scheduler/framework/plugins/noderesources.buildRequestedToCapacityRatioScorerFunction
func (a *allocationScorer) score(nodes []nodeset.ID, _ framework.Feasible, points []int64) bool {
	for i, id := range nodes {
		var sum, weights uint32
		for j := range a.resources {
			res := &a.resources[j]
			amounts := res.column.Nodes.At(id)
			if amounts.Allocatable == 0 && res.devices != nil {
				amounts = res.devices(id)
			}
			if amounts.Allocatable == 0 {
				continue
			}
			// On a curve, a resource that scores nothing drops out of the mean.
			if share := a.share(amounts, res.added); share > 0 || a.Strategy != framework.RequestedToCapacityRatio {
				sum, weights = sum+uint32(share*res.weight), weights+uint32(res.weight)
			}
		}
		points[i] = a.mean(sum, weights)
	}
	return true
}

func (a *allocationScorer) mean(sum, weights uint32) int64 {
	if a.Strategy == framework.RequestedToCapacityRatio {
		sum += weights / 2 // on a curve the mean is rounded
	}
	return int64(sum / max(weights, 1))
}

func (a *allocationScorer) share(s cache.NodeResource, added int64) int64 {
	used := min(s.NonZeroRequested, s.Allocatable-added) + added
	switch a.Strategy {
	case framework.LeastAllocated:
		return percent(s.Allocatable-used, s.Allocatable)
	case framework.MostAllocated:
		return percent(used, s.Allocatable)
	}
	return a.Curve.At(percent(used, s.Allocatable))
}

func percent(part, whole int64) int64 { return int64(uint64(part) * 100 / uint64(whole)) }
