package admission

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
)

// quotaUsage is the ResourceQuota admission plugin and controller for one namespace.
//
// Each quota's used is, at all times, what the objects in its scope cost plus its
// unexplained usage. Only a new or changed quota scans the objects.
type quotaUsage struct {
	quotas  map[string]*trackedQuota
	objects map[objectKey]metav1.Object
	// unindexed are pods that have been added and are not among the objects yet, as most plans never look for one. No quota counts them.
	unindexed []*v1.Pod
	// terminating are those of the objects that are pods being deleted.
	terminating map[objectKey]*v1.Pod
	// unexplained is usage that a snapshot states and its objects do not explain.
	// It outlives the quota, so that setting the quota again brings it back.
	unexplained map[quotaKey]v1.ResourceList
}

type objectKey struct{ kind, name string }

type quotaKey struct {
	name string
	uid  types.UID
}

type trackedQuota struct {
	*v1.ResourceQuota
	used v1.ResourceList
}

func newQuotaUsage() quotaUsage {
	return quotaUsage{
		quotas:      map[string]*trackedQuota{},
		objects:     map[objectKey]metav1.Object{},
		terminating: map[objectKey]*v1.Pod{},
		unexplained: map[quotaKey]v1.ResourceList{},
	}
}

func (u *quotaUsage) setQuota(quota *v1.ResourceQuota) {
	u.indexPods()
	q := &trackedQuota{ResourceQuota: quota, used: v1.ResourceList{}}
	q.addTo(q.used, u.unexplained[quotaKey{quota.Name, quota.UID}], charge)
	for _, obj := range u.objects {
		if inScope(quota, obj) {
			q.addTo(q.used, cost(obj), charge)
		}
	}
	u.quotas[quota.Name] = q
}

func (u *quotaUsage) restoreUsage() {
	for _, q := range u.quotas {
		unexplained := v1.ResourceList{}
		q.addTo(unexplained, q.Status.Used, charge)
		q.addTo(unexplained, q.used, refund)
		unexplained = only(unexplained, func(name v1.ResourceName) bool { return lookUp(unexplained, name).Sign() > 0 })
		u.unexplained[quotaKey{q.Name, q.UID}] = unexplained
		q.addTo(q.used, unexplained, charge)
	}
}

func (u *quotaUsage) setObject(obj metav1.Object) {
	key := objectKey{kube.KindOf(obj).Name, obj.GetName()}
	u.remove(key)
	u.objects[key] = obj
	if pod, ok := obj.(*v1.Pod); ok && pod.DeletionTimestamp != nil {
		u.terminating[key] = pod
	}
	u.updateUsed(obj, charge)
}

// indexPods adds the unindexed pods to the objects, but for those that have been set again since.
func (u *quotaUsage) indexPods() {
	for _, pod := range u.unindexed {
		if u.objects[objectKey{kube.KindPod, pod.Name}] == nil {
			u.setObject(pod)
		}
	}
	u.unindexed = nil
}

func (u *quotaUsage) removeObject(obj metav1.Object) {
	u.indexPods()
	u.remove(objectKey{kube.KindOf(obj).Name, obj.GetName()})
}

func (u *quotaUsage) remove(key objectKey) {
	if stored, ok := u.objects[key]; ok {
		delete(u.objects, key)
		delete(u.terminating, key)
		u.updateUsed(stored, refund)
	}
}

// direction says whether amounts are added or taken away.
type direction bool

const (
	charge direction = true
	refund direction = false
)

func (u *quotaUsage) updateUsed(obj metav1.Object, dir direction) {
	if len(u.quotas) == 0 {
		return
	}
	amounts := cost(obj)
	for _, q := range u.quotas {
		if inScope(q.ResourceQuota, obj) {
			q.addTo(q.used, amounts, dir)
		}
	}
}

// addTo adds to the totals, or takes from them, those of the amounts that the quota limits.
func (q *trackedQuota) addTo(totals, amounts v1.ResourceList, dir direction) {
	for name, amount := range amounts {
		if !has(q.Spec.Hard, name) {
			continue
		}
		total := totals[name].DeepCopy()
		if dir == charge {
			total.Add(amount)
		} else {
			total.Sub(amount)
		}
		totals[name] = total
	}
}

// checkQuotas refuses an object that leaves out what a quota needs to know, or that
// would exceed one which its old self, if it has one, is not charged to.
//
// Upstream: k8s.io/apiserver/pkg/admission/plugin/resourcequota.CheckRequest
func (u *quotaUsage) checkQuotas(obj, old metav1.Object, now time.Time) error {
	var quotas []*trackedQuota
	for _, q := range byName(u.quotas) {
		if !inScope(q.ResourceQuota, obj) {
			continue
		}
		if unstated := q.unstated(obj); len(unstated) > 0 {
			return unstatedResources(q.Name, unstated)
		}
		if old == nil || !inScope(q.ResourceQuota, old) {
			quotas = append(quotas, q)
		}
	}
	if len(quotas) == 0 {
		return nil
	}
	return u.checkLimits(quotas, cost(obj), now)
}

// checkIncrease refuses further amounts for an object that is charged already.
func (u *quotaUsage) checkIncrease(obj metav1.Object, amounts v1.ResourceList, now time.Time) error {
	return u.checkLimits(slices.DeleteFunc(byName(u.quotas), func(q *trackedQuota) bool { return !inScope(q.ResourceQuota, obj) }), amounts, now)
}

func (u *quotaUsage) checkLimits(quotas []*trackedQuota, amounts v1.ResourceList, now time.Time) error {
	for _, q := range quotas {
		// Overdue pods can only help, so they are looked for only when help is needed.
		if len(q.exceeded(q.used, amounts)) == 0 {
			continue
		}
		used := u.usedWithoutOverdue(q, now)
		if names := q.exceeded(used, amounts); len(names) > 0 {
			return exceededQuota(q.Name, names, amounts, used, q.Spec.Hard)
		}
	}
	return nil
}

// usedWithoutOverdue leaves out pods that should long be gone, such as those on
// a failed node, lest they keep their replacements from being created.
func (u *quotaUsage) usedWithoutOverdue(q *trackedQuota, now time.Time) v1.ResourceList {
	used := q.used.DeepCopy()
	for _, pod := range u.terminating {
		grace := pod.DeletionGracePeriodSeconds
		overdue := grace != nil && now.Sub(pod.DeletionTimestamp.Time).Seconds() > float64(*grace)
		if overdue && !kube.IsFinished(pod) && inScope(q.ResourceQuota, pod) {
			q.addTo(used, runningCost(pod), refund)
		}
	}
	return used
}

// exceeded returns the limits that the amounts would break. A zero amount breaks none, even one already broken.
func (q *trackedQuota) exceeded(used, amounts v1.ResourceList) []v1.ResourceName {
	return sortedKeys(only(amounts, func(name v1.ResourceName) bool {
		hard, limited := q.Spec.Hard[name]
		total := amounts[name].DeepCopy()
		if !limited || total.IsZero() {
			return false
		}
		total.Add(used[name])
		return total.Cmp(hard) > 0
	}))
}

// unstated lists the containers that do not state CPU or memory which the quota limits.
//
// Upstream: pkg/quota/v1/evaluator/core.podEvaluator.Constraints
func (q *trackedQuota) unstated(obj metav1.Object) []Unstated {
	pod, ok := obj.(*v1.Pod)
	if !ok || resourcehelper.IsPodLevelResourcesSet(pod) {
		return nil
	}
	lacking := map[v1.ResourceName][]string{}
	for c := range containers(&pod.Spec) {
		stated := quotaAmounts(c.Resources.Requests, c.Resources.Limits)
		for _, name := range computeQuotaNames {
			if has(q.Spec.Hard, name) && !has(stated, name) {
				lacking[name] = append(lacking[name], c.Name)
			}
		}
	}
	var unstated []Unstated
	for _, name := range sortedKeys(lacking) {
		unstated = append(unstated, Unstated{Resource: name, Containers: sets.List(sets.New(lacking[name]...))})
	}
	return unstated
}

// isCounted reports whether objects of this kind are charged to quotas as they are stored. For the others see [Admitter.CheckCount].
func isCounted(obj metav1.Object) bool {
	kind := kube.KindOf(obj)
	return kind != nil && kind.Namespaced && kind.OnlyNamed == nil
}
