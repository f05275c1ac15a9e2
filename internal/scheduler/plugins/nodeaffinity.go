package plugins

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// nodeAffinity holds a pod to the nodes that match its node selector and any one
// of its required terms, and favours those that match its preferred terms.
//
// Upstream: pkg/scheduler/framework/plugins/nodeaffinity.NodeAffinity.Filter
func nodeAffinity(cc *framework.Compiler) {
	cc.NotInPreFilterResult = notNamed
	enforceNodes(cc)
	requireNodes(cc)
	preferNodes(cc)
}

// notNamed is the reason for a node that kube-scheduler does not look at, because the pod's node affinity names others.
func notNamed() framework.Reason {
	return framework.Reason{
		Cause:  cause(NodeAffinity, framework.CodeNotInPreFilterResult, "node(s) didn't satisfy plugin(s) ["+NodeAffinity+"]"),
		Detail: "matchFields names other nodes",
	}
}

// enforceNodes applies the profile's affinity. Unlike the pod's, it has no part in spread.
func enforceNodes(cc *framework.Compiler) {
	required := cc.Profile.AddedAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return
	}
	terms, matching := compileNodeTerms(cc, required.NodeSelectorTerms, make([]error, len(required.NodeSelectorTerms)))
	cc.AllowOnly(matching, cause(NodeAffinity, CodeEnforcedNodeAffinity, "node(s) didn't match scheduler-enforced node affinity"),
		func(n *cache.Node, reason *framework.Reason) {
			explainMismatches(reason, n, nil, nil, terms)
			reason.Detail = "the profile's added " + reason.Detail
		})
}

func compileNodeTerms(cc *framework.Compiler, sources []v1.NodeSelectorTerm, errs []error) (terms []nodeTerm, matching nodeset.Set) {
	for i := range sources {
		terms = append(terms, compileNodeTerm(cc, &sources[i], errs[i]))
	}
	if len(terms) == 1 {
		return terms, terms[0].nodes
	}
	return terms, cc.Derive(func(set nodeset.Set) {
		for i := range terms {
			set.Union(terms[i].nodes)
		}
	})
}

func requireNodes(cc *framework.Compiler) {
	selector, required := cc.Shape.NodeSelector, cc.Shape.NodeAffinity.Required
	if len(selector) == 0 && required == nil {
		return
	}
	for key, value := range selector {
		cc.MatchingAffinity = cc.Both(cc.MatchingAffinity, cc.SetOf(func() *nodeset.Group { return cc.Cluster.NodesWithLabel(key, value) }))
	}
	var terms []nodeTerm
	if required != nil {
		var matching nodeset.Set
		terms, matching = compileNodeTerms(cc, required.NodeSelectorTerms, cc.Shape.NodeAffinity.RequiredErrs)
		cc.MatchingAffinity = cc.Both(cc.MatchingAffinity, matching)
		nameNodes(cc, required.NodeSelectorTerms)
	}
	keys := slices.Sorted(maps.Keys(selector))
	cc.AllowOnly(cc.MatchingAffinity, cause(NodeAffinity, CodeNodeAffinity, "node(s) didn't match Pod's node affinity/selector"),
		func(n *cache.Node, reason *framework.Reason) { explainMismatches(reason, n, selector, keys, terms) })
}

// nameNodes narrows the search to the nodes that the terms name, if each of them names some.
//
// Upstream: pkg/scheduler/framework/plugins/nodeaffinity.NodeAffinity.PreFilter
func nameNodes(cc *framework.Compiler, terms []v1.NodeSelectorTerm) {
	names := sets.New[string]()
	for _, term := range terms {
		var own sets.Set[string]
		for _, field := range term.MatchFields {
			switch {
			case field.Key != metav1.ObjectNameField || field.Operator != v1.NodeSelectorOpIn:
			case own == nil:
				own = sets.New(field.Values...)
			default:
				own = own.Intersection(sets.New(field.Values...))
			}
		}
		if own == nil {
			return
		}
		maps.Copy(names, own)
	}
	if len(terms) == 0 || !cc.RunsPreFilter(NodeAffinity) {
		return
	}
	if len(names) == 0 {
		cc.FailPreFilter(framework.Reason{Cause: cause(NodeAffinity, CodeNodeAffinityConflict, "pod affinity terms conflict"), Detail: "no name meets all of a term's matchFields"})
	}
	named := nodesNamed(cc, names.UnsortedList())
	cc.PreFilterNodes = &named
	cc.Require(named) // also if the profile does not run the filter
}

// Upstream: pkg/scheduler/framework/plugins/nodeaffinity.NodeAffinity.Score
func preferNodes(cc *framework.Compiler) {
	preferred := slices.Concat(cc.Profile.AddedAffinity.PreferredDuringSchedulingIgnoredDuringExecution, cc.Shape.NodeAffinity.Preferred)
	switch err := cc.Shape.NodeAffinity.PreferredErr; {
	case len(preferred) == 0:
		cc.SkipScore(NodeAffinity)
		return
	case err != nil && slices.Contains(cc.Profile.PreScores, NodeAffinity):
		cc.ScoreErr = fmt.Errorf("running PreScore plugin %q: %w", NodeAffinity, err)
		return
	case err != nil && cc.Profile.Weights[NodeAffinity] > 0:
		cc.ScoreErr = fmt.Errorf("running Score plugins: plugin %q failed with: %w", NodeAffinity, err)
		return
	case err != nil:
		return
	}
	var terms framework.WeightedSets
	for i := range preferred {
		if preferred[i].Weight <= 0 {
			continue // the API allows 1 to 100, and such a term was not validated
		}
		terms = append(terms, framework.WeightedSet{Nodes: compileNodeTerm(cc, &preferred[i].Preference, nil).nodes, Weight: int64(preferred[i].Weight)})
	}
	terms = condense(cc, terms)
	for i, term := range terms {
		cc.AddTrait(NodeAffinity, i, term.Nodes)
	}
	cc.PreferredNodes = terms
	cc.AddScorer(framework.Scorer{Rule: NodeAffinity, Scope: framework.Shared,
		Score: func(nodes []nodeset.ID, _ framework.Feasible, points []int64) bool {
			terms.Sum(nodes, points)
			scaleToMax(points)
			return true
		}})
}

// explainMismatches says which labels the selector, whose keys are given in order, and the terms do not accept.
func explainMismatches(reason *framework.Reason, n *cache.Node, selector map[string]string, keys []string, terms []nodeTerm) {
	for i := 0; i < len(keys) && !reason.Abridged; i++ {
		key := keys[i]
		if value, ok := n.Object.Labels[key]; !ok || value != selector[key] {
			reason.Labels = append(reason.Labels, framework.NodeLabel{Key: key, Value: value, Present: ok})
			reason.AddDetail(fmt.Sprintf("nodeSelector wants %s=%s, %s", key, selector[key], labelOf(n, key)))
		}
	}
	if slices.ContainsFunc(terms, func(t nodeTerm) bool { return t.nodes.Has(n.ID) }) {
		terms = nil
	}
	for i := 0; i < len(terms) && !reason.Abridged; i++ {
		subject := "affinity"
		if len(terms) > 1 {
			subject = fmt.Sprintf("affinity term %d", i+1)
		}
		if r := terms[i].firstUnmet(n); r != nil && !r.isField {
			value, ok := n.Object.Labels[r.Key]
			reason.Labels = append(reason.Labels, framework.NodeLabel{Key: r.Key, Value: value, Present: ok})
		}
		reason.AddDetail(subject + " " + terms[i].mismatch(n))
	}
	reason.Detail = cmp.Or(reason.Detail, "affinity has no terms, and so matches no node")
}

func labelOf(n *cache.Node, key string) string {
	if value, ok := n.Object.Labels[key]; ok {
		return fmt.Sprintf("node has %s=%s", key, value)
	}
	return "node has no such label"
}
