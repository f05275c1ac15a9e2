package sim

import (
	"time"

	"github.com/berth-sched/berth/internal/step"
)

// recreateEach puts a changed copy in the place of each object, once that is gone.
func (c *Cluster) recreateEach(action step.Recreate) error {
	refs, err := c.resolve(action.Target, false)
	for _, ref := range refs {
		old, source := c.find(ref), c.SourceOf(ref)
		if old == nil {
			continue // it went with an earlier one
		}
		changed, err := action.Change.Apply(old, c.clock.Now())
		if err != nil {
			c.reject(ref, "", err)
			continue
		}
		leaving := c.pods[ref]
		c.remove(ref, step.Delete{})
		if leaving != nil {
			c.runWhile(func(time.Time) bool { return c.current(leaving) != nil })
		}
		c.create(changed.(apiObject), source)
	}
	return err
}
