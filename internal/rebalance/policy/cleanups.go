package policy

import "cmp"

// Restarts is RemovePodsHavingTooManyRestarts.
type Restarts struct {
	Filter
	Threshold      int32    `json:"podRestartThreshold"`
	InitContainers bool     `json:"includingInitContainers"`
	States         []string `json:"states"`
}

func (a *Restarts) check(at place) {
	a.Filter.check(at)
	if allOf(at.in("states"), a.States, "Running", "CrashLoopBackOff"); a.Threshold < 1 {
		at.in("podRestartThreshold").fault("must be at least 1")
	}
}

// LifeTime is PodLifeTime.
type LifeTime struct {
	Filter
	MaxSeconds          *uint    `json:"maxPodLifeTimeSeconds"`
	States              []string `json:"states"`
	InitContainers      bool     `json:"includingInitContainers"`
	EphemeralContainers bool     `json:"includingEphemeralContainers"`
}

func (a *LifeTime) check(at place) {
	if a.Filter.check(at); a.MaxSeconds == nil {
		at.in("maxPodLifeTimeSeconds").fault("is required")
	}
	allOf(at.in("states"), a.States,
		"Pending", "Running", "Succeeded", "Failed", "Unknown",
		"NodeAffinity", "NodeLost", "Shutdown", "UnexpectedAdmissionError",
		"ContainerCreating", "PodInitializing", "CrashLoopBackOff", "ImagePullBackOff", "ErrImagePull", "InvalidImageName",
		"CreateContainerConfigError", "CreateContainerError")
}

// Failed is RemoveFailedPods.
type Failed struct {
	Filter
	MinSeconds        *uint    `json:"minPodLifetimeSeconds"`
	Reasons           []string `json:"reasons"`
	ExitCodes         []int32  `json:"exitCodes"`
	InitContainers    bool     `json:"includingInitContainers"`
	ExcludeOwnerKinds []string `json:"excludeOwnerKinds"`
}

func (a *Failed) check(at place) {
	const anHour = 3600
	a.Filter.check(at)
	a.MinSeconds = cmp.Or(a.MinSeconds, new(uint(anHour)))
}
