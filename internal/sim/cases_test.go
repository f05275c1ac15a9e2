package sim_test

import "testing"

// TestReportedCases holds the surprises that operators have met in real clusters.
func TestReportedCases(t *testing.T) {
	oneEach := deployment("web", 3, "100m", oneEachHost("web"))
	zoned := deployment("web", 6, "100m", spreadByZone("web"))
	runScenarios(t, []scenario{{
		name:     "a surge has no node under anti-affinity",
		plan:     plan{nodes: 3, files: oneEach, steps: []string{"rollout restart deploy/web"}},
		pods:     "web: 3 Running, 1 Pending",
		problems: "RolloutStuck Deployment/web; Unschedulable Deployment/web",
		says:     "0 new pods available and 3 old ones left",
	}, {
		name: "maxUnavailable frees the stuck rollout",
		plan: plan{nodes: 3, files: oneEach, steps: []string{
			"rollout restart deploy/web", `patch deploy web -p '{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":1}}}}'`}},
		pods:  "web: 3 Running",
		check: course("1m30s", 3, 2),
	}, {
		name:      "a tainted zone still counts for the spread",
		plan:      plan{nodes: 3, zones: 3, files: zoned, steps: []string{"taint node node-3 broken:NoExecute"}},
		pods:      "web: 4 Running, 2 Pending",
		evictions: "2 Taint at 0s",
		problems:  "Unschedulable Deployment/web",
		says:      "2 node(s) didn't match pod topology spread constraints",
	}, {
		name:      "until its node is deleted",
		plan:      plan{nodes: 3, zones: 3, files: zoned, steps: []string{"taint node node-3 broken:NoExecute", "delete node node-3"}},
		pods:      "web: 6 Running",
		evictions: "2 Taint at 0s",
		check:     spread("node-1:3 node-2:3"),
	}, {
		name: "a budget blocks the drain, and the node stays cordoned",
		plan: plan{nodes: 2, files: docs(deployment("web", 1, "100m", ""), budget("web", "minAvailable: 1")),
			steps: []string{"drain node-1", "scale deploy/web --replicas 3"}},
		pods:     "web: 3 Running",
		problems: "DrainBlocked Node/node-1",
		says:     "web-budget needs 1 healthy pods and has 1",
		check:    spread("node-1:1 node-2:2"),
	}, {
		name:     "nodeName names a full node",
		plan:     plan{nodes: 2, files: deployment("web", 3, "2", "nodeName: node-1")},
		pods:     "web: 2 Running, 1 Failed",
		problems: "Rejected Deployment/web",
		says:     "again and again with OutOfcpu on node node-1",
	}, {
		name:      "a toleration runs out",
		plan:      plan{nodes: 1, files: barePod("p", "", "1", tolerates30s), steps: []string{"taint node node-1 repair:NoExecute"}},
		evictions: "1 Taint at 30s",
	}, {
		name: "unless the taint goes first",
		plan: plan{nodes: 1, files: barePod("p", "", "1", tolerates30s),
			steps: []string{"taint node node-1 repair:NoExecute", "wait 20s", "taint node node-1 repair-"}},
		pods: "p: 1 Running",
	}})
}
