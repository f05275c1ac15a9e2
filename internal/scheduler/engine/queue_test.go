package engine_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/plugins"
	"github.com/berth-sched/berth/internal/testing/gen"
)

func TestQueueGoesByPriorityThenArrival(t *testing.T) {
	e := newEngine(newNode("n", "8"), newPod("z", "1"), newPod("a", "1"), newPod("urgent", "1", priority(5)))
	requireTurns(t, e, "urgent>n z>n a>n")
}

func TestGatedAndForeignPodsAreNotQueued(t *testing.T) {
	ours := func(p *v1.Pod) { p.Spec.SchedulerName = "berth" }
	e := engine.New(engine.Options{DefaultProfile: plugins.DefaultProfile(), SchedulerNames: []string{"berth"}})
	e.Set(newNode("n", "2"))
	e.Set(newPod("gated", "1", ours, func(p *v1.Pod) { p.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "wait"}} }))
	foreign := gen.Nominated(newPod("foreign", "2"), "n")
	e.Set(foreign)
	requireTurns(t, e, "")

	e.Set(newPod("gated", "1", ours))
	requireTurns(t, e, "gated") // the room is held for the other scheduler's pod
	e.Remove(foreign)
	requireTurns(t, e, "gated>n")
}

func TestUnschedulablePodComesUpOnlyWhenAChangeHelps(t *testing.T) {
	small, big := newPod("small", "1", on("n")), newPod("big", "3", on("n"))
	e := newEngine(newNode("n", "4"), small, big, newPod("a", "3"), newPod("b", "3"))
	requireTurns(t, e, "a b")

	e.Remove(small)
	e.Set(newNode("tiny", "1"))
	e.Set(newPod("a", "3", func(p *v1.Pod) { p.Status.Message = "still waiting" }))
	requireTurns(t, e, "")

	e.Remove(big)
	requireTurns(t, e, "a>n") // the room is gone before b's turn
	e.Set(newNode("tiny", "3"))
	requireTurns(t, e, "b>tiny")
}

func TestFreedRoomGoesToTheUnschedulablePodBeforeANewcomer(t *testing.T) {
	assigned := newPod("assigned", "1", on("n"))
	e := newEngine(newNode("n", "1"), assigned, newPod("old", "1"))
	requireTurns(t, e, "old")
	e.Set(newPod("new", "1"))
	e.Remove(assigned)
	requireTurns(t, e, "old>n new")
}

func TestArrivalRequeuesForAffinityAndDepartureForAntiAffinity(t *testing.T) {
	e := newEngine(newNode("n", "8"), newPod("friend", "1", beside("db")))
	requireTurns(t, e, "friend")
	db := newPod("db", "1", labelled("app", "db"))
	e.Set(db)
	requireTurns(t, e, "db>n friend>n")

	e.Set(newPod("foe", "1", awayFromDB))
	requireTurns(t, e, "foe")
	e.Remove(db)
	requireTurns(t, e, "foe>n")
}

func TestReservationLastsUntilBoundOrForgotten(t *testing.T) {
	e := newEngine(newNode("n", "1"), newPod("a", "1"))
	reservation := requireTurns(t, e, "a>n")
	e.Set(newPod("a", "1", labelled("seen", "again")))
	e.Set(newPod("b", "1"))
	requireTurns(t, e, "b")

	e.Forget(reservation)
	reservation = requireTurns(t, e, "b>n") // a stays out until Retry
	e.Retry(newPod("a", "1"))
	requireTurns(t, e, "a")

	e.Set(newPod("b", "1", on("n")))
	e.Forget(reservation)
	requireTurns(t, e, "")
	if got, want := e.Stats(), (engine.Stats{Nodes: 1, Unschedulable: 1, Shapes: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestPodRecreatedUnderItsNameStartsAfresh(t *testing.T) {
	e := newEngine(newNode("n", "1"), newPod("a", "1"))
	old := requireTurns(t, e, "a>n")
	e.Set(newPod("a", "1", func(p *v1.Pod) { p.UID = "second" }))
	requireTurns(t, e, "a>n")
	e.Forget(old)
	if reserved := e.Stats().Assumed; reserved != 1 {
		t.Errorf("undoing the first pod's decision left %d reservations, want the second pod's", reserved)
	}
}

func TestPreemptorWaitsForItsVictimsAndKeepsTheRoom(t *testing.T) {
	first, second := newPod("first", "1", on("n")), newPod("second", "1", on("n"))
	e := newEngine(newNode("n", "2"), first, second, newPod("urgent", "2", priority(9)))
	requireTurns(t, e, "urgent!n")

	e.Remove(first) // the second victim's object does not show it yet
	e.Set(newPod("replacement", "1"))
	requireTurns(t, e, "replacement")
	e.Set(gen.Preempted(second))
	requireTurns(t, e, "")
	e.Remove(second)
	requireTurns(t, e, "urgent>n")
}

func TestFailedPreemptionCanBeTriedAgain(t *testing.T) {
	urgent := newPod("urgent", "1", priority(9))
	e := newEngine(newNode("n", "1"), newPod("victim", "1", on("n")), urgent)
	e.Forget(requireTurns(t, e, "urgent!n"))
	requireTurns(t, e, "")
	e.Retry(urgent)
	requireTurns(t, e, "urgent!n")
}

func TestRefusalThatWasOvertakenIsDecidedAgain(t *testing.T) {
	e := newEngine(newNode("n", "1"), newPod("a", "2"))
	pod, _ := e.Next()
	refusal := e.Decide(pod)
	e.Set(newNode("big", "2"))
	requireTurns(t, e, "")
	e.Record(refusal)
	requireTurns(t, e, "a>big")
}

func TestRelabellingAnObstacleHelpsOnlyIfATermCanTell(t *testing.T) {
	db := func(edits ...func(*v1.Pod)) *v1.Pod { return newPod("db", "1", append(edits, on("n"))...) }
	e := newEngine(newNode("n", "4"), db(labelled("app", "db")), newPod("web", "1", awayFromDB))
	requireTurns(t, e, "web")

	e.Set(db(labelled("app", "db"), func(p *v1.Pod) { p.Labels["zone"] = "a" }))
	requireTurns(t, e, "")
	e.Set(db(labelled("app", "cache")))
	requireTurns(t, e, "web>n")
}

func TestRoomThatWasFreedBeforeATransactionStillHelpsAfterItsRollback(t *testing.T) {
	for _, checked := range []bool{false, true} {
		old := newPod("old", "3", on("n"))
		e := newEngine(newNode("n", "4"), old, newPod("a", "3"), newPod("b", "3"))
		requireTurns(t, e, "a b")
		e.Remove(old)
		if checked { // Then a is on its way, and b is due for a try once a has had its turn.
			pod, _ := e.Next()
			e.Remove(pod)
		}

		txn := e.Begin()
		e.Set(newPod("new", "3", on("n")))
		requireTurns(t, e, "")
		txn.Rollback()
		requireTurns(t, e, map[bool]string{false: "a>n", true: "b>n"}[checked])
	}
}
