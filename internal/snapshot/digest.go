package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/admit"
)

// The annotations that stand for what was dropped. They are part of the format.
const (
	annotationPrefix = "berth.dev/"
	// digestAnnotation is on a pod template or a bare pod, and covers all that was
	// dropped from it. Being part of the template, it keeps apart two templates that
	// differed only in dropped fields.
	digestAnnotation = annotationPrefix + "digest"
	// appliedDigestAnnotation is on the object, and covers the present values of just
	// those dropped fields that the last apply set: the others outlive any apply.
	appliedDigestAnnotation = annotationPrefix + "applied-digest"
	// appliedFieldsAnnotation is the last applied file without its values, and
	// without the dropped fields.
	appliedFieldsAnnotation = annotationPrefix + "applied-fields"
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
	admit.Default(obj)
	return digestAsWritten(obj)
}

// digestAsWritten hashes the path and value of each leaf that Strip drops from the
// object's template, or from its spec if it is a pod.
func digestAsWritten(obj runtime.Object) string {
	template := &v1.PodTemplateSpec{}
	if pod, ok := obj.(*v1.Pod); ok {
		template.Spec = pod.Spec
	} else if own := templateOf(obj); own != nil {
		template = own
	}
	stripped := template.DeepCopy()
	trimTemplate(stripped)
	kept := fieldsOf(stripped).paths()

	hash := sha256.New()
	fieldsOf(template).filter(func(path string, value any) bool {
		if isLeaf(value) && !kept.Has(path) {
			fmt.Fprintf(hash, "%q=%q\n", path, fmt.Sprint(value))
		}
		return true
	})
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func isLeaf(value any) bool {
	switch value := value.(type) {
	case tree:
		return len(value) == 0
	case []any:
		return false
	}
	return value != nil
}
