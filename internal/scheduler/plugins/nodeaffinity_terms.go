package plugins

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A nodeTerm is a node selector term, answered from the label index.
type nodeTerm struct {
	nodes        nodeset.Set // those that meet all its requirements
	requirements []nodeRequirement
	err          error // why the term is invalid, and so matches nothing
}

type nodeRequirement struct {
	*v1.NodeSelectorRequirement
	isField bool
	nodes   nodeset.Set
}

// compileNodeTerm finds the nodes that match a term. Err is the result of validating it.
//
// Upstream: k8s.io/component-helpers/scheduling/corev1/nodeaffinity.nodeSelectorTerm.match
func compileNodeTerm(cc *framework.Compiler, source *v1.NodeSelectorTerm, err error) nodeTerm {
	if err != nil || len(source.MatchExpressions)+len(source.MatchFields) == 0 {
		return nodeTerm{nodes: cc.Cluster.NoNodes(), err: err}
	}
	term := nodeTerm{nodes: cc.All}
	for i := range source.MatchExpressions {
		r := &source.MatchExpressions[i]
		term.requirements = append(term.requirements, nodeRequirement{r, false, nodesByLabel(cc, r)})
	}
	for i := range source.MatchFields {
		r := &source.MatchFields[i]
		term.requirements = append(term.requirements, nodeRequirement{r, true, nodesByField(cc, r)})
	}
	for _, r := range term.requirements {
		term.nodes = cc.Both(term.nodes, r.nodes)
	}
	return term
}

func nodesByLabel(cc *framework.Compiler, r *v1.NodeSelectorRequirement) nodeset.Set {
	if r.Operator == v1.NodeSelectorOpExists || r.Operator == v1.NodeSelectorOpDoesNotExist {
		return invertedIfNegative(cc, r.Operator, cc.NodesWithKey(r.Key))
	}
	return invertedIfNegative(cc, r.Operator, cc.Derive(func(nodes nodeset.Set) { addNodesByValue(cc.Cluster, r, nodes) }))
}

// addNodesByValue adds the nodes whose label has one of a requirement's values, or lies beyond its bound.
func addNodesByValue(c *cache.Cache, r *v1.NodeSelectorRequirement, nodes nodeset.Set) {
	switch r.Operator {
	case v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn:
		for _, value := range r.Values {
			c.NodesWithLabel(r.Key, value).AddTo(nodes)
		}
	case v1.NodeSelectorOpGt, v1.NodeSelectorOpLt:
		bound, _ := strconv.ParseInt(r.Values[0], 10, 64) // the term is valid
		for value, having := range c.NodesByValue(r.Key) {
			number, err := strconv.ParseInt(value, 10, 64)
			if err == nil && number != bound && (number > bound) == (r.Operator == v1.NodeSelectorOpGt) {
				having.AddTo(nodes)
			}
		}
	}
}

func nodesByField(cc *framework.Compiler, r *v1.NodeSelectorRequirement) nodeset.Set {
	nodes := cc.Cluster.NoNodes()
	if r.Key == metav1.ObjectNameField {
		nodes = nodesNamed(cc, r.Values)
	}
	return invertedIfNegative(cc, r.Operator, nodes)
}

func nodesNamed(cc *framework.Compiler, names []string) nodeset.Set {
	return cc.Derive(func(nodes nodeset.Set) {
		for _, name := range names {
			if n := cc.Cluster.NodeNamed(name); n != nil {
				nodes.Add(n.ID)
			}
		}
	})
}

func invertedIfNegative(cc *framework.Compiler, operator v1.NodeSelectorOperator, nodes nodeset.Set) nodeset.Set {
	if operator != v1.NodeSelectorOpNotIn && operator != v1.NodeSelectorOpDoesNotExist {
		return nodes
	}
	return cc.AllBut(nodes)
}

// firstUnmet returns the first requirement that a node does not meet, or nil.
func (t nodeTerm) firstUnmet(n *cache.Node) *nodeRequirement {
	if i := slices.IndexFunc(t.requirements, func(r nodeRequirement) bool { return !r.nodes.Has(n.ID) }); i >= 0 {
		return &t.requirements[i]
	}
	return nil
}

// mismatch says why a node does not match, in words that follow the name of the term.
func (t nodeTerm) mismatch(n *cache.Node) string {
	if t.err != nil {
		// The library's path is that of a selector with only this term.
		return "is invalid: " + strings.ReplaceAll(t.err.Error(), "nodeSelectorTerms[0].", "")
	}
	r := t.firstUnmet(n)
	if r == nil {
		return "is empty, and so matches no node"
	}
	text := fmt.Sprintf("wants %s %s", r.Key, r.Operator)
	if len(r.Values) > 0 {
		text += " (" + strings.Join(r.Values, ", ") + ")"
	}
	if r.isField {
		return text
	}
	return text + ", " + labelOf(n, r.Key)
}
