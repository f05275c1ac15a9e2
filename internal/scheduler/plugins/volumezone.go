package plugins

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
	"github.com/berth-sched/berth/internal/scheduler/volumes"
)

// volumeZone holds a pod to the zones and regions that the labels of its volumes
// name. It leaves alone ephemeral volumes, and nodes that have no such label.
//
// Upstream: pkg/scheduler/framework/plugins/volumezone.VolumeZone.Filter
func volumeZone(cc *framework.Compiler) {
	type zoned struct {
		mount int
		volumes.ZoneLabel
		nodes nodeset.Set
	}
	var all []zoned
	for i := range cc.Shape.Volumes {
		need := &cc.Shape.Volumes[i]
		if need.ClaimName == "" || need.Ephemeral || need.State == volumes.DelayedBinding {
			continue
		}
		if need.Volume == nil {
			reason := lacksVolume(cc, need)
			if cc.RunsPreFilter(VolumeZone) {
				cc.FailPreFilter(reason)
			} else {
				refuseAll(cc, reason)
			}
			return
		}
		for _, zoning := range need.Volume.Zones {
			all = append(all, zoned{i, zoning, cc.Derive(func(nodes nodeset.Set) { addNodesInZones(cc.Cluster, zoning, nodes) })})
		}
	}
	if len(all) == 0 {
		return
	}
	unlabelled := cc.Derive(func(nodes nodeset.Set) {
		nodes.Union(cc.All)
		for _, key := range volumes.ZoneKeys() {
			cc.Cluster.NodesWithKey(key).RemoveFrom(nodes)
		}
	})
	allowed := cc.Derive(func(nodes nodeset.Set) {
		nodes.Union(cc.All)
		for _, z := range all {
			nodes.Intersect(z.nodes)
		}
		nodes.Union(unlabelled)
	})
	cc.AllowOnly(allowed, cause(VolumeZone, CodeVolumeZoneConflict, "node(s) had no available volume zone"), func(n *cache.Node, reason *framework.Reason) {
		z := all[slices.IndexFunc(all, func(z zoned) bool { return !z.nodes.Has(n.ID) })]
		key := z.Key
		if _, has := n.Object.Labels[key]; !has {
			key = stableLabel(key)
		}
		reason.Detail = fmt.Sprintf("%s has %s=%s, %s", nameVolumeIn(cc, z.mount, reason), z.Key, strings.Join(z.Values, " or "), labelOf(n, key))
	})
}

// lacksVolume says why a claim that does not wait for its pod has no volume.
//
// Upstream: pkg/scheduler/framework/plugins/volumezone.VolumeZone.getPVbyPod
func lacksVolume(cc *framework.Compiler, need *volumes.ResolvedMount) framework.Reason {
	if need.Claim == nil {
		return missingClaim(VolumeZone, need.ClaimName, cc.Shape.Namespace)
	}
	cc.DependOn(cc.Cluster.Volumes.ConfigGeneration())
	reason := framework.Reason{Cause: framework.Cause{Rule: VolumeZone, Code: CodeClaimUnbound}, Claim: need.ClaimName, Detail: whyUnbound(cc, need)}
	switch name, class := need.Claim.Spec.VolumeName, volume.GetPersistentVolumeClaimClass(need.Claim); {
	case name != "":
		reason.Code, reason.Message = CodeVolumeNotFound, fmt.Sprintf("persistentvolume %q not found", name)
	case class == "":
		reason.Message = "PersistentVolumeClaim had no pv name and storageClass name"
	case cc.Cluster.Volumes.StorageClass(class) == nil:
		reason.Message = fmt.Sprintf("storageclass.storage.k8s.io %q not found", class)
	default:
		reason.Message = "PersistentVolume had no name"
	}
	return reason
}

// addNodesInZones matches a volume's label. A node that lacks a beta label may have the stable one instead.
func addNodesInZones(c *cache.Cache, z volumes.ZoneLabel, nodes nodeset.Set) {
	if key := stableLabel(z.Key); key != z.Key {
		for _, value := range z.Values {
			c.NodesWithLabel(key, value).AddTo(nodes)
		}
		c.NodesWithKey(z.Key).RemoveFrom(nodes)
	}
	for _, value := range z.Values {
		c.NodesWithLabel(z.Key, value).AddTo(nodes)
	}
}

func stableLabel(key string) string {
	switch key {
	case v1.LabelFailureDomainBetaZone:
		return v1.LabelTopologyZone
	case v1.LabelFailureDomainBetaRegion:
		return v1.LabelTopologyRegion
	}
	return key
}
