// Package cachekey builds the keys under which the scheduler shares equal things.
package cachekey

import (
	"encoding/binary"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/scheduler/internal/collections"
)

// A Builder writes a key. Every list and string is preceded by its length, so
// different values never get the same key. It runs for each pod and so reuses its
// memory: a key is valid until the next Reset. The zero value is ready to use.
type Builder struct {
	Bytes []byte

	labels    []entry[string]            // scratch
	resources []entry[resource.Quantity] // scratch
}

// Reset starts a new key.
func (k *Builder) Reset() { k.Bytes = k.Bytes[:0] }

// Number writes an integer.
func (k *Builder) Number(n int) { k.Bytes = binary.AppendUvarint(k.Bytes, uint64(n)) }

// Text writes a string.
func (k *Builder) Text(s string) {
	k.Number(len(s))
	k.Bytes = append(k.Bytes, s...)
}

// Texts writes a list of strings, in its order.
func (k *Builder) Texts(list []string) {
	k.Number(len(list))
	for _, s := range list {
		k.Text(s)
	}
}

// Flag writes a boolean.
func (k *Builder) Flag(set bool) {
	if set {
		k.Bytes = append(k.Bytes, 1)
	} else {
		k.Bytes = append(k.Bytes, 0)
	}
}

// Labels writes a map, in the order of its keys.
func (k *Builder) Labels(set map[string]string) {
	k.Number(len(set))
	k.labels = sortedEntries(k.labels, set)
	for _, label := range k.labels {
		k.Text(label.key)
		k.Text(label.value)
	}
}

// Quantities writes a list of resources. It tells nil from empty, because an empty list in a pod's
// status overrides the spec and a missing one does not.
func (k *Builder) Quantities(list v1.ResourceList) {
	k.Flag(list != nil)
	if list == nil {
		return
	}
	k.Number(len(list))
	k.resources = sortedEntries(k.resources, list)
	for i := range k.resources {
		k.Text(k.resources[i].key)
		var exponent int32
		k.Bytes, exponent = k.resources[i].value.AsCanonicalBytes(k.Bytes)
		k.Bytes = append(k.Bytes, 'e')
		k.Number(int(exponent))
	}
}

// A Message is an API type with generated protobuf code, which sorts maps and so is canonical.
type Message interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

// Message writes every field of an API object.
func (k *Builder) Message(m Message) {
	size := m.Size()
	k.Number(size)
	start := len(k.Bytes)
	k.Bytes = collections.Grown(k.Bytes, start+size)
	_, _ = m.MarshalToSizedBuffer(k.Bytes[start:]) // cannot fail with a buffer of the right size
}

type entry[V any] struct {
	key   string
	value V
}

// sortedEntries returns the entries of m by key, in the memory of buffer.
func sortedEntries[K ~string, V any](buffer []entry[V], m map[K]V) []entry[V] {
	buffer = buffer[:0]
	for key, value := range m {
		buffer = append(buffer, entry[V]{string(key), value})
	}
	slices.SortFunc(buffer, func(a, b entry[V]) int { return strings.Compare(a.key, b.key) })
	return buffer
}
