package e2e

import (
	"net/http"
	"testing"
	"time"
)

func TestKilledAndRestarted(t *testing.T) {
	c := ownCluster(t, bare)
	c.addNodes(40, 4)
	c.createAll(crowd("pod", 2000))
	b := c.run("--kube-api-qps=300", "--kube-api-burst=50")
	c.await("some bindings", func() bool { return b.attempts("scheduled") > 500 })
	b.kill()
	before := c.bound()
	c.settle(c.run())
	if after := c.bound(); after <= before {
		t.Errorf("%d pods were bound before the kill and %d after: it came too late to test anything", before, after)
	}
}

func TestAPIServerRestarts(t *testing.T) {
	c := ownCluster(t, bare)
	c.addNodes(20, 2)
	c.createAll(crowd("pod", 400))
	b := c.run("--kube-api-qps=60", "--kube-api-burst=10")
	c.await("some bindings", func() bool { return b.attempts("scheduled") > 50 })
	c.Kill()
	b.awaitLog("write failed")
	c.check(c.Restart(t.Context()))
	c.createAll(crowd("later", 100))
	c.settle(b)
	c.wantEachBindingTold()
}

// While the watch is blind, a pod leaves, another is recreated under its name,
// and a third arrives. The watch then cannot resume.
func TestWatchExpires(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(2, 1)
	p := c.proxy()
	const resumed = podWatches + `&fieldSelector=[^&]*&resourceVersion=\d+&timeout`
	p.refuse(resumed, http.StatusGone)
	watch := p.valve(podWatches)
	b := c.run(p.flag)
	c.create(newPod("leaves", "1"))
	c.create(newPod("returns", "1"))
	c.settle(b)
	time.Sleep(time.Second) // client-go does not try to resume a younger watch

	open := watch.shut(c)
	c.remove("leaves")
	c.remove("returns")
	c.create(newPod("returns", "1"))
	c.create(newPod("arrives", "1"))
	watch.cut()
	open()
	c.settle(b)
	c.want("pods bound", c.bound(), 2)
	if p.count(resumed) == 0 {
		t.Error("no watch was told that it had expired")
	}
}

func TestEventsOutlastAnOutage(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(6, 1)
	c.createAll(crowd("pod", 50))
	p := c.proxy()
	mend := p.refuse(eventWrites, http.StatusServiceUnavailable)
	b := c.run(p.flag)
	c.settle(b)
	c.await("failed events", func() bool { return p.count(eventWrites) > 10 })
	mend()
	c.wantEachBindingTold()
	c.want("events lost", b.metric("berth_events_lost_total"), 0.0)
}

// Without budgets berth would preempt blindly; without device classes it can do no harm.
func TestDecidesOnlyOnceSynced(t *testing.T) {
	for name, code := range map[string]int{"forbidden": http.StatusForbidden, "absent": http.StatusNotFound} {
		t.Run(name, func(t *testing.T) {
			slow(t)
			c := sharedCluster(t)
			c.addNodes(1, 1)
			c.create(newPod("web", "1"))
			p := c.proxy()
			p.refuse(`/deviceclasses`, code)
			allow := p.refuse(`/poddisruptionbudgets`, code)
			b := c.start(p.flag)
			b.awaitLog("doing without deviceclasses")
			b.awaitLog(`waiting for caches to sync.*poddisruptionbudgets`)
			c.want("readiness", b.status("/readyz"), http.StatusServiceUnavailable)
			c.want("liveness", b.status("/livez"), http.StatusOK)
			c.want("writes", p.count(anyWrite), 0)
			allow()
			c.settle(b)
		})
	}
}

func TestAResourceIsTakenUpOnceItIsServed(t *testing.T) {
	slow(t)
	c := sharedCluster(t)
	c.addNodes(1, 1)
	p := c.proxy()
	upgrade := p.refuse(`/apis/resource.k8s.io/`, http.StatusNotFound)
	b := c.run(p.flag)
	c.create(newPod("web", "1"))
	c.awaitBound("web")
	upgrade()
	b.awaitLog("now watching deviceclasses")
	c.settle(b)
}
