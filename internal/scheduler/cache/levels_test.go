package cache

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

func TestLevelsFollowThePods(t *testing.T) {
	const nodes = 90
	c, r := New(), rand.New(rand.NewPCG(1, 2))
	for i := range nodes {
		node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}}
		if i%10 > 0 { // Some racks have one node, and some nodes no rack.
			node.Labels = map[string]string{"rack": fmt.Sprint(r.IntN(40))}
		}
		c.Set(node)
	}
	counter := c.HoldCounter(Query{Namespaces: Namespaces{All: true}, Selector: labels.Everything()})
	counts, pods := c.HoldDomainCounts(counter, TopologyKey{Label: "rack"}, c.AllNodes()), make([]Pod, 60)
	for i := range pods {
		c.Track(&pods[i], &v1.Pod{})
	}
	var pool nodeset.Pool
	for step := range 500 {
		c.Assign(&pods[r.IntN(len(pods))], fmt.Sprint("n", r.IntN(nodes+10)))
		pool.Reset(nodes)
		sets, sumOfSet, setOfSum := counts.AppendCases(nil, &pool, nodes), map[int]int32{}, map[int32]int{}
		for id := range c.AllNodes().All() {
			set, sum := slices.IndexFunc(sets, func(s nodeset.Selection) bool { return s.Has(id) }), counts.At(id)
			if set < 0 || slices.ContainsFunc(sets[set+1:], func(s nodeset.Selection) bool { return s.Has(id) }) {
				t.Fatalf("step %d: node %d is not in exactly one case", step, id)
			}
			if !counts.Counted(id) {
				sum = -1
			}
			otherSum, setSeen := sumOfSet[set]
			otherSet, sumSeen := setOfSum[sum]
			if setSeen && otherSum != sum || sumSeen && otherSet != set {
				t.Fatalf("step %d: node %d has the sum %d and is in set %d, but the sets' sums are %v", step, id, sum, set, sumOfSet)
			}
			sumOfSet[set], setOfSum[sum] = sum, set
		}
	}
	if !counts.KeepsLevels() {
		t.Error("the levels were never kept")
	}
}
