package snapshot

import (
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
)

var lenient = manifest.Lenient()

// decoded is what became of one entry: an object, errors, or for another kind nothing.
type decoded struct {
	object runtime.Object
	// replica is set for a pod that shares fields with others.
	replica replica
	// stripped says that the object had a digest already, as in a snapshot that has lost its header.
	stripped bool
	errs     manifest.Errors
}

// A decoder makes the objects of one file. It is safe for concurrent use.
type decoder struct {
	snapshot *Snapshot
	replicas *replicaDecoder
}

func newDecoder(s *Snapshot) decoder { return decoder{s, &replicaDecoder{snapshot: s}} }

func (d decoder) decode(entry manifest.Entry) decoded {
	defer entry.Release()
	written := entry.Type.GroupVersionKind()
	kind := kindOf(written.GroupKind())
	if d.snapshot.Custom[written.GroupKind()] != nil {
		kind = kube.CustomKind(written)
	}
	if kind == nil {
		return decoded{errs: checkOtherKind(entry)}
	}
	if kind.Name == kube.KindPod && d.snapshot.wanted.Pod.IsEmpty() {
		if result, ok := d.replicas.decode(kind, entry.JSON); ok {
			return result
		}
	}
	obj := kind.New()
	if errs := entry.Decode(obj, lenient); errs != nil {
		return decoded{errs: errs}
	}
	if obj.GetName() == "" {
		return decoded{errs: entry.Errorf("metadata.name", "is missing")}
	}
	if configMap, ok := obj.(*v1.ConfigMap); ok {
		trimConfigMap(configMap)
	}
	if kube.KindOf(obj) == nil { // it is neither among those that are read by name, nor a scheduler's configuration
		return decoded{}
	}
	stripped := Digest(obj) != ""
	d.snapshot.prepare(kind, obj)
	return decoded{object: obj, stripped: stripped}
}

// kindOf returns nil for a kind that snapshots do not hold. It ignores the version, since an older or newer
// one has mostly the same fields. A group without a dot, such as "extensions", is never a custom kind's.
func kindOf(written schema.GroupKind) *kube.Kind {
	for _, kind := range kube.Kinds {
		if strings.EqualFold(kind.Kind, written.Kind) && (kind.Group == written.Group || !kind.IsCustom() && !strings.Contains(written.Group, ".")) {
			return kind
		}
	}
	return nil
}

var kindName = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)

// checkOtherKind keeps a damaged object from being skipped as one of no interest.
func checkOtherKind(entry manifest.Entry) manifest.Errors {
	switch {
	case entry.Type.Kind == "":
		return entry.Errorf("kind", "is missing: this is no Kubernetes object, or the file is truncated")
	case !kindName.MatchString(entry.Type.Kind):
		return entry.Errorf("kind", "%q is not the name of a kind", entry.Type.Kind)
	}
	return nil
}
