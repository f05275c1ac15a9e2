package engine_test

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// addApp adds a ReplicaSet with one pod of the same name.
func addApp(e *engine.Engine, name, cores string) {
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	set.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	e.Set(set)
	e.Set(newPod(name, cores, labelled("app", name), func(p *v1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	}))
}

func TestAChangeToANodeIsCheckedOnceForWorkloadsThatAreRefusedAlike(t *testing.T) {
	const apps, kept = 20, "program kept through a change to a node"
	e := newEngine(newNode("n", "1"))
	for i := range apps {
		addApp(e, fmt.Sprint("app-", i), "2")
		requireTurns(t, e, fmt.Sprint("app-", i))
	}
	if shapes := e.Stats().Shapes; shapes != apps {
		t.Fatalf("the apps have %d shapes", shapes)
	}
	before := e.Paths()[kept]
	e.Set(newNode("small", "1"))
	requireTurns(t, e, "")
	if checked := e.Paths()[kept] - before; checked != 1 {
		t.Errorf("%d programs were brought up to date", checked)
	}
	e.Set(newNode("large", "6"))
	requireTurns(t, e, "app-0>large app-1>large app-2>large")
}

func TestAWorkloadThatATermComesToSelectHoldsNoOtherBack(t *testing.T) {
	e := newEngine(newNode("n", "1"))
	addApp(e, "db", "2")
	addApp(e, "web", "2")
	requireTurns(t, e, "db web")
	e.Set(newPod("foe", "0", awayFromDB, on("n")))
	e.Set(newNode("n", "8"))
	requireTurns(t, e, "web>n")
}
