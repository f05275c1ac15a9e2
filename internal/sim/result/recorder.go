package result

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/undo"
)

// Recorder collects what happens in a simulation. A rollback of its log takes back what it was told.
// The slices that it returns must not be written to.
type Recorder struct {
	history
	// open is the step that is being recorded.
	open   openStep
	warned undo.Set[warningKey]
}

// history needs no deep copy to be restored, because its slices are only appended to.
type history struct {
	steps    []StepResult
	problems []Problem
	warnings []Warning
	timings  Timings
}

type openStep struct {
	StepResult
	// source is the step's file and line.
	source string
	start  time.Time
	// firstProblem is the number of problems at the start.
	firstProblem int
	// changes is nil between steps.
	changes  map[kube.Ref]*WorkloadChange
	reported map[reportKey]bool
}

type reportKey struct {
	ProblemKey
	message, source string
}

type warningKey struct {
	code   string
	object kube.Ref
}

// NewRecorder returns a recorder with no step open.
func NewRecorder(log *undo.Log) *Recorder {
	r := &Recorder{warned: undo.NewSet[warningKey](log)}
	undo.Keep(log, &r.history, nil)
	undo.Keep(log, &r.open, func(s openStep) openStep {
		s.reported, s.changes = maps.Clone(s.reported), maps.Clone(s.changes)
		for workload, change := range s.changes {
			s.changes[workload] = new(*change)
		}
		return s
	})
	return r
}

// BeginStep opens a step, of which only the Cause, Step and Action are set. The source is its file and line.
func (r *Recorder) BeginStep(step StepResult, source string, now time.Time) {
	r.open = openStep{
		StepResult: step, source: source, start: now, firstProblem: len(r.problems),
		changes: map[kube.Ref]*WorkloadChange{}, reported: map[reportKey]bool{},
	}
}

// EndStep closes the open step, and adds to its problems those that a later step may still mend.
func (r *Recorder) EndStep(end time.Time, unresolved []Problem) {
	s := &r.open
	s.Took = end.Sub(s.start)
	for _, ref := range slices.SortedFunc(maps.Keys(s.changes), kube.CompareRefs) {
		s.Workloads = append(s.Workloads, *s.changes[ref])
	}
	s.Problems = append(slices.Clone(r.problems[s.firstProblem:]), unresolved...)
	r.steps = append(r.steps, s.StepResult)
	r.open = openStep{}
}

// InStep reports whether a step is open. Events, problems and changes can only be recorded then.
func (r *Recorder) InStep() bool { return r.open.changes != nil }

// Source returns the file and line of the open step, or "".
func (r *Recorder) Source() string { return r.open.source }

// Written adds to the objects that the open step has written.
func (r *Recorder) Written(refs []kube.Ref) { r.open.Written = append(r.open.Written, refs...) }

// Release records what Helm did in the open step.
func (r *Recorder) Release(release Release) { r.open.Release = &release }

// Event records an event that happens now.
func (r *Recorder) Event(event Event, now time.Time) {
	event.After = now.Sub(r.open.start)
	if events := r.open.Events; len(events) == cap(events) {
		r.open.Events = slices.Grow(events, len(events)) // append grows a long slice by a quarter, which leaves four times its size as garbage
	}
	r.open.Events = append(r.open.Events, event)
}

// Events returns those of the open step so far.
func (r *Recorder) Events() []Event { return r.open.Events }

// WillChange is given a workload's counts before one of its pods changes.
func (r *Recorder) WillChange(workload kube.Ref, now Replicas) {
	if r.open.changes[workload] == nil {
		r.open.changes[workload] = &WorkloadChange{Workload: workload, Before: now, FewestReady: now.Ready}
	}
}

// DidChange is given a workload's counts after one of its pods has changed.
func (r *Recorder) DidChange(workload kube.Ref, now Replicas) {
	change := r.open.changes[workload]
	change.After, change.FewestReady = now, min(change.FewestReady, now.Ready)
}

// Reattribute records that the pods which were counted for one workload have been another's since before the step.
func (r *Recorder) Reattribute(from, to kube.Ref, now Replicas) {
	delete(r.open.changes, from)
	r.open.changes[to] = &WorkloadChange{Workload: to, Before: now, After: now, FewestReady: now.Ready}
}

// Problem records something that went wrong, and that no later step can mend. A step has each problem once,
// and one eviction loop for each workload.
func (r *Recorder) Problem(problem Problem) {
	key := reportKey{ProblemKey: problem.Key()}
	if problem.Kind != EvictionLoop {
		key.message, key.source = problem.Message, problem.Source
	}
	if !r.open.reported[key] {
		r.open.reported[key] = true
		r.problems = append(r.problems, problem)
	}
}

// Warn records a warning, unless the object has had one with that code.
func (r *Recorder) Warn(code string, object kube.Ref, source, format string, args ...any) {
	if key := (warningKey{code, object}); !r.warned.Has(key) {
		r.warned.Add(key)
		r.warnings = append(r.warnings, Warning{Code: code, Object: object, Message: fmt.Sprintf(format, args...), Source: source})
	}
}

// Spent adds to the engine's work.
func (r *Recorder) Spent(t Timings) {
	r.timings.Decisions += t.Decisions
	r.timings.Engine += t.Engine
}

// Steps returns the steps that have ended.
func (r *Recorder) Steps() []StepResult { return r.steps }

// Problems returns all that were recorded, in order.
func (r *Recorder) Problems() []Problem { return r.problems }

// Warnings returns all that were recorded, in order.
func (r *Recorder) Warnings() []Warning { return r.warnings }

// Timings returns the engine's work so far.
func (r *Recorder) Timings() Timings { return r.timings }
