package plugins

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/podsum"
	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/dra"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// deviceState is what DynamicResources has worked out for one shape.
type deviceState struct {
	cluster  *cache.Cache
	claims   *cache.DeviceClaims
	timeout  time.Duration
	groups   []nodeGroup
	unshared []claimNodes // the allocated claims that have no user but the pod
	failed   []nodeset.ID // scratch
}

// A claimNodes is an allocated claim with the nodes that can use its devices.
type claimNodes struct {
	dra.PodClaim
	nodes nodeset.Set
}

// A nodeGroup is the nodes on which the allocator gets the same request for the pod. A pod has
// several if some nodes list its extended resources and others have them as devices.
type nodeGroup struct {
	*cache.DeviceFeasibility
	resources []v1.ResourceName // that come from devices here
	nodes     nodeset.Set
	eligible  nodeset.Set // those of the nodes that no earlier Fixed filter refuses
}

// dynamicResources refuses nodes that cannot give devices to all of a pod's claims, and
// favours those that can meet the earlier alternatives of firstAvailable.
// Preemption does not help, since the claims of the victims outlive them by a moment.
//
// Upstream: pkg/scheduler/framework/plugins/dynamicresources.DynamicResources.Filter
func dynamicResources(cc *framework.Compiler) {
	if !cc.RunsPreFilter(DynamicResources) {
		return
	}
	var d *deviceState
	if claims := cc.Shape.Devices; claims != nil {
		d = filterDevices(cc, claims)
	}
	if failure := cc.PreFilterFailure; failure != nil && cc.Profile.PreFilteredBefore(failure.Rule, DynamicResources) {
		cc.AddPostFilter(DynamicResources, noPreFilterState)
	} else if d != nil {
		cc.AddPostFilter(DynamicResources, d.postFilter)
	}
}

// filterDevices returns nil if the plugin is not to look at any node.
func filterDevices(cc *framework.Compiler, claims *cache.DeviceClaims) *deviceState {
	cc.Cluster.ReadNodeObjects()
	if reason, failed := preFilterDevices(cc, claims); failed {
		cc.FailPreFilter(reason)
		cc.PreEnqueueFailed = reason.Code == CodeResourceClaimNotReady
		return nil
	}
	if !cc.RunsFilter(DynamicResources) {
		return nil
	}
	d := &deviceState{cluster: cc.Cluster, claims: claims, timeout: cc.Profile.DeviceTimeout}
	cc.AddReserve(DynamicResources, d.reservation)
	if claims.StaleExtendedClaim {
		cc.AllowOnly(cc.Cluster.NoNodes(), cause(DynamicResources, CodeStaleExtendedClaim, "cannot schedule extended resource claim"), func(_ *cache.Node, reason *framework.Reason) {
			reason.Detail = "an earlier attempt left a claim for the pod's extended resources, which is deleted first"
		})
		return d
	}
	requireListed(cc, claims)
	if len(claims.ExtendedResources) > 0 || slices.ContainsFunc(claims.Claims, func(n dra.PodClaim) bool { return !n.Allocated }) {
		d.requireFreeDevices(cc)
		d.scoreAlternatives(cc)
	}
	d.requireAllocated(cc)
	return d
}

// preFilterDevices finds a claim that keeps the pod off every node.
//
// Upstream: pkg/scheduler/framework/plugins/dynamicresources.DynamicResources.PreEnqueue, pkg/scheduler/framework/plugins/dynamicresources.DynamicResources.PreFilter
func preFilterDevices(cc *framework.Compiler, claims *cache.DeviceClaims) (_ framework.Reason, failed bool) {
	fail := func(code framework.Code, detail, format string, args ...any) (framework.Reason, bool) {
		return framework.Reason{Cause: cause(DynamicResources, code, fmt.Sprintf(format, args...)), Detail: detail}, true
	}
	if claims.Unready != "" {
		return fail(CodeResourceClaimNotReady, "the pod is not queued until all its claims exist", "%s", claims.Unready)
	}
	// The class can be gone because an unschedulable pod's old shape is compiled once more before the pod gets its new one.
	if i := slices.IndexFunc(claims.ExtendedResources, func(name v1.ResourceName) bool { return cc.Cluster.Devices.ClassForResource(name) == nil }); i >= 0 {
		return fail(CodeDeviceClassNotFound, "its class is gone", "no class backs %s", claims.ExtendedResources[i])
	}
	for _, need := range claims.Claims {
		if need.Allocated {
			continue
		}
		if need.InFlight != "" {
			return fail(CodeAllocationInFlight, "another pod is being bound with it", "resource claim %s is in the process of being allocated", need.InFlight)
		}
		for name, option := range dra.SubRequests(need.Spec) {
			if cc.Cluster.Devices.Class(option.DeviceClassName) == nil {
				return fail(CodeDeviceClassNotFound, fmt.Sprintf("claim %q names it", need.Name), "request %s: device class %s does not exist", name, option.DeviceClassName)
			}
		}
	}
	return framework.Reason{}, false
}

// requireListed refuses nodes without an extended resource that no class backs, even if NodeResourcesFit ignores it.
func requireListed(cc *framework.Compiler, claims *cache.DeviceClaims) {
	if len(claims.ExtendedResources) == 0 {
		return
	}
	for _, r := range cc.Shape.Requests {
		name := r.Column.Name
		if r.Needed == 0 || !kube.IsExtendedResource(name) && !dra.IsImplicitResource(name) || slices.Contains(claims.ExtendedResources, name) {
			continue
		}
		listing := cc.NodesWhere(func(n *cache.Node) bool {
			_, listed := n.Object.Status.Allocatable[name]
			return listed
		})
		cc.AllowOnly(listing, cause(DynamicResources, CodeExtendedResourceMissing, "cannot fit resource"), func(_ *cache.Node, reason *framework.Reason) {
			reason.Detail = fmt.Sprintf("node does not list %s, and no class supplies it", name)
		})
	}
}

// requireAllocated refuses nodes that cannot use the devices that the pod's claims have already.
//
// Upstream: pkg/scheduler/framework/plugins/dynamicresources.DynamicResources.Filter
func (d *deviceState) requireAllocated(cc *framework.Compiler) {
	var allocated []claimNodes
	allowed := cc.All
	for _, need := range d.claims.Claims {
		if !need.Allocated {
			continue
		}
		r := claimNodes{need, nodesForClaim(cc, need)}
		allocated, allowed = append(allocated, r), cc.Both(allowed, r.nodes)
		if need.Unshared {
			d.unshared = append(d.unshared, r)
		}
	}
	if len(allocated) == 0 {
		return
	}
	cc.AllowOnly(allowed, cause(DynamicResources, CodeResourceClaimNotAvailable, "resourceclaim not available on the node"), func(n *cache.Node, reason *framework.Reason) {
		r := allocated[slices.IndexFunc(allocated, func(r claimNodes) bool { return !r.nodes.Has(n.ID) })]
		reason.Detail = fmt.Sprintf("claim %q has devices %s", r.Name, r.describe(cc.Cluster))
	})
}

func nodesForClaim(cc *framework.Compiler, need dra.PodClaim) nodeset.Set {
	nodes := cc.All
	if need.BindingFailed {
		return cc.Cluster.NoNodes()
	}
	if need.NodeSelector != nil {
		terms := need.NodeSelector.NodeSelectorTerms
		errs := make([]error, len(terms))
		for i := range terms {
			_, errs[i] = nodeaffinity.NewNodeSelector(&v1.NodeSelector{NodeSelectorTerms: terms[i : i+1]})
		}
		_, nodes = compileNodeTerms(cc, terms, errs)
	}
	if need.SkipsNodeOperations {
		nodes = cc.Both(nodes, cc.NodesWithFeature("DRAOptionalNodeOperations"))
	}
	return nodes
}

func (r claimNodes) describe(c *cache.Cache) string {
	const named = 3
	var names []string
	switch size := r.nodes.Len(); {
	case r.BindingFailed:
		return "that failed to attach"
	case size == 0:
		return "that no node can use"
	case size > named:
		return fmt.Sprintf("that only %d other nodes can use", size)
	}
	for _, id := range r.nodes.AppendTo(nil) {
		names = append(names, c.Node(id).Name)
	}
	slices.Sort(names)
	return "on " + strings.Join(names, ", ")
}

// uncheckedDevices names the devices that a pod asks for, if nothing is known of the cluster's.
func uncheckedDevices(c *cache.Cache, pod *v1.Pod) (needs []string) {
	if !c.Devices.Disabled() {
		return nil
	}
	for _, claim := range pod.Spec.ResourceClaims {
		needs = append(needs, fmt.Sprintf("device claim %q (no ResourceSlices are known)", claim.Name))
	}
	if c.Devices.HasClasses() {
		requests := podsum.Requests(pod, resourcehelper.PodResourcesOptions{})
		for _, name := range slices.Sorted(maps.Keys(requests)) {
			if amount := requests[name]; !amount.IsZero() && c.Devices.ClassForResource(name) != nil {
				needs = append(needs, fmt.Sprintf("resource %q from a DeviceClass (no ResourceSlices are known)", name))
			}
		}
	}
	return needs
}
