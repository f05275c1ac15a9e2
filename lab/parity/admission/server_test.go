package admission_test

import (
	"context"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	"k8s.io/apiserver/pkg/endpoints/request"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	_ "k8s.io/kubernetes/pkg/apis/apps/install"
	_ "k8s.io/kubernetes/pkg/apis/batch/install"
	"k8s.io/kubernetes/pkg/apis/core"
	_ "k8s.io/kubernetes/pkg/apis/core/install"
	_ "k8s.io/kubernetes/pkg/apis/node/install"
	_ "k8s.io/kubernetes/pkg/apis/policy/install"
	_ "k8s.io/kubernetes/pkg/apis/scheduling/install"
	schedulinghelpers "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	evaluators "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/kubernetes/pkg/registry/apps/daemonset"
	"k8s.io/kubernetes/pkg/registry/apps/deployment"
	"k8s.io/kubernetes/pkg/registry/apps/replicaset"
	"k8s.io/kubernetes/pkg/registry/apps/statefulset"
	"k8s.io/kubernetes/pkg/registry/batch/job"
	"k8s.io/kubernetes/pkg/registry/core/limitrange"
	"k8s.io/kubernetes/pkg/registry/core/namespace"
	"k8s.io/kubernetes/pkg/registry/core/node"
	"k8s.io/kubernetes/pkg/registry/core/pod"
	"k8s.io/kubernetes/pkg/registry/core/replicationcontroller"
	quotaregistry "k8s.io/kubernetes/pkg/registry/core/resourcequota"
	runtimeclassregistry "k8s.io/kubernetes/pkg/registry/node/runtimeclass"
	"k8s.io/kubernetes/pkg/registry/policy/poddisruptionbudget"
	"k8s.io/kubernetes/pkg/registry/scheduling/priorityclass"
	"k8s.io/kubernetes/plugin/pkg/admission/defaulttolerationseconds"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
	"k8s.io/kubernetes/plugin/pkg/admission/priority"
	"k8s.io/kubernetes/plugin/pkg/admission/runtimeclass"
	clocktesting "k8s.io/utils/clock/testing"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

var strategies = map[string]rest.RESTCreateUpdateStrategy{
	"Pod":                   pod.Strategy,
	"Node":                  node.Strategy,
	"Namespace":             namespace.Strategy,
	"LimitRange":            limitrange.Strategy,
	"ResourceQuota":         quotaregistry.Strategy,
	"ReplicationController": replicationcontroller.Strategy,
	"Deployment":            deployment.Strategy,
	"ReplicaSet":            replicaset.Strategy,
	"StatefulSet":           statefulset.Strategy,
	"DaemonSet":             daemonset.Strategy,
	"Job":                   job.Strategy,
	"PodDisruptionBudget":   poddisruptionbudget.Strategy,
	"PriorityClass":         priorityclass.Strategy,
	"RuntimeClass":          runtimeclassregistry.Strategy,
}

// server is the part of the API server between decoding a request and storing
// its object, made of upstream's own pieces. Its store is the caches of
// informers that are never started.
type server struct {
	informers informers.SharedInformerFactory
	mutating  []admission.MutationInterface
	judging   []admission.ValidationInterface
}

func newServer() *server {
	client := fake.NewSimpleClientset() // always empty: the plugins ask it only for what the caches lack
	s := &server{informers: informers.NewSharedInformerFactory(client, 0)}
	ready := func() bool { return true }

	priorities := priority.NewPlugin()
	priorities.SetExternalKubeInformerFactory(s.informers)
	priorities.SetReadyFunc(ready)
	tolerations := defaulttolerationseconds.NewDefaultTolerationSeconds()
	tolerations.InspectFeatureGates(feature.DefaultFeatureGate)
	runtimes := runtimeclass.NewRuntimeClass()
	runtimes.SetExternalKubeClientSet(client)
	runtimes.SetExternalKubeInformerFactory(s.informers)
	runtimes.SetReadyFunc(ready)

	s.mutating = []admission.MutationInterface{priorities, tolerations, runtimes}
	s.judging = []admission.ValidationInterface{priorities, runtimes}
	for _, class := range schedulinghelpers.SystemPriorityClasses() {
		legacyscheme.Scheme.Default(class)
		s.set(class)
	}
	return s
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func kindOf(obj runtime.Object) schema.GroupVersionKind {
	kinds, _, err := legacyscheme.Scheme.ObjectKinds(obj)
	check(err)
	return kinds[0]
}

func resourceOf(obj runtime.Object) schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(kindOf(obj))
	return plural
}

func (s *server) store(obj runtime.Object) cache.Store {
	return must(s.informers.ForResource(resourceOf(obj))).Informer().GetStore()
}

func (s *server) set(obj runtime.Object)    { check(s.store(obj).Update(obj)) }
func (s *server) remove(obj runtime.Object) { check(s.store(obj).Delete(obj)) }

// stored returns a namespace's objects of one type by name. The server takes them in any order, and berth in this.
func stored[T object](s *server, like T, namespace string) []T {
	byName := map[string]T{}
	for _, item := range s.store(like).List() {
		if obj := item.(T); obj.GetNamespace() == namespace {
			byName[obj.GetName()] = obj
		}
	}
	var objects []T
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		objects = append(objects, byName[name])
	}
	return objects
}

// decode converts without a further copy, as the server does: its defaults share maps, and that shows.
func decode(obj runtime.Object) runtime.Object {
	obj = obj.DeepCopyObject()
	legacyscheme.Scheme.Default(obj)
	return must(legacyscheme.Scheme.UnsafeConvertToVersion(obj, runtime.InternalGroupVersioner))
}

// write creates obj if old is nil, and updates old otherwise. It returns the object as a client would read it back.
func (s *server) write(ctx context.Context, obj, old object) (object, error) {
	kind, resource := kindOf(obj), resourceOf(obj)
	ctx = request.WithRequestInfo(request.WithNamespace(ctx, obj.GetNamespace()),
		&request.RequestInfo{IsResourceRequest: true, APIGroup: resource.Group, APIVersion: resource.Version, Resource: resource.Resource})
	internal, strategy := decode(obj), strategies[kind.Kind]
	operation, before := admission.Create, runtime.Object(nil)
	if old != nil {
		operation, before = admission.Update, decode(old)
	}
	a := admission.NewAttributesRecord(internal, before, kind, obj.GetNamespace(), obj.GetName(), resource, "", operation, nil, false, nil)

	err := s.mutate(ctx, a)
	if err == nil && old == nil {
		err = rest.BeforeCreate(strategy, ctx, internal)
	} else if err == nil {
		err = rest.BeforeUpdate(strategy, ctx, internal, before)
	}
	if err == nil {
		err = s.judge(ctx, a, obj)
	}
	if err != nil {
		return nil, err
	}
	result := must(legacyscheme.Scheme.ConvertToVersion(internal, kind.GroupVersion()))
	legacyscheme.Scheme.Default(result)
	return result.(object), nil
}

// limit runs a half of LimitRanger, whose plugin would take the ranges in no set order.
func (s *server) limit(a admission.Attributes, half func(*v1.LimitRange, *core.Pod) error) error {
	pod, ok := a.GetObject().(*core.Pod)
	if !ok || a.GetOperation() != admission.Create {
		return nil
	}
	for _, limits := range stored(s, &v1.LimitRange{}, pod.Namespace) {
		if err := half(limits, pod); err != nil {
			return admission.NewForbidden(a, err)
		}
	}
	return nil
}

func (s *server) mutate(ctx context.Context, a admission.Attributes) error {
	err := s.limit(a, limitranger.PodMutateLimitFunc)
	for _, plugin := range s.mutating {
		if err == nil && plugin.Handles(a.GetOperation()) {
			err = plugin.Admit(ctx, a, nil)
		}
	}
	return err
}

func (s *server) judge(ctx context.Context, a admission.Attributes, like object) error {
	err := s.limit(a, limitranger.PodValidateLimitFunc)
	for _, plugin := range s.judging {
		if err == nil && plugin.Handles(a.GetOperation()) {
			err = plugin.Validate(ctx, a, nil)
		}
	}
	if err != nil {
		return err
	}
	return s.checkQuotas(a, like)
}

// checkQuotas gives each quota the status that its controller would, by a scan, and then asks the admission plugin.
func (s *server) checkQuotas(a admission.Attributes, like object) error {
	evaluator := s.evaluator(like)
	var quotas []v1.ResourceQuota
	for _, q := range stored(s, &v1.ResourceQuota{}, a.GetNamespace()) {
		used := must(evaluator.UsageStats(quota.UsageStatsOptions{
			Namespace:     q.Namespace,
			Scopes:        q.Spec.Scopes,
			ScopeSelector: q.Spec.ScopeSelector,
			Resources:     evaluator.MatchingResources(quota.ResourceNames(q.Spec.Hard)),
		})).Used
		quotas = append(quotas, v1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: q.Name},
			Spec:       q.Spec,
			Status:     v1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: used},
		})
	}
	_, err := resourcequota.CheckRequest(quotas, a, evaluator, nil)
	return err
}

func (s *server) evaluator(like object) quota.Evaluator {
	lister := func(resource schema.GroupVersionResource) (cache.GenericLister, error) {
		return must(s.informers.ForResource(resource)).Lister(), nil
	}
	var alias v1.ResourceName
	switch like.(type) {
	case *v1.Pod:
		return evaluators.NewPodEvaluator(lister, clocktesting.NewFakeClock(now))
	case *v1.ReplicationController:
		alias = v1.ResourceReplicationControllers
	}
	return generic.NewObjectCountEvaluator(resourceOf(like).GroupResource(), generic.ListResourceUsingListerFunc(lister, resourceOf(like)), alias)
}
