package cache

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Namespaces is a set of namespaces.
type Namespaces struct {
	All   bool
	Names []string // sorted; unused if All is set
}

// Has reports whether the set holds a namespace.
func (n Namespaces) Has(name string) bool {
	_, found := slices.BinarySearch(n.Names, name)
	return n.All || found
}

// Intersect returns the namespaces that are in both sets.
func (n Namespaces) Intersect(other Namespaces) Namespaces {
	if n.All {
		return other
	}
	return Namespaces{Names: slices.DeleteFunc(slices.Clone(n.Names), func(name string) bool { return !other.Has(name) })}
}

// only returns the set's one namespace, or "" if it has not exactly one.
func (n Namespaces) only() string {
	if n.All || len(n.Names) != 1 {
		return ""
	}
	return n.Names[0]
}

func (c *Cache) setNamespace(obj *v1.Namespace) {
	if old, known := c.namespaces[obj.Name]; !known || !maps.Equal(old, obj.Labels) {
		c.namespaces[obj.Name] = obj.Labels
		c.namespaceChanged()
	}
}

func (c *Cache) removeNamespace(name string) {
	if _, known := c.namespaces[name]; known {
		delete(c.namespaces, name)
		c.namespaceChanged()
	}
}

// NamespaceVersion grows whenever a namespace comes, goes or is relabelled.
func (c *Cache) NamespaceVersion() uint64 { return c.namespaceVersion }

func (c *Cache) namespaceChanged() {
	c.namespaceVersion++
	c.selectorVersion++
	c.changeStructure()
}

func nameOf(meta *metav1.ObjectMeta) types.NamespacedName {
	return types.NamespacedName{Namespace: meta.Namespace, Name: meta.Name}
}
