package store

import (
	"github.com/berth-sched/berth/internal/kube"
)

// Put replaces old with now, either of which may be nil, and tells the subscribers. No admission takes place.
func (s *Store) Put(old, now *Object) {
	s.setObject(old, now)
	if s.Undo.Recording() {
		s.Undo.Record(func() { s.indexObject(now, old) })
	}
	for _, f := range s.objectChanged {
		f(old, now)
	}
}

// PutPod is [Store.Put] for pods. Both are the same pod, unless nil.
func (s *Store) PutPod(old, now *Pod) {
	versions := [...]*Pod{old, now}
	for _, p := range versions {
		if p != nil {
			s.Recorder.WillChange(p.Workload, *p.replicas)
		}
	}
	s.setPod(old, now)
	if s.Undo.Recording() {
		s.recordPodChange(old, now)
	}
	s.progress++
	for _, p := range versions {
		if p != nil {
			s.Recorder.DidChange(p.Workload, *p.replicas)
		}
	}
	for _, f := range s.podChanged {
		f(old, now)
	}
}

// Mutate stores a changed copy of a stored object, and returns the copy.
func Mutate[T kube.Object](s *Store, value T, change func(T)) T {
	ref, _ := kube.RefOf(value)
	value = value.DeepCopyObject().(T)
	change(value)
	old := s.Get(ref)
	s.Put(old, old.WithValue(value))
	return value
}

// setObject stores an object and tells the engine. An undo needs only indexObject, as the engine has its own.
func (s *Store) setObject(old, now *Object) {
	s.indexObject(old, now)
	switch {
	case now == nil:
		s.Engine.Remove(old.Value)
	case old == nil || old.Value != now.Value:
		s.Engine.Set(now.Value)
	}
}

func (s *Store) setPod(old, now *Pod) {
	s.indexPod(old, now)
	switch {
	case now == nil:
		s.Engine.Remove(old.Pod)
	case (old == nil || old.Pod != now.Pod) && (now.Bound() || now.Finished()):
		s.Engine.Set(now.Pod)
	}
}

func (s *Store) indexObject(old, now *Object) {
	if old != nil {
		s.countObject(old, -1)
	}
	if now != nil {
		s.countObject(now, 1)
	}
	switch {
	case now == nil:
		s.Admitter.Remove(old.Value)
	case old == nil || old.Value != now.Value:
		s.Admitter.Set(now.Value)
	}
	for _, f := range s.objectIndexes {
		f(old, now)
	}
}

func (s *Store) indexPod(old, now *Pod) {
	if old != nil {
		s.countPod(old, -1)
	}
	if now != nil {
		s.countPod(now, 1)
	}
	s.listPod(old, now)
	switch {
	case now == nil:
		s.Admitter.Remove(old.Pod)
	case old == nil:
		s.Admitter.AddPod(now.Pod)
	case old.Pod != now.Pod:
		s.Admitter.Set(now.Pod)
	}
	for _, f := range s.podIndexes {
		f(old, now)
	}
}
