package plugins

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
	"github.com/berth-sched/berth/internal/scheduler/units"
	"github.com/berth-sched/berth/internal/scheduler/volumes"
)

// An unboundClaim is a WaitForFirstConsumer claim without a volume, with what each node could give it.
type unboundClaim struct {
	*volumes.ResolvedMount
	mount int
	size  int64
	class *volumes.StorageClass

	// volumes holds depth entries for each node: the best volumes that it can use, then nils. It is nil if none suits.
	volumes []*volumes.Volume
	depth   int

	allowed nodeset.Set    // by the class's topologies
	room    []nodeCapacity // by node; nil if the driver reports no capacity
}

type nodeCapacity struct {
	enough  bool
	size    int64 // of the first capacity that is enough
	largest int64 // the largest volume that any capacity allows
}

// newUnboundClaim returns nil if the class is gone, and with it every pod of the shape.
func newUnboundClaim(cc *framework.Compiler, mount int) *unboundClaim {
	need := &cc.Shape.Volumes[mount]
	class := cc.Cluster.Volumes.StorageClass(volume.GetPersistentVolumeClaimClass(need.Claim))
	if class == nil {
		return nil
	}
	cc.DependOn(&class.Generation)
	u := &unboundClaim{ResolvedMount: need, mount: mount, size: volumes.ClaimSize(need.Claim), class: class, allowed: nodesIn(cc, class.AllowedTopologies)}
	if _, sized := need.Claim.Spec.Resources.Requests[v1.ResourceStorage]; sized && cc.Cluster.Volumes.Driver(class.Object.Provisioner).ReportsCapacity {
		u.findCapacities(cc)
	}
	return u
}

// Upstream: pkg/scheduler/framework/plugins/volumebinding.volumeBinder.hasEnoughCapacity
func (u *unboundClaim) findCapacities(cc *framework.Compiler) {
	u.room = make([]nodeCapacity, cc.Cluster.IDLimit())
	for _, capacity := range u.class.Capacities() {
		limit := cmp.Or(capacity.Object.MaximumVolumeSize, capacity.Object.Capacity)
		if limit == nil {
			continue
		}
		largest, size := units.Bytes(*limit), int64(0)
		if total := capacity.Object.Capacity; total != nil {
			size = units.Bytes(*total)
		}
		for _, id := range listNodesIn(cc, capacity.NodeTopology) {
			room := &u.room[id]
			room.largest = max(room.largest, largest)
			if !room.enough && largest >= u.size {
				room.enough, room.size = true, size
			}
		}
	}
}

// listVolumes finds the best volumes on each node: enough for one to be left when each earlier claim has taken one.
//
// A volume that is set aside for the claim is its only choice. But upstream takes a claim that
// is mounted twice for two claims. The second then needs another volume, on a node that can use the first's.
//
// Upstream: k8s.io/component-helpers/storage/volume.FindMatchingVolume
func (u *unboundClaim) listVolumes(cc *framework.Compiler, earlier []*unboundClaim) {
	depth, candidates, within := len(earlier)+1, []*volumes.Volume{u.Volume}, cc.All
	if u.Volume == nil {
		candidates = u.freeVolumes()
	} else if slices.ContainsFunc(earlier, func(other *unboundClaim) bool { return other.Volume == u.Volume }) {
		candidates, within = u.freeVolumes(), nodesIn(cc, u.Volume.NodeAffinity)
	}
	byAffinity := map[*volumes.NodeAffinity][]*volumes.Volume{}
	for _, v := range candidates {
		if byAffinity[v.NodeAffinity] == nil {
			byAffinity[v.NodeAffinity] = make([]*volumes.Volume, depth)
		}
		shortlist(byAffinity[v.NodeAffinity], v)
	}
	if len(byAffinity) == 0 {
		return
	}
	u.volumes, u.depth = make([]*volumes.Volume, depth*cc.Cluster.IDLimit()), depth
	for affinity, best := range byAffinity {
		for _, id := range listNodesIn(cc, affinity) {
			for _, v := range best {
				if within.Has(id) {
					shortlist(u.volumesOn(id), v)
				}
			}
		}
	}
}

func (u *unboundClaim) freeVolumes() []*volumes.Volume {
	selector := labels.Everything()
	if u.Claim.Spec.Selector != nil {
		parsed, err := metav1.LabelSelectorAsSelector(u.Claim.Spec.Selector)
		if err != nil {
			return nil // the API refuses such a claim
		}
		selector = parsed
	}
	return slices.DeleteFunc(slices.Clone(u.class.AvailableVolumes()), func(v *volumes.Volume) bool {
		return !v.Satisfies(u.Claim) || !selector.Matches(labels.Set(v.Object.Labels)) || !volume.CheckAccessModes(u.Claim, v.Object)
	})
}

// shortlist puts a volume in its place in a list of fixed length, by size and then name. The last drops out.
func shortlist(best []*volumes.Volume, v *volumes.Volume) {
	for i, other := range best {
		if v != nil && (other == nil || v.Size < other.Size || v.Size == other.Size && v.Object.Name < other.Object.Name) {
			best[i], v = v, other
		}
	}
}

func (u *unboundClaim) volumesOn(id nodeset.ID) []*volumes.Volume {
	return u.volumes[int(id)*u.depth:][:u.depth]
}

func (u *unboundClaim) provisions() bool {
	provisioner := u.class.Object.Provisioner
	return provisioner != "" && provisioner != volume.NotSupportedProvisioner
}

// provisionFailure says why no volume can be provisioned for a node.
//
// Upstream: pkg/scheduler/framework/plugins/volumebinding.volumeBinder.checkVolumeProvisions
func (u *unboundClaim) provisionFailure(id nodeset.ID) bindFailure {
	switch {
	case !u.provisions():
		return noProvisioner
	case !u.allowed.Has(id):
		return outsideTopologies
	case u.room != nil && !u.room[id].enough:
		return notEnoughCapacity
	}
	return bindable
}

func (u *unboundClaim) dependsOnNode() bool {
	return u.Selected || u.volumes != nil || !u.provisions() || u.class.AllowedTopologies != nil || u.room != nil
}
