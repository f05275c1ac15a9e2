package sim_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/input/snapshot"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/result"
)

func node(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Node\nmetadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s}}\nstatus: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}", name)
}

func controlledBy(kind, name string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %s, uid: u, controller: true}]", kind, name)
}

func ownedPod(name, kind, owner, labels, node string) string {
	return barePod(name, fmt.Sprintf("labels: {%s}, %s", labels, controlledBy(kind, owner)), "1", "nodeName: "+node)
}

// withEnv gives a workload something that a snapshot drops.
func withEnv(workload, value string) string {
	return strings.Replace(workload, "name: main,", "name: main, env: [{name: MODE, value: "+value+"}],", 1)
}

func TestSnapshots(t *testing.T) {
	nodes := docs(node("n1"), node("n2"))
	web := withEnv(deployment("web", 2, "1", ""), "a")
	set := strings.NewReplacer("{app: web-5d8}", "{app: web, pod-template-hash: 5d8}", "{name: web-5d8}", "{name: web-5d8, "+controlledBy("Deployment", "web")+"}").
		Replace(withEnv(workload("ReplicaSet", "web-5d8", "replicas: 2", "1", ""), "a"))
	webPods := docs(ownedPod("web-5d8-a", "ReplicaSet", "web-5d8", "app: web, pod-template-hash: 5d8", "n1"),
		ownedPod("web-5d8-b", "ReplicaSet", "web-5d8", "app: web, pod-template-hash: 5d8", "n2"))
	whole := docs(nodes, web+"\nstatus: {replicas: 2}", set+"\nstatus: {replicas: 2}", webPods)
	db := docs(withEnv(workload("StatefulSet", "db", "", "1", ""), "a")+"\nstatus: {replicas: 1, currentRevision: db-77, updateRevision: db-77}",
		ownedPod("db-0", "StatefulSet", "db", "app: db, controller-revision-hash: db-77", "n1"))
	agent := docs(workload("DaemonSet", "agent", "", "1", "")+"\nstatus: {currentNumberScheduled: 2, desiredNumberScheduled: 2}",
		ownedPod("agent-a", "DaemonSet", "agent", "app: agent, controller-revision-hash: f0", "n1"),
		ownedPod("agent-b", "DaemonSet", "agent", "app: agent, controller-revision-hash: f0", "n2"))
	atRest := func(t *testing.T, r *result.Result) {
		for _, p := range r.Pods {
			expect(t, p.Object.Name+" changed", p.Changed, false)
		}
	}
	stranded := docs(nodes, barePod("huge", "", "5", ""))

	runScenarios(t, []scenario{{
		name:  "one at rest stays at rest",
		plan:  plan{snapshot: docs(whole, db, agent), steps: []string{"label nodes --all a=b", "label deploy,sts,ds --all a=b"}},
		pods:  "agent: 2 Running; db: 1 Running; web: 2 Running",
		check: atRest,
	}, {
		name:  "also if its own files are applied again",
		plan:  plan{snapshot: whole, files: web},
		pods:  "web: 2 Running",
		check: atRest,
	}, {
		name:  "a change to what it dropped rolls",
		plan:  plan{snapshot: whole, files: withEnv(deployment("web", 2, "1", ""), "b")},
		pods:  "web: 2 Running",
		check: course("30s", 2, 2),
	}, {
		name:      "replacements have the snapshot's revision",
		plan:      plan{snapshot: docs(whole, db, agent), steps: []string{"drain n1 --ignore-daemonsets", "delete pod agent-a"}},
		pods:      "agent: 2 Running; db: 1 Running; web: 2 Running",
		evictions: "2 Drain at 0s",
		check:     course("30s", 1, 1),
	}, {
		name:  "a missing ReplicaSet is made up",
		plan:  plan{snapshot: docs(nodes, web, webPods), steps: []string{"scale deploy/web --replicas 3"}},
		pods:  "web: 3 Running",
		check: course("0s", 1, 2),
	}, {
		name: "a workload whose pods were left out makes none",
		plan: plan{snapshot: docs(nodes, web+"\nstatus: {replicas: 2}")},
	}, {
		name: "one that never had any does",
		plan: plan{snapshot: docs(nodes, web, workload("DaemonSet", "agent", "", "1", ""))},
		pods: "agent: 2 Running; web: 2 Running",
	}, {
		name: "bound pods stay, whatever the rules say",
		plan: plan{snapshot: docs(node("n1")+"\nspec: {taints: [{key: a, effect: NoExecute}]}", node("n2"),
			strings.Replace(set, "replicas: 2", "replicas: 1", 1), webPods, barePod("huge", "", "9", "nodeName: n1"))},
		pods:  "huge: 1 Running; web: 2 Running",
		check: atRest,
	}, {
		name: "pods of unknown owners are copied",
		plan: plan{snapshot: docs(nodes, ownedPod("kafka-x", "Kafka", "kafka", "", "n1"), ownedPod("db-0", "StatefulSet", "db", "", "n1"),
			ownedPod("agent-a", "DaemonSet", "agent", "", "n1")), steps: []string{"delete node n1"}},
		pods:      "db: 1 Running; kafka: 1 Running",
		evictions: "3 NodeRemoved at 0s",
		warnings:  "UnknownOwner Kafka/kafka; UnknownOwner StatefulSet/db",
	}, {
		name:     "a Pending pod fails a plan without a change",
		plan:     plan{snapshot: stranded},
		pods:     "huge: 1 Pending",
		problems: "Unschedulable Pod/huge",
	}, {
		name:  "and is only shown by one with a change",
		plan:  plan{snapshot: stranded, files: barePod("small", "", "1", "")},
		pods:  "huge: 1 Pending; small: 1 Running",
		check: func(t *testing.T, r *result.Result) { expect(t, "was Pending", r.Pods[0].WasPending, true) },
	}, {
		name: "a budget's status is believed",
		plan: plan{steps: []string{"drain n1"},
			snapshot: docs(whole, budget("web", "minAvailable: 1")+"\nstatus: {expectedPods: 2, desiredHealthy: 1, currentHealthy: 1, disruptionsAllowed: 0}")},
		pods:     "web: 2 Running",
		problems: "DrainBlocked Node/n1",
	}, {
		name:      "and worked out if it has none",
		plan:      plan{snapshot: docs(whole, budget("web", "minAvailable: 1")), steps: []string{"drain n1"}},
		pods:      "web: 2 Running",
		evictions: "1 Drain at 0s",
	}, {
		name:  "Nodes may be among the files, in any order",
		plan:  plan{files: docs(barePod("p", "", "1", "nodeName: n2"), nodes)},
		pods:  "p: 1 Running",
		check: spread("n2:1"),
	}})
}

func TestSnapshotPastTheLimit(t *testing.T) {
	objects := must(snapshot.Read("-", strings.NewReader(workload("StatefulSet", "db", "replicas: 2000000000", "1", ""))))(t).Objects
	if _, err := sim.New(objects, sim.Options{}); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v, want the limit", err)
	}
}

func ref(kind, name string) kube.Ref { return kube.Ref{Kind: kind, Namespace: "default", Name: name} }

func TestSubject(t *testing.T) {
	unsettled := plan{snapshot: docs(node("n1"), barePod("fits", "", "1", ""))}.cluster(t)
	pod := must(unsettled.Subject(ref("Pod", "fits")))(t)
	expect(t, "node before any run", pod.Spec.NodeName, "")
	expect(t, "choice", unsettled.Engine().Decide(pod).Node, "n1")

	c := must(plan{nodes: 1, files: docs(workload("StatefulSet", "db", "replicas: 2", "1", ""),
		workload("StatefulSet", "big", "replicas: 2", "5", ""), deployment("web", 1, "1", "priorityClassName: none"))}.try(t))(t)
	expect(t, "the first unplaced pod", must(c.Subject(ref("StatefulSet", "big")))(t).Name, "big-0")
	next := must(c.Subject(ref("StatefulSet", "db")))(t)
	expect(t, "the next pod", next.Name, "db-2")
	expect(t, "tolerations from admission", len(next.Spec.Tolerations), 2)

	_, err := c.Subject(ref("Deployment", "web"))
	_, rejected := errors.AsType[*sim.RejectedError](err)
	expect(t, "rejected", rejected, true)
	_, err = c.Subject(ref("Deployment", "none"))
	expect(t, "not found", errors.Is(err, sim.ErrNotFound), true)
	_, err = must(plan{files: workload("DaemonSet", "agent", "", "1", "")}.try(t))(t).Subject(ref("DaemonSet", "agent"))
	expect(t, "without nodes", fmt.Sprint(err), "DaemonSet/agent has no node to make a pod for")
}

func TestFill(t *testing.T) {
	for _, test := range []struct {
		files, says string
		placed      int
	}{
		{deployment("web", 1, "1", ""), "Insufficient cpu", 11},
		{deployment("web", 1, "1", oneEachHost("web")), "anti-affinity", 2},
		{deployment("web", 1, "1", "nodeName: node-1"), "OutOfcpu", 3},
		{docs(podQuota("5"), deployment("web", 1, "1", "")), "exceeded quota", 4},
		{docs(highPriority, deployment("low", 3, "3", ""), deployment("web", 0, "1", "priorityClassName: high")), "Insufficient cpu", 3},
		{deployment("web", 1, "1m", ""), "", 100},
	} {
		c := must(plan{nodes: 3, files: test.files}.try(t))(t)
		before := podsOf(c.Result())
		var room sim.Room
		err := c.Try(func() (err error) {
			room, err = c.Fill(ref("Deployment", "web"), 100)
			return err
		})
		if err != nil || room.Placed != test.placed || !strings.Contains(room.Message, test.says) {
			t.Errorf("got %d, %q, %v; want %d, %q", room.Placed, room.Message, err, test.placed, test.says)
		}
		expect(t, "pods afterwards", podsOf(c.Result()), before)
	}
}

func TestTheLaterOfTwoRevisionsFromOneSecondIsRolledOut(t *testing.T) {
	for _, names := range [][2]string{{"agent-a", "agent-b"}, {"agent-b", "agent-a"}} {
		old, updated := names[0], names[1]
		pods := []string{
			ownedPod(old, "DaemonSet", "agent", "app: agent, controller-revision-hash: f0, pod-template-generation: '9'", "n1"),
			ownedPod(updated, "DaemonSet", "agent", "app: agent, controller-revision-hash: e1, pod-template-generation: '10'", "n2"),
		}
		if old > updated {
			pods[0], pods[1] = pods[1], pods[0]
		}
		agent := workload("DaemonSet", "agent", "", "1", "") + "\nstatus: {currentNumberScheduled: 2, desiredNumberScheduled: 2}"
		r := plan{snapshot: docs(node("n1"), node("n2"), agent, pods[0], pods[1])}.run(t)
		expect(t, "pods", len(r.Pods), 2)
		for _, p := range r.Pods {
			expect(t, "the revision of "+p.Object.Name, p.Object.Labels["controller-revision-hash"], "e1")
		}
	}
}
