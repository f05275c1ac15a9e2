package engine

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
)

// profiles finds the profile for a pod. A profile's index is part of a shape's key.
type profiles struct {
	all    []*framework.Profile
	byName map[string]int
	// variants is what to add to an index for that of the profile's [withoutVictims].
	variants int
}

// defaultProfile is the index of the profile for every name without one.
const defaultProfile = 0

func newProfiles(c *cache.Cache, fallback *framework.Profile, byName map[string]*framework.Profile) profiles {
	ps := profiles{all: []*framework.Profile{defaultProfile: fallback.AttachedTo(c, "")}, byName: map[string]int{}}
	for name, profile := range byName {
		ps.byName[name], ps.all = len(ps.all), append(ps.all, profile.AttachedTo(c, name))
	}
	ps.variants = len(ps.all)
	for i := range ps.variants {
		ps.all = append(ps.all, withoutVictims(ps.all[i]))
	}
	return ps
}

func (ps profiles) indexFor(pod *v1.Pod) int {
	if len(ps.byName) == 0 {
		return defaultProfile // without reading the pod, which is seldom in the processor's cache
	}
	return ps.byName[pod.Spec.SchedulerName]
}

func (ps profiles) allowTargetNodes() bool {
	for _, p := range ps.all {
		if !p.AllowsTargetNodes() {
			return false
		}
	}
	return true
}

// Profile returns the profile that applies to a pod.
func (e *Engine) Profile(pod *v1.Pod) *framework.Profile {
	return e.shapes.profiles.all[e.shapes.profiles.indexFor(pod)]
}
