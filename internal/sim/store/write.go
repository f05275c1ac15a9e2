package store

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/result"
)

// This file has the writes of a user. The store records their rejections as problems, and remembers what was written.

// Reject records that the API server or kubectl refused a file or a step. Without a source of its own it has the step's.
func (s *Store) Reject(ref kube.Ref, source string, err error) {
	s.Recorder.Problem(result.Rejection(ref, cmp.Or(source, s.Recorder.Source()), err))
}

// Create stores a new object, if the API server would. It takes over the value.
func (s *Store) Create(value kube.Object, source string) {
	ref, _ := kube.RefOf(value)
	if s.Find(ref) != nil {
		s.Reject(ref, source, AlreadyExists(ref))
		return
	}
	if ref.Namespace != "" && s.Get(NamespaceRef(ref.Namespace)) == nil && s.Admitter.AssumesNamespace(ref.Namespace) {
		s.Create(newNamespace(ref.Namespace), "")
	}
	value.SetDeletionTimestamp(nil)
	err := s.Admit(value)
	ref.Name = value.GetName()
	if err != nil {
		s.Reject(ref, source, err)
		return
	}
	s.Fail(checkConstraints(ref, value))
	if s.err != nil {
		return
	}
	s.NoteWritten(ref)
	if pod, ok := value.(*v1.Pod); ok {
		s.AddPod(pod, source)
		return
	}
	s.Write(nil, &Object{Ref: ref, Value: value, Source: source, Edited: true})
	if nodes := len(s.objects[kube.KindNode]); nodes > MaxNodes {
		s.Fail(TooMany("nodes", nodes, MaxNodes))
	}
}

// Update stores a change to an object, and reports whether the API server would. It takes over the value.
func (s *Store) Update(ref kube.Ref, value kube.Object, source string) bool {
	if err := s.Admitter.Update(value, s.Find(ref), s.Clock.Now()); err != nil {
		s.Reject(ref, source, err)
		return false
	}
	s.Fail(checkConstraints(ref, value))
	if s.err != nil {
		return false
	}
	s.NoteWritten(ref)
	if p := s.Pod(ref); p != nil {
		s.updatePod(p, value.(*v1.Pod), source)
		return true
	}
	old := s.Get(ref)
	s.Write(old, &Object{Ref: ref, Value: value, Source: cmp.Or(source, old.Source), Edited: true})
	return true
}

// Write is [Store.Put] for a new or changed object, after the subscribers of [Store.BeforeWrite] have seen it.
func (s *Store) Write(old, now *Object) {
	for _, f := range s.beforeWrite {
		f(old, now)
	}
	s.Put(old, now)
}

// updatePod also releases a pod whose labels its controller no longer selects.
func (s *Store) updatePod(old *Pod, value *v1.Pod, source string) {
	now := old.Edit()
	now.Pod, now.Source = value, cmp.Or(source, old.Source)
	if owner := s.Get(kube.ControllerOf(value)); owner != nil && OwnsPods(owner.Ref.Kind) && owner.Selects(old) && !owner.Selects(now) {
		value.OwnerReferences = nil
	}
	now.setOwnership(s.ownershipOf(now.Pod))
	s.PutPod(old, now)
	if now.Active() && now.Bound() {
		s.Resync(now)
	}
}

// NoteWritten remembers that the user has created, changed or deleted an object.
func (s *Store) NoteWritten(ref kube.Ref) { s.written = append(s.written, ref) }

// TakeWritten returns what the user has written since the last call, in order, and adds it to the open step.
func (s *Store) TakeWritten() []kube.Ref {
	written := s.written
	s.written = nil
	s.Recorder.Written(written)
	return written
}

func newNamespace(name string) *v1.Namespace {
	return &v1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kube.KindNamespace}, ObjectMeta: metav1.ObjectMeta{Name: name}}
}
