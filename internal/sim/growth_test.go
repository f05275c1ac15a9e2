package sim_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim"
)

// try fails the test if a Try does.
func try(t *testing.T, c *sim.Cluster, f func()) {
	t.Helper()
	if err := c.Try(func() error { f(); return nil }); err != nil {
		t.Fatal(err)
	}
}

func TestFillStoresOneReplicaOnEachNodeAndEndsAsIfItStoredAll(t *testing.T) {
	const nodes = 5
	// Pods get their zone as a label only with their node, so this spread counts those of zone-a alone.
	const byBoundLabel = "topologySpreadConstraints: [{maxSkew: 7, topologyKey: topology.kubernetes.io/zone, " +
		"whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {topology.kubernetes.io/zone: zone-a}}}]"
	for _, rule := range []string{"", spreadByZone("web"), oneEachHost("web"), byBoundLabel} {
		for seed := range uint64(3) {
			for _, most := range []int{13, sim.MaxReplicas} {
				files := docs(deployment("other", 3, "1", ""), deployment("web", 0, "200m", rule))
				c := must(plan{nodes: nodes, zones: 2, files: files, options: sim.Options{Seed: seed}}.try(t))(t)
				outcome := func(fill func(kube.Ref, int) (sim.Room, error)) (text string, stored int) {
					try(t, c, func() {
						room := must(fill(ref("Deployment", "web"), most))(t)
						text = fmt.Sprint(room.Placed, " ", room.Message)
						for _, node := range c.Nodes() {
							view, _ := c.Engine().Node(node.Name)
							_, requested := c.Engine().NodeResource(view.ID, v1.ResourceCPU)
							text += fmt.Sprint(" ", requested)
						}
						_, stored, _ = c.Size()
					})
					return text, stored
				}
				got, stored := outcome(c.Fill)
				want, _ := outcome(c.FillAndStore)
				if got != want || stored > 3+nodes {
					t.Errorf("{%s} under seed %d: got %s with %d pods stored, want %s", rule, seed, got, stored, want)
				}
			}
		}
	}
}

func TestReplicasAreAdmittedAgainOnlyAfterAChangeToAdmission(t *testing.T) {
	const limits = "apiVersion: v1\nkind: LimitRange\nmetadata: {name: limits}\nspec: {limits: [{type: Container, defaultRequest: {memory: 1Gi}}]}"
	c := must(plan{nodes: 2, files: deployment("web", 2, "1", "")}.try(t))(t)
	// The copies of an admitted pod share its containers.
	replacement := func(files string) (container *v1.Container) {
		try(t, c, func() {
			must(c.Run(must(read(files))(t), parse(t, "drain node-1")))(t)
			container = &must(c.Subject(ref("Deployment", "web")))(t).Spec.Containers[0]
		})
		return container
	}
	first := replacement("")
	expect(t, "the container after another drain", replacement(""), first)
	expect(t, "memory under a LimitRange", replacement(limits).Resources.Requests.Memory().String(), "1Gi")
	expect(t, "memory after that is rolled back", replacement("").Resources.Requests.Memory().String(), "0")
}
