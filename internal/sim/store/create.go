package store

import (
	"hash/fnv"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/berth-sched/berth/internal/kube"
)

// Serial returns the number of pods and other objects that have been made. A later pod has a higher one.
func (s *Store) Serial() int { return s.serial }

// DryRun calls f, which may admit objects but must store none. The names of later pods do not depend on it.
func (s *Store) DryRun(f func()) {
	serial := s.serial
	f()
	s.serial = serial
}

// FillIdentity gives a new object its UID, its creation time and, if it has only a generateName,
// a name that looks random and is the same in every run.
func (s *Store) FillIdentity(obj kube.Object) {
	const longestStem, suffixLength = 58, 5
	s.serial++
	obj.SetUID(types.UID("berth-" + strconv.Itoa(s.serial)))
	obj.SetCreationTimestamp(metav1.NewTime(s.Clock.Now()))
	if obj.GetName() != "" {
		return
	}
	stem := obj.GetGenerateName()
	stem = stem[:min(len(stem), longestStem)]
	hash := fnv.New64a()
	hash.Write([]byte(obj.GetUID()))
	for {
		hash.Write([]byte(stem))
		hash.Write([]byte{0})
		obj.SetName(stem + rand.SafeEncodeString(string(asciiOf(hash.Sum64(), suffixLength))))
		if ref, _ := kube.RefOf(obj); s.Find(ref) == nil {
			return
		}
	}
}

// asciiOf returns n characters that take seven bits of the number each.
func asciiOf(number uint64, n int) []byte {
	characters := make([]byte, n)
	for i := range characters {
		characters[i] = byte(number >> (64 - 7*(i+1)) & 0x7f)
	}
	return characters
}

// Admit makes a new object what the API server would store, or returns the server's rejection. It stores nothing.
func (s *Store) Admit(obj kube.Object) error {
	s.FillIdentity(obj)
	return s.Admitter.Create(obj, s.Clock.Now())
}

// PutNew stores an object that a controller makes, and that admission would not reject.
func (s *Store) PutNew(value kube.Object) {
	s.FillIdentity(value)
	s.Put(nil, NewObject(value))
}

// NewPod returns the record of the pod that was last admitted. It stores nothing.
func (s *Store) NewPod(value *v1.Pod, source string) *Pod {
	p := &Pod{Pod: value, Serial: s.serial, Source: source, Changed: true}
	p.setOwnership(s.ownershipOf(value))
	return p
}

// AddPod stores the pod that was last admitted. It reports false if its kubelet rejected it, or if it was one too many.
func (s *Store) AddPod(value *v1.Pod, source string) bool {
	p := s.NewPod(value, source)
	s.CheckPodLimits()
	for _, f := range s.beforeCreatePod {
		f(p)
	}
	if p.Bound() {
		return s.Assign(nil, p, true) && s.err == nil
	}
	s.PutPod(nil, p)
	return s.err == nil
}

// Assign stores a pod that has just got a node, as its kubelet leaves it, and reports false if that rejected it.
// now comes from [Pod.Edit], or is new. A pinned pod is one that no scheduler has checked.
func (s *Store) Assign(old, now *Pod, pinned bool) bool {
	if old == nil || !old.Bound() {
		now.Labels = s.Admitter.LabelsOnceBound(now.Pod)
	}
	return s.assigned(old, now, pinned)
}
