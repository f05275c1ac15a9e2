package cache

import (
	"maps"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

type service struct {
	labels   labels.Set
	selector labels.Selector
}

type ownerKey struct {
	kind string
	types.NamespacedName
}

type owner struct {
	source   *metav1.LabelSelector
	selector labels.Selector
	text     string // of the selector
	// overrides holds the labels that take the place of a Service's for the
	// same keys. Only a ReplicationController's do; other selectors add to them.
	overrides labels.Set
}

func (c *Cache) setService(name types.NamespacedName, selector labels.Set) {
	old := c.services[name]
	if old == nil && len(selector) == 0 || old != nil && maps.Equal(old.labels, selector) {
		return
	}
	if old != nil {
		delete(c.services, name)
		c.serviceIndex.remove(old)
	}
	if len(selector) > 0 {
		s := &service{labels: selector, selector: labels.SelectorFromValidatedSet(selector)}
		c.services[name] = s
		c.serviceIndex.add(s, name.Namespace, s.selector)
	}
	c.selectorVersion++
	c.version++
}

const replicationController = "ReplicationController"

func ownerOf(obj runtime.Object) (ownerKey, *metav1.LabelSelector) {
	switch obj := obj.(type) {
	case *v1.ReplicationController:
		return ownerKey{replicationController, nameOf(&obj.ObjectMeta)}, &metav1.LabelSelector{MatchLabels: obj.Spec.Selector}
	case *appsv1.ReplicaSet:
		return ownerKey{"ReplicaSet", nameOf(&obj.ObjectMeta)}, obj.Spec.Selector
	case *appsv1.StatefulSet:
		return ownerKey{"StatefulSet", nameOf(&obj.ObjectMeta)}, obj.Spec.Selector
	}
	return ownerKey{}, nil
}

// setOwner records a controller's selector. One that is nil or cannot be parsed adds nothing to the
// default selector.
func (c *Cache) setOwner(key ownerKey, source *metav1.LabelSelector) {
	if old := c.owners[key]; old != nil && reflect.DeepEqual(old.source, source) {
		return
	}
	c.selectorVersion++
	c.version++
	selector, err := parseSelector(source)
	if source == nil || err != nil {
		delete(c.owners, key)
		return
	}
	o := &owner{source: source, selector: selector, text: selector.String()}
	if key.kind == replicationController {
		o.overrides = source.MatchLabels
	}
	c.owners[key] = o
}

// controllerOf names the pod's controller, or returns the zero key if that is of no kind that adds to the default selector.
func controllerOf(pod *v1.Pod) ownerKey {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil {
		return ownerKey{}
	}
	switch (metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind}) {
	case metav1.TypeMeta{APIVersion: "v1", Kind: replicationController},
		metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"},
		metav1.TypeMeta{APIVersion: "apps/v1", Kind: "StatefulSet"}:
		return ownerKey{ref.Kind, types.NamespacedName{Namespace: pod.Namespace, Name: ref.Name}}
	}
	return ownerKey{}
}

// defaultSelector selects the pods that all of a pod's Services and its controller select. The default
// topology spread constraints use it, for a pod that has none of its own.
//
// Upstream: pkg/scheduler/framework/plugins/helper.DefaultSelector
func defaultSelector(services labels.Set, o *owner) labels.Selector {
	switch {
	case o == nil:
		return labels.SelectorFromValidatedSet(services)
	case len(services) == 0 && o.overrides == nil:
		return o.selector
	case o.overrides != nil:
		return labels.SelectorFromValidatedSet(labels.Merge(services, o.overrides))
	}
	return And(labels.SelectorFromValidatedSet(services), o.selector)
}
