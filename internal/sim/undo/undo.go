// Package undo takes changes back at a cost that grows with the changes alone.
//
// State comes in two sorts. What grows with the cluster is kept in a [Map], or records each change with
// [Log.Record]. What is small or empty whenever the cluster is at rest, such as a work queue, is copied
// whole at each Begin: see [Keep].
package undo

import "slices"

// Log remembers how to reverse the changes made since [Log.Begin]. Outside of
// that it remembers nothing. The zero Log is ready for use.
type Log struct {
	reversals []func()
	// marks holds the length of reversals at each Begin that is not yet rolled back.
	marks []int
	kept  []keeper
}

// Begin starts recording. Calls may nest; each needs a Rollback.
func (l *Log) Begin() {
	l.marks = append(l.marks, len(l.reversals))
	for _, k := range l.kept {
		k.save()
	}
}

// Recording reports whether changes may yet be rolled back.
func (l *Log) Recording() bool { return len(l.marks) > 0 }

// Depth returns the number of calls of Begin that are not yet rolled back.
func (l *Log) Depth() int { return len(l.marks) }

// Len returns the number of changes that are recorded.
func (l *Log) Len() int { return len(l.reversals) }

// Record notes how to reverse a change. Call it only while recording.
func (l *Log) Record(reverse func()) { l.reversals = append(l.reversals, reverse) }

// Rollback reverses the changes since the matching Begin, latest first, and then restores
// the variables given to [Keep]. The reversals must record nothing.
func (l *Log) Rollback() {
	mark := l.marks[len(l.marks)-1]
	l.marks = l.marks[:len(l.marks)-1]
	for _, reverse := range slices.Backward(l.reversals[mark:]) {
		reverse()
	}
	l.reversals = slices.Delete(l.reversals, mark, len(l.reversals))
	for _, k := range l.kept {
		k.restore()
	}
}

// Keep has each Rollback give a variable the value that it had at Begin. In between, the variable holds
// what clone returns, so clone must copy all that is changed in place. It may be nil if nothing is.
// Keep must not be called while the log is recording.
func Keep[T any](l *Log, variable *T, clone func(T) T) {
	l.kept = append(l.kept, &kept[T]{variable: variable, clone: clone})
}

type keeper interface {
	save()
	restore()
}

type kept[T any] struct {
	variable *T
	clone    func(T) T
	saved    []T
}

func (k *kept[T]) save() {
	k.saved = append(k.saved, *k.variable)
	if k.clone != nil {
		*k.variable = k.clone(*k.variable)
	}
}

func (k *kept[T]) restore() {
	last := len(k.saved) - 1
	*k.variable = k.saved[last]
	k.saved = slices.Delete(k.saved, last, last+1)
}
