package plugins

import (
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/dra"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// DeviceErrorMessage is what kube-scheduler puts before an error of the allocator.
const DeviceErrorMessage = `running "` + DynamicResources + `" filter plugin`

// requireFreeDevices refuses the nodes on which the allocator finds no devices.
func (d *deviceState) requireFreeDevices(cc *framework.Compiler) {
	inventory, claims := cc.Cluster.Devices, d.claims
	cc.FilterErrors = d
	cc.OnRelease(d.release)
	cc.DependOn(&inventory.SliceGeneration)
	eligible := cc.All
	for _, f := range cc.Filters {
		if f.Scope == framework.Fixed && slices.Index(cc.Profile.Filters, f.Rule) <= slices.Index(cc.Profile.Filters, DynamicResources) {
			eligible = cc.Both(eligible, f.Allowed)
		}
	}
	for _, s := range groupBySource(cc, claims.ExtendedResources) {
		needs := claims.Claims
		if len(s.resources) > 0 {
			needs = append(slices.Clip(needs), inventory.ExtendedClaim(claims.Example, s.resources))
		}
		s.DeviceFeasibility, s.eligible = inventory.HoldFeasibility(dra.NewAllocationRequest(needs, d.timeout)), cc.Both(s.nodes, eligible)
		d.groups = append(d.groups, s)
	}
	refuse := func(code framework.Code, message string, nodes func(*cache.DeviceFeasibility) nodeset.Set) {
		filter := &allocationFilter{d, nodes}
		cc.AddFilter(framework.Filter{Cause: cause(DynamicResources, code, message), Scope: framework.Local, Predicate: filter, MayFail: filter.mayFail})
	}
	refuse(framework.CodeFilterError, DeviceErrorMessage, func(o *cache.DeviceFeasibility) nodeset.Set { return o.Failed })
	refuse(CodeInvalidResourcePool, "invalid resource pools were encountered", func(o *cache.DeviceFeasibility) nodeset.Set { return o.InvalidPool })
	refuse(CodeCannotAllocate, "cannot allocate all claims", func(o *cache.DeviceFeasibility) nodeset.Set { return o.Infeasible })
}

// groupBySource groups the nodes by which of some resources they would have to provide from devices.
func groupBySource(cc *framework.Compiler, backed []v1.ResourceName) []nodeGroup {
	groups := []nodeGroup{{nodes: cc.All}}
	for _, name := range backed {
		amounts := cc.Cluster.ResourceColumn(name).Nodes
		listing := cc.NodesWhere(func(n *cache.Node) bool { return amounts.At(n.ID).Allocatable > 0 })
		var next []nodeGroup
		for _, g := range groups {
			next = append(next,
				nodeGroup{resources: g.resources, nodes: cc.Both(g.nodes, listing)},
				nodeGroup{resources: append(slices.Clip(g.resources), name), nodes: cc.Both(g.nodes, cc.AllBut(listing))})
		}
		groups = slices.DeleteFunc(next, func(s nodeGroup) bool { return s.nodes.Len() == 0 })
	}
	return groups
}

// groupOf returns a node's nodeGroup, which is up to date for it.
func (d *deviceState) groupOf(id nodeset.ID) *nodeGroup {
	s := &d.groups[0]
	for i := 1; !s.nodes.Has(id); i++ {
		s = &d.groups[i]
	}
	s.RefreshNode(id)
	return s
}

func (d *deviceState) FailedNodes() []nodeset.ID {
	d.failed = d.failed[:0]
	for _, s := range d.groups {
		s.Refresh(s.eligible)
		d.failed = s.Failed.AppendShared(d.failed, s.eligible)
	}
	return d.failed
}

func (d *deviceState) ErrorOn(pod *v1.Pod, id nodeset.ID) error {
	s := d.groupOf(id)
	err := d.cluster.Devices.AllocationError(pod, s.Request, d.cluster.Devices.DeviceNode(id), s.resources)
	if err == nil {
		err = errors.New("unknown error")
	}
	return fmt.Errorf("%s: %w", DeviceErrorMessage, err)
}

// extendedResources returns the extended resources that a node would provide from devices.
func (d *deviceState) extendedResources(id nodeset.ID) []v1.ResourceName {
	if len(d.groups) == 0 {
		return nil
	}
	return d.groupOf(id).resources
}

func (d *deviceState) release() {
	for _, s := range d.groups {
		s.Release()
	}
}

// An allocationFilter refuses the nodes on which the allocator has one outcome.
type allocationFilter struct {
	*deviceState
	nodes func(*cache.DeviceFeasibility) nodeset.Set
}

func (f *allocationFilter) Filter(nodes []nodeset.ID, refused []bool) {
	for i, id := range nodes {
		if !refused[i] && f.nodes(f.groupOf(id).DeviceFeasibility).Has(id) {
			refused[i] = true
		}
	}
}

func (f *allocationFilter) mayFail(set nodeset.Set) {
	for _, s := range f.groups {
		s.Refresh(s.eligible)
		set.Union(f.nodes(s.DeviceFeasibility))
	}
}

func (f *allocationFilter) Explain(id nodeset.ID, reason *framework.Reason) {
	inventory, request := f.cluster.Devices, f.groupOf(id).Request
	reason.Detail, reason.DevicesLacking = inventory.Explain(request, inventory.DeviceNode(id)), inventory.MissingFraction(request, inventory.DeviceNode(id))
}

// scoreAlternatives compares the nodes by which alternatives they can meet, with those that allocated claims got.
//
// Upstream: pkg/scheduler/framework/plugins/dynamicresources.DynamicResources.Score
func (d *deviceState) scoreAlternatives(cc *framework.Compiler) {
	var allocated int64
	for _, need := range d.claims.Claims {
		allocated += int64(need.Score)
	}
	for _, s := range d.groups {
		// The filters bring a node's place in these sets up to date before its traits are read.
		for _, set := range s.ScoreBits {
			cc.AddChangingTrait(DynamicResources+s.Request.Key(), set)
		}
		if len(s.ScoreBits) > 0 && len(d.groups) > 1 {
			cc.AddChangingTrait(DynamicResources+s.Request.Key(), s.nodes)
		}
	}
	cc.AddScorer(framework.Scorer{Rule: DynamicResources, Scope: framework.Shared,
		Score: func(nodes []nodeset.ID, _ framework.Feasible, points []int64) bool {
			for i, id := range nodes {
				points[i] = allocated
				for bit, set := range d.groupOf(id).ScoreBits {
					if set.Has(id) {
						points[i] += 1 << bit
					}
				}
			}
			scaleToMax(points)
			return true
		}})
}

// resourceFromDevices returns what the nodes that do not list a resource have of it as devices, or nil if no class backs it.
func resourceFromDevices(cc *framework.Compiler, name v1.ResourceName) func(nodeset.ID) cache.NodeResource {
	inventory := cc.Cluster.Devices
	if cc.Shape.Devices == nil || inventory.ClassForResource(name) == nil {
		return nil
	}
	cc.DependOn(&inventory.SliceGeneration)
	return func(id nodeset.ID) cache.NodeResource {
		total, used := inventory.CountDevices(name, inventory.DeviceNode(id))
		return cache.NodeResource{Allocatable: total, Requested: used, NonZeroRequested: used}
	}
}
