package engine

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A Decision says where a pod goes, or why it goes nowhere.
type Decision struct {
	Pod *v1.Pod
	// Node is the choice without preemption, or "".
	Node string
	// Reservations are what the pod gets on Node. The caller must write them before it binds the pod.
	Reservations []framework.Reservation

	// Failure and the fields below it are set only if there is no Node.
	Failure *Failure
	// Nominated is what the pod's status.nominatedNodeName should now be.
	Nominated string
	// Preemption is the way to make room, or nil if there is none.
	Preemption *Preemption

	version uint64 // of the cluster for which it was made
}

// Decide finds the best node for a pod among all nodes, or else the best
// preemption. It changes nothing. The pod need not be known to the engine; one
// that has a node is treated as if it had none.
func (e *Engine) Decide(pod *v1.Pod) Decision {
	q := e.query(pod)
	defer e.restore(q)
	return e.decide(q.pod)
}

// DecideAvoiding is like Decide, but chooses one of the given nodes only if no other fits.
// It visits every node only if Decide would choose one of them.
func (e *Engine) DecideAvoiding(pod *v1.Pod, avoid sets.Set[string]) Decision {
	q := e.query(pod)
	defer e.restore(q)
	a := e.attempt(q.pod)
	d := a.decide()
	if d.Node != "" && avoid.Has(d.Node) {
		d = a.placeAmong(a.avoiding(a.fitting(), avoid), nil)
	}
	return a.sign(d)
}

// avoiding returns the nodes without those to avoid, unless that leaves none.
func (a *attempt) avoiding(nodes []nodeset.ID, avoid sets.Set[string]) []nodeset.ID {
	avoided := func(id nodeset.ID) bool { return avoid.Has(a.cluster.Node(id).Name) }
	if others := slices.DeleteFunc(slices.Clone(nodes), avoided); len(others) > 0 {
		return others
	}
	return nodes
}

func (e *Engine) decide(pod *cache.Pod) Decision {
	a := e.attempt(pod)
	return a.sign(a.decide())
}

// An attempt is the scheduling of one pod in the cluster as it stands.
type attempt struct {
	*workspace
	cluster *cache.Cache
	shapes  *shapeCache
	pod     *cache.Pod
	shape   *shape
	program *framework.Program
	tieSeed uint64
	// anonymous makes the attempt hold for any pod of the shape: the pod's own nomination then counts like any other.
	anonymous bool
	// preemptsBelow is the priority from which on a pod cannot be a victim.
	preemptsBelow int32
	// member is set only while a pod group is decided.
	member *memberScope
}

// attempt returns an attempt that is good until the next, or until the cluster changes.
func (e *Engine) attempt(pod *cache.Pod) attempt { return e.attemptAs(pod, e.shapes.of(pod)) }

func (e *Engine) attemptAs(pod *cache.Pod, s *shape) attempt {
	return attempt{
		workspace: &e.work, cluster: e.cluster, shapes: e.shapes, tieSeed: e.options.TieSeed,
		pod: pod, shape: s, program: s.currentProgram(e.cluster), preemptsBelow: pod.Spec.Priority,
	}
}

// sign records for which pod and state of the cluster a decision was made.
func (a *attempt) sign(d Decision) Decision {
	d.Pod, d.version = a.pod.Object, a.cluster.SettledVersion()
	return d
}

// place is the decision for a node that fits.
func (a *attempt) place(id nodeset.ID) Decision {
	reservations, err := a.program.Reservations(a.pod, id)
	if err != nil {
		return a.errorDecision(err)
	}
	return Decision{Node: a.cluster.Chosen(id), Reservations: reservations}
}

// earlyFailure returns the decision for a pod that gets no node, whichever nodes would fit.
func (a *attempt) earlyFailure() (d Decision, found bool) {
	switch {
	case a.cluster.NodeCount() == 0:
		return Decision{Failure: &Failure{}}, true
	case a.program.Invalid != nil:
		return a.errorDecision(fmt.Errorf("%s: %w", a.program.Invalid.Message, a.shape.Err)), true
	case a.program.PreFilterFailure != nil:
		return a.failPreFilter(), true
	}
	if err := a.filterError(); err != nil {
		return a.errorDecision(err), true
	}
	return d, false
}

// decide chooses the best node that fits, or else says why there is none and looks for a preemption.
//
// Upstream: pkg/scheduler.Scheduler.schedulePod
func (a *attempt) decide() Decision {
	if d, found := a.earlyFailure(); found {
		return d
	}
	if a.fitsWhereNominated() {
		return a.place(a.pod.Nominated.ID)
	}
	// Any other pod of the shape gets the same failure, until something changes.
	s, typical := a.shape, a.pod.TargetNode == "" && a.pod.Nominated == nil
	if typical && s.failure != nil && s.failureVersion == a.cluster.Version() {
		a.took[refusalReused]++
		return Decision{Failure: s.failure}
	}
	best, fitting := a.choose()
	switch {
	case fitting > 1 && a.program.ScoreErr != nil:
		return a.errorDecision(a.program.ScoreErr)
	case fitting > 0:
		return a.place(best)
	}
	d := a.refuse(nil)
	if typical && d.Preemption == nil && d.Failure.deallocate == nil && !d.Failure.requeueOnAnyChange {
		s.failure, s.failureVersion = d.Failure, a.cluster.Version()
	}
	return d
}

// fitsWhereNominated reports whether the pod has a nominated node that fits, which then wins unscored.
func (a *attempt) fitsWhereNominated() bool {
	n := a.pod.Nominated
	return n != nil && n.Exists() && a.domain().has(n.ID) && a.fits(n.ID)
}

// choose returns the best node, and how many fit.
func (a *attempt) choose() (best nodeset.ID, fitting int) {
	if a.pod.TargetNode != "" {
		if n := a.cluster.NodeNamed(a.pod.TargetNode); n != nil && a.domain().has(n.ID) && a.fits(n.ID) {
			return n.ID, 1
		}
		return 0, 0
	}
	if a.domain() != nil {
		return a.bestInDomain()
	}
	s := a.shape
	if a.inBurst() {
		best, fitting = a.bestByRanking()
		s.classes = len(s.tables.ranking.occupied)
	} else {
		best, fitting = a.bestBySearch(false)
		s.searchEffort = a.effort
	}
	s.fitting = fitting
	if fitting == 0 {
		s.saved = 0 // a refusal is worked out from sets, which a ranking does not spare
	}
	return best, fitting
}

// inBurst reports whether the shape's decisions follow each other so closely that a ranking is cheaper than a search for each.
// It is once the recent searches have cost as much more than keeping a ranking as it costs to build one. All costs are in nodes scored.
func (a *attempt) inBurst() bool {
	const (
		perSearch = 60  // besides its effort
		perChange = 6   // to reclassify a node
		perBuild  = 200 // besides one for each node that fits, and a little for the others
	)
	s, now := a.shape, a.cluster.ChangedNodes.End()
	build := perBuild + s.fitting + a.cluster.NodeCount()/16
	saved := perSearch + s.searchEffort - perChange*int(min(now-s.cursor, nodeset.Cursor(2*build))) - s.classes
	s.cursor, s.saved = now, min(max(s.saved+saved, 0), 2*build)
	return s.saved >= build && a.shapes.keepTables(s)
}
