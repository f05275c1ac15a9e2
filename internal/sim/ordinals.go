package sim

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/third_party/forked/golang/btree"
)

type ordinalSet = *btree.BTree[int]

// ordinals sorts a StatefulSet's pods by what its controller asks about them, so that no move
// looks at them all. It holds for one version of the set: storeObject drops it with that.
type ordinals struct {
	prefix string
	// first and end bound the wanted ordinals, end excluded.
	first, end int
	revision   string
	at         map[int]*pod

	// Of the wanted ordinals: those without a pod, those whose pod is not available, and those whose pod has finished.
	vacant, unavailable, ended ordinalSet
	// Of the wanted ordinals: those with an active pod of another revision, and those of them that are not available.
	outdated, sickOutdated ordinalSet
	// The other ordinals that have a pod, those whose pod is not terminating, and those whose pod is not available.
	surplus, liveSurplus, sickSurplus ordinalSet
}

func newOrdinals(o *object, pods podSet) *ordinals {
	s := &ordinals{prefix: o.ref.Name + "-", revision: o.wanted.hash, at: map[int]*pod{}}
	if numbering := o.value.(*appsv1.StatefulSet).Spec.Ordinals; numbering != nil {
		s.first = int(numbering.Start)
	}
	s.end = s.first + o.replicas()
	for _, set := range []*ordinalSet{&s.vacant, &s.unavailable, &s.ended, &s.outdated, &s.sickOutdated, &s.surplus, &s.liveSurplus, &s.sickSurplus} {
		*set = btree.NewOrdered[int](treeDegree)
	}
	for ordinal := s.first; ordinal < s.end; ordinal++ {
		s.vacant.ReplaceOrInsert(ordinal)
	}
	for _, p := range pods {
		s.count(p, 1)
	}
	return s
}

// ordinalOf returns the number that follows the prefix in a pod's name.
func ordinalOf(name, prefix string) (int, bool) {
	digits, ok := strings.CutPrefix(name, prefix)
	ordinal, err := strconv.Atoi(digits)
	return ordinal, ok && err == nil && ordinal >= 0 && digits == strconv.Itoa(ordinal)
}

// count adds the pod if delta is 1, and removes it if delta is -1.
func (s *ordinals) count(p *pod, delta int) {
	ordinal, ok := ordinalOf(p.Name, s.prefix)
	if !ok {
		return
	}
	present := delta > 0
	if delete(s.at, ordinal); present {
		s.at[ordinal] = p
	}
	include := func(set ordinalSet, member bool) {
		if member {
			set.ReplaceOrInsert(ordinal)
		} else {
			set.Delete(ordinal)
		}
	}
	sick := present && !p.serving()
	if ordinal < s.first || ordinal >= s.end {
		include(s.surplus, present)
		include(s.liveSurplus, present && !p.terminating())
		include(s.sickSurplus, sick)
		return
	}
	outdated := present && p.active() && p.revision() != s.revision
	include(s.vacant, !present)
	include(s.unavailable, sick)
	include(s.ended, present && p.finished())
	include(s.outdated, outdated)
	include(s.sickOutdated, outdated && sick)
}

// members returns a set's items in ascending order. The caller may change the set while going through them.
func members[T any](set *btree.BTree[T]) []T {
	items := make([]T, 0, set.Len())
	set.Ascend(func(item T) bool {
		items = append(items, item)
		return true
	})
	return items
}
