package snapshot

import (
	"encoding/json"
	"maps"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/kube/fieldmask"
)

// Custom rules may read fields of pods and nodes that are otherwise dropped. Those are put back after an object is trimmed,
// and the digests cover them all the same. In memory each object names them in an annotation, so that a file that is
// applied to it keeps the same ones. A snapshot's file names them once, in its header.
const ruleFieldsAnnotation = annotationPrefix + "rule-fields"

// AlwaysKept returns the fields that every snapshot of this format has in full.
var AlwaysKept = sync.OnceValue(func() fieldmask.Fields {
	// A test shows that the paths are valid.
	pod, _ := fieldmask.Parse[v1.Pod](
		"metadata.name", "metadata.generateName", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.ownerReferences",
		"metadata.creationTimestamp", "metadata.deletionTimestamp",
		"spec.nodeName", "spec.schedulerName", "spec.nodeSelector", "spec.affinity", "spec.tolerations", "spec.topologySpreadConstraints",
		"spec.priority", "spec.priorityClassName", "spec.preemptionPolicy", "spec.resources", "spec.overhead", "spec.resourceClaims",
		"spec.runtimeClassName", "spec.hostNetwork", "spec.restartPolicy",
		"spec.containers.name", "spec.containers.image", "spec.containers.ports", "spec.containers.resources",
		"spec.initContainers.name", "spec.initContainers.image", "spec.initContainers.ports", "spec.initContainers.resources",
		"spec.initContainers.restartPolicy", "status.phase", "status.qosClass", "status.startTime")
	node, _ := fieldmask.Parse[v1.Node](
		"metadata.name", "metadata.uid", "metadata.labels", "metadata.creationTimestamp",
		"spec.taints", "spec.unschedulable", "status.capacity", "status.allocatable", "status.images")
	return fieldmask.Fields{Pod: pod, Node: node}
})

// Keep has the snapshot keep the fields that custom rules read. It is called before any object is added.
func (s *Snapshot) Keep(fields fieldmask.Fields) {
	s.wanted = fields.Without(AlwaysKept())
	s.kept, s.wantedText = s.wanted, annotationFor(s.wanted)
}

// Fields returns those fields of pods and nodes that the snapshot is sure to have, of the ones that it was to keep.
func (s *Snapshot) Fields() fieldmask.Fields { return AlwaysKept().Union(s.kept) }

func annotationFor(fields fieldmask.Fields) string {
	if fields.IsZero() {
		return ""
	}
	text, _ := json.Marshal(fields) // they are strings
	return string(text)
}

// markRuleFields sets or removes the annotation, without writing to a map that may be shared.
func markRuleFields(obj runtime.Object, text string) {
	m, ok := obj.(metav1.Object)
	if !ok || m.GetAnnotations()[ruleFieldsAnnotation] == text {
		return
	}
	if _, isNode := obj.(*v1.Node); !isNode && podPartOf(obj) == (podPart{}) {
		return
	}
	annotations := map[string]string{}
	maps.Copy(annotations, m.GetAnnotations())
	if annotations[ruleFieldsAnnotation] = text; text == "" {
		delete(annotations, ruleFieldsAnnotation)
	}
	m.SetAnnotations(annotations)
}

// limitTo is for the objects of a file that was stripped before, and kept only some fields then.
func (s *Snapshot) limitTo(has fieldmask.Fields, objects []runtime.Object) {
	s.kept = s.kept.Intersection(has)
	if text := annotationFor(s.wanted.Intersection(has)); text != s.wantedText {
		for _, obj := range objects {
			markRuleFields(obj, text)
		}
	}
}

// parsedRuleFields holds what each annotation stands for. A process meets one or two.
var parsedRuleFields sync.Map

func ruleFieldsOf(obj runtime.Object) fieldmask.Fields {
	m, ok := obj.(metav1.Object)
	if !ok || m.GetAnnotations()[ruleFieldsAnnotation] == "" {
		return fieldmask.Fields{}
	}
	text := m.GetAnnotations()[ruleFieldsAnnotation]
	if known, ok := parsedRuleFields.Load(text); ok {
		return known.(fieldmask.Fields)
	}
	var fields fieldmask.Fields
	if json.Unmarshal([]byte(text), &fields) == nil {
		parsedRuleFields.Store(text, fields)
	}
	return fields
}

// A podPart is a pod, or the template of pods in a workload. The zero value is for an object that has neither.
type podPart struct {
	pod      *v1.Pod
	template *v1.PodTemplateSpec
}

func podPartOf(obj runtime.Object) podPart {
	switch obj := obj.(type) {
	case *v1.Pod:
		return podPart{pod: obj}
	case *batchv1.CronJob:
		return podPart{template: &obj.Spec.JobTemplate.Spec.Template}
	}
	return podPart{template: templateOf(obj)}
}

// edit lets f change the part as a pod.
func (p podPart) edit(f func(*v1.Pod)) {
	if p.pod != nil {
		f(p.pod)
		return
	}
	pod := v1.Pod{ObjectMeta: p.template.ObjectMeta, Spec: p.template.Spec}
	f(&pod)
	p.template.ObjectMeta, p.template.Spec = pod.ObjectMeta, pod.Spec
}

// TrimExcept is [Trim], but keeps some fields of a node, a pod or a template of pods.
func TrimExcept(obj runtime.Object, fields fieldmask.Fields) {
	node, isNode := obj.(*v1.Node)
	switch {
	case isNode && !fields.Node.IsEmpty():
		var saved v1.Node
		fields.Node.Copy(&saved, node)
		saved = *saved.DeepCopy()
		trim(obj)
		fields.Node.Copy(node, &saved)
		dropUnreadable(&node.ObjectMeta)
	case !fields.Pod.IsEmpty() && podPartOf(obj) != podPart{}:
		var saved v1.Pod
		podPartOf(obj).edit(func(pod *v1.Pod) { fields.Pod.Copy(&saved, pod) })
		saved = *saved.DeepCopy()
		trim(obj)
		podPartOf(obj).edit(func(pod *v1.Pod) {
			fields.Pod.Copy(pod, &saved)
			dropUnreadable(&pod.ObjectMeta)
		})
	default:
		trim(obj)
	}
}

// dropUnreadable drops what repeats a whole object, and so would come back with any part of its metadata.
func dropUnreadable(m *metav1.ObjectMeta) {
	m.ManagedFields = nil
	delete(m.Annotations, v1.LastAppliedConfigAnnotation)
}
