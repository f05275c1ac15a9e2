package sim

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-sched/berth/internal/eviction"
)

// budgetIndex keeps a running count of the pods that each disruption budget covers.
type budgetIndex struct {
	byRef map[Ref]*budget
	// bySelector is nil from a change of any budget's selector until the next rebuild,
	// so that a file with a thousand budgets costs one pass over the pods.
	bySelector selectorIndex[*budget]
}

type budget struct {
	ref               Ref
	selected, healthy int
	// workloads counts the covered pods that have a controller.
	workloads map[Ref]int
}

func budgetOf(o *object) *policyv1.PodDisruptionBudget {
	return o.value.(*policyv1.PodDisruptionBudget)
}

// noteObject is told of every change to an object other than a pod.
func (x *budgetIndex) noteObject(old, now *object) {
	switch {
	case old != nil && old.ref.Kind != kindBudget, now != nil && now.ref.Kind != kindBudget:
	case old == nil || now == nil || !equality.Semantic.DeepEqual(budgetOf(old).Spec.Selector, budgetOf(now).Spec.Selector):
		x.bySelector = nil
	}
}

// rebuild counts all pods anew if it must, and reports whether it did.
func (x *budgetIndex) rebuild(s *store) bool {
	if x.bySelector != nil {
		return false
	}
	x.byRef, x.bySelector = map[Ref]*budget{}, selectorIndex[*budget]{}
	for _, o := range s.list(kindBudget, "") {
		x.byRef[o.ref] = &budget{ref: o.ref, workloads: map[Ref]int{}}
		x.bySelector.add(o.ref.Namespace, budgetOf(o).Spec.Selector, x.byRef[o.ref])
	}
	if len(x.byRef) > 0 {
		for _, p := range s.pods {
			x.count(p, 1)
		}
	}
	return true
}

func (x *budgetIndex) covering(pod *v1.Pod) iter.Seq[*budget] { return x.bySelector.matching(pod) }

// count adds the pod if delta is 1, and removes it if delta is -1.
func (x *budgetIndex) count(p *pod, delta int) {
	for b := range x.covering(p.Pod) {
		b.selected += delta
		if eviction.Healthy(p.Pod) {
			b.healthy += delta
		}
		if p.owner != (Ref{}) {
			tally(b.workloads, p.workload, delta)
		}
	}
}

func (c *Cluster) outdateBudget(ref Ref) {
	if !c.staleBudgets.Has(ref) {
		c.staleBudgets.Set(ref, struct{}{})
	}
}

// outdateEditedBudgets finds the budgets that a step's edits bear on other than through a pod.
func (c *Cluster) outdateEditedBudgets(written []Ref) {
	all := c.budgets.rebuild(&c.store)
	edited := map[Ref]bool{}
	for _, ref := range written {
		if ref.Kind != kindNode && ref.Kind != kindPod {
			edited[ref] = true
		}
	}
	if !all && len(edited) == 0 {
		return
	}
	for ref, b := range c.budgets.byRef {
		stale := all || edited[ref]
		for workload := range b.workloads {
			stale = stale || edited[workload]
		}
		if stale {
			c.outdateBudget(ref)
		}
	}
}

// refreshBudgets brings every budget's status up to date, and reports whether any was behind.
func (c *Cluster) refreshBudgets() bool {
	stale := c.staleBudgets.Sorted(CompareRefs)
	for _, ref := range stale {
		c.refreshBudget(ref)
	}
	return len(stale) > 0
}

func (c *Cluster) refreshBudget(ref Ref) {
	c.staleBudgets.Delete(ref)
	o, b := c.get(ref), c.budgets.byRef[ref]
	if o == nil {
		return
	}
	value := new(*budgetOf(o))
	value.Status = eviction.BudgetStatus(value, eviction.Census{
		Selected: int32(b.selected),
		Healthy:  int32(b.healthy),
		Replicas: func() (int32, error) { return c.replicasUnder(b) },
	})
	c.put(o, o.with(func(o *object) { o.value = value }))
}

// replicasUnder adds up the replicas of the workloads that a budget covers.
func (c *Cluster) replicasUnder(b *budget) (int32, error) {
	total := 0
	for _, workload := range slices.SortedFunc(maps.Keys(b.workloads), CompareRefs) {
		counts := c.replicas[workload]
		switch o := c.get(workload); {
		case workload.Kind == kindJob || workload.Kind == kindDaemonSet:
			return 0, fmt.Errorf("%s does not implement the scale subresource", workload)
		case o != nil:
			total += o.replicas()
		case keepsNames(workload.Kind): // An owner that berth does not know is taken to want the pods that it has.
			total += counts.Running + counts.Pending + counts.Terminating
		default:
			total += counts.Running + counts.Pending
		}
	}
	return int32(min(total, math.MaxInt32)), nil
}

// budgetsOver returns the budgets that cover a pod, up to date. A status that no controller has ever written is not believed.
func (c *Cluster) budgetsOver(p *pod) []*policyv1.PodDisruptionBudget {
	covering := slices.SortedFunc(c.budgets.covering(p.Pod), func(a, b *budget) int { return CompareRefs(a.ref, b.ref) })
	budgets := make([]*policyv1.PodDisruptionBudget, len(covering))
	for i, b := range covering {
		value := budgetOf(c.get(b.ref))
		blank := value.Status.ExpectedPods == 0 && value.Status.DesiredHealthy == 0 && value.Status.DisruptionsAllowed == 0
		if c.staleBudgets.Has(b.ref) || blank || value.Status.ObservedGeneration < value.Generation {
			c.refreshBudget(b.ref)
		}
		budgets[i] = budgetOf(c.get(b.ref))
	}
	return budgets
}
