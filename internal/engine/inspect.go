package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/cluster"
	"github.com/berth-sched/berth/internal/rules"
)

// Like Decide, the methods below change nothing, and judge a pod that has a node as if it were taken off.

// Ties returns, by name, every node that kube-scheduler might choose for a pod
// without preempting: all that share the best score. It visits every node.
func (e *Engine) Ties(pod *v1.Pod) []string {
	s := e.subject(pod)
	defer e.dismiss(s)
	a := e.attempt(s.pod)
	if n := s.pod.Nominated; n != nil && n.Exists() && a.fits(n.ID) {
		return []string{n.Name}
	}
	nodes := slices.DeleteFunc(a.candidates(nil), func(id cluster.NodeID) bool { return !a.program.Open.Has(id) })
	nodes = kept(nodes, a.refuseInScope(rules.Local, nodes))
	nodes = kept(nodes, a.refuseInScope(rules.Shared, nodes))
	if len(nodes) == 0 || a.shape.Err != nil || len(nodes) > 1 && a.program.ScoreErr != nil {
		return nil
	}
	totals := slices.Clone(a.score(rules.Local, nodes, nil))
	addWeighted(totals, a.score(rules.Shared, nodes, slices.Repeat([]int32{1}, len(nodes))), 1)
	best := slices.Max(totals)
	var names []string
	for i, id := range nodes {
		if totals[i] == best {
			names = append(names, e.cluster.Node(id).Name)
		}
	}
	slices.Sort(names)
	return names
}

// Spreads returns the count in each domain of the pod's own topology spread constraints.
func (e *Engine) Spreads(pod *v1.Pod) []rules.Spread {
	s := e.subject(pod)
	defer e.dismiss(s)
	return e.attempt(s.pod).program.Spreads()
}

// Sought describes the pods that a pod's required pod affinity asks for, or is nil if it asks for none.
func (e *Engine) Sought(pod *v1.Pod) *cluster.Query {
	s := e.subject(pod)
	defer e.dismiss(s)
	return e.attempt(s.pod).program.Sought
}
