package plugins

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
	"github.com/berth-sched/berth/internal/scheduler/volumes"
)

// volumeRestrictions keeps two pods from writing to one inline disk on a node,
// and from having one ReadWriteOncePod claim anywhere.
//
// Upstream: pkg/scheduler/framework/plugins/volumerestrictions.VolumeRestrictions.Filter
func volumeRestrictions(cc *framework.Compiler) {
	needs := cc.Shape.Volumes
	if i := slices.IndexFunc(needs, func(n volumes.ResolvedMount) bool { return n.State == volumes.ClaimMissing && !n.Ephemeral }); i >= 0 {
		cc.FailPreFilter(missingClaim(VolumeRestrictions, needs[i].ClaimName, cc.Shape.Namespace))
	}
	if !volumes.ComparesClaimNames(needs) {
		cc.SkipFiltersWhile(VolumeRestrictions, func() bool { return true })
		return
	}
	disks, claims := &diskFilter{cluster: cc.Cluster}, &readWriteOncePodFilter{cluster: cc.Cluster, namespace: cc.Shape.Namespace}
	for _, need := range needs {
		switch {
		case need.Inline != nil:
			disks.wanted = append(disks.wanted, need.Inline)
		case need.ReadWriteOncePod && !slices.Contains(claims.wanted, need.ClaimName):
			claims.wanted = append(claims.wanted, need.ClaimName)
			if need.InUse {
				claims.taken++
			}
		}
	}
	filter := framework.Filter{Scope: framework.Local, Resolvable: true, MayFail: func(set nodeset.Set) { set.Union(cc.All) }}
	if len(disks.wanted) > 0 {
		filter.Cause, filter.Predicate = cause(VolumeRestrictions, CodeDiskConflict, "node(s) had no available disk"), disks
		cc.AddFilter(filter)
	}
	if len(claims.wanted) > 0 {
		filter.Cause = cause(VolumeRestrictions, CodeClaimInUse,
			"node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod")
		filter.Predicate = claims
		cc.AddFilter(filter)
	}
}

func missingClaim(rule, name, namespace string) framework.Reason {
	return framework.Reason{
		Cause:  cause(rule, CodeClaimNotFound, fmt.Sprintf("persistentvolumeclaim %q not found", name)),
		Detail: fmt.Sprintf("namespace %s has no claim %s", namespace, name), Claim: name,
	}
}

type diskFilter struct {
	cluster *cache.Cache
	wanted  []*v1.Volume
	delta   int32 // conflicting pods that AddPod has added
}

func (f *diskFilter) Filter(nodes []nodeset.ID, refused []bool) {
	for i, id := range nodes {
		conflicts := f.delta
		for _, p := range f.cluster.Node(id).UnsortedPods() {
			if f.conflict(p) != "" {
				conflicts++
			}
		}
		refused[i] = refused[i] || conflicts > 0
	}
}

func (f *diskFilter) Explain(id nodeset.ID, reason *framework.Reason) {
	for _, p := range podsOnNode(f.cluster.Node(id)) {
		if disk := f.conflict(p); disk != "" {
			reason.Detail = fmt.Sprintf("%s is in use by %s", disk, describePod(p))
			return
		}
	}
}

func (f *diskFilter) AddPod(pod *cache.Pod, _ nodeset.ID, sign int32) {
	if f.conflict(pod) != "" {
		f.delta += sign
	}
}

func (f *diskFilter) Reset() { f.delta = 0 }

// conflict names a wanted disk that cannot be shared with a pod, or returns "".
func (f *diskFilter) conflict(p *cache.Pod) string {
	for _, m := range p.Mounts() {
		for _, wanted := range f.wanted {
			if m.Inline == nil {
				break
			}
			if disk, writable := sameDisk(wanted, m.Inline); disk != "" && writable {
				return disk
			}
		}
	}
	return ""
}

// sameDisk names the disk of two volumes if it is the same, and says whether either may write to it.
//
// Upstream: pkg/scheduler/framework/plugins/volumerestrictions.isVolumeConflict
func sameDisk(a, b *v1.Volume) (name string, writable bool) {
	if a, b := a.GCEPersistentDisk, b.GCEPersistentDisk; a != nil && b != nil && a.PDName == b.PDName {
		return "GCE disk " + a.PDName, !a.ReadOnly || !b.ReadOnly
	}
	if a, b := a.AWSElasticBlockStore, b.AWSElasticBlockStore; a != nil && b != nil && a.VolumeID == b.VolumeID {
		return "EBS volume " + a.VolumeID, true // it cannot be shared even for reading
	}
	if a, b := a.ISCSI, b.ISCSI; a != nil && b != nil && a.IQN == b.IQN {
		return "iSCSI target " + a.IQN, !a.ReadOnly || !b.ReadOnly
	}
	if a, b := a.RBD, b.RBD; a != nil && b != nil && a.RBDPool == b.RBDPool && a.RBDImage == b.RBDImage &&
		slices.ContainsFunc(a.CephMonitors, func(monitor string) bool { return slices.Contains(b.CephMonitors, monitor) }) {
		return "RBD image " + a.RBDPool + "/" + a.RBDImage, !a.ReadOnly || !b.ReadOnly
	}
	return "", false
}

// readWriteOncePodFilter refuses every node while a claim is taken. That is a part of
// the shape, so only AddPod can change the answer there.
//
// Upstream: pkg/scheduler/framework/plugins/volumerestrictions.satisfyReadWriteOncePod
type readWriteOncePodFilter struct {
	cluster      *cache.Cache
	namespace    string
	wanted       []string
	taken, delta int32
}

func (f *readWriteOncePodFilter) Filter(nodes []nodeset.ID, refused []bool) {
	for i := range nodes {
		refused[i] = refused[i] || f.taken+f.delta > 0
	}
}

func (f *readWriteOncePodFilter) Explain(_ nodeset.ID, reason *framework.Reason) {
	reason.Detail = "a pod that is nominated to the node has a claim of the same name"
	for _, name := range f.wanted {
		if p := f.cluster.Volumes.Claim(f.namespace, name).FirstUser(); p != nil {
			reason.Claim, reason.Detail = name, fmt.Sprintf("claim %s is in use by %s on %s", name, p.Name(), p.NodeName())
			return
		}
	}
}

// RefusesAssigned looks for another user of a claim. Removing the pod would free the claim, however many have it.
func (f *readWriteOncePodFilter) RefusesAssigned(pod *cache.Pod) bool {
	return slices.ContainsFunc(f.wanted, func(name string) bool {
		return slices.ContainsFunc(f.cluster.Volumes.Claim(f.namespace, name).AssignedPods(), func(user *volumes.Pod) bool {
			return user.Object.Name != pod.Object.Name
		})
	})
}

// AddPod goes by names alone, like upstream, and so also counts the claims of other namespaces.
func (f *readWriteOncePodFilter) AddPod(pod *cache.Pod, _ nodeset.ID, sign int32) {
	for _, m := range pod.Mounts() {
		if m.Claim != nil && !m.Ephemeral && slices.Contains(f.wanted, m.Claim.Name.Name) {
			f.delta += sign
		}
	}
}

func (f *readWriteOncePodFilter) Reset() { f.delta = 0 }
