package plugins

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
	"github.com/berth-sched/berth/internal/scheduler/volumes"
)

// volumeBinding holds a pod to the nodes that can use its volumes, and on which
// its WaitForFirstConsumer claims can get one. It favours those with storage to spare.
//
// Upstream: pkg/scheduler/framework/plugins/volumebinding.VolumeBinding.Filter
func volumeBinding(cc *framework.Compiler) {
	needs := cc.Shape.Volumes
	if len(needs) == 0 {
		return
	}
	cc.DependOn(cc.Cluster.Volumes.ConfigGeneration())
	if reason, found := unusableClaim(cc); found {
		cc.FailPreFilter(reason)
		return
	}
	if !cc.RunsFilter(VolumeBinding) {
		return
	}
	// A node is given each of the plugin's reasons that holds, in this order.
	first := len(cc.Filters)
	matching, absent := requireVolumes(cc)
	bindClaims(cc)
	if absent >= 0 {
		cc.AllowOnly(cc.AllBut(matching), cause(VolumeBinding, CodeVolumeNotFound, "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"),
			func(_ *cache.Node, reason *framework.Reason) {
				reason.Detail = nameVolumeIn(cc, absent, reason) + " does not exist"
			})
	}
	for i := first + 1; i < len(cc.Filters); i++ {
		cc.Filters[i].Joined = true
	}
}

// unusableClaim finds a claim that keeps the pod off every node.
//
// Upstream: pkg/scheduler/framework/plugins/volumebinding.VolumeBinding.podHasPVCs, pkg/scheduler/framework/plugins/volumebinding.VolumeBinding.PreFilter
func unusableClaim(cc *framework.Compiler) (reason framework.Reason, found bool) {
	needs, namespace := cc.Shape.Volumes, cc.Shape.Namespace
	for _, need := range needs {
		name := need.ClaimName
		reason = framework.Reason{Cause: framework.Cause{Rule: VolumeBinding}, Claim: name}
		switch {
		case need.State == volumes.ClaimMissing:
			reason = missingClaim(VolumeBinding, name, namespace)
			if need.Ephemeral {
				reason.Message = fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", name)
			}
		case need.Claim == nil:
			continue
		case need.Claim.Status.Phase == v1.ClaimLost:
			reason.Code = CodeClaimLost
			reason.Message = fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", name, need.Claim.Spec.VolumeName)
			reason.Detail = fmt.Sprintf("claim %s has lost its volume", name)
		case need.Claim.DeletionTimestamp != nil:
			reason.Code = CodeClaimTerminating
			reason.Message = fmt.Sprintf("persistentvolumeclaim %q is being deleted", name)
			reason.Detail = fmt.Sprintf("claim %s goes once no running pod uses it", name)
		case need.NotOwnedBy != "":
			reason.Code = CodeClaimNotOwned
			reason.Message = fmt.Sprintf("PVC %s/%s was not created for pod %s/%s (pod is not owner)", namespace, name, namespace, need.NotOwnedBy)
			reason.Detail = fmt.Sprintf("claim %s has the name that an ephemeral volume needs", name)
		default:
			continue
		}
		return reason, true
	}
	if i := slices.IndexFunc(needs, func(n volumes.ResolvedMount) bool { return n.State == volumes.UnboundImmediate }); i >= 0 {
		return framework.Reason{
			Cause: cause(VolumeBinding, CodeClaimUnbound, "pod has unbound immediate PersistentVolumeClaims"),
			Claim: needs[i].ClaimName, Detail: whyUnbound(cc, &needs[i]),
		}, true
	}
	return framework.Reason{}, false
}

func whyUnbound(cc *framework.Compiler, need *volumes.ResolvedMount) string {
	claim := "claim " + need.ClaimName
	switch name, class := need.Claim.Spec.VolumeName, volume.GetPersistentVolumeClaimClass(need.Claim); {
	case name != "" && need.Volume == nil:
		return fmt.Sprintf("%s names volume %s, which does not exist", claim, name)
	case name != "":
		return fmt.Sprintf("%s names volume %s, but is not bound to it", claim, name)
	case class == "":
		return claim + " has no StorageClass, and no volume is bound to it"
	case cc.Cluster.Volumes.StorageClass(class) == nil:
		return fmt.Sprintf("%s is of StorageClass %s, which does not exist", claim, class)
	default:
		return fmt.Sprintf("%s has no volume yet, and StorageClass %s binds before a node is chosen", claim, class)
	}
}

// requireVolumes refuses the nodes that cannot use the volume of a bound claim. It
// stops at the first claim whose volume is absent, and returns its index or else -1.
//
// Upstream: pkg/scheduler/framework/plugins/volumebinding.volumeBinder.checkBoundClaims
func requireVolumes(cc *framework.Compiler) (matching nodeset.Set, absent int) {
	needs, byMount := cc.Shape.Volumes, map[int]nodeset.Set{}
	matching, absent = cc.All, -1
	for i, need := range needs {
		if need.State != volumes.Bound {
			continue
		}
		if need.Volume == nil {
			absent = i
			break
		}
		byMount[i] = nodesForVolume(cc, need.Volume)
		matching = cc.Both(matching, byMount[i])
	}
	if matching == cc.All {
		return matching, absent
	}
	cc.AllowOnly(matching, cause(VolumeBinding, CodeVolumeNodeAffinity, "node(s) didn't match PersistentVolume's node affinity"), func(n *cache.Node, reason *framework.Reason) {
		for i, need := range needs {
			if nodes, bound := byMount[i]; bound && !nodes.Has(n.ID) {
				affinity := need.Volume.NodeAffinity
				if hasMigrated(cc, n, need.Volume) {
					affinity = need.Volume.MigratedNodeAffinity
				}
				reason.Detail = nameVolumeIn(cc, i, reason) + " " + whyNotIn(cc, affinity, n)
				return
			}
		}
	})
	return matching, absent
}

func nodesForVolume(cc *framework.Compiler, v *volumes.Volume) nodeset.Set {
	nodes := nodesIn(cc, v.NodeAffinity)
	if v.Plugin == "" || v.MigratedNodeAffinity == v.NodeAffinity {
		return nodes
	}
	migrated := nodesIn(cc, v.MigratedNodeAffinity)
	return cc.NodesWhere(func(n *cache.Node) bool {
		if hasMigrated(cc, n, v) {
			return migrated.Has(n.ID)
		}
		return nodes.Has(n.ID)
	})
}

func hasMigrated(cc *framework.Compiler, n *cache.Node, v *volumes.Volume) bool {
	csi := cc.Cluster.Volumes.CSINode(n.Name)
	return v.Plugin != "" && csi != nil && slices.Contains(csi.Migrated, v.Plugin)
}
