// Package admission does to an object what the API server of Kubernetes v1.37 does
// before storing it: defaults, admission and validation, with the default
// feature gates. plugins.go says which plugins are on, and olderservers.go how 1.34 to 1.36 differ.
//
// Defaults are complete for the kinds that bear on placement, so that two
// templates compare equal here exactly if they do in a cluster. Validation
// covers what the scheduler and the controllers read, and lets the rest pass.
//
// Start with [Admitter.Create] in admit.go and [Admitter.Update] in update.go. Each admission plugin has
// a file of its name; defaults*.go and validate*.go have the rest. errors.go and kubelet.go have the
// typed rejections of the API server and of a kubelet.
package admission

import (
	"cmp"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/kube"
)

// Admitter judges new and changed objects against those that are stored. It
// stores none itself: Set and Remove tell it what the caller has stored. Its
// answers depend only on the objects now in it, so setting the old objects
// again undoes any change.
//
// It is not safe for concurrent use.
type Admitter struct {
	// PodGroups is for the caller to set. OnGroupDropped, if set, is given each object that loses the field that names a group.
	PodGroups      PodGroupAPI
	OnGroupDropped func(metav1.Object)

	priorities     priorityClasses
	runtimeClasses map[string]*nodev1.RuntimeClass
	storageClasses map[string]*storagev1.StorageClass
	namespaces     map[string]*namespace
	nodeLabels     map[string]map[string]string
	mutators       []Mutator
	validators     []Validator

	options Options
	minor   int
	// byDefault holds the plugins that the server has on, and nodesImplying counts the nodes whose platform has each.
	byDefault     map[string]bool
	nodesImplying map[string]int
	// lastBound is a cache, which lets the replicas in one zone share their labels.
	lastBound map[topology]boundLabels
}

// namespace holds what admission knows of one namespace.
type namespace struct {
	// object is nil if the Namespace itself is not stored.
	object      *v1.Namespace
	limitRanges map[string]*v1.LimitRange
	quotaUsage
}

// New returns an Admitter that knows only the two system PriorityClasses.
func New() *Admitter {
	a := &Admitter{
		priorities:     priorityClasses{byName: map[string]*schedulingv1.PriorityClass{}},
		runtimeClasses: map[string]*nodev1.RuntimeClass{},
		storageClasses: map[string]*storagev1.StorageClass{},
		namespaces:     map[string]*namespace{},
		nodeLabels:     map[string]map[string]string{},
		nodesImplying:  map[string]int{},
		lastBound:      map[topology]boundLabels{},
	}
	a.Configure(Options{})
	return a
}

func (a *Admitter) namespace(name string) *namespace {
	ns := a.namespaces[name]
	if ns == nil {
		ns = &namespace{limitRanges: map[string]*v1.LimitRange{}, quotaUsage: newQuotaUsage()}
		ns.keepDefaultAccount(name)
		a.namespaces[name] = ns
	}
	return ns
}

// Set adds or replaces a stored, defaulted object. It keeps the pointer, so the
// caller must not write to the object afterwards. Kinds that admission neither
// reads nor counts are ignored.
func (a *Admitter) Set(obj runtime.Object) {
	switch obj := obj.(type) {
	case *schedulingv1.PriorityClass:
		a.priorities.set(obj)
	case *nodev1.RuntimeClass:
		a.runtimeClasses[obj.Name] = obj
	case *storagev1.StorageClass:
		a.storageClasses[obj.Name] = obj
	case *v1.LimitRange:
		a.namespace(obj.Namespace).limitRanges[obj.Name] = obj
	case *v1.ResourceQuota:
		a.namespace(obj.Namespace).setQuota(obj)
	case *v1.Namespace:
		a.namespace(obj.Name).object = obj
	case *v1.Node:
		a.setNode(obj)
	}
	if obj, ok := obj.(metav1.Object); ok && isCounted(obj) {
		a.namespace(obj.GetNamespace()).setObject(obj)
	}
}

// AddPod is a quicker Set, for a pod whose name is new.
func (a *Admitter) AddPod(pod *v1.Pod) {
	if ns := a.namespace(pod.Namespace); len(ns.quotas) == 0 {
		ns.unindexed = append(ns.unindexed, pod)
	} else {
		ns.setObject(pod)
	}
}

// Remove forgets the stored object of the same kind and name.
func (a *Admitter) Remove(obj runtime.Object) {
	switch obj := obj.(type) {
	case *schedulingv1.PriorityClass:
		a.priorities.remove(obj.Name)
	case *nodev1.RuntimeClass:
		delete(a.runtimeClasses, obj.Name)
	case *storagev1.StorageClass:
		delete(a.storageClasses, obj.Name)
	case *v1.LimitRange:
		delete(a.namespace(obj.Namespace).limitRanges, obj.Name)
	case *v1.ResourceQuota:
		delete(a.namespace(obj.Namespace).quotas, obj.Name)
	case *v1.Namespace:
		a.namespace(obj.Name).object = nil
	case *v1.Node:
		a.removeNode(obj.Name)
	}
	if obj, ok := obj.(metav1.Object); ok && isCounted(obj) {
		ns := a.namespace(obj.GetNamespace())
		ns.removeObject(obj)
		ns.keepDefaultAccount(obj.GetNamespace())
	}
}

// RestoreQuotaUsage trusts the status of the ResourceQuotas: usage that
// the stored objects do not account for stays charged. Call it once, after
// setting the objects of a snapshot.
func (a *Admitter) RestoreQuotaUsage() {
	for _, ns := range a.namespaces {
		ns.restoreUsage()
	}
}

// Create makes a new object what the API server would store, or returns the
// server's rejection as an [Error].
// The object needs its name, namespace and UID. Create writes to all of it, so
// it must share nothing with a template or a stored object.
func (a *Admitter) Create(obj runtime.Object, now time.Time) error {
	object, ok := obj.(kube.Object)
	if !ok || kube.KindOf(object) == nil {
		return nil
	}
	if err := a.checkNamespace(object); err != nil {
		return err
	}
	Default(obj)
	var stripped []string
	if pod, ok := obj.(*v1.Pod); ok {
		var err error
		if stripped, err = a.mutate(pod); err != nil {
			return forbidden(object, err)
		}
	}
	if claim, ok := obj.(*v1.PersistentVolumeClaim); ok {
		a.completeClaim(claim)
	}
	if group, ok := obj.(*schedulingv1beta1.PodGroup); ok {
		if err := a.completePodGroup(group); err != nil {
			return err
		}
	}
	a.dropPodGroupFields(object, nil)
	a.dropNewerFields(object, nil)
	prepareNew(object, a.minor)
	if errs := append(validateNew(object), a.tooNew(object, nil)...); len(errs) > 0 {
		return invalid(object, errs)
	}
	if err := a.permit(object, stripped, now); err != nil {
		return forbidden(object, err)
	}
	Default(obj) // as on reading it back: what admission added may need rounding
	return nil
}

// completePod runs the admission plugins that write to a pod, in the server's order.
func (a *Admitter) completePod(pod *v1.Pod) error {
	for _, limits := range byName(a.namespace(pod.Namespace).limitRanges) {
		fillFromLimitRange(pod, limits)
	}
	if err := a.priorities.resolve(&pod.Spec); err != nil {
		return err
	}
	addDefaultTolerations(&pod.Spec)
	if a.Enabled(ExtendedResourceToleration) {
		tolerateExtendedResources(&pod.Spec)
	}
	return a.applyRuntimeClass(&pod.Spec)
}

// permit runs the admission plugins that only judge, in the server's order.
func (a *Admitter) permit(obj metav1.Object, stripped []string, now time.Time) error {
	switch obj := obj.(type) {
	case *schedulingv1.PriorityClass:
		return a.priorities.permit(obj)
	case *v1.PersistentVolumeClaim:
		if err := a.permitClaim(obj); err != nil {
			return err
		}
	case *v1.Pod:
		return a.permitPod(obj, stripped, now)
	}
	if isCounted(obj) {
		return a.namespace(obj.GetNamespace()).checkQuotas(obj, nil, now)
	}
	return nil
}

func (a *Admitter) permitPod(pod *v1.Pod, stripped []string, now time.Time) error {
	ns := a.namespace(pod.Namespace)
	for _, limits := range byName(ns.limitRanges) {
		if err := enforceLimitRange(pod, limits); err != nil {
			return err
		}
	}
	err := cmp.Or(a.checkPodSecurity(pod, stripped), a.checkOverhead(&pod.Spec), a.checkCriticalPod(pod), ns.checkQuotas(pod, nil, now))
	for i := 0; err == nil && i < len(a.validators); i++ {
		err = a.validators[i](pod)
	}
	return err
}

// prepareNew fills in what the server derives for a new object, after admission.
func prepareNew(obj metav1.Object, minor int) {
	obj.SetGeneration(1)
	dropDisabledFields(obj)
	if _, ok := obj.(*v1.Node); !ok {
		clearStatus(obj)
	}
	switch obj := obj.(type) {
	case *v1.Pod:
		preparePod(obj, minor)
	case *batchv1.Job:
		generateJobSelector(obj)
	case *v1.Namespace:
		obj.Status.Phase = v1.NamespaceActive
	}
}
