package cache

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/scheduler/volumes"
)

// A Shape is everything that the plugins may know of an incoming pod. Pods with the same shape get the
// same answers. A label matters only through the selectors that read it, so a StatefulSet's pods share
// a shape.
type Shape struct {
	*Spec

	// Labels are those of one pod of the shape. The others agree with it only on whether they match the
	// selectors in Spec.Terms, Spec.Spread and DefaultSelector.
	Labels labels.Set
	// SelectingTerms holds the affinity terms, of any pod, that select the shape's pods.
	SelectingTerms []*AffinityTerm
	// DefaultSelector selects the pods of the same Services and controller. It is empty if there are none,
	// or if the pod has spread constraints of its own.
	DefaultSelector labels.Selector
	// Devices is nil if the pods need none.
	Devices *DeviceClaims
	// Volumes holds the state of each of the pod's mounts.
	Volumes []volumes.ResolvedMount
}

// ShapeKey returns a key that pods share only if they share a shape. It is valid until the next call on c.
func (c *Cache) ShapeKey(p *Pod) []byte {
	k, selectors := &c.key, c.matchingSelectorsOf(p.LabelGroup)
	k.Reset()
	if selectors.shapeSpec == p.Spec.serial {
		k.Bytes = append(k.Bytes, selectors.shapeKey...)
	} else {
		k.selectedSpec(p.Spec, p.LabelGroup.Labels, selectors)
		if p.LabelGroup.refs > 1 {
			selectors.shapeKey, selectors.shapeSpec = string(k.Bytes), p.Spec.serial
		}
	}
	k.devices(c.Devices.claimsOf(p))
	c.Volumes.WriteKey(&k.Builder, p.volumes)
	return k.Bytes
}

// selectedSpec writes a spec, and all that selectors make of a pod's labels.
func (k *keyBuilder) selectedSpec(s *Spec, own labels.Set, selectors *matchingSelectors) {
	k.Number(int(s.serial))
	k.Number(len(selectors.terms))
	for _, t := range selectors.terms {
		k.Number(int(t.serial))
	}
	for _, t := range s.Terms {
		k.Flag(t.Selector.Matches(own))
	}
	for i := range s.Spread {
		k.Flag(s.Spread[i].Selector.Matches(own))
	}
	if len(s.Spread) > 0 {
		return
	}
	k.Labels(selectors.services)
	k.Flag(selectors.owner != nil)
	if o := selectors.owner; o != nil {
		k.Flag(o.selector.Matches(own))
		k.Flag(o.overrides != nil)
		k.Text(o.text)
	}
}

// HoldShape returns a pod's shape, which stays valid after the pod is gone. The caller must release it.
func (c *Cache) HoldShape(p *Pod) *Shape {
	selectors := c.matchingSelectorsOf(p.LabelGroup)
	s := &Shape{Spec: p.Spec, Labels: p.LabelGroup.Labels, SelectingTerms: selectors.terms, DefaultSelector: labels.Everything()}
	if len(p.Spec.Spread) == 0 {
		s.DefaultSelector = defaultSelector(selectors.services, selectors.owner)
	}
	s.Devices = c.Devices.claimsOf(p)
	s.Volumes = c.Volumes.Resolve(p.volumes)
	p.Spec.refs++
	return s
}

// ReleaseShape gives up what a shape holds.
func (c *Cache) ReleaseShape(s *Shape) { c.releaseSpec(s.Spec) }
