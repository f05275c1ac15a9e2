package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const leading = `leader_election_master_status{name="` + leaseName + `"}`

func (c *cluster) leader() string {
	return *must(c.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(c.t.Context(), leaseName, metav1.GetOptions{})).Spec.HolderIdentity
}

// candidate runs berth with leader election.
func (c *cluster) candidate(p *proxy, lease time.Duration) *berth {
	return c.run(p.flag, "--leader-elect", "--leader-elect-retry-period=500ms",
		"--leader-elect-lease-duration="+lease.String(),
		"--leader-elect-renew-deadline="+(lease-2*time.Second).String())
}

// The lease outlasts the test's patience, so only a release can pass it on. The
// stand-by's watch is behind, and it must not give out room that is taken.
func TestLeaderHandsOver(t *testing.T) {
	slow(t)
	c := sharedCluster(t)
	c.addNodes(6, 1)
	firstWay, secondWay := c.proxy(), c.proxy()
	release := firstWay.hold(bindings)
	first := c.candidate(firstWay, time.Hour)
	first.awaitMetric(leading, 1)
	c.createAll(crowd("pod", 80))
	watch := secondWay.valve(podWatches)
	second := c.candidate(secondWay, time.Hour)
	open := watch.shut(c)
	c.want("the stand-by leads", second.metric(leading), 0.0)
	c.want("the stand-by's nodes", second.metric(`scheduler_cache_size{type="nodes"}`), 6.0)

	c.await("bindings", func() bool { return firstWay.count(bindings) > 20 })
	first.signal(syscall.SIGTERM)
	release()
	c.want("exit code", first.exitCode(), 0)
	second.awaitMetric(leading, 1)
	second.awaitLog("is behind")
	c.want("writes by the stand-by", secondWay.count(anyWrite+".*/namespaces/test-"), 0)
	open()
	c.createAll(crowd("later", 10))
	c.remove("pod-0001")
	c.settle(second)
	c.want("failed attempts", second.attempts("error"), 0.0)
}

// leaderAndStandBy also returns the proxy that the leader goes through.
func (c *cluster) leaderAndStandBy() (leader *berth, p *proxy, standBy *berth) {
	p = c.proxy()
	leader = c.candidate(p, 10*time.Second)
	leader.awaitMetric(leading, 1)
	return leader, p, c.candidate(c.proxy(), 10*time.Second)
}

func TestLeaderIsKilled(t *testing.T) {
	slow(t)
	c := sharedCluster(t)
	c.addNodes(12, 1)
	first, p, second := c.leaderAndStandBy()
	p.hold(`pod-00[5-9]./binding`)
	c.createAll(crowd("pod", 150))
	c.await("some bindings", func() bool { return c.bound() > 20 })
	first.kill()
	second.awaitMetric(leading, 1)
	c.settle(second)
}

func TestLeaderExitsOnLosingTheLease(t *testing.T) {
	slow(t)
	c := sharedCluster(t)
	c.addNodes(3, 1)
	first, p, second := c.leaderAndStandBy()
	p.hold(`/leases/`)
	c.createAll(crowd("pod", 20))
	c.want("exit code", first.exitCode(), 2)
	if !strings.Contains(first.log(), "lost the lease") {
		t.Error("the log does not say why berth ended")
	}
	second.awaitMetric(leading, 1)
	c.want("readiness", second.status("/readyz"), http.StatusOK)
	c.createAll(crowd("later", 20))
	c.settle(second)
}
