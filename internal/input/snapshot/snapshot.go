// Package snapshot holds a cluster as it is at one moment: what is kept of each
// object, and the file that stores it.
//
// People attach snapshots to bug reports, so nothing in a file may give a secret away:
//
//   - What is kept is an allow-list (strip*.go), and the fields that custom rules declare (rulefields.go).
//   - For what is dropped from a pod template there is a digest (digest.go), which is enough to tell
//     whether applying a file would change the template (apply*.go).
//   - Of managedFields, only the paths of kept fields stay (ownership.go). They say who applies the object (manager.go).
//   - Digests, revision hashes and addresses are real in memory, and aliases in a file (alias*.go).
//     The file also holds their table, encrypted with a key that it does not hold (key.go).
//
// read.go, folder.go and merge.go read files and folders, decode.go, replicas.go and podtext.go their objects,
// and write.go and file.go write a file.
package snapshot

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/fieldmask"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// Snapshot is the objects of a cluster. The zero value is empty and ready to use.
type Snapshot struct {
	// Objects are stripped and defaulted, and have their kind and namespace set.
	// They share equal maps, and replicas their specs, so change only a DeepCopy.
	Objects []runtime.Object
	// Missing names the resources that the user was not allowed to list, such as
	// "deployments.apps".
	Missing []string
	Server  kube.Server
	// Custom is set before any object is added.
	Custom CustomKinds

	// Locked names the files whose aliases stay, as their key was not given.
	Locked []string
	// Skipped names the JSON and YAML files of folders that hold no Kubernetes objects, and the links that were not followed.
	Skipped []string
	// Conflicts tell of the objects that files disagree about.
	Conflicts []Conflict

	// wanted are the fields that custom rules read and Trim would drop, and kept those of them that every file has had.
	wanted, kept fieldmask.Fields
	wantedText   string

	shared shared
}

// Add takes over an object of one of [kube.Kinds] or of the snapshot's [CustomKinds].
func (s *Snapshot) Add(kind *kube.Kind, obj runtime.Object) {
	s.prepare(kind, obj)
	s.Objects = append(s.Objects, obj)
}

// Append takes over the objects of another snapshot, which was to keep the same fields.
func (s *Snapshot) Append(other *Snapshot) {
	s.Objects, s.kept = append(s.Objects, other.Objects...), s.kept.Intersection(other.kept)
}

// AddJSON adds an object as a server of any version gives it.
func (s *Snapshot) AddJSON(kind *kube.Kind, object []byte) error {
	obj := kind.New()
	if errs := (manifest.Entry{JSON: object}).Decode(obj, lenient); errs != nil {
		return errs
	}
	s.Add(kind, obj)
	return nil
}

// prepare strips and defaults an object. It may be called from many goroutines.
func (s *Snapshot) prepare(kind *kube.Kind, obj runtime.Object) {
	s.strip(kind, obj)
	admission.Default(obj) // writes to the maps, so it must come before they are shared
	s.shared.share(obj)
}

func (s *Snapshot) strip(kind *kube.Kind, obj runtime.Object) {
	obj.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind)
	if m := obj.(metav1.Object); !kind.Namespaced {
		m.SetNamespace("")
	} else if m.GetNamespace() == "" {
		m.SetNamespace(metav1.NamespaceDefault)
	}
	if custom, ok := obj.(*kube.Custom); ok {
		s.Custom.trim(custom)
	}
	markRuleFields(obj, s.wantedText)
	Strip(obj)
}
