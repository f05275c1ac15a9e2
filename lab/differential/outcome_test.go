package differential

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// An outcome is how a stage ended, on the cluster or in a plan.
type outcome struct {
	pods      []podEnd
	evictions []evicted // during the stage
	troubles  []fact    // each of them "yes"
}

type podEnd struct {
	workload, node string
	state          string // a phase, or terminating
}

type evicted struct{ workload, reason string }

const terminating = "terminating"

// workloadOf names a pod's workload, such as "Deployment/web" or "Pod/solo".
func workloadOf(ownerKind, podName string) string {
	name, _, _ := strings.Cut(podName, "-")
	return cmp.Or(ownerKind, "Pod") + "/" + name
}

// A fact is one thing that is compared.
type fact struct{ subject, aspect string }

// Aspects other than the counts of pods by state and of evictions by reason.
const (
	byNode  = "pods by node"
	byZone  = "pods by zone"
	skew    = "pods a node, in order"
	stuck   = "rollout is stuck"
	loops   = "loses pods without end"
	blocked = "does not finish" // a drain or a deletion
	refused = "is refused"      // by kubectl, the API server or a kubelet

	theStep = "the step"
)

func (f fact) isPlacement() bool { return f.aspect == byNode || f.aspect == byZone || f.aspect == skew }

// facts holds no entry for a count of zero or a trouble that did not occur.
type facts map[fact]string

// facts digests an outcome. Of an endless workload only the loop is a fact.
func (o outcome) facts(zoneOf map[string]string, endless string) facts {
	counts := map[fact]int{}
	nodes, zones := map[string]tally{}, map[string]tally{}
	for _, pod := range o.pods {
		counts[fact{pod.workload, pod.state}]++
		if pod.state == "Running" {
			nodes[pod.workload] = nodes[pod.workload].plus(pod.node)
			zones[pod.workload] = zones[pod.workload].plus(zoneOf[pod.node])
		}
	}
	for _, e := range o.evictions {
		counts[fact{e.workload, "evicted: " + e.reason}]++
	}

	all := facts{}
	for f, count := range counts {
		all[f] = strconv.Itoa(count)
	}
	for workload, onNodes := range nodes {
		all[fact{workload, byNode}] = fmt.Sprint(onNodes)
		all[fact{workload, byZone}] = fmt.Sprint(zones[workload])
		all[fact{workload, skew}] = fmt.Sprint(slices.Sorted(maps.Values(onNodes)))
	}
	maps.DeleteFunc(all, func(f fact, _ string) bool { return f.subject == endless })
	for _, trouble := range o.troubles {
		all[trouble] = "yes"
	}
	return all
}

type tally map[string]int

func (t tally) plus(key string) tally {
	if t == nil {
		t = tally{}
	}
	t[key]++
	return t
}

// union returns the facts that either has, in a fixed order.
func union(a, b facts) []fact {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.SortedFunc(maps.Keys(both), func(x, y fact) int {
		return cmp.Or(cmp.Compare(x.subject, y.subject), cmp.Compare(x.aspect, y.aspect))
	})
}
