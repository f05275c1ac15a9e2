package sim

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// statefulSet is a StatefulSet with its pods.
type statefulSet struct {
	*Cluster
	*ordinals
	object *object
	spec   *appsv1.StatefulSetSpec
}

func (c *Cluster) statefulSetOf(o *object) statefulSet {
	f := c.family(o.ref)
	if f.ordinals == nil {
		f.ordinals = newOrdinals(o, f.pods)
	}
	return statefulSet{Cluster: c, ordinals: f.ordinals, object: o, spec: &o.value.(*appsv1.StatefulSet).Spec}
}

func (c *Cluster) syncStatefulSet(o *object) {
	s := c.statefulSetOf(o)
	if s.spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		s.scaleAtOnce()
	} else if !s.scaleInOrder() {
		return
	}
	if s.spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		s.update()
	}
	if s.notServing() == 0 && s.outdated.Len() == 0 {
		c.finishRollout(o)
	} else if s.notServing() == 0 && o.rolling && !s.hasWorkLeft() {
		// A partition or OnDelete keeps old pods on purpose, and new ones below the partition are like them.
		c.put(o, o.with(func(o *object) { o.rolling = false }))
	}
}

// hasWorkLeft reports whether the controller has yet to replace any pod.
func (s statefulSet) hasWorkLeft() bool {
	highest, ok := s.outdated.Max()
	return ok && highest >= s.partition() && s.spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType
}

// notServing returns how many of the wanted pods are missing or not available.
func (s statefulSet) notServing() int { return s.vacant.Len() + s.unavailable.Len() }

// partition returns the lowest ordinal that a rolling update touches.
func (s statefulSet) partition() int {
	if update := s.spec.UpdateStrategy.RollingUpdate; update != nil {
		return s.first + int(ptr.Deref(update.Partition, 0))
	}
	return s.first
}

// scaleInOrder makes at most one move towards the right set of pods, and reports whether it has them all, available.
func (s statefulSet) scaleInOrder() bool {
	vacant, anyVacant := s.vacant.Min()
	unavailable, anyUnavailable := s.unavailable.Min()
	switch {
	case anyUnavailable && (!anyVacant || unavailable < vacant):
		s.clearAway(unavailable)
		return false
	case anyVacant:
		s.create(vacant)
		return false
	}
	last, ok := s.surplus.Max()
	if !ok {
		return true
	}
	// A surplus pod that is not available may only go if no pod below it is in the same state.
	if firstSick, _ := s.sickSurplus.Min(); s.at[last].serving() || firstSick == last {
		s.remove(last, ReasonScaleDown, "scaled down")
	}
	return false
}

func (s statefulSet) scaleAtOnce() {
	for _, ordinal := range members(s.ended) {
		s.clearAway(ordinal)
	}
	for vacant, ok := s.vacant.Min(); ok && s.create(vacant); {
		vacant, ok = s.vacant.Min()
	}
	for _, ordinal := range slices.Backward(members(s.liveSurplus)) {
		s.remove(ordinal, ReasonScaleDown, "scaled down")
	}
}

// update replaces outdated pods from the top, as many at a time as maxUnavailable allows.
func (s statefulSet) update() {
	budget := 1
	if update := s.spec.UpdateStrategy.RollingUpdate; update != nil {
		budget = max(1, scaled(update.MaxUnavailable, s.object.replicas(), false))
	}
	// Only parallel sets get here with pods that are not available, and lose nothing by replacing them.
	for highest, ok := s.sickOutdated.Max(); ok && highest >= s.partition(); highest, ok = s.sickOutdated.Max() {
		s.remove(highest, ReasonRollout, "replaced by a rollout")
	}
	for s.notServing() < budget && s.hasWorkLeft() {
		highest, _ := s.outdated.Max()
		s.remove(highest, ReasonRollout, "replaced by a rollout")
	}
}

// clearAway deletes the pod if it has ended, so that its name is free again.
func (s statefulSet) clearAway(ordinal int) {
	if p := s.at[ordinal]; p.finished() && !s.held(s.object.ref) {
		s.putPod(p, nil)
	}
}

func (s statefulSet) remove(ordinal int, reason, detail string) {
	if p := s.at[ordinal]; !p.terminating() {
		s.deletePod(p, reason, detail, nil)
	}
}

// create makes the pod of a vacant ordinal, and reports whether to go on.
func (s statefulSet) create(ordinal int) bool {
	if s.held(s.object.ref) {
		return false
	}
	value := s.podFor(ordinal)
	if s.pods[podRef(value)] != nil {
		s.holdAfterAdmission(s.object, alreadyExists(podRef(value)))
		return false
	}
	if err := s.makeSetClaims(value); err != nil {
		s.holdAfterAdmission(s.object, err)
		return false
	}
	return s.createPod(s.object, value)
}

func (s statefulSet) podFor(ordinal int) *v1.Pod {
	revision := s.object.wanted
	if ordinal < s.partition() {
		revision = s.object.settled
	}
	name := s.object.ref.Name + "-" + strconv.Itoa(ordinal)
	labels := revisionLabels(revision)
	labels[appsv1.StatefulSetPodNameLabel], labels[appsv1.PodIndexLabel] = name, strconv.Itoa(ordinal)
	pod := fromTemplate(s.object, revision.template, name, labels)
	pod.Spec.Hostname, pod.Spec.Subdomain = name, s.spec.ServiceName

	var claims []v1.Volume
	for i := range s.spec.VolumeClaimTemplates {
		volume := s.spec.VolumeClaimTemplates[i].Name
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == volume })
		claims = append(claims, v1.Volume{Name: volume, VolumeSource: v1.VolumeSource{
			PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: volume + "-" + name},
		}})
	}
	pod.Spec.Volumes = append(claims, pod.Spec.Volumes...)
	return pod
}

// freeOrdinalAfter returns the next ordinal that has no pod, whether or not the set wants so many.
func (s statefulSet) freeOrdinalAfter(ordinal int) int {
	next := max(ordinal+1, s.first)
	for s.at[next] != nil {
		next++
	}
	return next
}
