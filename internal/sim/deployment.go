package sim

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The annotations in which a Deployment keeps notes on its ReplicaSets.
const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	// desiredAnnotation and ceilingAnnotation are its replicas, without and with surge, when it last sized the set.
	desiredAnnotation = "deployment.kubernetes.io/desired-replicas"
	ceilingAnnotation = "deployment.kubernetes.io/max-replicas"
)

// rollout is a Deployment with its ReplicaSets, at one moment.
type rollout struct {
	*Cluster
	deployment *object
	// newSet has the wanted template, and is nil until it is made. oldSets are the others, oldest first.
	newSet  *object
	oldSets []*object

	desired, maxSurge, maxUnavailable int
	paused, recreate                  bool
}

func (c *Cluster) rolloutOf(o *object) *rollout {
	spec := &o.value.(*appsv1.Deployment).Spec
	r := &rollout{
		Cluster:    c,
		deployment: o,
		desired:    o.replicas(),
		paused:     spec.Paused,
		recreate:   spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType,
	}
	if limits := spec.Strategy.RollingUpdate; limits != nil && !r.recreate {
		r.maxSurge, r.maxUnavailable = rollingLimits(limits.MaxSurge, limits.MaxUnavailable, r.desired, false)
	}
	for _, set := range c.replicaSetsOf(o.ref) {
		if r.newSet == nil && hashOfSet(set) == o.wanted.hash {
			r.newSet = set
		} else {
			r.oldSets = append(r.oldSets, set)
		}
	}
	return r
}

// rollingLimits resolves the percentages of a rolling update. One of the two is always above zero.
func rollingLimits(surge, unavailable *intstr.IntOrString, desired int, roundUnavailableUp bool) (maxSurge, maxUnavailable int) {
	maxSurge, maxUnavailable = scaled(surge, desired, true), scaled(unavailable, desired, roundUnavailableUp)
	if maxSurge == 0 && maxUnavailable == 0 {
		maxUnavailable = 1
	}
	return maxSurge, maxUnavailable
}

// scaled resolves a number or a percentage of total. A missing or invalid one is 0.
func scaled(value *intstr.IntOrString, total int, roundUp bool) int {
	n, err := intstr.GetScaledValueFromIntOrPercent(value, total, roundUp)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

// syncDeployment makes the Deployment's next move. The change brings it back for the one after.
func (c *Cluster) syncDeployment(o *object) {
	switch r := c.rolloutOf(o); {
	case r.paused || r.rescaled():
		r.rescale()
	case r.complete():
		c.finishRollout(o)
	case r.recreate:
		r.stopThenStart()
	case !r.growNewSet():
		r.shrinkOldSets()
	}
}

// sized returns the ReplicaSets that ask for any pods, oldest first.
func (r *rollout) sized() []*object {
	return slices.DeleteFunc(append(slices.Clone(r.oldSets), r.newSet), func(set *object) bool {
		return set == nil || set.replicas() == 0
	})
}

// asked returns how many pods the ReplicaSets ask for together.
func asked(sets []*object) (total int) {
	for _, set := range sets {
		total += set.replicas()
	}
	return total
}

// available returns how many pods of a set are available, not counting any that it is about to delete.
func (r *rollout) available(set *object) int {
	return min(r.family(set.ref).serving, set.replicas())
}

// saturated reports whether the new ReplicaSet has all the pods that the Deployment wants, available.
func (r *rollout) saturated() bool {
	return r.newSet != nil && r.newSet.replicas() == r.desired && r.available(r.newSet) == r.desired
}

func (r *rollout) complete() bool { return r.saturated() && asked(r.oldSets) == 0 }

// stopThenStart is the Recreate strategy.
func (r *rollout) stopThenStart() {
	lingering := 0
	for _, set := range r.oldSets {
		r.resize(set, 0)
		lingering += r.family(set.ref).active + r.family(set.ref).terminating
	}
	switch {
	case lingering > 0:
	case r.newSet == nil:
		r.createNewSet(r.desired)
	default:
		r.resize(r.newSet, r.desired)
	}
}

// growNewSet uses what room the surge leaves, and reports whether that is all for now.
func (r *rollout) growNewSet() bool {
	room := max(0, r.desired+r.maxSurge-asked(r.sized()))
	if r.newSet == nil {
		r.createNewSet(min(room, r.desired))
		return true
	}
	return r.resize(r.newSet, min(r.newSet.replicas()+room, r.desired))
}

// shrinkOldSets gives up old pods as far as maxUnavailable allows: first those that are not available anyway.
func (r *rollout) shrinkOldSets() {
	mustStay := max(0, r.desired-r.maxUnavailable)
	// New pods that are not available yet may never be, so they are no reason to give up old ones.
	spare := asked(r.oldSets) + r.available(r.newSet) - mustStay
	if spare <= 0 {
		return
	}
	surplus := r.available(r.newSet) - mustStay
	for _, set := range r.oldSets {
		surplus += r.available(set)
	}
	for _, set := range r.oldSets {
		unhealthy := min(spare, set.replicas()-r.available(set))
		healthy := min(max(surplus, 0), set.replicas()-unhealthy)
		spare, surplus = spare-unhealthy, surplus-healthy
		r.resize(set, set.replicas()-unhealthy-healthy)
	}
}

// resize sets the replicas of a ReplicaSet, and reports whether that changed them.
func (r *rollout) resize(set *object, size int) bool {
	if set.replicas() == size {
		return false
	}
	r.setSize(set, size)
	return true
}

// setSize sets the replicas of a ReplicaSet, and brings the Deployment's notes on it up to date.
func (r *rollout) setSize(set *object, size int) {
	value := new(*set.value.(*appsv1.ReplicaSet))
	value.Annotations = r.notes(value.Annotations)
	if size == set.replicas() && maps.Equal(value.Annotations, set.value.GetAnnotations()) {
		return
	}
	value.Spec.Replicas = new(int32(min(size, math.MaxInt32)))
	r.put(set, set.with(func(o *object) { o.value, o.asleep = value, false }))
}

func (r *rollout) notes(annotations map[string]string) map[string]string {
	notes := map[string]string{}
	maps.Copy(notes, annotations)
	notes[desiredAnnotation], notes[ceilingAnnotation] = strconv.Itoa(r.desired), strconv.Itoa(r.desired+r.maxSurge)
	return notes
}

func (r *rollout) createNewSet(size int) {
	if r.held(r.deployment.ref) {
		return
	}
	set := replicaSetFor(r.deployment, r.deployment.wanted.hash, size)
	latest := 0
	for _, old := range r.oldSets {
		latest = max(latest, revisionNumber(old))
	}
	set.Annotations = r.notes(map[string]string{revisionAnnotation: strconv.Itoa(latest + 1)})
	if _, ref, _ := identify(set); r.get(ref) != nil {
		set.Name, set.GenerateName = "", set.Name+"-"
	}
	if err := r.admitNew(set); err != nil {
		r.holdAfterAdmission(r.deployment, err)
		return
	}
	_, ref, _ := identify(set)
	r.put(nil, &object{ref: ref, value: set})
}

// replicaSetFor returns the ReplicaSet that a Deployment makes for its template.
func replicaSetFor(deployment *object, hash string, size int) *appsv1.ReplicaSet {
	const longestName = 253
	spec := deployment.spec()
	template := spec.template.DeepCopy()
	metav1.SetMetaDataLabel(&template.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	selector := cmp.Or(spec.selector, &metav1.LabelSelector{MatchLabels: spec.template.Labels})
	name := deployment.ref.Name
	return &appsv1.ReplicaSet{
		TypeMeta: metav1.TypeMeta{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: kindReplicaSet},
		ObjectMeta: metav1.ObjectMeta{
			Name:            name[:min(len(name), max(0, longestName-1-len(hash)))] + "-" + hash,
			Namespace:       deployment.ref.Namespace,
			Labels:          template.Labels,
			OwnerReferences: ownedBy(deployment),
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas:        new(int32(min(size, math.MaxInt32))),
			MinReadySeconds: spec.minReadySeconds,
			Selector:        metav1.CloneSelectorAndAddLabel(selector, appsv1.DefaultDeploymentUniqueLabelKey, hash),
			Template:        *template,
		},
	}
}

// numberIn reads a number from an annotation, and reports false if there is none.
func numberIn(o *object, annotation string) (int, bool) {
	text, ok := o.value.GetAnnotations()[annotation]
	if !ok {
		return 0, false
	}
	n, err := strconv.Atoi(text)
	return n, err == nil
}

func revisionNumber(set *object) int {
	n, _ := numberIn(set, revisionAnnotation)
	return n
}
