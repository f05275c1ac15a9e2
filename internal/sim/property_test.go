package sim_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/result"
)

var randomPlans = flag.Int("plans", 200, "how many random plans to check")

// planner makes random plans whose steps all name something, or may name nothing.
type planner struct {
	*rand.Rand
	nodes     int
	workloads []string
	others    map[string]string
}

func (p *planner) oneOf(choices ...string) string { return choices[p.IntN(len(choices))] }

func (p *planner) node() string { return fmt.Sprint("node-", 1+p.IntN(p.nodes)) }

func (p *planner) workload(kind, name string) string {
	spec := fmt.Sprintf("replicas: %d, minReadySeconds: %s, ", p.IntN(7), p.oneOf("0", "0", "20"))
	switch kind {
	case "Deployment":
		spec += p.oneOf("", "", "strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}")
	case "StatefulSet":
		spec += map[bool]string{true: "podManagementPolicy: Parallel, "}[name > "w1"] + p.oneOf("", "updateStrategy: {rollingUpdate: {partition: 2, maxUnavailable: 2}}")
	case "DaemonSet":
		spec = p.oneOf("", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", "updateStrategy: {type: OnDelete}")
	case "Job":
		spec = p.oneOf("parallelism: 2", "parallelism: 2, completions: 5, completionMode: Indexed", "backoffLimit: 1")
	}
	rule := p.oneOf("", "", oneEachHost(name), spreadByZone(name), "nodeName: "+p.node(), "nodeSelector: {pool: a}", tolerates30s, "tolerations: [{operator: Exists}]")
	text := workload(kind, name, spec, p.oneOf("100m", "1", "1500m", "3"), p.oneOf("", "", "priorityClassName: high, ", "priorityClassName: system-node-critical, ", "terminationGracePeriodSeconds: 0, ")+rule)
	return annotated(text, p.oneOf("", "berth.dev/memory-usage: 9Gi", "berth.dev/run-time: 2m"))
}

func (p *planner) step() string {
	target := p.oneOf(p.workloads...)
	switch p.IntN(4) {
	case 0:
		return p.oneOf("rollout restart ", "set resources --requests cpu=2 ", "scale --replicas 0 ", "scale --replicas 5 ") + target
	case 1:
		kind, name, _ := strings.Cut(target, "/")
		file := fmt.Sprint("file", len(p.others))
		p.others[file] = docs(p.workload(kind, name), budget(name, p.oneOf("minAvailable: 1", "maxUnavailable: 50%")))
		return p.oneOf("apply -f "+file, "apply -f "+file, "replace --force -f "+file, "delete pods --ignore-not-found -l app="+name,
			"delete pdb --all --ignore-not-found", "wait 20s", "wait 10m", "delete node extra --ignore-not-found", "add node extra --like node-1")
	}
	return fmt.Sprintf(p.oneOf("drain %s --force --ignore-daemonsets", "drain %s --ignore-daemonsets --timeout 1m", "uncordon %s", "fail node %s", "recover node %s",
		"taint node %s repair:NoExecute --overwrite", "taint node %s repair-", "label node %s pool=a", "label node %s pool-", "pressure node %s memory"), p.node())
}

func (p *planner) steps(n int) []string {
	steps := make([]string, n)
	for i := range steps {
		steps[i] = p.step()
	}
	return steps
}

func randomPlan(seed uint64) (plan, *planner) {
	p := &planner{Rand: rand.New(rand.NewPCG(seed, 0)), others: map[string]string{}}
	p.nodes = 1 + p.IntN(6)
	files := []string{highPriority, p.oneOf("", "", podQuota("9"))}
	for i := range 1 + p.IntN(5) {
		kind, name := p.oneOf("Deployment", "Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet"), fmt.Sprint("w", i)
		p.workloads = append(p.workloads, kind+"/"+name)
		files = append(files, p.workload(kind, name), p.oneOf("", budget(name, "maxUnavailable: 1")))
	}
	options := sim.Options{Startup: time.Duration(p.IntN(2)) * 10 * time.Second, Seed: uint64(p.IntN(2)) * seed}
	return plan{nodes: p.nodes, zones: 1 + p.IntN(3), files: docs(files...), others: p.others, steps: p.steps(p.IntN(7)), options: options}, p
}

// transcript is all of a result that must not differ between runs.
func transcript(r *result.Result) []string {
	lines := []string{fmt.Sprint(r.Problems), fmt.Sprint(r.Warnings), fmt.Sprint(r.Skipped)}
	for _, p := range r.Pods {
		lines = append(lines, fmt.Sprint(p.Object.Name, " ", p.Object.Spec.NodeName, " ", p.Object.Status.NominatedNodeName, " ", p.Workload, p.Phase, p.Ready, p.Terminating, p.Message))
	}
	for _, s := range r.Steps {
		lines = append(lines, fmt.Sprint(s.Step, s.Took, s.Workloads, s.Problems))
		for _, e := range s.Events {
			lines = append(lines, fmt.Sprint(e))
		}
	}
	return lines
}

func TestRandomPlans(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(*randomPlans) {
		p, planner := randomPlan(seed)
		detour, inner, sequel := planner.steps(3), planner.steps(2), planner.steps(3)
		same := func(what string, want, got *result.Result) {
			if diff := cmp.Diff(transcript(want), transcript(got)); diff != "" {
				t.Fatalf("seed %d: %s:\n%s\nsteps %q\ndetour %q %q\nsequel %q", seed, what, diff, p.steps, detour, inner, sequel)
			}
		}
		run := func(c *sim.Cluster, steps []string) error {
			_, err := c.Run(nil, parse(t, steps...))
			if err == nil {
				checkAtRest(t, seed, c)
			}
			return err
		}
		straight, detoured := must(p.try(t))(t), must(p.try(t))(t)
		checkAtRest(t, seed, straight)
		same("two runs differ", straight.Result(), detoured.Result())

		err := detoured.Try(func() error {
			return errors.Join(detoured.Try(func() error { return run(detoured, inner) }), run(detoured, detour))
		})
		same("an undo leaves a trace", straight.Result(), detoured.Result())
		if err := errors.Join(err, run(straight, sequel), run(detoured, sequel)); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		same("an undo changes what follows", straight.Result(), detoured.Result())
		tallyOutcomes(seen, straight.Result())
	}
	t.Log(seen)
	for _, outcome := range []string{"Unschedulable", "Rejected", "RolloutStuck", "DrainBlocked", "EvictionLoop", "Preempted", "Taint", "Drain", "NodePressure", "Rollout"} {
		if seen[outcome] == 0 {
			t.Errorf("no plan came to %s", outcome)
		}
	}
}

// TestSeedsFindWhatDependsOnLuck checks that each thing that a real cluster leaves to chance varies with the seed.
func TestSeedsFindWhatDependsOnLuck(t *testing.T) {
	running := func(r *result.Result) (nodes []string) {
		for _, p := range r.Pods {
			if p.Phase == v1.PodRunning {
				nodes = append(nodes, p.Workload.Name+" on "+p.Object.Spec.NodeName)
			}
		}
		return nodes
	}
	readyAt := func(name, node, time string) string {
		return ownedPod(name, "ReplicaSet", "web", "app: web", node) +
			"\nstatus: {phase: Running, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-03-01T10:00:" + time + "Z'}]}"
	}
	for name, p := range map[string]plan{
		"a tie between nodes": {nodes: 2, files: barePod("p", "", "1", "")},
		"a race for room":     {nodes: 1, files: docs(deployment("a", 1, "3", ""), deployment("b", 1, "3", ""))},
		"the first room to be freed": {nodes: 2, steps: []string{"delete pods a b"}, files: docs(
			barePod("a", "", "3", "nodeName: node-1"), barePod("b", "", "3", "nodeName: node-2"),
			barePod("c", "", "1", "nodeName: node-1"), barePod("p", "", "2", ""))},
		"the first node of a DaemonSet's rollout": {nodes: 2, files: workload("DaemonSet", "agent", "", "1", ""),
			steps: []string{"set resources ds/agent --requests cpu=100"}},
		"pods of about one age": {steps: []string{"scale rs/web --replicas 1"}, snapshot: docs(node("n1"), node("n2"),
			workload("ReplicaSet", "web", "replicas: 2", "1", ""), readyAt("a", "n1", "00"), readyAt("b", "n2", "03"))},
	} {
		outcomes := map[string]bool{}
		for p.options.Seed = 1; p.options.Seed <= 20; p.options.Seed++ {
			outcomes[fmt.Sprint(running(p.run(t)))] = true
		}
		expect(t, name, len(outcomes), 2)
	}
}

func tallyOutcomes(seen map[string]int, r *result.Result) {
	for _, s := range r.Steps {
		for _, p := range s.Problems {
			seen[string(p.Kind)]++
		}
		for _, e := range s.Events {
			seen[e.Reason]++
		}
	}
}

// checkAtRest holds a cluster to what is true of every one that has settled.
func checkAtRest(t *testing.T, seed uint64, c *sim.Cluster) {
	t.Helper()
	r := c.Result()
	down := map[string]bool{}
	for _, node := range c.Nodes() {
		down[node.Name] = slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnreachable })
	}
	used := map[string]int64{}
	for _, p := range r.Pods {
		name, node := p.Object.Name, p.Object.Spec.NodeName
		if p.Phase == v1.PodRunning {
			used[node] += p.Object.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
		}
		switch {
		case used[node] > 4000:
			t.Fatalf("seed %d: %s is overfilled", seed, node)
		case p.Terminating && !down[node]:
			t.Fatalf("seed %d: %s is still terminating", seed, name)
		case p.Phase == v1.PodRunning && p.Ready == (down[node] || p.Terminating):
			t.Fatalf("seed %d: %s has ready=%t on %s", seed, name, p.Ready, node)
		case p.Phase == v1.PodPending && !p.Terminating && p.Message == "":
			t.Fatalf("seed %d: %s is Pending though it fits", seed, name)
		}
	}
	if stats := c.Engine().Stats(); stats.Assumed > 0 || stats.Active > 0 {
		t.Fatalf("seed %d: the engine is not idle: %+v", seed, stats)
	}
}
