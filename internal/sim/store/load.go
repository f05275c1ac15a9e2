package store

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// LoadObjects stores a snapshot's objects as they are, and returns its pods for [Store.LoadPods]. It gives each
// a UID if it has none, and makes up the Namespaces, PriorityClasses and ServiceAccounts that the real cluster must have had.
// If checked is set, it refuses pods and templates that are past the limits.
func (s *Store) LoadObjects(objects []runtime.Object, checked bool) ([]*v1.Pod, error) {
	var namespaces []string
	pods, seen := make([]*v1.Pod, 0, len(objects)), map[string]bool{}
	for _, obj := range objects {
		value, ref, ok := Identify(obj)
		if !ok {
			continue
		}
		if checked {
			if err := checkConstraints(ref, value); err != nil {
				return nil, err
			}
		}
		if !seen[ref.Namespace] {
			namespaces, seen[ref.Namespace] = append(namespaces, ref.Namespace), true
		}
		if value.GetUID() == "" {
			value.SetUID(MadeUpUID(ref))
		}
		if pod, ok := obj.(*v1.Pod); ok {
			pods = append(pods, pod)
		} else {
			s.setObject(s.Get(ref), &Object{Ref: ref, Value: value})
		}
	}
	if nodes := len(s.objects[kube.KindNode]); nodes > MaxNodes {
		return nil, TooMany("nodes", nodes, MaxNodes)
	}
	if len(pods) > MaxPods {
		return nil, TooMany("pods", len(pods), MaxPods)
	}
	s.loadMissingNamespaces(namespaces)
	s.loadMissingPriorityClasses(pods)
	s.loadMissingServiceAccounts(pods)
	return pods, nil
}

func (s *Store) loadMissingNamespaces(namespaces []string) {
	s.LoadMissing(newNamespace(v1.NamespaceDefault))
	for _, name := range namespaces {
		if name != "" && s.Get(NamespaceRef(name)) == nil {
			s.LoadMissing(newNamespace(name))
		}
	}
}

func (s *Store) loadMissingPriorityClasses(pods []*v1.Pod) {
	for _, pod := range pods {
		class := kube.Ref{Kind: kube.KindPriorityClass, Name: pod.Spec.PriorityClassName}
		if class.Name != "" && pod.Spec.Priority != nil && !strings.HasPrefix(class.Name, "system-") && s.Get(class) == nil {
			s.LoadMissing(&schedulingv1.PriorityClass{
				ObjectMeta: metav1.ObjectMeta{Name: class.Name}, Value: *pod.Spec.Priority, PreemptionPolicy: pod.Spec.PreemptionPolicy,
			})
		}
	}
}

// loadMissingServiceAccounts is for a snapshot that has the accounts of only some namespaces. Every real namespace has one.
func (s *Store) loadMissingServiceAccounts(pods []*v1.Pod) {
	listed := map[string]bool{}
	for ref := range s.objects[kube.KindServiceAccount] {
		listed[ref.Namespace] = true
	}
	if len(listed) == 0 {
		return
	}
	for _, pod := range pods {
		if name := pod.Spec.ServiceAccountName; name != "" && !listed[pod.Namespace] {
			s.LoadMissing(&v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}})
		}
	}
}

// LoadMissing stores an object that a partial snapshot must have left out, unless there is one of that name.
func (s *Store) LoadMissing(value kube.Object) {
	if o := NewObject(value); s.Get(o.Ref) == nil {
		admission.Default(value)
		value.SetUID(MadeUpUID(o.Ref))
		o.MadeUp = true
		s.setObject(nil, o)
	}
}

// MadeUpUID returns the UID of a snapshot's object that has none.
func MadeUpUID(ref kube.Ref) types.UID { return types.UID(ref.Namespace + "/" + ref.String()) }

// LoadPods ends the loading of a snapshot. It fills in the phases and readiness that a hand-written one leaves out.
func (s *Store) LoadPods(pods []*v1.Pod) {
	// Replicas share the memory of their owner reference, which is thus looked up once.
	known := map[*metav1.OwnerReference]*ownership{}
	for _, pod := range pods {
		controller := metav1.GetControllerOfNoCopy(pod)
		owners := known[controller]
		if owners == nil || controller == nil || owners.Owner.Namespace != pod.Namespace {
			owners = s.ownershipOf(pod)
			known[controller] = owners
		}
		s.loadPod(pod, owners)
	}
	s.Admitter.RestoreQuotaUsage()
}

func (s *Store) loadPod(value *v1.Pod, owners *ownership) {
	if value.Status.Phase == "" {
		value.Status.Phase = v1.PodPending
		if value.Spec.NodeName != "" {
			value.Status.Phase = v1.PodRunning
		}
	}
	if value.Status.Phase == v1.PodRunning && kube.PodCondition(value, v1.PodReady) == nil {
		value.Status.Conditions = append(slices.Clip(value.Status.Conditions), v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionTrue})
	}
	s.serial++
	p := &Pod{Pod: value, Serial: s.serial}
	p.setOwnership(owners)
	p.Ready = p.Running() && kube.IsReady(value)
	p.Available, p.NeverReady = p.Ready, p.Running() && !p.Ready && !s.down[p.Node()]
	if duplicate := s.Pod(p.Ref()); duplicate != nil {
		s.setPod(duplicate, nil)
	}
	s.setPod(nil, p)
}

// latestTime returns the last moment that the objects tell of, or a fixed one if they tell of none.
func latestTime(objects []runtime.Object) time.Time {
	var latest time.Time
	note := func(t *metav1.Time) {
		if t != nil && t.After(latest) {
			latest = t.Time
		}
	}
	for _, obj := range objects {
		if pod, ok := obj.(*v1.Pod); ok {
			note(&pod.CreationTimestamp)
			note(pod.Status.StartTime)
			if ready := kube.PodCondition(pod, v1.PodReady); ready != nil {
				note(&ready.LastTransitionTime)
			}
		} else if value, _, ok := Identify(obj); ok {
			note(new(value.GetCreationTimestamp()))
		}
	}
	if latest.IsZero() {
		return time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	return latest
}
