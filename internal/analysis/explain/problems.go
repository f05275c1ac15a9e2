package explain

import (
	"github.com/berth-sched/berth/internal/analysis/diagnose"
	"github.com/berth-sched/berth/internal/analysis/rootcause"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/result"
	"github.com/berth-sched/berth/internal/util/phrase"
)

// A Note is what lies behind a problem of a plan.
type Note struct {
	// Cause is a sentence on the root cause, or "" if the problem's message says it all.
	Cause string
	// LookAt is as in [Analysis].
	LookAt []string
}

// mostNotes is how many problems of a plan are looked into, as that may ask every node.
const mostNotes = 20

// Problems returns the notes on those of a plan's problems that have one. It leaves the cluster as it is.
func Problems(c *sim.Cluster, problems []result.Problem) (map[result.Problem]Note, error) {
	notes := map[result.Problem]Note{}
	if len(problems) == 0 {
		return notes, nil
	}
	// Making a workload's next pod and asking a budget both change the cluster.
	err := c.Try(func() error {
		for _, problem := range problems[:min(len(problems), mostNotes)] {
			if note := noteOn(c, problem); note.Cause != "" || len(note.LookAt) > 0 {
				notes[problem] = note
			}
		}
		return nil
	})
	return notes, err
}

func noteOn(c *sim.Cluster, problem result.Problem) Note {
	if problem.Kind == result.DrainBlocked {
		return whyDrainIsBlocked(c, problem)
	}
	if problem.Kind != result.Unschedulable && problem.Kind != result.RolloutStuck {
		return Note{}
	}
	e, err := (&Question{Subject: problem.Object, brief: problem.Kind == result.Unschedulable}).answer(c)
	if err != nil || e.Group != nil {
		return Note{} // a later step may have deleted the workload
	}
	if problem.Kind == result.RolloutStuck {
		if pod, why := heldUpBy(c, problem.Object, problem.Rollout); pod != nil {
			return Note{Cause: why + ".", LookAt: lookAtPod(pod)}
		}
		if why := whyDeadlocked(c, e); why != "" && !e.GetsNode() {
			return Note{Cause: phrase.Capital(why) + "."}
		}
		return Note{}
	}
	note := Note{LookAt: e.LookAt}
	if e.Obstacle == "" && e.Rejection == nil && rootcause.Find(c, e.Explanation) != nil {
		note.Cause = "Pod " + diagnose.PodName(e.Pod) + " " + explainer{e, c}.afterSubject()
	}
	return note
}
