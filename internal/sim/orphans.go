package sim

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// selects reports whether a workload's selector matches the object.
func selects(workload *object, obj metav1.Object) bool {
	selector, err := metav1.LabelSelectorAsSelector(workload.spec().selector)
	return err == nil && selector.Matches(labels.Set(obj.GetLabels()))
}

// adoptOrphans gives pods and ReplicaSets without a controller to one that selects them. Of the
// two, one must just have been written: what a snapshot shows side by side stays so.
func (c *Cluster) adoptOrphans(written []Ref) {
	fresh := map[Ref]bool{}
	for _, ref := range written {
		if ref.Kind == kindPod || ref.Kind == kindDeployment || makesPods(ref.Kind) {
			fresh[ref] = true
		}
	}
	pods := c.family(Ref{}).pods
	if len(fresh) == 0 || len(c.looseSets) == 0 && len(pods) == 0 {
		return
	}
	claimants := c.claimants(fresh)
	for _, ref := range slices.SortedFunc(maps.Keys(c.looseSets), CompareRefs) {
		set := c.get(ref)
		if o := firstClaimant(claimants, set.value, func(o *object) bool {
			return o.ref.Kind == kindDeployment && (fresh[o.ref] || fresh[set.ref])
		}); o != nil {
			c.adoptReplicaSet(c.get(o.ref), set)
		}
	}
	for _, p := range pods.sorted() {
		if o := firstClaimant(claimants, p.Pod, func(o *object) bool { return claimsPod(o, p) && (fresh[o.ref] || fresh[p.ref()]) }); o != nil {
			c.setOwner(p, ownedBy(o))
		}
	}
}

// claimants returns the workloads that may adopt: any if an orphan is fresh, and otherwise the fresh ones.
func (c *Cluster) claimants(fresh map[Ref]bool) selectorIndex[*object] {
	var candidates []*object
	for ref := range fresh {
		if p := c.pods[ref]; c.looseSets[ref] || p != nil && p.owner == (Ref{}) {
			candidates = c.workloads()
			break
		}
		if o := c.get(ref); o != nil {
			candidates = append(candidates, o)
		}
	}
	index := selectorIndex[*object]{}
	for _, o := range candidates {
		index.add(o.ref.Namespace, o.spec().selector, o)
	}
	return index
}

// firstClaimant returns the first by name of the workloads that select the orphan and claim it, or nil.
func firstClaimant(claimants selectorIndex[*object], orphan metav1.Object, claims func(*object) bool) (first *object) {
	for o := range claimants.matching(orphan) {
		if claims(o) && (first == nil || CompareRefs(o.ref, first.ref) < 0) {
			first = o
		}
	}
	return first
}

func claimsPod(o *object, p *pod) bool {
	_, numbered := ordinalOf(p.Name, o.ref.Name+"-")
	return p.active() && makesPods(o.ref.Kind) && (numbered || o.ref.Kind != kindStatefulSet)
}

func (c *Cluster) adoptReplicaSet(deployment, set *object) {
	c.setOwnerOfSet(set, ownedBy(deployment))
	// Only a Deployment without a ReplicaSet for its template yet can take this one for it.
	if c.rolloutOf(deployment).newSet == nil {
		c.put(deployment, deployment.with(func(o *object) { o.wanted = c.revisionOf(o, o.wanted.template) }))
	}
}

// reunite gives a new object the pods that have named it as their owner all along.
func (c *Cluster) reunite(o *object) {
	for _, p := range c.family(o.ref).pods.sorted() {
		if p.foreign {
			c.setOwner(p, p.OwnerReferences)
		}
	}
}

// orphan frees the dependents of an object that is about to be deleted.
func (c *Cluster) orphan(ref Ref) {
	for _, set := range c.replicaSetsOf(ref) {
		c.setOwnerOfSet(set, nil)
	}
	for _, p := range c.family(ref).pods.sorted() {
		c.setOwner(p, nil)
	}
}

func (c *Cluster) setOwner(p *pod, owners []metav1.OwnerReference) {
	now := p.edit()
	now.OwnerReferences = owners
	c.placeInFamily(now)
	c.putPod(p, now)
}

func (c *Cluster) setOwnerOfSet(set *object, owners []metav1.OwnerReference) {
	value := new(*set.value.(*appsv1.ReplicaSet))
	value.OwnerReferences = owners
	c.put(set, set.with(func(o *object) { o.value = value }))
	for _, p := range c.family(set.ref).pods.sorted() {
		c.setOwner(p, p.OwnerReferences) // Its workload has changed.
	}
}
