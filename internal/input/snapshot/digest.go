package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// The annotations that stand for what was dropped. They are part of the format.
const (
	annotationPrefix = "berth.dev/"
	// digestAnnotation is on a pod template or a bare pod, and covers all that was
	// dropped from it. Being part of the template, it keeps apart two templates that
	// differed only in dropped fields.
	digestAnnotation = kube.DigestAnnotation
	// appliedDigestAnnotation is on the object, and covers the present values of just
	// those dropped fields that the last apply set: the others outlive any apply.
	appliedDigestAnnotation = annotationPrefix + "applied-digest"
	// appliedFieldsAnnotation is the last applied file without its values, and
	// without the dropped fields.
	appliedFieldsAnnotation = annotationPrefix + "applied-fields"
	// managerAnnotation is on an object that has kept its managedFields, and holds a Manager as METHOD:NAME.
	managerAnnotation = annotationPrefix + "manager"
	// managedDigestAnnotation covers the dropped fields that Helm or a server-side apply owns, with
	// their defaults. It is left out if those are all of them.
	managedDigestAnnotation = annotationPrefix + "managed-digest"
	// otherManagersAnnotation names the other field managers that own dropped fields of the template.
	otherManagersAnnotation = annotationPrefix + "other-managers"
	// autoscaledAnnotation is only read. It stands for a workload's autoscaler in the snapshots that hold none.
	autoscaledAnnotation = annotationPrefix + "autoscaled"
)

// unknownDigest is that of a bare pod which was never applied. The API server adds
// to a pod what no file has, so a digest of it would match none.
const unknownDigest = "unknown"

// Digest returns the digest of what was dropped from a workload's template or from
// a bare pod's spec, or "" if the object has not been stripped.
func Digest(obj runtime.Object) string {
	if holder := digestHolder(obj); holder != nil {
		return holder.Annotations[digestAnnotation]
	}
	return ""
}

func digestHolder(obj runtime.Object) *metav1.ObjectMeta {
	if template := templateOf(obj); template != nil {
		return &template.ObjectMeta
	}
	if pod, ok := obj.(*v1.Pod); ok && metav1.GetControllerOfNoCopy(pod) == nil {
		return &pod.ObjectMeta
	}
	return nil
}

// wholeDigest applies the defaults first, so that a file has the digest of the
// object that it would become.
func wholeDigest(obj runtime.Object) string {
	if digest := Digest(obj); digest != "" {
		return digest
	}
	obj = obj.DeepCopyObject()
	admission.Default(obj)
	return digestAsWritten(obj)
}

// digestAsWritten hashes what Trim drops from the object's template, or from its
// spec if it is a pod.
func digestAsWritten(obj runtime.Object) string {
	template := &v1.PodTemplateSpec{}
	if pod, ok := obj.(*v1.Pod); ok {
		template.Spec = pod.Spec
	} else if own := templateOf(obj); own != nil {
		template = own
	}
	text := jsonOf(droppedPart(template))
	_ = text.Canonicalize() // it is valid; this frees the digest from the order of Go's fields
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// droppedPart is a template less what every snapshot has of it, so that there is only
// one list of the fields to keep. The result shares memory with the template.
func droppedPart(template *v1.PodTemplateSpec) *v1.PodTemplateSpec {
	dropped, kept := new(*template), template.DeepCopy()
	dropped.Annotations, dropped.Spec.Volumes = maps.Clone(template.Annotations), slices.Clone(template.Spec.Volumes)
	trimTemplate(kept)
	dropOptional(&kept.ObjectMeta, &kept.Spec)

	maps.DeleteFunc(dropped.Annotations, func(key, _ string) bool { return metav1.HasAnnotation(kept.ObjectMeta, key) })
	dropped.ObjectMeta = metav1.ObjectMeta{Annotations: dropped.Annotations}
	if len(dropped.Annotations) == 0 {
		dropped.Annotations = nil
	}

	spec := &dropped.Spec
	spec.Containers = droppedOfEach(spec.Containers, kept.Spec.Containers)
	spec.InitContainers = droppedOfEach(spec.InitContainers, kept.Spec.InitContainers)
	spec.Volumes = keep(spec.Volumes, func(v v1.Volume) (v1.Volume, bool) {
		trimmed, isKept := keptVolume(*v.DeepCopy())
		return v, !isKept || isOptionalVolume(v) || !reflect.DeepEqual(v, trimmed)
	})
	clearEqualFields(spec, &kept.Spec)
	return dropped
}

// droppedOfEach leaves out the containers that lose nothing.
func droppedOfEach(containers, kept []v1.Container) (dropped []v1.Container) {
	for i, container := range containers {
		if clearEqualFields(&container, &kept[i]) {
			container.Name = kept[i].Name
			dropped = append(dropped, container)
		}
	}
	return dropped
}

// clearEqualFields zeroes each field of a struct that is empty or the same in
// another, and reports whether any is left.
func clearEqualFields[T any](value, other *T) (anyLeft bool) {
	a, b := reflect.ValueOf(value).Elem(), reflect.ValueOf(other).Elem()
	for i := range a.NumField() {
		switch field := a.Field(i); {
		case field.IsZero():
		case field.Kind() == reflect.Slice && field.Len() == 0, reflect.DeepEqual(field.Interface(), b.Field(i).Interface()):
			field.SetZero()
		default:
			anyLeft = true
		}
	}
	return anyLeft
}
