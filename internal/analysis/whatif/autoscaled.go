package whatif

import (
	"cmp"
	"slices"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/result"
)

// mostGrown is how many replicas [MeasureAutoscaled] adds beyond today's room, since a pool need have no limit.
const mostGrown = 5000

// Autoscaled is the room that a workload has once the autoscalers have added nodes for it.
type Autoscaled struct {
	// More is how many further replicas fit, with those that need no new node.
	More int
	// Nodes are the new ones that get a replica.
	Nodes []result.AddedNode
	// LimitedBy says what stops the next replica, and is "" if the count was stopped first. Next is the verdict on that replica, if it has one.
	LimitedBy string
	Next      *result.ScaleUp
}

// AtLeast reports whether more replicas may fit than were counted.
func (a Autoscaled) AtLeast() bool { return a.LimitedBy == "" || a.Next.Is(result.CannotTell) }

// MeasureAutoscaled is [Measure] with new nodes. It returns nil for a cluster that gets none.
func MeasureAutoscaled(c *sim.Cluster, now Capacity) (*Autoscaled, error) {
	if !c.Autoscales() {
		return nil, nil
	}
	a, err := growFor(c, now.Workload, min(now.More+mostGrown, sim.MaxReplicas))
	return &a, err
}

// growFor lets the autoscalers add nodes for up to most more replicas, and leaves the cluster as it was.
func growFor(c *sim.Cluster, workload kube.Ref, most int) (a Autoscaled, err error) {
	err = c.Try(func() error {
		nodes, err := c.GrowFor(workload, most)
		if err != nil {
			return err
		}
		before := map[string]int{}
		for _, node := range nodes {
			before[node.Name] = len(c.PodsOn(node.Name))
		}
		room, err := c.FillAndStore(workload, most)
		a.Nodes = slices.DeleteFunc(nodes, func(node result.AddedNode) bool { return len(c.PodsOn(node.Name)) == before[node.Name] })
		if room.Next != nil && !room.Rejected {
			a.Next = c.ScaleUp(room.Next)
		}
		a.More = room.Placed
		if !a.Next.Is(result.GetsNode) { // else the scheduler has packed the nodes less tightly than was planned
			a.LimitedBy = cmp.Or(a.Next.Message(), room.Message)
		}
		return err
	})
	return a, err
}

// growAutomatically says how far the autoscalers get towards a goal.
func growAutomatically(c *sim.Cluster, now Capacity, goal Goal) (Growth, error) {
	a, err := growFor(c, now.Workload, goal.Replicas-now.Running)
	return Growth{Goal: goal, Autoscaled: true, Nodes: len(a.Nodes), Most: now.Running + a.More, Bottleneck: Bottleneck{Message: a.LimitedBy}}, err
}
