package sim

import (
	"cmp"
	"hash/fnv"
	"maps"
	"math"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"
)

// seconds converts a number of seconds, however large.
func seconds(n int64) time.Duration {
	return time.Duration(min(n, int64(math.MaxInt64/time.Second))) * time.Second
}

// fromTemplate returns a pod of the owner that the API server has yet to admit.
func fromTemplate(owner *object, template *v1.PodTemplateSpec, name string, labels map[string]string) *v1.Pod {
	template = template.DeepCopy()
	pod := &v1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kindPod},
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			Namespace:       owner.ref.Namespace,
			Labels:          template.Labels,
			Annotations:     template.Annotations,
			OwnerReferences: ownedBy(owner),
		},
		Spec: template.Spec,
	}
	if name == "" {
		pod.GenerateName = owner.ref.Name + "-"
	}
	if pod.Labels == nil {
		pod.Labels = map[string]string{}
	}
	maps.Copy(pod.Labels, labels)
	return pod
}

// christen gives a new object its UID, its creation time and, if it has only a generateName, a name that looks random and is not.
func (c *Cluster) christen(obj apiObject) {
	const longestStem, suffixLength = 58, 5
	c.serial++
	obj.SetUID(types.UID("berth-" + strconv.Itoa(c.serial)))
	obj.SetCreationTimestamp(metav1.NewTime(c.clock.Now()))
	if obj.GetName() != "" {
		return
	}
	stem := obj.GetGenerateName()
	stem = stem[:min(len(stem), longestStem)]
	hash := fnv.New64a()
	hash.Write([]byte(obj.GetUID()))
	for {
		hash.Write([]byte(stem))
		hash.Write([]byte{0})
		obj.SetName(stem + rand.SafeEncodeString(string(asciiOf(hash.Sum64(), suffixLength))))
		if _, ref, _ := identify(obj); c.find(ref) == nil {
			return
		}
	}
}

// asciiOf returns n characters that take seven bits of the number each.
func asciiOf(number uint64, n int) []byte {
	characters := make([]byte, n)
	for i := range characters {
		characters[i] = byte(number >> (64 - 7*(i+1)) & 0x7f)
	}
	return characters
}

// admitNew makes a new object what the API server would store.
func (c *Cluster) admitNew(obj apiObject) error {
	c.christen(obj)
	return c.api.Create(obj, c.clock.Now())
}

// newPod returns the record of a pod that was just admitted or loaded.
func (c *Cluster) newPod(value *v1.Pod, source string) *pod {
	p := &pod{Pod: value, serial: c.serial, source: source, changed: true}
	c.placeInFamily(p)
	return p
}

// placeInFamily sets what follows from the owner references of a pod that is not stored yet.
func (c *Cluster) placeInFamily(p *pod) {
	p.owner = ownerOf(p.Pod)
	p.workload = cmp.Or(p.owner, p.ref())
	owner := c.get(p.owner)
	p.foreign = p.owner != Ref{} && (owner == nil || !makesPods(p.owner.Kind))
	if owner != nil && p.owner.Kind == kindReplicaSet {
		p.workload = workloadOf(owner)
	}
}

func makesPods(kind string) bool {
	return kind == kindReplicaSet || kind == kindReplication || kind == kindStatefulSet || kind == kindDaemonSet || kind == kindJob
}

// workloadOf returns the Deployment of a ReplicaSet that has one, and otherwise the object itself.
func workloadOf(o *object) Ref {
	if owner := ownerOf(o.value); o.ref.Kind == kindReplicaSet && owner.Kind == kindDeployment {
		return owner
	}
	return o.ref
}

// addPod stores a pod that was just admitted. It reports false if the kubelet rejected it, or if it was one too many.
func (c *Cluster) addPod(value *v1.Pod, source string) bool {
	p := c.newPod(value, source)
	c.checkPodLimits()
	c.makeDeviceClaims(p)
	c.makeEphemeralClaims(value)
	if p.bound() {
		return c.handToKubelet(nil, p, true) && c.err == nil
	}
	c.putPod(nil, p)
	return c.err == nil
}

// createPod makes a controller's pod. It reports false if the controller should make no more for now.
func (c *Cluster) createPod(owner *object, value *v1.Pod) bool {
	if err := c.admitNew(value); err != nil {
		c.holdAfterAdmission(owner, err)
		return false
	}
	return c.addPod(value, "")
}

// whenUp calls f after a while with what has become of the pod, if it is still active and its kubelet answers.
func (c *Cluster) whenUp(p *pod, after time.Duration, f func(*pod)) {
	c.clock.After(after, func() {
		if now := c.current(p); now != nil && now.active() && !c.silent(now.node()) {
			f(now)
		}
	})
}

// setDisrupted marks a pod that came from edit as ending through no fault of its own.
func (p *pod) setDisrupted(reason string) {
	p.setCondition(v1.PodCondition{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: reason})
}

// evict deletes a pod for one of the reasons of an [Evicted] event. grace, unless nil, replaces the pod's own.
func (c *Cluster) evict(p *pod, reason, detail string, grace *int64) {
	doomed := p.edit()
	if p.active() {
		c.record(Evicted, p, reason, detail)
		doomed.setDisrupted(disruptionReason(reason))
	}
	c.terminate(p, doomed, grace)
}

func disruptionReason(evictionReason string) string {
	switch evictionReason {
	case ReasonPreempted:
		return v1.PodReasonPreemptionByScheduler
	case ReasonTaint:
		return "DeletionByTaintManager"
	case ReasonDrain, ReasonRebalance:
		return "EvictionByEvictionAPI"
	}
	return "DeletionByPodGC"
}

// deletePod deletes a pod for one of the reasons of a [Deleted] event.
func (c *Cluster) deletePod(p *pod, reason, detail string, grace *int64) {
	if p.active() {
		c.record(Deleted, p, reason, detail)
	}
	c.terminate(p, p.edit(), grace)
}

// terminate starts the grace period of a pod, or removes it if it gets none. doomed is p.edit().
func (c *Cluster) terminate(p, doomed *pod, grace *int64) {
	period := ptr.Deref(grace, ptr.Deref(p.Spec.TerminationGracePeriodSeconds, v1.DefaultTerminationGracePeriodSeconds))
	if !p.bound() || p.finished() || c.outOfService(p.node()) {
		period = 0
	}
	deadline := c.clock.Now().Add(seconds(max(period, 0)))
	if !p.terminating() || deadline.Before(p.DeletionTimestamp.Time) {
		doomed.DeletionTimestamp, doomed.DeletionGracePeriodSeconds = &metav1.Time{Time: deadline}, &period
		c.putPod(p, doomed)
	} else {
		doomed = p
	}
	if period <= 0 {
		c.putPod(doomed, nil)
	} else if doomed != p {
		c.awaitTermination(doomed)
	}
}

// awaitTermination removes a terminating pod at the end of its grace period, if its kubelet then answers.
func (c *Cluster) awaitTermination(p *pod) {
	// A snapshot does not say when it was made, so the timestamp alone could be days away.
	period := seconds(ptr.Deref(p.DeletionGracePeriodSeconds, v1.DefaultTerminationGracePeriodSeconds))
	// Pods that are deleted together really stop one by one, and a Pending pod takes the first room that it gets.
	early := time.Duration(c.pick(1000)) * time.Millisecond
	c.clock.After(min(period, p.DeletionTimestamp.Sub(c.clock.Now()))-early, func() {
		now := c.current(p)
		if now != nil && (!now.bound() || c.node(now.node()) == nil || !c.silent(now.node())) {
			c.putPod(now, nil)
		}
	})
}
