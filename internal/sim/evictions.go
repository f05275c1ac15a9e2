package sim

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/eviction"
)

// evictForTaints evicts the pods whose toleration has run out, and reports whether there were any.
func (c *Cluster) evictForTaints() bool {
	due := c.taints.Due(c.clock.Now())
	shuffle(c, due)
	for _, expiry := range due {
		p := c.pods[podRef(expiry.Pod)]
		if p == nil || p.terminating() {
			continue
		}
		cause := "taint " + expiry.Taint.ToString()
		if !c.evictsInCircles(p, ReasonTaint, cause) {
			c.evict(p, ReasonTaint, cause, nil)
		}
	}
	return len(due) > 0
}

// pressuresOn returns the shortages that the node's conditions report.
func pressuresOn(node *v1.Node) []eviction.Pressure {
	var pressures []eviction.Pressure
	for _, pressure := range [...]eviction.Pressure{eviction.Memory, eviction.Disk} {
		if nodeCondition(node, pressure.Condition()) == v1.ConditionTrue {
			pressures = append(pressures, pressure)
		}
	}
	return pressures
}

// relievePressure lets the kubelet of one strained node evict, and reports whether there was one.
func (c *Cluster) relievePressure() bool {
	if c.strained.len() == 0 {
		return false
	}
	name := c.strained.take(0)
	if c.silent(name) {
		return true
	}
	node := c.node(name)
	for _, pressure := range pressuresOn(node) {
		var residents []*v1.Pod
		for _, p := range c.onNode[name].sorted() {
			if p.running() && p.active() {
				residents = append(residents, p.Pod)
			}
		}
		cause := fmt.Sprintf("%s pressure", pressure)
		for _, victim := range pressure.Victims(node, residents) {
			if p := c.pods[podRef(victim)]; !c.evictsInCircles(p, ReasonNodePressure, cause) {
				used := pressure.Usage(victim)
				c.record(Evicted, p, ReasonNodePressure, fmt.Sprintf("%s, using %s", cause, &used))
				c.finish(p, v1.PodFailed, "Evicted", pressure.Message())
			}
		}
	}
	return true
}
