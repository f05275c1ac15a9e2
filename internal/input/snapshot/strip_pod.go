package snapshot

import v1 "k8s.io/api/core/v1"

func trimTemplate(template *v1.PodTemplateSpec) {
	trimMeta(&template.ObjectMeta)
	trimPodSpec(&template.Spec)
}

func trimPodSpec(spec *v1.PodSpec) {
	*spec = v1.PodSpec{
		Containers:     keep(spec.Containers, keptContainer),
		InitContainers: keep(spec.InitContainers, keptContainer),
		Volumes:        keep(spec.Volumes, keptVolume),

		NodeName:                  spec.NodeName,
		SchedulerName:             spec.SchedulerName,
		NodeSelector:              spec.NodeSelector,
		Affinity:                  spec.Affinity,
		Tolerations:               spec.Tolerations,
		TopologySpreadConstraints: spec.TopologySpreadConstraints,
		SchedulingGates:           spec.SchedulingGates,
		SchedulingGroup:           spec.SchedulingGroup,

		Priority:          spec.Priority,
		PriorityClassName: spec.PriorityClassName,
		PreemptionPolicy:  spec.PreemptionPolicy,

		Resources:        spec.Resources,
		ResourceClaims:   spec.ResourceClaims,
		Overhead:         spec.Overhead,
		RuntimeClassName: spec.RuntimeClassName,
		HostNetwork:      spec.HostNetwork,
		HostUsers:        spec.HostUsers,
		OS:               spec.OS,

		SecurityContext:          keptPodSecurity(spec.SecurityContext),
		HostPID:                  spec.HostPID,
		HostIPC:                  spec.HostIPC,
		ServiceAccountName:       spec.ServiceAccountName,
		DeprecatedServiceAccount: spec.DeprecatedServiceAccount, // it outlives a file that drops the other

		RestartPolicy:                 spec.RestartPolicy,
		TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds,
		ActiveDeadlineSeconds:         spec.ActiveDeadlineSeconds,
	}
}

func keptContainer(c v1.Container) (v1.Container, bool) {
	return v1.Container{
		Name:               c.Name,
		Image:              c.Image,
		Ports:              c.Ports,
		Resources:          c.Resources,
		RestartPolicy:      c.RestartPolicy,
		RestartPolicyRules: c.RestartPolicyRules,
		SecurityContext:    keptSecurity(c.SecurityContext),
		LivenessProbe:      keptProbe(c.LivenessProbe),
		ReadinessProbe:     keptProbe(c.ReadinessProbe),
		StartupProbe:       keptProbe(c.StartupProbe),
		Lifecycle:          keptLifecycle(c.Lifecycle),
		// Bind mount options need a node that declares the feature.
		VolumeMounts: keep(c.VolumeMounts, func(m v1.VolumeMount) (v1.VolumeMount, bool) {
			return v1.VolumeMount{Name: m.Name, MountPath: m.MountPath, BindMountOptions: m.BindMountOptions}, len(m.BindMountOptions) > 0
		}),
	}, true
}

// keptVolume keeps the volumes that bear on where a pod can run, or on whether it is
// admitted or can be evicted. One with no source at all is an emptyDir not yet defaulted.
func keptVolume(v v1.Volume) (v1.Volume, bool) {
	source := v1.VolumeSource{
		EmptyDir:              v.EmptyDir,
		Image:                 v.Image,
		PersistentVolumeClaim: v.PersistentVolumeClaim,
		Ephemeral:             v.Ephemeral,

		AWSElasticBlockStore: v.AWSElasticBlockStore,
		AzureDisk:            v.AzureDisk,
		AzureFile:            v.AzureFile,
		Cinder:               v.Cinder,
		GCEPersistentDisk:    v.GCEPersistentDisk,
		ISCSI:                v.ISCSI,
		PortworxVolume:       v.PortworxVolume,
		RBD:                  v.RBD,
		VsphereVolume:        v.VsphereVolume,
	}
	if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
		trimMeta(&v.Ephemeral.VolumeClaimTemplate.ObjectMeta)
	}
	none := v1.VolumeSource{}
	if source == none {
		source = volumeTypeOnly(&v.VolumeSource)
	}
	return v1.Volume{Name: v.Name, VolumeSource: source}, source != none || v.VolumeSource == none
}

func trimPodStatus(status *v1.PodStatus) {
	*status = v1.PodStatus{
		Phase:             status.Phase,
		Reason:            status.Reason,
		Message:           status.Message,
		StartTime:         status.StartTime,
		QOSClass:          status.QOSClass,
		NominatedNodeName: status.NominatedNodeName,
		Conditions:        keep(status.Conditions, keptCondition),

		Resources:                            status.Resources,
		AllocatedResources:                   status.AllocatedResources,
		ResourceClaimStatuses:                status.ResourceClaimStatuses,
		NodeAllocatableResourceClaimStatuses: status.NodeAllocatableResourceClaimStatuses,
		ContainerStatuses:                    keep(status.ContainerStatuses, keptContainerStatus),
		InitContainerStatuses:                keep(status.InitContainerStatuses, keptContainerStatus),
		EphemeralContainerStatuses:           keep(status.EphemeralContainerStatuses, keptContainerStatus),
	}
}

func keptCondition(c v1.PodCondition) (v1.PodCondition, bool) {
	kept := v1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, LastTransitionTime: c.LastTransitionTime}
	if c.Type == v1.PodScheduled {
		kept.Message, kept.ObservedGeneration = c.Message, c.ObservedGeneration
	}
	return kept, !Routine(c)
}

// Routine reports whether a condition is one that every healthy pod has on its way to Ready. A snapshot leaves those out.
func Routine(c v1.PodCondition) bool {
	onTheWay := c.Type == v1.PodReadyToStartContainers || c.Type == v1.PodInitialized || c.Type == v1.ContainersReady
	return onTheWay && c.Status == v1.ConditionTrue && c.Reason == ""
}

func keptContainerStatus(s v1.ContainerStatus) (v1.ContainerStatus, bool) {
	return v1.ContainerStatus{
		Name:               s.Name,
		Ready:              s.Ready,
		RestartCount:       s.RestartCount,
		State:              keptState(s.State),
		Resources:          s.Resources,
		AllocatedResources: s.AllocatedResources,
	}, true
}

// keptState keeps why a container does not run, in one word. The messages quote the container's output.
func keptState(state v1.ContainerState) (kept v1.ContainerState) {
	if waiting := state.Waiting; waiting != nil {
		kept.Waiting = &v1.ContainerStateWaiting{Reason: waiting.Reason}
	}
	if ended := state.Terminated; ended != nil {
		kept.Terminated = &v1.ContainerStateTerminated{Reason: ended.Reason, ExitCode: ended.ExitCode}
	}
	return kept
}
