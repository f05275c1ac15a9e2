package rules

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/cluster"
)

// Unmodelled names what a pod needs that kube-scheduler has a rule for and berth has not.
func Unmodelled(c *cluster.Cluster, pod *v1.Pod) []string {
	var needs []string
	for i := range pod.Spec.Volumes {
		if need := unmodelledVolume(&pod.Spec.Volumes[i]); need != "" {
			needs = append(needs, need)
		}
	}
	if c.Devices.Overlooked() {
		needs = append(needs, overlookedDevices(c, pod)...)
	}
	if pod.Spec.SchedulingGroup != nil {
		needs = append(needs, "scheduling group")
	}
	return needs
}

func unmodelledVolume(v *v1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return fmt.Sprintf("volume claim %q", v.PersistentVolumeClaim.ClaimName)
	case v.Ephemeral != nil:
		return fmt.Sprintf("ephemeral volume %q", v.Name)
	// These count against a node's limit of attached disks, or cannot be shared between pods.
	case v.AWSElasticBlockStore != nil, v.AzureDisk != nil, v.AzureFile != nil, v.Cinder != nil, v.GCEPersistentDisk != nil,
		v.ISCSI != nil, v.PortworxVolume != nil, v.RBD != nil, v.VsphereVolume != nil:
		return fmt.Sprintf("disk %q", v.Name)
	}
	return ""
}

func overlookedDevices(c *cluster.Cluster, pod *v1.Pod) (needs []string) {
	for _, claim := range pod.Spec.ResourceClaims {
		needs = append(needs, fmt.Sprintf("device claim %q", claim.Name))
	}
	if c.Devices.HasClasses() {
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		for _, name := range slices.Sorted(maps.Keys(requests)) {
			if amount := requests[name]; !amount.IsZero() && c.Devices.Backer(name) != nil {
				needs = append(needs, fmt.Sprintf("resource %q from a DeviceClass", name))
			}
		}
	}
	return needs
}
